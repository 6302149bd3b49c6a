"""The joints of a ROS 2 robot: JointTrajectory out, as ros2_control takes it, and JointState in."""

import os
import threading
import time
from collections.abc import Sequence

import numpy as np
import rclpy
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from slotpush.robot.arms.paths import Trajectory

DISCOVERY = 10.0  # s to find the controller and its joint states
SILENCE = 1.0  # s without a joint state
STALL = 2.0  # s without progress along the path
ASTRAY = 0.2  # rad from the nearest point of the path
ARRIVED = 0.005  # rad
PROGRESS = 0.001  # rad
BRAKING = 0.1  # s
POLL = 0.02  # s


class TrajectoryJoints:
    """A topic gives no verdict, so each motion is judged by the joint states, on the wall clock."""

    def __init__(self, topic: str, joint_states: str, names: Sequence[str]) -> None:
        self._names, self._moving, self._closed = list(names), False, False
        self._heard: dict[str, tuple[float, float]] = {}  # a position, and when it came
        self._sending = threading.Lock()
        # A context of its own, with no signal handlers: ROS must outlive Ctrl-C to send the stop.
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self._node = rclpy.create_node(f"slotpush_arm_{os.getpid()}", context=self._context)
        self._commands = self._node.create_publisher(JointTrajectory, topic, 1)
        self._states = self._node.create_subscription(
            JointState, joint_states, self._on_state, qos_profile_sensor_data
        )
        self._spinner = threading.Thread(target=self._spin, name="joint states", daemon=True)
        self._spinner.start()
        try:
            self._discover()
        except BaseException:
            self.close()
            raise

    def read(self) -> np.ndarray:
        angles, times = np.array([self._heard[name] for name in self._names]).T
        if time.monotonic() - times.min() > SILENCE:
            raise ConnectionError(f"No joint state came on {self._states.topic_name} for {SILENCE:g} s.")
        return angles

    def play(self, trajectory: Trajectory, stopped: threading.Event) -> None:
        times, path = trajectory
        speeds = np.gradient(path, times, axis=0)
        speeds[[0, -1]] = 0  # controllers refuse a path that does not end at rest
        with self._sending:
            if stopped.is_set():
                return
            self._moving = True
            self._send(times[1:], path[1:], speeds[1:])
        began = moved = time.monotonic()
        last = self.read()
        while not stopped.wait(POLL):
            angles, now = self.read(), time.monotonic()
            if np.abs(angles - last).max() > PROGRESS:
                last, moved = angles, now
            elif now - began >= times[-1] and np.abs(angles - path[-1]).max() <= ARRIVED:
                self._moving = False
                return
            if np.abs(path - angles).max(1).min() > ASTRAY:
                raise OSError("The arm has left its path. Is another node commanding it?")
            if now - moved > STALL:
                raise OSError(
                    "The arm stands still short of its goal. Is something in its way, or is the "
                    f"controller on {self._commands.topic_name} inactive?"
                )

    def hold(self) -> None:
        """A new trajectory replaces the old. Even a stale position is a better goal than the path's end."""
        with self._sending:
            if self._moving:
                here = np.array([[self._heard[name][0] for name in self._names]])
                self._send(np.array([BRAKING]), here, 0 * here)
                self._moving = False

    def close(self) -> None:
        self._commands.wait_for_all_acked(Duration(seconds=SILENCE))  # a stop may still be on its way
        self._closed = True
        self._spinner.join()
        self._node.destroy_node()
        self._context.try_shutdown()

    def _send(self, times: np.ndarray, path: np.ndarray, speeds: np.ndarray) -> None:
        """The header's stamp stays zero, which means now on any clock."""
        points = [
            JointTrajectoryPoint(
                positions=angles, velocities=speed, time_from_start=Duration(seconds=at).to_msg()
            )
            for at, angles, speed in zip(times.tolist(), path.tolist(), speeds.tolist(), strict=True)
        ]
        self._commands.publish(JointTrajectory(joint_names=self._names, points=points))

    def _discover(self) -> None:
        deadline = time.monotonic() + DISCOVERY
        while True:
            missing = [name for name in self._names if name not in self._heard]
            if not missing and self._commands.get_subscription_count():
                return
            if time.monotonic() > deadline:
                raise ConnectionError(
                    f"{self._states.topic_name} gives no position for {', '.join(missing)}. Start the "
                    "robot's driver, and check that the URDF names the joints as it does."
                    if missing
                    else f"No controller listens on {self._commands.topic_name}. Set `topic` under `arm`."
                )
            time.sleep(POLL)

    def _spin(self) -> None:
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self._node)
        while not self._closed:
            executor.spin_once(0.1)
        executor.shutdown()

    def _on_state(self, message: JointState) -> None:
        """Several nodes may publish here, each with some of the joints, in any order."""
        for name, position in zip(message.name, message.position, strict=False):
            if np.isfinite(position):
                self._heard[name] = position, time.monotonic()
