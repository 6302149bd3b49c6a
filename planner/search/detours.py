"""Each object's shortest way to its goal, round the keep-out regions."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import shortest_path

from slotpush.core.geometry import as_complex, beside
from slotpush.core.setup import KeepOut, Workspace
from slotpush.planner.assignment import Assignment

REGION_ROOM = 0.02  # m between a region and an object that passes it
BARRED, CROWDED = 1.0, 0.25  # m more for a leg through a region, and through another object's goal
GRAZE = (0.7, 0.95)  # the share of the bounding circles that must clear each
_OUTWARD = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


class Detour:
    """Object k's waypoints are its goal, and the places where it clears each corner of each region.

    Another object's goal that leaves it no room beside a region has to be passed on the far side.
    """

    def __init__(
        self,
        k: int,
        assignment: Assignment,
        radii: np.ndarray,
        regions: Sequence[KeepOut],
        workspace: Workspace,
    ) -> None:
        goals, self._radius, self._regions = assignment.poses[:, :2], radii[k], regions
        gaps = np.min([region.distance(goals) for region in regions], axis=0) - radii
        others = (gaps < 2 * radii[k] + REGION_ROOM) & (np.arange(len(goals)) != k)
        self._others, self._reach = as_complex(goals[others]), radii[others] + radii[k]
        corners = np.vstack(
            [
                *(region.corners + _OUTWARD * (radii[k] + REGION_ROOM) for region in regions),
                *(goals[others, None] + _OUTWARD * self._reach[:, None, None]),
            ]
        )
        self._nodes = np.vstack([goals[k], corners[workspace.clearance(corners) > radii[k]]])
        self._onward = shortest_path(self._legs(self._nodes), indices=0)

    def extra_length(self, places: np.ndarray) -> np.ndarray:
        """From each of the places (C, 2), how much longer the way is than the straight one."""
        return (self._legs(places) + self._onward).min(1) - np.linalg.norm(places - self._nodes[0], axis=1)

    def waypoint(self, place: np.ndarray) -> np.ndarray:
        """Where to head next."""
        return self._nodes[(self._legs(place[None]) + self._onward).argmin()]

    def _legs(self, places: np.ndarray) -> np.ndarray:
        """The cost (C, N) from each place straight to each node."""
        starts, margin = as_complex(places)[:, None], GRAZE[0] * self._radius
        along = as_complex(self._nodes) - starts
        barred = np.any([r.crossed(places[:, None], self._nodes, margin) for r in self._regions], axis=0)
        offsets = self._others - starts[..., None]
        # One that starts too near another's goal may leave it.
        room = np.minimum(GRAZE[1] * self._reach, np.abs(offsets) - 0.001)
        crowded = (beside(offsets, along[..., None]) < room).any(2)
        return np.abs(along) + BARRED * barred + CROWDED * crowded
