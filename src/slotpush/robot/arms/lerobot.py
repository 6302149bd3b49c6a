"""The joints of a LeRobot `Robot`, such as the SO-101."""

import difflib
import importlib
import pkgutil
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from typing import Any, TypeVar

import lerobot.robots
import numpy as np
from draccus import decode
from draccus.utils import DraccusException
from lerobot.robots import RobotConfig, make_robot_from_config
from lerobot.utils.import_utils import register_third_party_plugins

from slotpush.core.errors import SlotpushError, require, require_choice
from slotpush.robot.arms.paths import Trajectory

TRIES = 3  # a servo bus drops a packet now and then
CHECK_EVERY = 5  # steps; a reading takes far longer than a command, which needs no answer
MAX_LAG = 0.35  # rad behind the path; any more, and something is in the way
# A hobby servo rests short of its goal under load. So the goal is moved by what is missing.
TRIMS = 3
MAX_TRIM = 0.1  # rad
ARRIVED, NEAR = 0.003, 0.05  # rad: good enough to trim no more, and to go on
STILL, POLL, POLLS = 0.002, 0.06, 15  # at rest: rad between two readings this many seconds apart

T = TypeVar("T")


class LeRobotJoints:
    """`settings` are those of LeRobot's `--robot.*` flags. Its motors must have the URDF's joint names."""

    def __init__(self, settings: dict[str, Any], names: Sequence[str]) -> None:
        self._names, self._keys = names, [f"{name}.pos" for name in names]
        self._robot = make_robot_from_config(_config(settings))
        for key in self._keys:
            require_choice("motor for the URDF's joint", key, list(self._robot.action_features))
        self._trim, self._moving = np.zeros(len(names)), False
        # Ctrl-C in the middle of a packet leaves the servo library's port busy for good, and then no stop
        # gets through. So one thread owns the bus, and it is not the one that signals interrupt.
        self._bus = ThreadPoolExecutor(1, "servo bus")
        try:
            self._bus.submit(self._robot.connect, calibrate=False).result()
        except (ConnectionError, RuntimeError) as error:
            raise ConnectionError(f"LeRobot could not connect to the arm. {str(error).strip()}") from error
        if not self._call(lambda: self._robot.is_calibrated):
            self.close()
            raise SlotpushError(
                f"LeRobot has no calibration with the id {self._robot.id!r} that matches this arm. Run "
                "`lerobot-calibrate`, and give the same `id` under `robot`."
            )

    def read(self) -> np.ndarray:
        return self._call(self._read)

    def play(self, trajectory: Trajectory, stopped: threading.Event) -> None:
        def send(angles: np.ndarray) -> None:
            if not stopped.is_set():  # asked on the bus's thread, so that nothing follows a `hold`
                self._moving = True
                self._write(angles)

        # After a delay the path goes on from where it was, and does not hurry to catch up.
        for step, period in enumerate(np.diff(trajectory.times)):
            angles, due = trajectory.angles[step + 1], time.monotonic() + period
            if step % CHECK_EVERY == 0:
                self._require_within(angles - self.read(), MAX_LAG)
            self._call(send, angles)
            if stopped.wait(due - time.monotonic()):
                return
        end = trajectory.angles[-1]
        missing = end - self._rest()
        for _ in range(TRIMS):
            if np.abs(missing).max() <= ARRIVED or np.abs(missing).max() > MAX_TRIM or stopped.is_set():
                break
            self._trim = np.clip(self._trim + missing, -MAX_TRIM, MAX_TRIM)
            self._call(send, end)
            missing = end - self._rest()
        if not stopped.is_set():
            self._require_within(missing, NEAR)
            self._moving = False

    def hold(self) -> None:
        def hold() -> None:
            if self._moving:
                self._write(self._read())
                self._moving = False

        self._call(hold)

    def relax(self) -> None:
        """Turn the motors off, so that a person can guide the arm."""
        require(hasattr(self._robot, "bus"), f"slotpush cannot turn off the motors of a {self._robot.name}.")
        self._call(self._robot.bus.disable_torque)

    def close(self) -> None:
        with suppress(ConnectionError):
            self._call(self._robot.disconnect)
        self._bus.shutdown()

    def _read(self) -> np.ndarray:
        observation = self._robot.get_observation()
        return np.radians([observation[key] for key in self._keys])

    def _write(self, angles: np.ndarray) -> None:
        self._robot.send_action(dict(zip(self._keys, np.degrees(angles + self._trim).tolist(), strict=True)))

    def _rest(self) -> np.ndarray:
        angles = self.read()
        for _ in range(POLLS):
            time.sleep(POLL)
            before, angles = angles, self.read()
            if np.abs(angles - before).max() <= STILL:
                break
        return angles

    def _require_within(self, missing: np.ndarray, limit: float) -> None:
        worst = int(np.abs(missing).argmax())
        if abs(missing[worst]) > limit:
            raise OSError(
                f"The joint {self._names[worst]} is {np.degrees(abs(missing[worst])):.0f} degrees from "
                "where it was sent. Is something in its way, or is the arm's power off?"
            )

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        for _ in range(TRIES - 1):
            with suppress(ConnectionError):
                return self._bus.submit(function, *arguments).result()
        return self._bus.submit(function, *arguments).result()


def _config(settings: dict[str, Any]) -> RobotConfig:
    """A robot's type is known only once its module is imported, so try the likeliest names first."""
    kind = str(settings.get("type"))
    modules = [module.name for module in pkgutil.iter_modules(lerobot.robots.__path__) if module.ispkg]
    for name in difflib.get_close_matches(kind, modules, len(modules), 0):
        if kind not in RobotConfig.get_known_choices():
            with suppress(ImportError):
                importlib.import_module(f"lerobot.robots.{name}")
    if kind not in RobotConfig.get_known_choices():
        register_third_party_plugins()
    require_choice("LeRobot type", kind, sorted(RobotConfig.get_known_choices()))
    offered = {field.name for field in fields(RobotConfig.get_choice_class(kind))}
    require(
        "use_degrees" in offered, f"LeRobot's {kind} cannot give its joints in degrees, which a URDF needs."
    )
    # An arm that went limp at the end of a run would fall from where it is parked.
    holding = {"disable_torque_on_disconnect": False} if "disable_torque_on_disconnect" in offered else {}
    try:
        return decode(RobotConfig, {**holding, **settings, "use_degrees": True})
    except DraccusException as error:
        raise SlotpushError(f"LeRobot refuses the arm's `robot`: {' '.join(str(error).split())}") from error
