"""The rectangle of the table in which objects are pushed."""

from dataclasses import dataclass

import numpy as np

from slotpush.core.errors import require_within

WORKSPACE_RANGE = (0.2, 1.5)


@dataclass(frozen=True)
class Workspace:
    """A rectangle about the table frame's origin: `width` along x and `height` along y, in metres."""

    width: float = 0.6
    height: float = 0.6

    def __post_init__(self) -> None:
        require_within("The workspace's `width`", self.width, *WORKSPACE_RANGE, "metres")
        require_within("The workspace's `height`", self.height, *WORKSPACE_RANGE, "metres")

    @property
    def half(self) -> np.ndarray:
        return np.array([self.width, self.height]) / 2

    @property
    def corners(self) -> np.ndarray:
        """(4, 2), anticlockwise from the bottom left of a top-down image."""
        return self.half * [(-1, -1), (1, -1), (1, 1), (-1, 1)]

    def clearance(self, points: np.ndarray) -> np.ndarray:
        """How far points (..., 2) lie inside the nearest edge; negative outside."""
        return np.minimum(self.width / 2 - np.abs(points[..., 0]), self.height / 2 - np.abs(points[..., 1]))

    def to_pixels(self, points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Points (..., 2) -> column and row in a top-down image of this shape. Pixel centres are whole."""
        return (points * (1 / self.width, -1 / self.height) + 0.5) * (shape[1], shape[0]) - 0.5

    def to_points(self, pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The inverse of `to_pixels`."""
        return ((pixels + 0.5) / (shape[1], shape[0]) - 0.5) * (self.width, -self.height)

    def image_shape(self, longer_side: int) -> tuple[int, int]:
        """Rows and columns of a top-down image with square pixels."""
        scale = longer_side / max(self.width, self.height)
        return round(self.height * scale), round(self.width * scale)
