"""Keep objects in view. One that is pushed behind a taller one can be neither checked nor pushed again."""

from functools import cached_property

import numpy as np

from slotpush.core.encoding.slot_layout import SIZE
from slotpush.core.geometry import as_complex, beside
from slotpush.planner.assignment import Assignment
from slotpush.planner.perception.scene import Scene

# Metres of cost for each metre that an object lies behind another.
WEIGHT, WHILE_HIDDEN, WHEN_DONE = 2.0, 5.0, 0.3
HALF_WIDTH = 1.4  # in radii of gyration, as of a disc
TOLERATED = 0.5  # of an object's half width may be hidden for nothing


class Sight:
    """The cost of what hides what, beyond what the goal itself asks for."""

    def __init__(self, scene: Scene, assignment: Assignment, wanted: np.ndarray) -> None:
        """`wanted` (K,) are the objects that must come into view."""
        self._wanted = wanted
        self._scene, self._goals = scene, assignment.poses
        self._bound = np.isfinite(assignment.tolerances[:, 0])
        self._eye = scene.segments.canvas.eye if scene.segments else None
        heights, self._widths = scene.each("height"), HALF_WIDTH * scene.slots[:, SIZE]
        # Each pair whose first can hide all of the second's top, or any of a wanted one's.
        least = np.where(wanted, 0, self._widths)
        self._tall, self._low = np.nonzero((heights[:, None] - heights > least) & bool(self._eye))
        level = self._eye[2] if self._eye else 1.0
        self._stretch = (heights[self._tall] - heights[self._low]) / np.maximum(
            level - heights[self._tall], 0.05
        )
        self._weights = np.where(wanted, WHILE_HIDDEN, WEIGHT)[self._low]
        done = assignment.met(scene.poses) & ~scene.each("disturbed")
        self._weights[done[self._low]] = WHEN_DONE

    def __call__(self, poses: np.ndarray) -> np.ndarray:
        if not len(self._tall):
            return np.zeros(len(poses))
        return np.maximum(self._depths(poses) - self._allowed, 0) @ self._weights

    @property
    def hiders(self) -> np.ndarray:
        """(K,): which objects stand before a wanted one, and need not."""
        if not len(self._tall):
            return np.zeros(len(self._scene), bool)
        covering = self._wanted[self._low] & (self._depths(self._scene.poses) > self._allowed)
        return np.isin(np.arange(len(self._scene)), self._tall[covering])

    @cached_property
    def _allowed(self) -> np.ndarray:
        at_goals = (self._depths(self._goals) + 0.005) * (self._bound[self._tall] & self._bound[self._low])
        return np.maximum(at_goals * ~self._wanted[self._low], TOLERATED * self._widths[self._low])

    def _depths(self, poses: np.ndarray) -> np.ndarray:
        """Poses (..., K, 3) -> how far each pair's second reaches into the table that its first hides."""
        assert self._eye is not None
        places = as_complex(poses)
        shadow = (places[..., self._tall] - complex(*self._eye[:2])) * self._stretch
        offset = places[..., self._low] - places[..., self._tall] - 0.4 * shadow
        return self._widths[self._tall] + self._widths[self._low] - beside(offset, 0.6 * shadow)
