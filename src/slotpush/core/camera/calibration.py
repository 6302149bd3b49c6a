"""Where the camera and the robot are, relative to the table. docs/camera.md gives the file's keys."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import yaml
from numpy.typing import ArrayLike

from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.camera.lens_formats import Lens
from slotpush.core.errors import require
from slotpush.core.formats.files import stamp, written_aside
from slotpush.core.formats.schema import Number, Section, located, read_file, within
from slotpush.core.formats.yaml_text import read_yaml
from slotpush.core.transform import Pose, Transform

TABLE_FRAME = "table"
CAMERA_FRAME = "camera_optical_frame"  # unless the user names it
MIN_CAMERA_HEIGHT = 0.16  # m; above the tallest object that a setup allows
SQUARE_RANGE = (0.02, 0.2)  # m; a printed board's


class _Camera(Lens):
    distortion_model: str = "plumb_bob"


class _CalibrationFile(Section):
    camera: _Camera
    camera_pose: Pose
    table_pose: Pose | None = None
    board_square: Annotated[Number, within(*SQUARE_RANGE, "metres")] | None = None


@dataclass(frozen=True)
class Calibration:
    intrinsics: Intrinsics
    camera_pose: Transform  # of the camera's optical frame, in the table frame
    table_pose: Transform | None = None  # of the table, in the robot's frame; None until that is located
    board_square: float | None = None  # of the board that fixed the table frame, if one did

    def __post_init__(self) -> None:
        require(
            self.camera_position[2] >= MIN_CAMERA_HEIGHT,
            f"The calibration puts the camera at z = {self.camera_position[2]:.3f} m. It must be at least "
            f"{MIN_CAMERA_HEIGHT} m above the table.",
        )

    @classmethod
    def load(cls, path: Path | str) -> "Calibration":
        content = read_yaml(Path(path))
        require(
            not (isinstance(content, dict) and {"camera_matrix", "k", "K"} & set(content)),
            f"{path} describes only a lens. Give it to `slotpush calibrate table` as --intrinsics, and name "
            "another file as the setup's `calibration`.",
        )
        file = read_file(_CalibrationFile, Path(path), "calibration")
        table = file.table_pose.transform() if file.table_pose else None
        with located(path):
            require(
                file.camera_pose.parent == TABLE_FRAME and (not table or table.child == TABLE_FRAME),
                f"the parent of `camera_pose` and the child of `table_pose` must be `{TABLE_FRAME}`.",
            )
            return cls(
                file.camera.intrinsics(path, None), file.camera_pose.transform(), table, file.board_square
            )

    def save(self, path: Path | str) -> None:
        content = {
            **stamp("calibration"),
            "camera": self.intrinsics.content(),
            "camera_pose": self.camera_pose.content(),
            **({"table_pose": self.table_pose.content()} if self.table_pose else {}),
            **({"board_square": self.board_square} if self.board_square else {}),
        }
        text = yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=200)
        with written_aside(Path(path)) as aside:
            aside.write_text(text, encoding="utf-8")

    @property
    def camera_position(self) -> np.ndarray:
        """x, y and z in the table frame."""
        return np.array(self.camera_pose.xyz)

    def to_pixels(self, points: np.ndarray, height: ArrayLike = 0.0) -> np.ndarray:
        """Points (..., 2), `height` above the table -> column and row in a raw frame, or NaN."""
        z = np.broadcast_to(height, points.shape[:-1])[..., None]
        return self.intrinsics.project(self.camera_pose.inverse().apply(np.concatenate([points, z], axis=-1)))

    def to_points(self, pixels: np.ndarray, height: float = 0.0) -> np.ndarray:
        """The inverse of `to_pixels`. A pixel above the horizon gives a point very far away."""
        rays = self.intrinsics.rays(pixels) @ self.camera_pose.rotation.as_matrix().T
        eye = self.camera_position
        return eye[:2] + rays[..., :2] * (eye[2] - height) / np.maximum(-rays[..., 2:], 1e-3)
