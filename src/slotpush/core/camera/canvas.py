"""A picture of a level plane, and where in it a point at any height appears."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from slotpush.core.geometry import rotate


@dataclass(frozen=True)
class Canvas:
    """Without an `eye` nothing is known of parallax, and all heights are taken to appear in one place."""

    shape: tuple[int, int]  # rows and columns
    pitch: float  # metres for a pixel
    centre: tuple[float, float] = (0.0, 0.0)  # in the table frame
    turn: float = 0.0  # radians from the table's x to the picture's rightward axis
    plane: float = 0.0  # metres above the table
    eye: tuple[float, float, float] | None = None  # the camera, in the table frame

    def scaled(self, factor: float) -> "Canvas":
        """The same view with `factor` times the pixels along each side."""
        shape = round(self.shape[0] * factor), round(self.shape[1] * factor)
        return replace(self, shape=shape, pitch=self.pitch / factor)

    def to_pixels(self, points: np.ndarray, height: ArrayLike = 0.0) -> np.ndarray:
        """Points (..., 2) at these heights (...) -> column and row. Pixel centres are whole."""
        on_plane = self._along_rays(points, height, self.plane) - self.centre
        return rotate(on_plane, -self.turn) * (1, -1) / self.pitch + self._middle

    def to_points(self, pixels: np.ndarray, height: ArrayLike = 0.0) -> np.ndarray:
        """The inverse of `to_pixels`."""
        on_plane = rotate((pixels - self._middle) * (1, -1) * self.pitch, self.turn) + self.centre
        return self._along_rays(on_plane, self.plane, height)

    def lean(self, points: np.ndarray) -> np.ndarray:
        """Where a vertical edge at these points (..., 2) seems to lead, in metres for
        each metre of height.
        """
        return np.zeros_like(points) if self.eye is None else (points - self.eye[:2]) / self.eye[2]

    @property
    def _middle(self) -> np.ndarray:
        return (np.array(self.shape[::-1]) - 1) / 2

    def _along_rays(self, points: np.ndarray, height: ArrayLike, wanted: ArrayLike) -> np.ndarray:
        if self.eye is None:
            return points
        ratio = (self.eye[2] - np.asarray(wanted)) / (self.eye[2] - np.asarray(height))
        return self.eye[:2] + (points - self.eye[:2]) * ratio[..., None]
