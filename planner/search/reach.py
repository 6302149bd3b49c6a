"""The arm's veto on strokes: where its tip can go, and what its body would hit on the way."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from slotpush.core.errors import require
from slotpush.planner.perception.scene import Scene

Reachable = Callable[[np.ndarray], np.ndarray]  # pushes (C, 4) -> which of them the arm can make

ALIKE = 0.01  # m between the ends of two strokes that fail alike; it grows with each failure


@runtime_checkable
class KnowsItsBody(Protocol):
    def among(self, prisms: Sequence[tuple[np.ndarray, float]], travel_height: float) -> Reachable:
        """Its reach among things of these outlines (P, 2) and heights. The result may also be `Exact`."""


@runtime_checkable
class Exact(Protocol):
    def confirms(self, push: np.ndarray) -> bool:
        """A check of one stroke that is too slow for every candidate."""


class Reach:
    """For one decision. It remembers the strokes that the exact check turned down."""

    def __init__(self, reachable: Reachable, scene: Scene, travel_height: float) -> None:
        if isinstance(reachable, KnowsItsBody):
            things = (*scene.objects, *scene.obstacles, *scene.fixtures)
            reachable = reachable.among([(found.outline, found.height) for found in things], travel_height)
        self._reachable = reachable
        self._refused: list[np.ndarray] = []

    def __call__(self, pushes: np.ndarray) -> np.ndarray:
        allowed = np.asarray(self._reachable(pushes.copy()))
        require(
            allowed.shape == (len(pushes),)
            and allowed.dtype.kind in "biuf"
            and np.isin(allowed, (0, 1)).all(),
            f"`reachable` must return one boolean for each of the {len(pushes)} pushes, "
            f"not {allowed.dtype} of the shape {allowed.shape}.",
        )
        allowed = allowed.astype(bool)
        for count, refused in enumerate(self._refused, 1):
            allowed &= np.abs(pushes - refused).max(1) > count * ALIKE
        return allowed

    def confirms(self, push: np.ndarray) -> bool:
        if isinstance(self._reachable, Exact) and not self._reachable.confirms(push):
            self._refused.append(push)
            return False
        return True
