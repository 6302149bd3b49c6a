"""Rigid transforms between named frames, as ROS's tf gives them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import field_validator
from scipy.spatial.transform import Rotation

from slotpush.core.errors import require
from slotpush.core.formats.schema import Number, Section, length, within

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


Position = Annotated[tuple[Annotated[Number, within(-MAX_OFFSET, MAX_OFFSET, "metres")], ...], length(3)]


class Pose(Section):
    """A transform, as a file gives it."""

    parent: str
    child: str
    xyz: Position
    xyzw: Annotated[tuple[Number, ...], length(4)]

    @field_validator("xyzw")
    @classmethod
    def _unit(cls, xyzw: tuple[float, ...]) -> tuple[float, ...]:
        norm = math.hypot(*xyzw)
        require(
            abs(norm - 1) <= UNIT_TOLERANCE,
            f"has length {norm:.4g}. It must be a unit quaternion, with w last.",
        )
        return xyzw

    def transform(self) -> Transform:
        return Transform(self.parent, self.child, self.xyz, self.xyzw)
