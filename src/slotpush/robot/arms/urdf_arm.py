"""An `Arm` for any robot that has a URDF and takes joint positions."""

import threading
import time
import warnings
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.errors import SlotpushError, require
from slotpush.core.setup import Setup
from slotpush.planner.waypoints import Waypoint, positions
from slotpush.robot.arms.motions import Leg, Motion, Motions
from slotpush.robot.arms.paths import Trajectory, timed
from slotpush.robot.interfaces import Unreachable

PARKED_WITHIN = 0.05
NEGLIGIBLE = 1e-4
GOOD_SHARE = 0.9  # of the workspace
SLOWNESS, GRACE = 3, 5.0  # a motion is hung once it has taken this many times its duration, and these seconds


class Joints(Protocol):
    """The motors. Angles are the robot's own readings, in the order of `Kinematics.joints`.

    They may also have `one_turn`, which says that no joint can pass the ends of its readings, and
    `alive`, the time on `time.monotonic` at which `play` last saw progress.
    """

    def read(self) -> np.ndarray: ...

    def play(self, trajectory: Trajectory, stopped: threading.Event) -> None:
        """Block until the arm is at rest at the end. Send nothing once `stopped` is set."""

    def hold(self) -> None:
        """End any motion where it is. Raise if the arm may still be moving."""

    def close(self) -> None: ...


class UrdfArm:
    """`offsets` are what must be added to the robot's readings to get its true angles."""

    def __init__(
        self, kinematics: Kinematics, joints: Joints, setup: Setup, motion: Motion, offsets: np.ndarray
    ) -> None:
        self._arm, self._joints, self._offsets = kinematics, joints, offsets
        self._floor, self._due = setup.pusher.travel_height, 0.0
        self._speeds = np.minimum(kinematics.top_speeds, motion.joint_speed)
        self._stopped = threading.Event()
        park, wraps = kinematics.within_limits(motion.park + offsets), not getattr(joints, "one_turn", False)
        self.reachable = Motions(kinematics, setup, motion, park, wraps)
        share = self.reachable.reach.share
        require(
            share > 0,
            "The arm reaches no part of the workspace with its pusher upright. Check that the z of "
            "`tool_frame` points along the pusher, and check `tip`, `travel_height` and the calibration.",
        )
        if share < GOOD_SHARE:
            warnings.warn(
                f"The arm can push in only {share:.0%} of the workspace. Keep the objects and "
                "their goals well within its reach, or move the workspace.",
                stacklevel=1,
            )

    @property
    def deadline(self) -> float:
        """Until this time on `time.monotonic`, the arm is not hung, however long it has been moving."""
        return max(self._due, getattr(self._joints, "alive", 0.0) + GRACE)

    def follow(self, waypoints: Sequence[Waypoint]) -> None:
        """The whole path, and the way back to `park`, is solved and checked before anything moves."""
        self._stopped.clear()
        if not waypoints:
            return
        sound = np.isfinite(positions(waypoints)).all() and all(waypoint.speed > 0 for waypoint in waypoints)
        require(sound, "A waypoint must be finite, with a speed above zero.")
        legs, floor = self.reachable.through(waypoints, self._angles()), self.reachable.floor(waypoints)
        self.reachable.home(legs[-1].path[-1], floor)
        self._floor = floor
        self._play(legs)

    def park(self) -> None:
        self._stopped.clear()
        here, motions = self._angles(), self.reachable
        if np.abs(here - motions.near(motions.park, here)).max() > PARKED_WITHIN:
            try:
                legs = motions.home(here, self._floor)
            except Unreachable as error:
                raise SlotpushError(
                    f"The arm cannot park. {error} Move it nearer to `park` first, or change `park`."
                ) from error
            self._play(legs)

    def stop(self) -> None:
        self._stopped.set()
        self._joints.hold()

    def _angles(self) -> np.ndarray:
        return self._joints.read() + self._offsets

    def _play(self, legs: list[Leg]) -> None:
        try:
            for path, speed in legs:
                if np.ptp(path, axis=0).max() > NEGLIGIBLE:
                    times, angles = timed(self._arm, path, speed, self._speeds)
                    # The reading of a continuous joint may have jumped by a turn on the leg before.
                    angles += self.reachable.near(path[0], self._angles()) - path[0]
                    self._due = time.monotonic() + SLOWNESS * times[-1] + GRACE
                    self._joints.play(Trajectory(times, angles - self._offsets), self._stopped)
                if self._stopped.is_set():
                    raise InterruptedError("The arm was stopped before the end of its path.")
        except BaseException:
            try:
                self.stop()
            except OSError as error:  # it must not hide the failure that led to it
                warnings.warn(f"The arm's stop failed: {error}", stacklevel=1)
            raise
        finally:
            self._due = min(self._due, time.monotonic() + GRACE)
