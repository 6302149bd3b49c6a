"""Frames that show the table as it is now, from a camera that may queue, delay or repeat them.

Nothing that a camera says proves when a frame was taken, so the pictures themselves are the evidence. One
that is unlike all those from before a stroke was taken after the stroke began, and if the next one agrees
with it, the stroke is over.
"""

import time
import zlib
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from slotpush.core.setup import Setup
from slotpush.robot.changes import differ, mostly_unequal, thumbnail
from slotpush.robot.interfaces import Frame

QUEUE = 5  # frames that a driver may hold; V4L2 under OpenCV holds four
PAUSE = 0.04  # s between reads, in which a live camera takes another frame
LONGEST_LAG = 3.0  # s; the wait for a lagging camera is max_frame_age, up to this
RESTLESS = 4 * QUEUE  # reads, after which a picture that never settles is left to the planner to judge
CLOCK_ERROR = 0.1  # s by which a stamp may lie in the future
REMEMBERED = 8  # strokes


class Sight(NamedTuple):
    frame: Frame
    taken: float  # on time.monotonic(): the frame's own stamp, or else when it was asked for
    thumbnail: np.ndarray
    checksum: int


class FreshFrames:
    def __init__(self, read: Callable[[], Frame], setup: Setup) -> None:
        self._read_frame, self._setup = read, setup
        self._lag = min(setup.max_frame_age, LONGEST_LAG)
        self._last: Sight | None = None
        self._before: deque[tuple[np.ndarray, int]] = deque(maxlen=REMEMBERED)  # the table before each stroke
        self._moved_at = time.monotonic()
        self._noisy = False  # whether two frames of one scene have shown a sensor's noise

    def arm_moved(self) -> None:
        assert self._last is not None
        self._before.append((self._last.thumbnail, self._last.checksum))
        self._moved_at = time.monotonic()

    def take(self, confirming: bool = False) -> Sight:
        """Read until a frame is known to be fresh, or until a lagging camera would have caught up.

        When `confirming`, it always waits that long.
        """
        began, reads, steady = time.monotonic(), 0, 0
        lag = self._lag if confirming or self._before else 0.0
        while True:
            sight, same = self._read()
            reads, steady = reads + 1, (steady + 1 if same else 1)
            waited = time.monotonic() - began
            if sight.taken >= self._moved_at:
                if steady >= 2 and not confirming and self._shows_a_stroke(sight):
                    return sight
                if steady > (QUEUE if sight.frame.taken is None else 1) and waited >= lag:
                    return sight
            if reads >= RESTLESS and waited >= 2 * self._lag:
                return sight
            time.sleep(PAUSE)

    def fault(self, sight: Sight) -> str | None:
        """Why the sight is not of the present, if it is not."""
        if self._frozen(sight):
            return (
                "The camera has frozen: its frame is, bit for bit, one from before the last stroke. "
                "Check its cable and its driver."
            )
        if not self._moved_at <= sight.taken <= time.monotonic() + CLOCK_ERROR:
            return (
                "The camera's frames are not stamped since the arm came to rest. Check that it is live, and "
                "that `Frame.taken` is on the clock of time.monotonic()."
            )
        if (age := time.monotonic() - sight.taken) > self._setup.max_frame_age:
            return (
                f"The camera's frame is {age:.2f} s old, and the limit is {self._setup.max_frame_age:g} s. "
                "If its `read` is always this slow, raise the setup's max_frame_age, or give `Frame.taken`."
            )
        return None

    def _frozen(self, sight: Sight) -> bool:
        """A simulator's clean picture repeats when a push misses. A sensor's picture never does."""
        repeats, image = [checksum == sight.checksum for _, checksum in self._before], sight.frame.image
        if not any(repeats):
            return False
        grainy = mostly_unequal(image[:, 1:], image[:, :-1])
        return self._noisy or not repeats[-1] or (grainy and sum(repeats) > 1)

    def _shows_a_stroke(self, sight: Sight) -> bool:
        return bool(self._before) and all(differ(sight.thumbnail, old) for old, _ in reversed(self._before))

    def _read(self) -> tuple[Sight, bool]:
        """The next frame, and whether it shows what the one before it did."""
        asked, frame, last = time.monotonic(), self._read_frame(), self._last
        small = thumbnail(self._setup.top_down(frame.image))
        frame = frame._replace(image=frame.image.copy())  # a camera may reuse its buffer
        self._last = Sight(
            frame, asked if frame.taken is None else frame.taken, small, zlib.crc32(frame.image.data)
        )
        same = last is not None and not differ(small, last.thumbnail)
        if last is not None and same and not self._noisy:
            self._noisy = mostly_unequal(frame.image, last.frame.image)
        return self._last, same
