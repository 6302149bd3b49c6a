"""The setup file's `arm`, for the drivers that work from a URDF."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slotpush.core.arm_calibration import ArmCalibration
from slotpush.core.errors import require
from slotpush.core.formats.fields import Fields
from slotpush.core.setup import Setup, calibration_path
from slotpush.robot.arms.kinematics import Kinematics
from slotpush.robot.arms.urdf_arm import Joints, Motion, UrdfArm
from slotpush.robot.sections import beside, section, typed_settings

KEYS = ("driver", "urdf", "tip", "park", "joint_speed", "travel_speed", "max_tilt")
DRIVER_KEYS = {"lerobot": ("robot",), "joint_trajectory": ("topic", "joint_states")}
TOPIC, JOINT_STATES = "/joint_trajectory_controller/joint_trajectory", "/joint_states"


@dataclass(frozen=True)
class ArmSettings:
    """All that can be checked before the robot is connected."""

    setup_file: Path
    fields: Fields
    kinematics: Kinematics
    motion: Motion

    @classmethod
    def read(cls, setup_file: Path, setup: Setup, base: str) -> "ArmSettings":
        driver = section(setup_file, "arm", None).choice("driver", DRIVER_KEYS)
        fields, tool = section(setup_file, "arm", KEYS + DRIVER_KEYS[driver]), setup.pusher.tool_frame
        require(tool, "The setup names no link that holds the pusher. Set `tool_frame` under `pusher`.")
        tip = fields.array("tip", (3,), -0.5, 0.5, "metres") if "tip" in fields else np.zeros(3)
        arm = Kinematics(beside(setup_file, fields.text("urdf")), base, tool or "", tip.tolist())
        if "park" not in fields:
            fields.fail(
                f"`park` is missing. List angles out of the camera's view for {', '.join(arm.joints)}."
            )
        park = fields.array("park", (len(arm.joints),), -7, 7, "radians")
        for name, angle, low, high in zip(arm.joints, park, arm.lower, arm.upper, strict=True):
            if not low <= angle <= high:
                fields.fail(f"`park` puts {name} at {angle:g}, outside its limits of {low:g} to {high:g}.")
        motion = Motion(
            tuple(park.tolist()),
            fields.number("joint_speed", 0.05, 3, "rad/s", Motion.joint_speed),
            fields.number("travel_speed", 0.01, 1, "metres a second", Motion.travel_speed),
            fields.number("max_tilt", 0.02, 0.5, "radians", Motion.max_tilt),
        )
        return cls(setup_file, fields, arm, motion)

    def connect(self) -> Joints:
        if self.fields.choice("driver", DRIVER_KEYS) == "lerobot":
            self.fields.section("robot", None).text("type")
            from slotpush.robot.arms.lerobot import LeRobotJoints

            return LeRobotJoints(typed_settings(self.setup_file, "arm")["robot"], self.kinematics.joints)
        try:
            from slotpush.robot.arms.joint_trajectory import TrajectoryJoints
        except ModuleNotFoundError as error:
            self.fields.fail(f"this driver needs ROS 2's {error.name}. Source ROS, as docs/robot.md shows.")
        topics = self.fields.text("topic", TOPIC), self.fields.text("joint_states", JOINT_STATES)
        return TrajectoryJoints(*topics, self.kinematics.joints)


@contextmanager
def open_urdf_arm(setup_file: Path) -> Iterator[UrdfArm]:
    setup = Setup.load(setup_file)
    table = setup.calibration and setup.calibration.table_pose
    require(table, "The setup does not say where the robot is. Run `slotpush calibrate arm`.")
    assert table
    settings = ArmSettings.read(setup_file, setup, table.parent)
    names, fitted = settings.kinematics.joints, ArmCalibration.find(calibration_path(setup_file), table)
    known = dict.fromkeys(names, 0.0) if fitted is None else fitted.joint_offsets
    require(set(known) == set(names), "The URDF's joints have changed. Run `slotpush calibrate arm` again.")
    with closing(settings.connect()) as joints:
        yield UrdfArm(
            settings.kinematics, joints, setup, settings.motion, np.array([known[n] for n in names])
        )
