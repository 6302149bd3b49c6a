"""Objects go round keep-out regions one at a time, since two that meet in a passage jam it.

When pushes no longer help, an object that others stand in the way of gets the same right of way.

While one is under way, the others that must go round wait, and so do those whose goals lie in its way.
This only sets the costs of the moment. The dynamics still choose every push.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely

from slotpush.core.geometry import as_complex, beside
from slotpush.core.setup import KeepOut, Workspace
from slotpush.planner.assignment import Assignment
from slotpush.planner.goals.cost import Cost
from slotpush.planner.perception.scene import Scene
from slotpush.planner.search.detours import Detour

GRAZE = 0.002  # m by which a straight way may come nearer a region than it should
ARRIVED = 0.08  # m from its goal, at which an object gives up its right of way
# The shares of two bounding circles within which one object blocks another; and to which it is then cleared.
BLOCKING, CLEARED = 0.8, 1.2
WAY_WEIGHT = 1.5  # above 1, so that leaving the way is worth more than staying near a goal


class Passage(NamedTuple):
    row: int  # of the object that is under way
    assignment: Assignment  # in which that object and those that wait are free
    cost: Cost
    blockers: np.ndarray  # (K,)


class Traffic:
    """An object keeps its way from push to push, or it would waver between two sides of a blocker."""

    def __init__(self, regions: Sequence[KeepOut], workspace: Workspace) -> None:
        self._regions, self._workspace = regions, workspace
        self._barred = shapely.union_all([shapely.Polygon(region.corners) for region in regions])
        self._under_way: tuple[int, np.ndarray, Detour] | None = None  # its row, its goal and its way

    def passage(self, scene: Scene, assignment: Assignment, stalled: bool) -> Passage | None:
        """None if every object can go straight to its goal. Once `stalled`, the way is chosen anew."""
        if not (self._regions or stalled or self._under_way):
            return None
        places, goals, radii = scene.poses[:, :2], assignment.poses[:, :2], scene.radii
        unmet = ~assignment.met(scene.poses) & ~scene.each("hidden")
        waiting = unmet & self._screened(places, goals, radii)
        if self._under_way:
            row, goal, _ = self._under_way
            going = unmet[row] and (waiting[row] or np.hypot(*places[row] - goal) > ARRIVED)
            if stalled or not going or np.hypot(*goals[row] - goal) > ARRIVED / 4:
                self._under_way = None
        wanting = waiting if waiting.any() or not stalled else unmet & _obstructed(scene, assignment)
        self._under_way = self._under_way or self._nearest(scene, goals, wanting)
        if self._under_way is None:
            return None
        row, goal, detour = self._under_way
        points = detour.way(places[row])
        way = as_complex(points[: 1 + (np.linalg.norm(points - goal, axis=1) > ARRIVED).sum()])
        reach = (radii + radii[row]) * (np.arange(len(scene)) != row)

        def gaps(poses: np.ndarray) -> np.ndarray:
            return np.abs(as_complex(poses)[..., None] - way).min(-1)

        blockers = gaps(places) < BLOCKING * reach
        free = waiting | blockers | (gaps(goals) < BLOCKING * reach)
        free[row], rooms = True, np.where(blockers, CLEARED, BLOCKING) * reach

        def cost(poses: np.ndarray) -> np.ndarray:
            return detour.to_go(poses[:, row, :2]) + WAY_WEIGHT * np.maximum(rooms - gaps(poses), 0).sum(1)

        poses = np.where(free[:, None], scene.poses, assignment.poses)
        tolerances = np.where(free[:, None], np.inf, assignment.tolerances)
        return Passage(row, replace(assignment, poses=poses, tolerances=tolerances), cost, blockers)

    def _nearest(
        self, scene: Scene, goals: np.ndarray, waiting: np.ndarray
    ) -> tuple[int, np.ndarray, Detour] | None:
        """Of the waiting objects, the one with the shortest way."""
        discs, table = np.column_stack([scene.poses[:, :2], scene.radii]), (self._regions, self._workspace)
        ways = [
            (k, goals[k], Detour(goals[k], scene.radii[k], *table, np.delete(discs, k, 0)))
            for k in np.flatnonzero(waiting).tolist()
        ]
        return min(ways, key=lambda one: one[2].to_go(discs[[one[0]], :2])[0], default=None)

    def _screened(self, places: np.ndarray, goals: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """Which straight ways pass nearer a region than an object's radius, and than both their ends."""
        if not self._regions:
            return np.zeros(len(places), bool)
        ends = np.stack([places, goals], 1)
        room = np.minimum(radii, shapely.distance(shapely.points(ends), self._barred).min(1))
        return shapely.distance(shapely.linestrings(ends), self._barred) < room - GRAZE


def _obstructed(scene: Scene, assignment: Assignment) -> np.ndarray:
    """Which objects are far from their goals, with another on the straight way there."""
    places = as_complex(scene.poses)
    ways = as_complex(assignment.poses) - places
    blocked = beside(places - places[:, None], ways[:, None]) < BLOCKING * (
        scene.radii[:, None] + scene.radii
    )
    return np.asarray((blocked.sum(1) > 1) & (np.abs(ways) > ARRIVED))
