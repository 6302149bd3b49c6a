"""When a camera's automatic exposure and white balance have settled."""

import time
from collections import deque

import numpy as np

WINDOW = 1.0  # s for which the picture must hold its level; some cameras wait half of that before they adjust
DRIFT = 0.03  # of that level
BLACK = 8.0  # grey levels; many cameras begin with black frames
LONGEST = 6.0  # s, after which a picture that is still changing or black is taken to be the scene's own


class Exposure:
    """Times count from the first frame, however late that comes."""

    def __init__(self) -> None:
        self.settled = False
        self._first: float | None = None
        self._levels: deque[tuple[float, np.ndarray]] = deque()

    def add(self, image: np.ndarray) -> None:
        now = time.monotonic()
        self._first = now if self._first is None else self._first
        self._levels.append((now, image[::8, ::8].mean((0, 1))))
        while len(self._levels) > 2 and now - self._levels[1][0] >= WINDOW:
            self._levels.popleft()
        levels = np.array([level for _, level in self._levels])
        held = now - self._levels[0][0] >= WINDOW and np.ptp(levels, axis=0).max() <= DRIFT * levels.mean()
        self.settled = bool(held and levels.mean() > BLACK) or now - self._first >= LONGEST
