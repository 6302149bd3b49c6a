"""Solve and check an arm's motions without making them, for its driver and for the planner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.errors import require
from slotpush.core.geometry import Push
from slotpush.core.setup import Setup
from slotpush.planner.waypoints import Waypoint, lifted_stroke, positions, table_pose
from slotpush.robot.arms.body import Body, Prism, Surroundings
from slotpush.robot.arms.paths import line, transit
from slotpush.robot.arms.reach import Reach
from slotpush.robot.interfaces import Unreachable

# The heights to travel at, in metres above the one that was asked for. Higher ones lift the other links
# clear. The last is for an arm that has sagged at the edge of its reach: it is half of the tip's headroom.
DETOURS, SAG = (0.0, 0.05, 0.1), -0.01
SHARES = np.linspace(0, 1, 9)[:, None, None]  # of a stroke, at which the search checks it
MAX_SKEW = 0.04  # rad of a blade from square, which is 2 mm at the ends of one of 10 cm
LATTICE = 0.008  # m between the places at which the search checks the links


@dataclass(frozen=True)
class Motion:
    park: tuple[float, ...]  # the robot's own readings
    joint_speed: float = 1.0  # rad/s, where the URDF allows as much
    travel_speed: float = 0.2  # m/s of the tip, to and from the parked pose
    max_tilt: float = 0.1  # rad of the pusher from upright, during a stroke


class Leg(NamedTuple):
    path: np.ndarray  # (T, J) true angles
    speed: float  # m/s of the tip


class Motions:
    """An arm's `reachable`. Both ways of solving raise `Unreachable` rather than touch anything."""

    def __init__(self, arm: Kinematics, setup: Setup, motion: Motion, park: np.ndarray, wraps: bool) -> None:
        """`wraps`: a continuous joint may pass through the ends of the turn in which it is reported."""
        self._arm, self.setup, self._speed, self.park, self._wraps = (
            arm,
            setup,
            motion.travel_speed,
            park,
            wraps,
        )
        self._table, self.reach = table_pose(setup), Reach(arm, setup, park, motion.max_tilt)
        self._body = Body(arm, setup, park)
        self._around = Surroundings(self._body)
        self._unseen = Strokes(self, self._around, setup.pusher.travel_height)

    def __call__(self, pushes: np.ndarray) -> np.ndarray:
        """Pushes (C, 4) in the table frame -> (C,) booleans, on a table with no objects."""
        return self._unseen(pushes)

    def among(self, objects: Sequence[Prism], travel_height: float) -> "Strokes":
        """The same for the objects of one look. Every motion from now on keeps clear of them."""
        self._around = Surroundings(self._body, objects, travel_height)
        return Strokes(self, self._around, travel_height)

    def floor(self, waypoints: Sequence[Waypoint]) -> float:
        """The height at which the tip travels to these waypoints, and back."""
        return max(self.setup.pusher.travel_height, self._table.inverse().apply(positions(waypoints)[0])[2])

    def through(
        self, waypoints: Sequence[Waypoint], here: np.ndarray, around: Surroundings | None = None
    ) -> list[Leg]:
        """From the angles `here` to the first waypoint, and straight on to each of the others."""
        failures = []
        for facing in self._facings(waypoints):
            try:
                return self._through(waypoints, here, around or self._around, facing)
            except Unreachable as failure:
                failures.append(failure)
        raise failures[0]

    def _facings(self, waypoints: Sequence[Waypoint]) -> Sequence[np.ndarray | None]:
        """A blade pushes with either face. The one that turns the wrist less comes first."""
        yaws = {waypoint.yaw for waypoint in waypoints}
        require(len(yaws) == 1, "The waypoints of one path must have the same `yaw`.")
        if (yaw := yaws.pop()) is None:
            return [None]
        facing = np.cross(self.reach.down, [-np.sin(yaw), np.cos(yaw), 0])
        facing /= np.linalg.norm(facing)
        natural = self._arm.tool_axes(self.reach.seed(positions(waypoints)[0]))[:, 0]
        return sorted([facing, -facing], key=lambda way: -way @ natural)

    def _through(
        self, waypoints: Sequence[Waypoint], here: np.ndarray, around: Surroundings, facing: np.ndarray | None
    ) -> list[Leg]:
        points, reach = positions(waypoints), self.reach
        first = self._start(points[0], here, facing)
        legs, angles = [], first
        for point, waypoint in zip(points[1:], waypoints[1:], strict=True):
            path = line(self._arm, angles, point, reach.down, facing)
            if not all(map(reach.upright, path)):
                raise Unreachable(f"The pusher would lean too far on the way to {point.round(3).tolist()}.")
            if facing is not None and not all(self._is_square(one, facing) for one in path):
                raise Unreachable(f"The blade cannot stay square on the way to {point.round(3).tolist()}.")
            angles = path[-1]
            legs.append(Leg(path, waypoint.speed))
        approach = self._travel(here, first, self.floor(waypoints), DETOURS, around, True)
        around.check([approach[-1].path, *(leg.path for leg in legs)], as_seen=True)
        return approach + legs

    def home(self, here: np.ndarray, floor: float, around: Surroundings | None = None) -> list[Leg]:
        """From the angles `here` to the parked pose, past the objects as the last waypoints left them."""
        park = self.near(self.park, here)
        return self._travel(here, park, floor, (*DETOURS, SAG), around or self._around, False)

    def near(self, angles: np.ndarray, here: np.ndarray) -> np.ndarray:
        """The same pose, by the shortest way from `here`."""
        return self._arm.nearest_turn(angles, here) if self._wraps else angles

    def _is_square(self, angles: np.ndarray, facing: np.ndarray) -> bool:
        x = self._arm.tool_axes(angles)[:, 0]
        return bool(abs(np.arctan2(np.cross(facing, x) @ self.reach.down, facing @ x)) <= MAX_SKEW)

    def _start(self, point: np.ndarray, here: np.ndarray, facing: np.ndarray | None) -> np.ndarray:
        angles = self._arm.inverse(point, self.reach.down, self.reach.seed(point), facing)
        if angles is None:
            raise Unreachable(f"The tip cannot reach {point.round(3).tolist()}.")
        return self.near(angles, here)

    def _travel(
        self,
        start: np.ndarray,
        end: np.ndarray,
        floor: float,
        rises: Sequence[float],
        around: Surroundings,
        as_seen: bool,
    ) -> list[Leg]:
        failures = []
        for rise in rises:
            try:
                paths = transit(self._arm, start, end, self._table, floor + rise)
                around.check(paths, as_seen)
                return [Leg(path, self._speed) for path in paths]
            except Unreachable as failure:
                failures.append(failure)
        raise failures[0]


