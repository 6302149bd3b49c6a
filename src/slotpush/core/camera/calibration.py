"""Where the camera and the robot are, relative to the table. docs/camera.md gives the file's keys."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import ArrayLike

from slotpush.core import transform
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.fields import Fields, read_yaml
from slotpush.core.formats.files import stamp, written_aside
from slotpush.core.transform import Transform

TABLE_FRAME = "table"
CAMERA_FRAME = "camera_optical_frame"  # unless the user names it
MIN_CAMERA_HEIGHT = 0.16  # m; above the tallest object that a setup allows
SQUARE_RANGE = (0.02, 0.2)  # m; a printed board's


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
        keys = ("camera", "camera_pose", "table_pose", "board_square")
        fields = Fields.read(Path(path), "calibration", keys)
        camera = Transform.read(fields.section("camera_pose", transform.KEYS))
        table = (
            Transform.read(fields.section("table_pose", transform.KEYS)) if "table_pose" in fields else None
        )
        if camera.parent != TABLE_FRAME or (table and table.child != TABLE_FRAME):
            fields.fail(f"the parent of `camera_pose` and the child of `table_pose` must be `{TABLE_FRAME}`.")
        lens = Intrinsics.read(fields.section("camera", None))
        square = fields.number("board_square", *SQUARE_RANGE, "metres") if "board_square" in fields else None
        try:
            return cls(lens, camera, table, square)
        except SlotpushError as error:
            fields.fail(str(error))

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
