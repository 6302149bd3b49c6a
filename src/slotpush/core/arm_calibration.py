"""What `slotpush calibrate arm` measures of an arm. It is kept beside the calibration that it belongs to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import yaml

from slotpush.core.errors import require
from slotpush.core.formats.files import written_aside
from slotpush.core.formats.schema import Number, OpenSection, Section, one_of, parse, within
from slotpush.core.formats.yaml_text import read_yaml
from slotpush.core.transform import Pose, Transform

ARM_FORMAT, VERSION = "slotpush-arm", 1
MAX_OFFSET = 0.35  # rad
MAX_TIP_ERROR = 0.02  # m
MAX_EDIT = (0.02, 0.05)  # m and rad; a table_pose that differs by more was not just corrected by hand


class _Stamp(OpenSection):
    format: Annotated[str, one_of([ARM_FORMAT])]
    version: Annotated[Number, within(1, 1000)]


class _ArmFile(Section):
    format: str
    version: Number
    joint_offsets: dict[str, Annotated[Number, within(-MAX_OFFSET, MAX_OFFSET, "radians")]]
    tip_error: Annotated[Number, within(0, MAX_TIP_ERROR, "metres")]
    table_pose: Pose


def arm_path(calibration_file: Path) -> Path:
    return calibration_file.with_suffix(".arm.yaml")


@dataclass(frozen=True)
class ArmCalibration:
    joint_offsets: dict[str, float]  # added to the robot's readings, they give its true angles
    tip_error: float  # m, root mean square
    table_pose: Transform  # fitted together with the offsets

    @classmethod
    def load(cls, path: Path) -> "ArmCalibration":
        content = read_yaml(path)
        require(
            parse(_Stamp, content, path).version <= VERSION,
            f"{path}: it is newer than this slotpush reads (version {VERSION}). Upgrade slotpush.",
        )
        file = parse(_ArmFile, content, path)
        return cls(file.joint_offsets, file.tip_error, file.table_pose.transform())

    @classmethod
    def find(cls, calibration_file: Path, table_pose: Transform | None) -> "ArmCalibration | None":
        """None if there is no such file, or if the calibration does not say where the robot is."""
        path = arm_path(calibration_file)
        return cls.load(path) if table_pose is not None and path.is_file() else None

    def suits(self, table_pose: Transform) -> bool:
        """Whether this is the pose that the offsets were fitted with, or a small correction of it."""
        own = self.table_pose
        shift = np.linalg.norm(np.subtract(own.xyz, table_pose.xyz))
        turn = (own.rotation.inv() * table_pose.rotation).magnitude()
        return bool(own.parent == table_pose.parent and shift <= MAX_EDIT[0] and turn <= MAX_EDIT[1])

    def content(self) -> dict[str, Any]:
        return {
            "format": ARM_FORMAT,
            "version": VERSION,
            "joint_offsets": {name: round(offset, 6) for name, offset in self.joint_offsets.items()},
            "tip_error": round(self.tip_error, 5),
            "table_pose": self.table_pose.content(),
        }

    def save(self, path: Path) -> None:
        text = yaml.safe_dump(self.content(), sort_keys=False, default_flow_style=None, width=200)
        with written_aside(path) as aside:
            aside.write_text(text, encoding="utf-8")
