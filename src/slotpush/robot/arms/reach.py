"""Where on the table an arm can push, solved once on a grid so that the planner's search can ask cheaply."""

from collections import deque
from functools import cache
from itertools import product

import numpy as np
from scipy.ndimage import map_coordinates

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.setup import Setup
from slotpush.planner.waypoints import table_pose

CELLS = 300
BESIDE = ((1, 0), (-1, 0), (0, 1), (0, -1))
RESTARTS = 8
RISE = 0.01  # m between the travel heights that are solved
SPARE_RISES = 4  # by which the next look may ask for more, since a height is seen only roughly
TRAVEL_TILT = 1.0  # rad; above the objects, only the tip's height matters


class Reach:
    """The grid is solved outwards from one point, so the arm keeps one posture all over the table."""

    def __init__(self, arm: Kinematics, setup: Setup, park: np.ndarray, max_tilt: float) -> None:
        self._arm, self._table, self._max_tilt = arm, table_pose(setup), max_tilt
        self._pusher, self._half = setup.pusher, setup.workspace.half
        self.down = self._table.rotation.apply([0, 0, -1])
        self._cells = np.ceil(self._half * np.sqrt(CELLS / self._half.prod())).astype(int)
        self._angles: dict[tuple[int, int], np.ndarray] = {}  # at push height
        queue, tried = deque(self._first(park)), set()
        while queue:
            node, seed = queue.popleft()
            if node in tried or not (0 <= node[0] <= self._cells[0] and 0 <= node[1] <= self._cells[1]):
                continue
            tried.add(node)
            if (low := self._solve(node, self._pusher.push_height, seed)) is not None:
                self._angles[node] = low
                queue += [((node[0] + i, node[1] + j), low) for i, j in BESIDE]
        self._rises = np.full(self._cells + 1, -np.inf), np.full(self._cells + 1, np.inf)
        self._good = cache(self._good_cells)
        self._grid = np.zeros((*self._cells + 1, len(park)))
        for node, low in self._angles.items():
            self._grid[node] = low

    @property
    def share(self) -> float:
        """Of the workspace."""
        return float(self._good(0).mean())

    def covers(self, points: np.ndarray, height: float) -> np.ndarray:
        """Points (..., 2) of the table -> whether the tip can push there, and rise from there to `height`."""
        good = self._good(int(np.ceil(round((height - self._pusher.travel_height) / RISE, 6))))
        cells = np.clip(self._index(points).astype(int), 0, self._cells - 1)
        return good[cells[..., 0], cells[..., 1]] & (np.abs(points) <= self._half).all(-1)

    def pushing(self, points: np.ndarray) -> np.ndarray:
        """Covered points (N, 2) -> roughly the angles (N, J) that put the tip there, at push height."""
        index = self._index(points).T
        joints = np.moveaxis(self._grid, -1, 0)
        return np.stack([map_coordinates(joint, index, order=1, mode="nearest") for joint in joints], axis=1)

    def seed(self, point: np.ndarray) -> np.ndarray:
        """The solved angles nearest to a point of the robot's frame."""
        nodes, wanted = list(self._angles), self._index(self._table.inverse().apply(point)[:2])
        return self._angles[nodes[np.linalg.norm(nodes - wanted, axis=1).argmin()]]

    def upright(self, angles: np.ndarray) -> bool:
        """The lean that is allowed grows with the tip's height, from `max_tilt` during a stroke."""
        tip, along = self._arm.forward(angles)
        heights = self._pusher.push_height, self._pusher.travel_height
        allowed = np.interp((self._table.xyz - tip) @ self.down, heights, (self._max_tilt, TRAVEL_TILT))
        return bool(along @ self.down >= np.cos(allowed))

    def _good_cells(self, rises: int) -> np.ndarray:
        """A tip that can rise to one height passes all below it, so few nodes need solving again."""
        reached, failed = self._rises
        for (node, low), tried in product(self._angles.items(), (rises + SPARE_RISES, rises)):
            if reached[node] < rises and tried < failed[node]:
                solved = self._solve(node, self._pusher.travel_height + tried * RISE, low) is not None
                (reached if solved else failed)[node] = tried
        good = reached >= rises
        return good[:-1, :-1] & good[1:, :-1] & good[:-1, 1:] & good[1:, 1:]

    def _index(self, points: np.ndarray) -> np.ndarray:
        return (points / self._half + 1) / 2 * self._cells

    def _solve(self, node: tuple[int, int], height: float, seed: np.ndarray) -> np.ndarray | None:
        point = self._table.apply([*(2 * np.array(node) / self._cells - 1) * self._half, height])
        angles = self._arm.inverse(point, self.down, seed)
        return angles if angles is not None and self.upright(angles) else None

    def _first(self, park: np.ndarray) -> list[tuple[tuple[int, int], np.ndarray]]:
        """A node that the arm reaches, near the centre if it can, in the posture most like the parked one."""
        seeds = [park, *park + np.random.default_rng(0).normal(0, 0.8, (RESTARTS, len(park)))]
        for share in ((0.5, 0.5), (0.15, 0.5), (0.85, 0.5), (0.5, 0.15), (0.5, 0.85)):
            i, j = (self._cells * share).astype(int).tolist()
            solved = (self._solve((i, j), self._pusher.push_height, seed) for seed in seeds)
            if found := [angles for angles in solved if angles is not None]:
                return [
                    (
                        (i, j),
                        min(
                            found,
                            key=lambda angles: np.abs(self._arm.nearest_turn(angles, park) - park).sum(),
                        ),
                    )
                ]
        return []
