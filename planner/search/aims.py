"""Proposals for objects with no pose to go to: ask the cost where it would like each of them to be.

That only centres the strokes that are tried. The dynamics say what each would do, and so choose.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slotpush.core.setup import KeepOut
from slotpush.planner.assignment import Assignment
from slotpush.planner.goals.cost import Cost

SHIFTS = np.outer((0.02, 0.05, 0.1, 0.2), np.exp(2j * np.pi * np.arange(16) / 16)).ravel()
PRICE = 0.02  # of cost for each metre, so that of two equal shifts the shorter wins
IN_PASSING = 0.06  # m that an object is pushed only so that it pushes another
BERTH = 0.005  # m between a keep-out region and the line of a shift
TOLERANCE = 0.001  # m


def aimed(
    assignment: Assignment, poses: np.ndarray, cost: Cost, regions: Sequence[KeepOut]
) -> tuple[Assignment, np.ndarray]:
    """The assignment with an aim for each free object; and which of those it would help to move, (K,)."""
    free, shifts = np.flatnonzero(np.isinf(assignment.tolerances[:, 0])), SHIFTS.view(float).reshape(-1, 2)
    probes = np.tile(poses, (len(free), len(shifts), 1, 1))
    probes[np.arange(len(free)), :, free, :2] += shifts
    costs = cost(probes.reshape(-1, *poses.shape)).reshape(len(free), len(shifts)) + PRICE * np.abs(SHIFTS)
    for region in regions:
        starts = poses[free, None, :2]
        costs[region.crossed(starts, starts + shifts, BERTH) & (region.distance(starts) > 0)] = np.inf
    helps = np.zeros(len(poses), bool)
    helps[free] = costs.min(1) < cost(poses[None])[0]
    aims, tolerances = assignment.poses.copy(), assignment.tolerances.copy()
    aims[free, :2], tolerances[free, 0] = poses[free, :2] + shifts[costs.argmin(1)], TOLERANCE
    if helps.any():
        for k in free[~helps[free]]:
            way = min(poses[helps, :2] - poses[k, :2], key=lambda offset: np.hypot(*offset))
            aims[k, :2] = poses[k, :2] + IN_PASSING * way / (np.hypot(*way) + 1e-9)
    return replace(assignment, poses=aims, tolerances=tolerances), helps
