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
FAR_PART = 0.4  # of the table that an object hides, from which one in view is kept out of it
LANDING = 0.02  # m from an object
BERTH = 0.025  # m beside a wanted object, which seems narrower than it is while a part of it is hidden
TOLERATED = 0.5  # of an object's half width may be hidden for nothing


class Sight:
    """The cost of what hides what, beyond what the goal itself asks for."""

    def __init__(self, scene: Scene, assignment: Assignment, wanted: np.ndarray) -> None:
        """`wanted` (K,) are the objects that must come into view, with the places to push them from."""
        self._wanted = wanted
        self._scene, self._goals = scene, assignment.poses
        self._bound = np.isfinite(assignment.tolerances[:, 0])
        self._eye = scene.segments.canvas.eye if scene.segments else None
        heights, self._widths = scene.each("height"), HALF_WIDTH * scene.slots[:, SIZE]
        # Each pair whose first can hide all of the second's top, or any of a wanted one's.
        least = np.where(wanted, 0, self._widths)
        self._tall, self._low = np.nonzero((heights[:, None] - heights > least) & bool(self._eye))
        level = self._eye[2] if self._eye else 1.0
        # Of most objects the top must show. Of a wanted one the table must, or the tip may not land there.
        rise = heights[self._tall] - (heights * ~wanted)[self._low]
        self._stretch = rise / np.maximum(level - heights[self._tall], 0.05)
        self._weights = np.where(wanted, WHILE_HIDDEN, WEIGHT)[self._low]
        # What hides a wanted object counts with its whole width, as it now stands.
        away = as_complex(scene.poses) - complex(*(self._eye or (0, 0))[:2])
        across = np.abs((as_complex(scene.outlines) * np.exp(-1j * np.angle(away))[:, None]).imag).max(1)
        self._screens = np.where(wanted[self._low], across[self._tall] + BERTH, self._widths[self._tall])
        self._starts = np.where(wanted, 0, FAR_PART)[self._low]
        self._unmet = ~assignment.met(scene.poses)
        done = ~self._unmet & ~scene.each("disturbed")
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

    @property
    def waiting(self) -> np.ndarray:
        """(K,): which objects would hide more of the others' ways at their goals than they do now."""
        if not len(self._tall):
            return np.zeros(len(self._scene), bool)
        places, goals = as_complex(self._scene.poses), as_complex(self._goals)
        ways = np.linspace(self._landings(places), goals, 8)[:, self._low]
        now, then = (self._behind(each[self._tall], ways, 0).clip(0).mean(0) for each in (places, goals))
        return np.bincount(self._tall, (then - now) * self._unmet[self._low], len(places)) > 0

    @cached_property
    def _allowed(self) -> np.ndarray:
        at_goals = (self._depths(self._goals) + 0.005) * (self._bound[self._tall] & self._bound[self._low])
        return np.maximum(at_goals, TOLERATED * self._widths[self._low]) * ~self._wanted[self._low]

    def _depths(self, poses: np.ndarray) -> np.ndarray:
        """Poses (..., K, 3) -> how far each pair's second reaches into the table that its first hides."""
        places = as_complex(poses)
        tall, low = places[..., self._tall], places[..., self._low]
        landing = low + (self._landings(places) - places)[..., self._low] * self._wanted[self._low]
        return np.asarray(self._behind(tall, np.stack([low, landing]), self._starts).max(0))

    def _landings(self, places: np.ndarray) -> np.ndarray:
        """Where the tip would come down to push each object to its goal. That must show too."""
        back, reach = places - as_complex(self._goals), self._scene.radii + LANDING
        return np.asarray(places + back / np.maximum(np.abs(back), LANDING) * reach * self._bound)

    def _behind(self, tall: np.ndarray, low: np.ndarray, start: np.ndarray | float) -> np.ndarray:
        """The same of each pair's places, x + iy. What is hidden counts from this share of its length."""
        assert self._eye is not None
        eye = complex(*self._eye[:2])
        shadow, spread = (tall - eye) * self._stretch, np.abs(low - eye) / (np.abs(tall - eye) + 1e-6)
        aside = beside(low - tall - start * shadow, (1 - start) * shadow)
        # What an object hides widens with the distance from the camera.
        return np.asarray(self._screens * spread.clip(1, 1 + self._stretch) + self._widths[self._low] - aside)
