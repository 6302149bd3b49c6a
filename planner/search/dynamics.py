"""Run the learned transition on many candidates, with only the slots that each could reach."""

from collections.abc import Callable

import numpy as np

from slotpush.core.encoding.slot_layout import POSE
from slotpush.core.geometry import as_complex, beside
from slotpush.planner.model import Model
from slotpush.planner.perception.scene import Scene

# Poses (C, K, 3), pushes (C, 4), and the object that each is aimed at (C,) -> the poses after the push,
# and the total error in metres that is expected of them (C,).
Dynamics = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

VEER = 0.25  # how far a pushed object may stray sideways, as a share of the stroke
MOST_NEAR = 4  # the transition itself looks no further
CALL_COST = 36  # slots that onnxruntime could have run in the time that it takes to start a call


def learned_dynamics(model: Model, scene: Scene, codes: np.ndarray | None = None) -> Dynamics:
    def dynamics(poses: np.ndarray, pushes: np.ndarray, aimed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places, along = as_complex(poses), as_complex(pushes[:, 2:] - pushes[:, :2])[:, None]
        offsets = places - places[np.arange(len(poses)), aimed, None]
        outside = beside(offsets, along) - scene.radii[aimed, None] - scene.radii - VEER * np.abs(along)
        order, counts = outside.argsort(1), np.minimum((outside < 0).sum(1), MOST_NEAR)
        after, error = poses.copy(), np.zeros(len(poses))
        for rows in _groups(counts):
            near = (rows[:, None], order[rows, : counts[rows[-1]]])
            slots = scene.slots[near[1]]
            slots[..., POSE] = poses[near]
            after[near], errors, _ = model.step(
                slots, pushes[rows], None, None if codes is None else codes[near[1]]
            )
            error[rows] = errors.sum(1)
        return after, error

    return dynamics


def _groups(counts: np.ndarray) -> list[np.ndarray]:
    """Rows, by how many slots they need. A group runs apart if the slots that it saves pay for the call."""
    rows, ends = counts.argsort(), np.bincount(counts).cumsum().tolist()
    groups, start = [], 0
    for count, end in enumerate(ends):
        if end > start and (end == len(rows) or (end - start) * (len(ends) - 1 - count) >= CALL_COST):
            groups.append(rows[start:end])
            start = end
    return groups
