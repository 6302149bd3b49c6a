"""Objects that answer a push as no sliding object would: one that does not give way, or one that rolls."""

from dataclasses import dataclass, field

import numpy as np

from slotpush.core.geometry import Push, as_complex


@dataclass(frozen=True)
class ResponseConfig:
    """Lengths are in metres."""

    # A push counts against an object if it was to move it this far; or this far, if it was only to bump it.
    meant: tuple[float, float] = (0.003, 0.015)
    # It did not give way if it moved less than this, and less than this share of the prediction.
    still: tuple[float, float] = (0.005, 0.3)
    same_place: float = 0.01
    wary: int = 2  # such pushes, after which the object is only probed
    probe: float = 0.015  # the most that it is then pushed, before any follow-through
    most: int = 8  # such pushes, after which the planner gives up
    # An object has rolled if it went this much further than the whole stroke, and within this angle of it.
    rolled: tuple[float, float] = (0.03, np.radians(60))


@dataclass
class Responses:
    """Objects are known here by their places, which is enough for those that do not move."""

    config: ResponseConfig = ResponseConfig()
    _unmoved: np.ndarray = field(default_factory=lambda: np.zeros(0, np.complex64))  # one for each push
    _rolled: complex | None = None

    def record(
        self,
        push: Push,
        before: np.ndarray,
        predicted: np.ndarray,
        poses: np.ndarray,
        followed: int | None = None,
    ) -> None:
        """Poses (K, 3) before a push and as predicted of it, and those that were seen after it.

        Only the first `followed` rows are the same objects in both looks; by default, all are.
        """
        config, (old, expected, new) = self.config, map(as_complex, (before, predicted, poses))
        meant, shifts = np.abs(expected - old), np.abs(old[:, None] - new).min(1)
        tried = meant > np.where(meant == meant.max(), *config.meant)
        still = shifts < np.minimum(config.still[0], config.still[1] * meant)
        gave_way = old[(tried & ~still) | (shifts > config.same_place)]
        kept = ~(np.abs(self._unmoved[:, None] - gave_way) < config.same_place).any(1)
        self._unmoved = np.append(self._unmoved[kept], old[tried & still])

        if (shifts[~tried] > config.rolled[0]).any():
            return  # what was not pushed has moved too, so a hand may have moved it all
        stroke = complex(push.x1 - push.x0, push.y1 - push.y0)
        # A place where something else was, or was to be, may be a mere mix-up of twins.
        for k in np.flatnonzero((tried & ~still)[: len(new)][:followed]):
            way, others = new[k] - old[k], np.delete([old, expected], k, 1)
            far = abs(way) > abs(stroke) + config.rolled[0] and abs(np.angle(way / stroke)) < config.rolled[1]
            if far and not (np.abs(others - new[k]) < config.rolled[0]).any():
                self._rolled = new[k]

    def leashes(self, poses: np.ndarray) -> np.ndarray:
        """(K,): the farthest that a push may be meant to move each object."""
        return np.where(self.misses(poses) >= self.config.wary, self.config.probe, np.inf)

    def immovable(self, poses: np.ndarray) -> int | None:
        """The row of an object that has not given way to many pushes."""
        counts = self.misses(poses)
        return int(counts.argmax()) if counts.max() >= self.config.most else None

    def rolling(self, poses: np.ndarray) -> int | None:
        """The row of an object that rolled, and that nobody has moved since."""
        if self._rolled is None:
            return None
        gaps = np.abs(as_complex(poses) - self._rolled)
        return int(gaps.argmin()) if gaps.min() < self.config.rolled[0] else None

    def misses(self, poses: np.ndarray) -> np.ndarray:
        """(K,): the pushes to which each object has not given way."""
        return (np.abs(as_complex(poses)[:, None] - self._unmoved) < self.config.same_place).sum(1)
