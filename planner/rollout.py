"""Run the transition along strokes: a short part at a time, and on only the slots that each part can reach.

A slow stroke is the sum of its parts, and a part has few changes of contact, so it is predicted better.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from slotpush.core.encoding.slot_layout import POSE, SlotLayout
from slotpush.core.geometry import as_complex, beside
from slotpush.core.setup import Fixture, wall_bounds
from slotpush.core.tool import Tool, stroke_frame
from slotpush.planner.bundles import Graph

VEER = 0.25  # how far a pushed object may stray sideways, as a share of its travel
STILL = np.array([5e-5, 5e-5, 2e-3])  # a smaller change of pose is the network's rounding of none
CHAIN = 4  # objects in a row, behind the one that the tool touches
CALL_COST = 56  # slots that onnxruntime could have run in the time that it takes to start a call


class Outcome(NamedTuple):
    poses: np.ndarray  # (C, K, 3)
    errors: np.ndarray  # (C, K): metres by which the model expects to be off
    attention: np.ndarray  # (C, K): how likely the tool touches each slot


@dataclass(frozen=True)
class Rollout:
    graph: Graph  # a bundle's transition
    # The longest part, in metres: for a lone object, and for any contact. None for an older bundle.
    strides: Sequence[float] | None
    tool: Tool
    walls: tuple[Fixture, ...] = ()

    def of_slots(
        self, slots: np.ndarray, layout: SlotLayout, codes: np.ndarray | None, pushes: np.ndarray
    ) -> Outcome:
        """Each of the pushes (C, 4) has slots (C, K, D) of its own."""
        radii = np.linalg.norm(layout.outlines(slots), axis=3).max(2)
        return self(slots, radii, codes, slots[..., POSE], pushes)

    def __call__(
        self,
        slots: np.ndarray,
        radii: np.ndarray,
        codes: np.ndarray | None,
        poses: np.ndarray,
        pushes: np.ndarray,
    ) -> Outcome:
        """Objects at `poses` (C, K, 3), and pushes (C, 4). The rest have C rows, or one that all share."""
        outcome = Outcome(poses.copy(), *np.zeros((2, *poses.shape[:2]), np.float32))
        poses, errors, attention = outcome
        rows, pushes = np.flatnonzero((pushes[:, :2] != pushes[:, 2:]).any(1)), pushes.astype(np.float32)
        while len(rows):
            near, shares = self._next_part(poses[rows], radii[rows % len(radii)], pushes[rows])
            parts = pushes[rows]
            parts[:, 2:] += (1 - shares[:, None]) * (parts[:, :2] - parts[:, 2:])
            order, counts = np.argsort(~near, 1, kind="stable"), near.sum(1)
            for group in _groups(counts):
                at = rows[group, None], order[group, : counts[group[-1]]]
                # A group is filled up with empty slots.
                given, used = slots[at[0] % len(slots), at[1]], near[group[:, None], at[1]]
                given[..., POSE] = poses[at]
                given[~used] = 0
                more = [one.repeat(len(group), 0) for one in self._tool_and_walls]
                more += [] if codes is None else [codes[at[0] % len(codes), at[1]]]
                after, error, touched = self.graph(given, parts[group], *more)
                moved = used & ~(np.abs(after - poses[at]) < STILL).all(2)
                poses[at] = np.where(moved[..., None], after, poses[at])
                errors[at] += error * moved
                attention[at] = np.maximum(attention[at], touched)
            pushes[rows, :2], rows = parts[:, 2:], rows[shares < 1]
        return outcome

    @cached_property
    def _tool_and_walls(self) -> list[np.ndarray]:
        radius, width = np.array([[self.tool.radius], [self.tool.width]], np.float32)
        return [radius, width, wall_bounds(self.walls)[None]] if self.strides else [radius]

    def _next_part(
        self, poses: np.ndarray, radii: np.ndarray, pushes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which objects (C, K) may move in the next part of each stroke, and that part's share of it (C,)."""
        places, length = stroke_frame(as_complex(poses), pushes)
        alone, together = (1 / np.ceil(length / stride) for stride in self.strides or (np.float32(9),) * 2)
        near = self._reached(places, radii, alone * length)
        crowded = near.sum(1) > 1
        for wall in self.walls:
            crowded |= (near & (wall.distance(poses) < radii + alone * length)).any(1)
        if crowded.any() and self.strides:
            near[crowded] = self._reached(places[crowded], radii[crowded], (together * length)[crowded])
        return near, np.where(crowded, together[:, 0], alone[:, 0])

    def _reached(self, places: np.ndarray, radii: np.ndarray, length: np.ndarray) -> np.ndarray:
        """By the tool or through others, as far as bounding circles tell."""
        near = new = (self.tool.gaps(places, length) < radii) & (radii > 0)
        for _ in range(CHAIN):
            rows, pushed = np.nonzero(new)
            offsets = places[rows] - places[rows, pushed, None]
            room = radii[rows] + radii[rows, pushed, None]
            struck = (beside(offsets, length[rows]) < room + VEER * length[rows]) & (
                offsets.real > -0.6 * room
            )
            new, (pairs, others) = np.zeros_like(near), np.nonzero(struck & ~near[rows] & (radii[rows] > 0))
            if not len(pairs):
                break
            new[rows[pairs], others] = True
            near = near | new
        return near


def _groups(counts: np.ndarray) -> list[np.ndarray]:
    """Rows, by how many slots they need. A group runs apart if the slots that it saves pay for the call."""
    rows, ends = counts.argsort(), np.bincount(counts).cumsum().tolist()
    groups, start = [], ends[0]
    for count, end in enumerate(ends):
        if end > start and (end == len(rows) or (end - start) * (len(ends) - 1 - count) >= CALL_COST):
            groups.append(rows[start:end])
            start = end
    return groups