class Strokes:
    """Which pushes an arm can make among the objects of one look."""

    def __init__(self, motions: Motions, around: Surroundings, travel_height: float) -> None:
        self._motions, self._around, self._height = motions, around, travel_height
        self._half = motions.setup.workspace.half
        self._clear = np.full(np.round(2 * self._half / LATTICE).astype(int) + 1, -1)  # -1: not yet checked

    def __call__(self, pushes: np.ndarray) -> np.ndarray:
        """Pushes (C, 4) -> (C,) booleans. It is quick, and checks the links only along the stroke itself."""
        points, reach = pushes[:, :2] + SHARES * (pushes[:, 2:] - pushes[:, :2]), self._motions.reach
        good = np.asarray(reach.covers(points, self._height).all(0))
        points = points[:, good].reshape(-1, 2)
        places = np.round((points + self._half) / LATTICE).astype(int)
        unchecked = self._clear[tuple(places.T)] < 0
        new, first = np.unique(places[unchecked], axis=0, return_index=True)
        self._clear[tuple(new.T)] = self._around.clear(reach.pushing(points[unchecked][first]))
        good[good] = self._clear[tuple(places.T)].reshape(len(SHARES), -1).all(0)
        return good

    def confirms(self, push: np.ndarray) -> bool:
        """Whether every link stays clear from the parked pose, through this push (4,) and back."""
        motions = self._motions
        if not motions.setup.pusher.lifts:
            return True  # its way round the objects is not known yet, and `follow` checks it
        waypoints = lifted_stroke(Push(*push.tolist()), motions.setup, self._height)
        try:
            end = motions.through(waypoints, motions.park, self._around)[-1].path[-1]
            motions.home(end, motions.floor(waypoints), self._around)
        except Unreachable:
            return False
        return True
