"""The setup file's `arm`, for the drivers that work from a URDF."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.arm.urdf import root_link
from slotpush.core.arm_calibration import ArmCalibration, arm_path
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.schema import Number, OpenSection, Section, length, parse, within
from slotpush.core.setup import Setup, calibration_path, read_driver
from slotpush.robot.arms.motions import Motion
from slotpush.robot.arms.urdf_arm import Joints, UrdfArm
from slotpush.robot.sections import beside, typed_settings


class _ArmKeys(Section):
    driver: str
    urdf: str
    tip: Annotated[tuple[Annotated[Number, within(-0.5, 0.5, "metres")], ...], length(3)] = (0, 0, 0)
    park: tuple[Annotated[Number, within(-7, 7, "radians")], ...] = ()
    joint_speed: Annotated[Number, within(0.05, 3, "rad/s")] = Motion.joint_speed
    travel_speed: Annotated[Number, within(0.01, 1, "metres a second")] = Motion.travel_speed
    max_tilt: Annotated[Number, within(0.02, 0.5, "radians")] = Motion.max_tilt


class _LeRobotKeys(_ArmKeys):
    robot: dict[str, object] | None = None


class _LeRobotConfig(OpenSection):
    type: str


class _TrajectoryKeys(_ArmKeys):
    controller: str | None = None
    topic: str | None = None
    joint_states: str = "/joint_states"
    tolerance: Annotated[Number, within(0.0005, 0.1, "radians")] = 0.01


class _OwnKeys(_ArmKeys, OpenSection):
    """The other keys are the driver's own."""


_DRIVERS: dict[str, type[_ArmKeys]] = {
    "lerobot": _LeRobotKeys,
    "joint_trajectory": _TrajectoryKeys,
    "sim": _ArmKeys,
}


class _Driver(OpenSection):
    driver: str


@dataclass(frozen=True)
class ArmSettings:
    """All that can be checked before the robot is connected."""

    setup_file: Path
    keys: _ArmKeys
    kinematics: Kinematics
    motion: Motion

    @classmethod
    def read(cls, setup_file: Path, setup: Setup, base: str | None, parks: bool = True) -> "ArmSettings":
        """`base` is the robot's frame, by default the URDF's root. Only an arm that `parks` needs `park`."""
        keys = read_driver(
            _DRIVERS.get(read_driver(_Driver, setup_file, "arm").driver, _OwnKeys), setup_file, "arm"
        )
        tool, where, urdf = setup.pusher.tool_frame, f"{setup_file}, arm", beside(setup_file, keys.urdf)
        require(tool, "The setup names no link that holds the pusher. Set `tool_frame` under `pusher`.")
        arm = Kinematics(urdf, base or root_link(urdf), tool or "", keys.tip)
        require(
            arm.points_along_z(),
            f"{where}: the z axis of `{tool}` does not point towards the pusher's tip, so the pusher would "
            "not be upright. Check `tip`, or add a fixed link to the URDF, with its z along the pusher and "
            "towards the table, and name that as `tool_frame`.",
        )
        require(
            len(keys.park) == len(arm.joints) or not (parks or keys.park),
            f"{where}: `park` must list angles out of the camera's view for {', '.join(arm.joints)}.",
        )
        for name, angle, low, high in zip(arm.joints, keys.park, arm.lower, arm.upper, strict=False):
            require(
                low <= angle <= high,
                f"{where}: `park` puts {name} at {angle:g}, outside its limits of {low:g} to {high:g}.",
            )
        return cls(
            setup_file, keys, arm, Motion(keys.park, keys.joint_speed, keys.travel_speed, keys.max_tilt)
        )

    def connect(self) -> Joints:
        """The motors of a `lerobot` or `joint_trajectory` arm."""
        keys = self.keys
        if isinstance(keys, _LeRobotKeys):
            parse(_LeRobotConfig, keys.robot or {}, f"{self.setup_file}, arm, robot")
            from slotpush.robot.arms.lerobot import LeRobotJoints

            return LeRobotJoints(typed_settings(self.setup_file, "arm")["robot"], self.kinematics.joints)
        assert isinstance(keys, _TrajectoryKeys)
        require(
            not (keys.controller and keys.topic),
            f"{self.setup_file}, arm: give `controller` or `topic`, not both.",
        )
        with _sourced():
            from slotpush.robot.arms.joint_trajectory import TrajectoryJoints

            return TrajectoryJoints(self.listen(), keys.controller, keys.topic, keys.tolerance)

    def listen(self) -> Any:
        """Their readings alone. A ROS arm that is guided by hand has no active trajectory controller."""
        if not isinstance(self.keys, _TrajectoryKeys):
            return self.connect()
        with _sourced():
            from slotpush.robot.arms.joint_states import JointStates

        return JointStates(self.keys.joint_states, self.kinematics.joints)

    def drive(self, joints: Joints, setup: Setup, offsets: np.ndarray | None = None) -> UrdfArm:
        offsets = np.zeros(len(self.kinematics.joints)) if offsets is None else offsets
        return UrdfArm(self.kinematics, joints, setup, self.motion, offsets)


@contextmanager
def open_urdf_arm(
    setup_file: Path, connect: Callable[[ArmSettings], Joints] = ArmSettings.connect
) -> Iterator[UrdfArm]:
    """With the joint offsets that `slotpush calibrate arm` found, if it has been run."""
    setup = Setup.load(setup_file)
    table = setup.calibration and setup.calibration.table_pose
    require(table, "The setup does not say where the robot is. Run `slotpush calibrate arm`.")
    assert table
    settings, offsets = ArmSettings.read(setup_file, setup, table.parent), None
    names, path = settings.kinematics.joints, calibration_path(setup_file)
    if fitted := ArmCalibration.find(path, table):
        require(
            fitted.suits(table),
            f"The joint offsets in {arm_path(path)} were fitted with another `table_pose` than that of "
            f"{path}. Run `slotpush calibrate arm` again, or delete that file to do without offsets.",
        )
        require(
            set(fitted.joint_offsets) == set(names),
            "The URDF's joints have changed. Run `slotpush calibrate arm` again.",
        )
        offsets = np.array([fitted.joint_offsets[name] for name in names])
    with closing(connect(settings)) as joints:
        yield settings.drive(joints, setup, offsets)


@contextmanager
def _sourced() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise SlotpushError(
            f"This arm's driver needs ROS 2's {error.name}. Install it and source ROS, as docs/robot.md "
            "shows."
        ) from error
