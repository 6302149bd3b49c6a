"""Rigid transforms between named frames, as ROS's tf gives them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from slotpush.core.errors import require
from slotpush.core.formats.fields import Fields

KEYS = ("parent", "child", "xyz", "xyzw")
MAX_OFFSET = 10.0  # m; more than this in a robot cell is a mistake of unit
UNIT_TOLERANCE = 0.01  # tf2_echo prints quaternions to three decimals


@dataclass(frozen=True)
class Transform:
    """The pose of `child` in `parent`: it takes a point's coordinates in `child` to those in `parent`."""

    parent: str
    child: str
    xyz: tuple[float, ...]
    xyzw: tuple[float, ...]

    @classmethod
    def of(cls, parent: str, child: str, rotation: Rotation, xyz: ArrayLike) -> "Transform":
        return cls(parent, child, tuple(np.ravel(xyz).tolist()), tuple(rotation.as_quat().tolist()))

    @classmethod
    def read(cls, fields: Fields) -> "Transform":
        xyz = fields.array("xyz", (3,), -MAX_OFFSET, MAX_OFFSET, "metres")
        xyzw = fields.array("xyzw", (4,), -1 - UNIT_TOLERANCE, 1 + UNIT_TOLERANCE)
        if abs((length := np.linalg.norm(xyzw)) - 1) > UNIT_TOLERANCE:
            fields.fail(f"`xyzw` has length {length:.3f}. It must be a unit quaternion, with w last.")
        return cls(fields.text("parent"), fields.text("child"), tuple(xyz.tolist()), tuple(xyzw.tolist()))

    def content(self) -> dict[str, Any]:
        return {
            "parent": self.parent,
            "child": self.child,
            "xyz": np.round(self.xyz, 7).tolist(),
            "xyzw": np.round(self.xyzw, 9).tolist(),
        }

    @cached_property
    def rotation(self) -> Rotation:
        return Rotation.from_quat(self.xyzw)

    def apply(self, points: ArrayLike) -> np.ndarray:
        """Points (..., 3) in the child frame -> the same in the parent frame."""
        return np.asarray(points) @ self.rotation.as_matrix().T + self.xyz

    def inverse(self) -> "Transform":
        back = self.rotation.inv()
        return Transform.of(self.child, self.parent, back, -back.apply(self.xyz))

    def __matmul__(self, other: "Transform") -> "Transform":
        require(self.child == other.parent, f"The frames `{self.child}` and `{other.parent}` do not chain.")
        return Transform.of(self.parent, other.child, self.rotation * other.rotation, self.apply(other.xyz))
