"""What `slotpush calibrate arm` measures of an arm. It is kept beside the calibration that it belongs to."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from slotpush.core import transform
from slotpush.core.formats.fields import Fields, read_yaml
from slotpush.core.formats.files import written_aside
from slotpush.core.transform import Transform

ARM_FORMAT, VERSION = "slotpush-arm", 1
KEYS = ("format", "version", "joint_offsets", "tip_error", "table_pose")
MAX_OFFSET = 0.35  # rad
MAX_TIP_ERROR = 0.02  # m


def arm_path(calibration_file: Path) -> Path:
    return calibration_file.with_suffix(".arm.yaml")


@dataclass(frozen=True)
class ArmCalibration:
    joint_offsets: dict[str, float]  # added to the robot's readings, they give its true angles
    tip_error: float  # m, root mean square
    table_pose: Transform  # fitted together with the offsets, which are wrong with any other

    @classmethod
    def load(cls, path: Path) -> "ArmCalibration":
        content = read_yaml(path)
        fields = Fields(content, str(path), None)
        fields.choice("format", (ARM_FORMAT,))
        if fields.number("version", 1, 1000) > VERSION:
            fields.fail(f"it is newer than this slotpush reads (version {VERSION}). Upgrade slotpush.")
        fields = Fields(content, str(path), KEYS)
        offsets = fields.section("joint_offsets", None)
        return cls(
            {
                name: offsets.number(name, -MAX_OFFSET, MAX_OFFSET, "radians")
                for name in fields.raw("joint_offsets")
            },
            fields.number("tip_error", 0, MAX_TIP_ERROR, "metres"),
            Transform.read(fields.section("table_pose", transform.KEYS)),
        )

    @classmethod
    def find(cls, calibration_file: Path, table_pose: Transform | None) -> "ArmCalibration | None":
        """None if there is no such file, or if the robot has been located in another way since."""
        path = arm_path(calibration_file)
        if table_pose is None or not path.is_file():
            return None
        found = cls.load(path)
        if np.allclose(
            found.table_pose.xyz + found.table_pose.xyzw, table_pose.xyz + table_pose.xyzw, atol=1e-6
        ):
            return found
        warnings.warn(
            f"{path} is not used, because the robot has been located again since it was made. Delete it, or "
            "run `slotpush calibrate arm`.",
            stacklevel=1,
        )
        return None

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
