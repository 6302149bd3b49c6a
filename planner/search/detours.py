"""A navigation function: from every place on the table, the length of an object's best way to one goal.

A metre counts for more where the object would be cramped. So the way keeps clear where it can, and
going along it always lowers the cost, even through a gap that other objects narrow.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from slotpush.core.setup import KeepOut, Workspace

CELLS = 48  # along the workspace's longer side
ROOM = 0.03  # m that an object would like beside a region or the edge, so that the pusher gets behind it
GAP = 0.015  # m that it would like beside another object
# What a metre counts for more, for each `ROOM` that is lacking beside those; and where it cannot be at all.
CRAMPED, CROWDED, BARRED = 2.0, 1.5, 100.0
THINNEST = 0.5  # the share of its bounding circle that is taken to fit no gap
_STEPS = [(x, y) for x in range(3) for y in range(-2, 3) if np.gcd(x, y) == 1 and (x, y) > (0, 0)]


class Detour:
    def __init__(
        self,
        goal: np.ndarray,
        radius: float,
        regions: Sequence[KeepOut],
        workspace: Workspace,
        others: np.ndarray | None = None,
    ) -> None:
        """`radius` is the object's bounding circle's. `others` (N, 3) are the x, y and radius of more."""
        self._half, (self._points, starts, ends, lengths) = workspace.half, _grid(workspace)
        points = self._points.reshape(-1, 2)
        rooms = np.min([np.full(len(points), np.inf), *(region.distance(points) for region in regions)], 0)
        lacking = np.maximum(radius + ROOM - np.minimum(rooms, workspace.clearance(points)), 0)
        # No step of the grid may leap a thin region.
        weights = 1 + CRAMPED * lacking / ROOM + BARRED * (rooms < max(THINNEST * radius, lengths.max() / 2))
        if others is not None:
            gaps = np.linalg.norm(points[:, None] - others[:, :2], axis=2) - others[:, 2] - radius
            weights += CROWDED * np.maximum(GAP - gaps, 0).sum(1) / ROOM
        graph = csr_matrix(
            (lengths * (weights[starts] + weights[ends]) / 2, (starts, ends)), (len(points),) * 2
        )
        to_go, self._next = dijkstra(graph, False, self._nearest(goal), return_predecessors=True)
        self._to_go = to_go.reshape(self._points.shape[:2])

    def to_go(self, places: np.ndarray) -> np.ndarray:
        """Places (C, 2) -> metres (C,)."""
        cells = (places + self._half) / (2 * self._half) * (np.array(self._to_go.shape) - 1)
        return map_coordinates(self._to_go, cells.T, order=1, mode="nearest")

    def way(self, place: np.ndarray) -> np.ndarray:
        """The points (N, 2) of the best way from a place."""
        nodes = [self._nearest(place)]
        while self._next[nodes[-1]] >= 0:
            nodes.append(self._next[nodes[-1]])
        return self._points.reshape(-1, 2)[nodes]

    def _nearest(self, place: np.ndarray) -> int:
        return int(np.linalg.norm(self._points - place, axis=2).argmin())


@cache
def _grid(workspace: Workspace) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Points (X, Y, 2); and the start, end and length of each edge that joins two of them."""
    shape = np.ceil(CELLS * workspace.half / workspace.half.max()).astype(int) + 1
    cells = np.indices(shape).reshape(2, -1).T
    reached = cells[:, None] + _STEPS
    starts, steps = np.nonzero(((reached >= 0) & (reached < shape)).all(2))
    ends = reached[starts, steps] @ (shape[1], 1)
    points = (2 * cells / (shape - 1) - 1) * workspace.half
    return points.reshape(*shape, 2), starts, ends, np.linalg.norm(points[ends] - points[starts], axis=1)
