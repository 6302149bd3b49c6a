"""The joints of a LeRobot `Robot`, such as the SO-101."""

import difflib
import importlib
import pkgutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any

import lerobot.robots
import numpy as np
from draccus import decode
from draccus.utils import DraccusException
from lerobot.robots import RobotConfig, make_robot_from_config
from lerobot.utils.import_utils import register_third_party_plugins

from slotpush.core.errors import SlotpushError, require, require_choice
from slotpush.robot.arms.servos import ServoJoints


class LeRobotJoints(ServoJoints):
    """`settings` are those of LeRobot's `--robot.*` flags. Its motors must have the URDF's joint names."""

    def __init__(self, settings: dict[str, Any], names: Sequence[str]) -> None:
        self._robot = make_robot_from_config(_config(settings))
        super().__init__(_Motors(self._robot, names), names)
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

    def close(self) -> None:
        with suppress(ConnectionError):
            self._call(self._robot.disconnect)
        super().close()


class _Motors:
    def __init__(self, robot: Any, names: Sequence[str]) -> None:
        self._robot, self._keys = robot, [f"{name}.pos" for name in names]
        for key in self._keys:
            require_choice("motor for the URDF's joint", key, list(robot.action_features))

    def joint_positions(self) -> list[float]:
        observation = self._robot.get_observation()
        return np.radians([observation[key] for key in self._keys]).tolist()

    def set_joint_positions(self, positions: list[float]) -> None:
        self._robot.send_action(dict(zip(self._keys, np.degrees(positions).tolist(), strict=True)))

    def relax(self) -> None:
        require(hasattr(self._robot, "bus"), f"slotpush cannot turn off the motors of a {self._robot.name}.")
        self._robot.bus.disable_torque()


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
