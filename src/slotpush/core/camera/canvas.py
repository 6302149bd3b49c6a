"""A picture of a level plane, and where in it a point at any height appears."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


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
        origin, axes = self._affine
        return (self._along_rays(points, height, self.plane) - origin) @ axes.T / self.pitch**2

    def to_points(self, pixels: np.ndarray, height: ArrayLike = 0.0) -> np.ndarray:
        """The inverse of `to_pixels`."""
        origin, axes = self._affine
        return self._along_rays(pixels @ axes + origin, self.plane, height)

    def lean(self, points: np.ndarray) -> np.ndarray:
        """Where a vertical edge at these points (..., 2) seems to lead, in metres for
        each metre of height.
        """
        return np.zeros_like(points) if self.eye is None else (points - self.eye[:2]) / self.eye[2]

    @cached_property
    def _affine(self) -> tuple[np.ndarray, np.ndarray]:
        """The first pixel's place on the plane, and the steps of a column and of a row."""
        cos, sin = self.pitch * math.cos(self.turn), self.pitch * math.sin(self.turn)
        axes = np.array([[cos, sin], [sin, -cos]])
        return self.centre - (np.array(self.shape[::-1]) - 1) / 2 @ axes, axes

    def _along_rays(self, points: np.ndarray, height: ArrayLike, wanted: ArrayLike) -> np.ndarray:
        if self.eye is None:
            return points
        ratio = (self.eye[2] - np.asarray(wanted)) / (self.eye[2] - np.asarray(height))
        return self.eye[:2] + (points - self.eye[:2]) * ratio[..., None]
