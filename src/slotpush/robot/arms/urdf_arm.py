"""An `Arm` for any robot that has a URDF and takes joint positions. It checks no collisions."""

import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from slotpush.core.errors import SlotpushError, require
from slotpush.core.setup import Setup
from slotpush.planner.waypoints import Waypoint, positions, table_pose
from slotpush.robot.arms.kinematics import Kinematics
from slotpush.robot.arms.paths import Trajectory, line, timed, transit
from slotpush.robot.arms.reach import Reach
from slotpush.robot.interfaces import Unreachable

PARKED_WITHIN = 0.05
SAG = 0.01  # m; half of the room that the travel height leaves over the tallest object
NEGLIGIBLE = 1e-4
GOOD_SHARE = 0.9  # of the workspace


class Joints(Protocol):
    """The motors. Angles are the robot's own readings, in the order of `Kinematics.joints`."""

    def read(self) -> np.ndarray: ...

    def play(self, trajectory: Trajectory, stopped: threading.Event) -> None:
        """Block until the arm is at rest at the end. Send nothing once `stopped` is set."""

    def hold(self) -> None:
        """End any motion where it is."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Motion:
    park: tuple[float, ...]  # the robot's own readings
    joint_speed: float = 1.0  # rad/s, where the URDF allows as much
    travel_speed: float = 0.2  # m/s of the tip, to and from the parked pose
    max_tilt: float = 0.1  # rad of the pusher from upright, during a stroke


class UrdfArm:
    """`offsets` are what must be added to the robot's readings to get its true angles."""

    def __init__(
        self, kinematics: Kinematics, joints: Joints, setup: Setup, motion: Motion, offsets: np.ndarray
    ) -> None:
        self._arm, self._joints, self._motion, self._offsets = kinematics, joints, motion, offsets
        self._table, self._lowest = table_pose(setup), setup.pusher.travel_height
        self._floor = self._lowest
        self._park = kinematics.within_limits(motion.park + offsets)
        self._speeds = np.minimum(kinematics.top_speeds, motion.joint_speed)
        self._stopped = threading.Event()
        self.reachable = Reach(kinematics, setup, self._park, motion.max_tilt)
        require(
            self.reachable.share > 0,
            "The arm reaches no part of the workspace with its pusher upright. Check that the z of "
            "`tool_frame` points along the pusher, and check `tip`, `travel_height` and the calibration.",
        )
        if self.reachable.share < GOOD_SHARE:
            warnings.warn(
                f"The arm can push in only {self.reachable.share:.0%} of the workspace. Keep the objects and "
                "their goals well within its reach, or move the workspace.",
                stacklevel=1,
            )

    def follow(self, waypoints: Sequence[Waypoint]) -> None:
        """The whole path is solved before anything moves. The way to its start is at travel height."""
        self._stopped.clear()
        if not waypoints:
            return
        points, reach = positions(waypoints), self.reachable
        sound = np.isfinite(points).all() and all(waypoint.speed > 0 for waypoint in waypoints)
        require(sound, "A waypoint must be finite, with a speed above zero.")
        angles = self._arm.inverse(points[0], reach.down, reach.seed(points[0]))
        if angles is None:
            raise Unreachable(f"The tip cannot reach {points[0].round(3).tolist()}.")
        floor = max(self._lowest, self._table.inverse().apply(points[0])[2])
        legs = self._transit(angles, floor)
        for point, waypoint in zip(points[1:], waypoints[1:], strict=True):
            path = line(self._arm, angles, point, reach.down)
            if not all(map(reach.upright, path)):
                raise Unreachable(f"The pusher would lean too far on the way to {point.round(3).tolist()}.")
            legs.append((path, waypoint.speed))
            angles = path[-1]
        self._floor = floor  # the way back must clear the same objects
        self._play(legs)

    def park(self) -> None:
        self._stopped.clear()
        if np.abs(self._angles() - self._park).max() > PARKED_WITHIN:
            try:
                legs = self._way_home()
            except Unreachable as error:
                raise SlotpushError(
                    f"The arm cannot park. {error} Move it nearer to `park` first."
                ) from error
            self._play(legs)

    def stop(self) -> None:
        self._stopped.set()
        self._joints.hold()

    def _angles(self) -> np.ndarray:
        return self._joints.read() + self._offsets

    def _way_home(self) -> list[tuple[np.ndarray, float]]:
        """At the edge of its reach, an arm that has sagged may be unable to rise that last bit."""
        try:
            return self._transit(self._park, self._floor)
        except Unreachable:
            return self._transit(self._park, self._floor - SAG)

    def _transit(self, end: np.ndarray, floor: float) -> list[tuple[np.ndarray, float]]:
        paths = transit(self._arm, self._angles(), end, self._table, floor)
        return [(path, self._motion.travel_speed) for path in paths]

    def _play(self, legs: list[tuple[np.ndarray, float]]) -> None:
        try:
            for path, speed in legs:
                if np.ptp(path, axis=0).max() > NEGLIGIBLE:
                    times, angles = timed(self._arm, path, speed, self._speeds)
                    self._joints.play(Trajectory(times, angles - self._offsets), self._stopped)
                if self._stopped.is_set():
                    raise InterruptedError("The arm was stopped before the end of its path.")
        except BaseException:
            self.stop()
            raise
