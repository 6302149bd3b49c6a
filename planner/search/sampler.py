"""Geometry's two jobs: to propose strokes and to veto them. It never says what a stroke would do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slotpush.core.geometry import as_complex
from slotpush.core.setup import KeepOut, Setup
from slotpush.planner.assignment import Assignment
from slotpush.planner.perception.scene import Scene
from slotpush.planner.search.costs import remaining

CLEARANCE = 0.006  # m between the pusher's start and an outline, whose corners the encoder rounds
CAUTION = 0.003  # m more, after each of the first strokes that moved nothing
MIN_TRAVEL = 0.002
MIN_NEED = 0.008  # m; what a finished or free object counts as needing
FAILED_START = 0.01  # m; no stroke starts this near one that moved nothing


@dataclass(frozen=True)
class PushSampler:
    scene: Scene
    assignment: Assignment
    setup: Setup
    keep_out: Sequence[KeepOut]
    max_length: float
    failed_starts: Sequence[tuple[float, float]] = ()

    @property
    def clearance(self) -> float:
        """A stroke that moved nothing may have come down on an object that is not quite where it seems."""
        return CLEARANCE + CAUTION * min(len(self.failed_starts), 2)

    @cached_property
    def _outlines(self) -> np.ndarray:
        """(K, P). Points are complex here, which makes a turn one product."""
        return as_complex(self.scene.outlines)

    def needs(self, poses: np.ndarray) -> np.ndarray:
        """Poses (..., K, 3) -> the metres of pushing that each object needs, as far as one stroke goes."""
        return np.minimum(np.maximum(remaining(self.assignment, poses), MIN_NEED), self.max_length)

    def propose(self, poses: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Poses (C, K, 3) and moves (C, 4) -> pushes (C, 4) that begin just clear of their object."""
        rows, chosen, moves = np.arange(len(moves)), moves[:, 0].astype(int), moves.astype(np.float32)
        pose, standoff = poses[rows, chosen], self.setup.pusher.radius + self.clearance + 0.0002
        centre = as_complex(pose)
        heading = np.angle(as_complex(self.assignment.poses)[chosen] - centre) + moves[:, 1]
        points = self._outlines[chosen] * np.exp(1j * (pose[:, 2] - heading))[:, None]
        hand = np.copysign(np.float32(1), moves[:, 2])
        ahead, aside = points.real, points.imag * hand[:, None]
        offset = np.minimum(np.abs(moves[:, 2]), 1.05) * aside.max(1)
        chord = standoff**2 - np.square(aside - offset[:, None])
        back = ((ahead - np.sqrt(np.abs(chord))) * (chord > 0)).min(1)
        need = self.needs(poses)[rows, chosen]
        length = self.clearance + np.maximum(need * np.exp(moves[:, 3]), MIN_TRAVEL)
        direction = np.exp(1j * heading)
        start = centre + (back + 1j * offset * hand) * direction
        ends = np.stack([start, start + np.minimum(length, self.max_length) * direction], 1)
        return ends.astype(complex).view(float)

    def allowed(self, poses: np.ndarray, pushes: np.ndarray) -> np.ndarray:
        """Which strokes stay in the workspace and out of keep-out regions, and start clear of objects."""
        start, end, radius = pushes[:, :2], pushes[:, 2:], self.setup.pusher.radius
        allowed = self.setup.workspace.clearance(pushes.reshape(-1, 2, 2)).min(1) >= 0
        for region in self.keep_out:
            allowed &= ~region.crossed(start, end, radius)
        for failed in self.failed_starts:
            allowed &= np.linalg.norm(start - failed, axis=1) > FAILED_START
        offset, room = as_complex(poses) - as_complex(start)[:, None], radius + self.clearance
        rows, near = np.nonzero(np.abs(offset) < self.scene.radii + room)
        points = self._outlines[near] + (offset[rows, near] * np.exp(-1j * poses[rows, near, 2]))[:, None]
        # Seen from inside an object, or from deep in a hollow, its outline fills all four quadrants.
        left, below = points.real < 0, points.imag < 0
        quadrants = np.bitwise_or.reduce(np.uint8(1) << (left + 2 * below.view(np.uint8)), axis=1)
        allowed[rows[(np.abs(points).min(1) < room) | (quadrants == 15)]] = False
        return allowed

    def allowed_outcome(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Which predictions keep every object in the workspace and take none into a keep-out region."""
        workspace, radii = self.setup.workspace, self.scene.radii
        allowed = workspace.clearance(after) >= np.minimum(0.5 * radii, workspace.clearance(before) - 0.001)
        for region in self.keep_out:
            room = np.minimum(
                radii, np.minimum(region.distance(before), region.distance(self.assignment.poses)) - 0.002
            )
            for share in (0.25, 0.5, 0.75, 1.0):
                allowed &= region.distance(before + share * (after - before)) >= room
        return allowed.all(1)
