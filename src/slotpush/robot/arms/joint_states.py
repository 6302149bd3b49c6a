"""A ROS 2 node of the driver's own, and the joint states that it hears."""

import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState

from slotpush.core.geometry import wrap_angle

DISCOVERY = 10.0  # s to find the joint states, and the controller
SILENCE = 1.0  # s without a joint state
POLL = 0.02  # s


class State(NamedTuple):
    angles: np.ndarray
    speeds: np.ndarray
    age: float  # s, of the oldest joint's


class JointStates:
    """Times are those of arrival, on the wall clock."""

    def __init__(self, topic: str, names: Sequence[str]) -> None:
        self.topic, self.names, self._closed = topic, list(names), False
        self._heard: dict[str, tuple[float, float, float]] = {}  # a position, a speed, and when they came
        self._earlier: dict[str, tuple[float, float, float]] = {}  # the same, a little longer ago
        # A context of its own, with no signal handlers: ROS must outlive Ctrl-C to send the stop.
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node(f"slotpush_arm_{os.getpid()}", context=self._context)
        self.node.create_subscription(JointState, topic, self._on_state, qos_profile_sensor_data)
        self._spinner = threading.Thread(target=self._spin, name="joint states", daemon=True)
        self._spinner.start()
        try:
            self._discover()
        except BaseException:
            self.close()
            raise

    def latest(self) -> State:
        angles, speeds, times = np.array([self._heard[name] for name in self.names]).T
        return State(angles, speeds, time.monotonic() - times.min())

    def read(self) -> np.ndarray:
        angles, _, age = self.latest()
        if age > SILENCE:
            raise ConnectionError(f"No joint state came on {self.topic} for {SILENCE:g} s.")
        return angles

    def close(self) -> None:
        self._closed = True
        self._spinner.join()
        self.node.destroy_node()
        self._context.try_shutdown()

    def _discover(self) -> None:
        deadline = time.monotonic() + DISCOVERY
        while missing := [name for name in self.names if name not in self._heard]:
            if time.monotonic() > deadline:
                raise ConnectionError(
                    f"{self.topic} gives no position for {', '.join(missing)}. Start the robot's driver, "
                    "and check that the URDF names the joints as it does."
                )
            time.sleep(POLL)

    def _spin(self) -> None:
        executor = SingleThreadedExecutor(context=self._context)
        executor.add_node(self.node)
        while not self._closed:
            executor.spin_once(0.1)
        executor.shutdown()

    def _on_state(self, message: JointState) -> None:
        """Several nodes may publish here, each with some of the joints, in any order, and with no speeds."""
        now, speeds = time.monotonic(), dict(zip(message.name, message.velocity, strict=False))
        for name, position in zip(message.name, message.position, strict=False):
            if np.isfinite(position):
                before, speed, then = self._earlier.setdefault(name, (position, 0.0, now))
                if now - then > 2 * POLL:
                    speed = float(wrap_angle(position - before)) / (now - then)
                    self._earlier[name] = position, speed, now
                given = speeds.get(name, 0.0)
                self._heard[name] = position, given if given and np.isfinite(given) else speed, now
