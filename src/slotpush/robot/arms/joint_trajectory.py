"""The joints of a ROS 2 robot, behind ros2_control's trajectory controller."""

import threading
import time

import numpy as np
from rclpy.duration import Duration
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from slotpush.core.geometry import wrap_angle
from slotpush.robot.arms.controllers import open_controller
from slotpush.robot.arms.joint_states import POLL, JointStates
from slotpush.robot.arms.paths import Trajectory

STALL = 2.0  # s to get from one step of a path to the next, which allows a speed scaling down to 1%
SETTLING = 0.15  # s without progress, after which an arm that is near enough has arrived
ASTRAY = 0.2  # rad from the nearest point of the path
STILL = 0.002  # rad
DECELERATION, BRAKING = 8.0, 0.2  # rad/s^2 at the most, and seconds at the least
FRESH = 0.25  # s; an older state does not say how the arm moves now
STOPS = 4  # attempts


class TrajectoryJoints:
    """The joint states judge every motion too.

    A controller checks no tolerance unless it is set up to, and then may wait for ever. A robot's speed
    scaling may slow it to any degree, so a motion has time for as long as it gets on along its path.
    """

    def __init__(
        self, states: JointStates, controller: str | None, topic: str | None, tolerance: float
    ) -> None:
        self._states, self._tolerance, self.alive = states, tolerance, 0.0
        self._path: np.ndarray | None = None  # the one that the arm may be moving along
        self._sending = threading.Lock()
        try:
            self._controller = open_controller(states, controller, topic)
        except BaseException:
            states.close()
            raise

    def read(self) -> np.ndarray:
        return self._states.read()

    def play(self, trajectory: Trajectory, stopped: threading.Event) -> None:
        times, path = trajectory
        speeds = np.gradient(path, times, axis=0)
        speeds[[0, -1]] = 0  # controllers refuse a path that does not end at rest
        with self._sending:
            if stopped.is_set():
                return
            self._path = path
            self._send(times[1:], path[1:], speeds[1:])
        began = self.alive = time.monotonic()
        furthest = 0
        while not stopped.wait(POLL):
            with self._sending:
                if stopped.is_set():
                    return
                finished = self._controller.finished()
            # The reading of a continuous joint may jump by a turn.
            gaps, now = np.abs(wrap_angle(path - self.read())), time.monotonic()
            if (nearest := int(np.linalg.norm(gaps, axis=1).argmin())) > furthest:
                furthest, self.alive = nearest, now
            over = now - began >= times[-1] if finished is None else finished
            settled = gaps[-1].max() <= STILL or now - self.alive > SETTLING
            if over and settled and gaps[-1].max() <= self._tolerance:
                self._path = None
                return
            if gaps.max(1).min() > ASTRAY:
                raise OSError("The arm has left its path. Is another node commanding it?")
            if now - self.alive > STALL:
                raise OSError(self._stalled(gaps[-1], furthest))

    def hold(self) -> None:
        """Return once the joint states show the arm at rest, and raise if they do not.

        A cancelled goal makes a controller hold its position at once, which is a jolt. So a short braking
        path goes first, and the cancellation follows it.
        """
        with self._sending:
            if self._path is None:
                return
            if self._states.latest().age > FRESH and self._controller.cancel():
                self._rests(0.0)
            else:
                self._rests(self._brake(self._path))
            # Even an arm at rest is told twice: it may be paused, and the first message may have been lost.
            for _ in range(STOPS - 1):
                if self._rests(0.0 if self._controller.cancel() else self._brake(self._path)):
                    self._path = None
                    return
            raise OSError(
                f"The arm was not seen to come to rest, after {STOPS} stops were sent to "
                f"{self._controller.name}. It may still be moving: use the robot's own stop."
            )

    def close(self) -> None:
        self._controller.close()
        self._states.close()

    def _brake(self, path: np.ndarray) -> float:
        """Replace the path by one that slows down evenly and stays within its span. Gives its seconds."""
        angles, speeds, age = self._states.latest()
        if age > FRESH:  # the last place at which the arm was seen is a better goal than the path's end
            seconds, rest = BRAKING + age, angles
        else:
            seconds = max(BRAKING, float(np.abs(speeds).max()) / DECELERATION)
            ahead = wrap_angle(path - angles)
            span = np.minimum(ahead.min(0), 0), np.maximum(ahead.max(0), 0)
            rest = angles + np.clip(speeds * (age + seconds / 2), *span)
        self._send(np.array([seconds]), rest[None], 0 * rest[None])
        return min(seconds, STALL / 2)

    def _rests(self, after: float) -> bool:
        time.sleep(after + POLL)
        before = self._states.latest().angles
        time.sleep(SETTLING)
        angles, _, age = self._states.latest()
        return age < SETTLING and np.abs(wrap_angle(angles - before)).max() <= STILL

    def _stalled(self, missing: np.ndarray, furthest: int) -> str:
        name, worst = self._controller.name, int(missing.argmax())
        if missing[worst] <= self._tolerance:
            return f"The arm is at its goal, but {name} does not say so. Check its goal tolerances."
        if not furthest:
            return f"The arm does not move. Is {name} inactive, or is the robot paused or stopped?"
        return (
            f"The arm stands still, with {self._states.names[worst]} {missing[worst]:.3f} rad from its "
            "goal. Is something in its way, or is the robot paused? If the joint always rests that far "
            f"off, raise `tolerance` under `arm` from {self._tolerance:g}."
        )

    def _send(self, times: np.ndarray, path: np.ndarray, speeds: np.ndarray) -> None:
        """The header's stamp stays zero, which means now on any clock."""
        points = [
            JointTrajectoryPoint(
                positions=angles, velocities=speed, time_from_start=Duration(seconds=at).to_msg()
            )
            for at, angles, speed in zip(times.tolist(), path.tolist(), speeds.tolist(), strict=True)
        ]
        self._controller.send(JointTrajectory(joint_names=self._states.names, points=points))
