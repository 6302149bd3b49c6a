"""Goals that lie too close for the pusher to pass between them must be filled in order, each from outside.

Taking the finished group apart, freest piece first, gives that order backwards and each piece's way in.
This only sets the goals of the moment. The dynamics still choose every push, contact included.
"""

from dataclasses import astuple, dataclass, replace
from itertools import combinations

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.geometry import distance_to_segment, place
from slotpush.core.setup import Setup
from slotpush.planner.assignment import Assignment
from slotpush.planner.perception.detection import evenly
from slotpush.planner.perception.scene import Scene

_DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32).view(float).reshape(-1, 2)


@dataclass(frozen=True)
class AssemblyConfig:
    """Lengths are in metres, and a tolerance is a length and an angle."""

    entry: float = 0.03  # from a goal to where its piece lines up
    lined_up: tuple[float, float] = (0.011, 0.2)  # from that way in
    near: tuple[float, float] = (0.015, 0.3)  # its goal, so that it has been put in and only knocked since
    placed: float = 1.4  # tolerances, within which the next piece may follow
    parked: tuple[float, float] = (0.02, 0.4)
    room: float = 0.025  # between a parked piece and all else
    pitch: float = 0.002


@dataclass(frozen=True)
class Step:
    """One piece's turn."""

    goal: np.ndarray
    entry: np.ndarray  # where it lines up
    parking: np.ndarray  # and where it waits


class Assembly:
    config = AssemblyConfig()

    def __init__(self, scene: Scene, assignment: Assignment, setup: Setup) -> None:
        self._setup = setup
        self.steps: list[Step] = []
        outlines = [evenly(found.outline, 48) - found.slot[:2] for found in scene.objects]
        self._outlines = shapes = place(np.array(outlines), assignment.poses)
        width = 2 * setup.pusher.radius
        exact = np.flatnonzero(assignment.tolerances[:, 0] < width).tolist()
        apart = np.linalg.norm(assignment.poses[:, None, :2] - assignment.poses[:, :2], axis=2)
        pairs = [
            (a, b)
            for a, b in combinations(exact, 2)
            if apart[a, b] < scene.radii[a] + scene.radii[b] + width
            and np.linalg.norm(shapes[a][:, None] - shapes[b], axis=2).min() < width / 2
        ]
        pieces, met = sorted({k for pair in pairs for k in pair}), assignment.met(scene.poses)
        taken = [shapes[k] for k in np.flatnonzero(np.isfinite(assignment.tolerances[:, 0]))]
        for k, way in reversed(self._taken_apart(pieces, met)):
            goal, entry = assignment.poses[k, :2], self.config.entry * way
            parking = self._parking(k, way, taken) if way.any() else way
            taken += [shapes[k] + entry, shapes[k] + parking]
            self.steps.append(Step(goal, goal + entry, goal + parking))
        self._evicted = np.zeros(len(self.steps), bool)

    def aims(self, scene: Scene, assignment: Assignment, stalled: bool) -> tuple[Assignment, int]:
        """The goals of the moment, and a number for that stage of the work.

        Once the work has `stalled`, the pieces that came after the first misplaced one go out again.
        """
        if not self.steps:
            return assignment, 0
        goals, entries, parkings = (
            np.array(column) for column in zip(*map(astuple, self.steps), strict=True)
        )
        rows = np.nan_to_num(
            np.linalg.norm(goals[:, None] - assignment.goals[:, :2], axis=2), nan=np.inf
        ).argmin(1)
        config, places, errors = self.config, scene.poses[rows, :2], assignment.errors(scene.poses)[rows]
        lined_up = (distance_to_segment(places, goals, entries) < config.lined_up[0]) & (
            errors[:, 1] < config.lined_up[1]
        )
        near, steps = (errors < config.near).all(1), np.arange(len(rows))
        if stalled:
            self._evicted = steps > (~assignment.met(scene.poses)[rows]).argmax()
        self._evicted &= near
        placed = (errors < config.placed * assignment.tolerances[rows]).all(1)
        # Once the next piece is in, any touching up is done round it.
        waiting = ~(placed | (near & np.append(near[1:], True))) | self._evicted
        if not waiting.any():
            return assignment, 4 * len(rows)
        turn = int(waiting.argmax())
        away = ((steps > turn) & ~near) | self._evicted
        parked = (np.linalg.norm(places - parkings, axis=1)[away] < 2 * config.parked[0]).all()
        phase = 3 if self._evicted[turn] else 2 if lined_up[turn] or near[turn] or not turn else int(parked)
        away[turn] |= phase == 0
        poses, tolerances = assignment.poses.copy(), assignment.tolerances.copy()
        poses[rows[away], :2] = parkings[away]
        tolerances[rows[away]] = np.maximum(config.parked, tolerances[rows[away]])
        if phase == 1:
            poses[rows[turn], :2] = entries[turn]
            tolerances[rows[turn]] = np.maximum(np.multiply(config.lined_up, 0.7), tolerances[rows[turn]])
        return replace(assignment, poses=poses, tolerances=tolerances), 4 * turn + phase

    def _taken_apart(self, pieces: list[int], met: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Each piece and its way out. Those that are in place already go last, and the very last stays."""
        order, left = [], list(pieces)
        offsets = _DIRECTIONS[:, None] * np.linspace(0.2, 1.4, 7)[:, None] * self.config.entry
        while len(left) > 1:
            loose = [k for k in left if not met[k]] or left
            rooms = [self._room(k, offsets, [self._outlines[j] for j in left if j != k]) for k in loose]
            freedom = np.mean(rooms, 2) + 3 * np.minimum(np.min(rooms, 2), 0)
            row, direction = np.unravel_index(freedom.argmax(), freedom.shape)
            order.append((loose[row], _DIRECTIONS[direction]))
            left.remove(loose[row])
        return order + [(k, np.zeros(2)) for k in left]

    def _parking(self, k: int, way: np.ndarray, taken: list[np.ndarray]) -> np.ndarray:
        """The offset from its goal of the free spot that is nearest to a piece's way in."""
        offsets = (_DIRECTIONS[:, None] * np.linspace(0.04, 0.2, 17)[:, None]).reshape(-1, 2)
        lacking = np.maximum(self.config.room - self._room(k, offsets, taken), 0)
        return offsets[(2 * np.linalg.norm(offsets, axis=1) - offsets @ way + 10 * lacking).argmin()]

    def _room(self, k: int, offsets: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
        """Between piece k, shifted by each offset, and the others or the edge. Negative in an overlap."""
        setup, pitch, points = self._setup, self.config.pitch, self._outlines[k] + offsets[..., None, :]
        low, high = points.reshape(-1, 2).min(0), points.reshape(-1, 2).max(0)
        side, (x, y) = int((high - low).max() / pitch) + 40, ((low + high) / 2).tolist()
        canvas, free = Canvas((side, side), pitch, (x, y)), np.ones((side, side), np.uint8)
        for outline in others:
            cv2.fillPoly(free, [canvas.to_pixels(outline).round().astype(np.int32)], (0,))
        depth = cv2.distanceTransform(free, cv2.DIST_L2, 3) - cv2.distanceTransform(1 - free, cv2.DIST_L2, 3)
        columns, rows = np.moveaxis(canvas.to_pixels(points).round().astype(int), -1, 0)
        edges = [setup.workspace.clearance(points), *(region.distance(points) for region in setup.regions)]
        return np.minimum(pitch * depth[rows, columns], np.min(edges, 0) - setup.pusher.radius).min(-1)
