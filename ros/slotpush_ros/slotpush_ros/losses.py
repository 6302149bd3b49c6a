"""How many of a camera's frames are lost on their way. It needs no ROS."""

from collections import deque

WINDOW = 50  # CameraInfo messages
ENOUGH = 15


class LossMeter:
    """A driver sends a CameraInfo with each frame. That is small, and arrives where the frame may not."""

    def __init__(self) -> None:
        self._frames = 0
        self._counts: deque[int] = deque(maxlen=WINDOW + 1)  # of frames, as each CameraInfo came

    def frame_arrived(self) -> None:
        self._frames += 1

    def info_arrived(self) -> None:
        self._counts.append(self._frames)

    @property
    def share(self) -> float | None:
        """Of the latest frames. None until enough CameraInfo messages have come."""
        sent = len(self._counts) - 1
        return max(0.0, 1 - (self._counts[-1] - self._counts[0]) / sent) if sent >= ENOUGH else None
