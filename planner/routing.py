"""A way round the objects, for a tip that cannot rise: A* over lines of sight between points beside them."""

from collections.abc import Sequence

import numpy as np

from slotpush.core.geometry import as_complex, beside
from slotpush.core.workspace import Workspace

# Metres between the tip's side and an outline.
LEAST_GAP = 0.004
GOOD_GAP = 0.009
RING_GAPS = (0.005, 0.012)
SQUEEZE = 2.0  # how many times its length a line counts for, if it leaves less than the good gap
SLACK = 0.0005
STEPS_AWAY = (0.025, 0.06, 0.12)  # m from either end, which may lie in an object's hollow
SPACING = 0.004  # m between the points of an outline, at most
_DIRECTIONS = np.exp(2j * np.pi * np.arange(12) / 12).view(float).reshape(-1, 2)


def route(
    start: np.ndarray, end: np.ndarray, outlines: Sequence[np.ndarray], radius: float, workspace: Workspace
) -> np.ndarray | None:
    """The corners (N, 2) of a short path from `start` to `end`, with both. None if there is no way.

    `outlines` are polygons (P, 2) in the table frame. An end may touch one, as the tip does after a push.
    """
    if not outlines:
        return np.array([start, end])
    points = np.vstack([_filled_in(outline) for outline in outlines])
    rings = [_ring(outline, radius + gap) for outline in outlines for gap in RING_GAPS]
    nodes = np.vstack(
        [*rings, *(place + step * _DIRECTIONS for place in (start, end) for step in STEPS_AWAY)]
    )
    nodes = np.vstack([start, end, nodes.clip(-workspace.half, workspace.half)])
    # The path may come as near to a point as one of its ends already is.
    at_ends = np.linalg.norm(points - nodes[:2, None], axis=2).min(0) - SLACK
    least, good = (np.clip(at_ends, SPACING / 2, radius + gap) for gap in (LEAST_GAP, GOOD_GAP))

    cost, came_from, done = np.full(len(nodes), np.inf), np.zeros(len(nodes), int), np.zeros(len(nodes), bool)
    cost[0], ahead = 0.0, np.linalg.norm(nodes - end, axis=1)
    while not done[1]:
        guess = np.where(done, np.inf, cost + ahead)
        if np.isinf(guess[here := int(guess.argmin())]):
            return None
        done[here], lengths = True, np.linalg.norm(nodes - nodes[here], axis=1)
        rows = np.flatnonzero(~done & (cost[here] + lengths < cost))
        gaps = beside(as_complex(points - nodes[here]), as_complex(nodes[rows] - nodes[here])[:, None])
        factor = np.where((gaps >= good).all(1), 1, SQUEEZE)
        new = np.where((gaps >= least).all(1), cost[here] + lengths[rows] * factor, np.inf)
        better = new < cost[rows]
        cost[rows[better]], came_from[rows[better]] = new[better], here
    path = [1]
    while path[-1]:
        path.append(came_from[path[-1]])
    return nodes[path[::-1]]


def _filled_in(outline: np.ndarray) -> np.ndarray:
    """Points at most `SPACING` apart round a polygon."""
    sides = np.roll(outline, -1, axis=0) - outline
    marks = np.r_[0, np.linalg.norm(sides, axis=1).cumsum()]
    steps = np.linspace(0, marks[-1], int(marks[-1] / SPACING) + 2)
    return np.stack([np.interp(steps, marks, np.append(axis, axis[0])) for axis in outline.T], axis=1)


def _ring(outline: np.ndarray, room: float) -> np.ndarray:
    """The corners of a polygon whose sides pass `room` outside the outline."""
    reach = (outline @ _DIRECTIONS.T).max(0) + room
    sides = np.stack([_DIRECTIONS, np.roll(_DIRECTIONS, 1, axis=0)], axis=1)
    return np.linalg.solve(sides, np.stack([reach, np.roll(reach, 1)], axis=1)[..., None])[..., 0]
