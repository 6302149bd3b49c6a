"""A picture of the table, and where in it a point at any height appears."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

_HORIZON = 0.02  # a ray that falls less steeply than this is taken to meet the table far away


@dataclass(frozen=True)
class Canvas:
    """The picture lies level, as a rectified frame does, or is `facing` the eye, as a photograph is.

    Without an `eye` nothing is known of parallax, and all heights are taken to appear in one place.
    """

    shape: tuple[int, int]  # rows and columns
    pitch: float  # metres for a pixel, at the centre
    centre: tuple[float, float] = (0.0, 0.0)  # in the table frame
    turn: float = 0.0  # radians from the table's x to the picture's rightward axis
    plane: float = 0.0  # the centre's metres above the table
    eye: tuple[float, float, float] | None = None  # the camera, in the table frame
    facing: bool = False

    @lru_cache(maxsize=32)  # noqa: B019
    def scaled(self, factor: float) -> "Canvas":
        """The same view with `factor` times the pixels along each side."""
        shape = round(self.shape[0] * factor), round(self.shape[1] * factor)
        return replace(self, shape=shape, pitch=self.pitch / factor)

    def to_pixels(self, points: np.ndarray, height: ArrayLike = 0.0) -> np.ndarray:
        """Points (..., 2) at these heights (...) -> column and row. Pixel centres are whole."""
        # numpy is slow along an axis of two or three, so each coordinate is an array of its own.
        across, down, depth = _mapped(self._projection, points[..., 0], points[..., 1], height)
        depth = np.maximum(depth, 1e-6)
        return _paired(across / depth, down / depth)

    def to_points(self, pixels: np.ndarray, height: ArrayLike = 0.0) -> np.ndarray:
        """The inverse of `to_pixels`."""
        if self.eye is None:
            return (pixels - self._middle) @ (self.axes[:2, :2] * [[self.pitch], [-self.pitch]]) + self.centre
        x, y, z = _mapped(self._back_projection.T, pixels[..., 0], pixels[..., 1])
        reach = (self.eye[2] - np.asarray(height)) / np.maximum(-z, _HORIZON)
        return _paired(self.eye[0] + x * reach, self.eye[1] + y * reach)

    def places(self, flags: np.ndarray, height: ArrayLike = 0.0) -> np.ndarray:
        """The points (..., N, 2) that the flagged pixels (H, W) show at these heights (..., N)."""
        rows, columns = np.divmod(np.flatnonzero(flags), self.shape[1])
        return self.to_points(_paired(columns, rows), height)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """From the eye through these pixels, (..., 3). Each advances one metre square to the picture."""
        return pixels @ self._back_projection[:2] + self._back_projection[2]

    def lean(self, points: np.ndarray) -> np.ndarray:
        """Where a vertical edge at points (..., 2) seems to lead, in metres for each metre of height."""
        return np.zeros_like(points) if self.eye is None else (points - self.eye[:2]) / self.eye[2]

    def homography(self, height: float = 0.0) -> np.ndarray:
        """(3, 3), from x, y and 1 on a level plane to the picture."""
        matrix = self._projection
        return np.column_stack([matrix[:, :2], height * matrix[:, 2] + matrix[:, 3]])

    @cached_property
    def pixels(self) -> np.ndarray:
        """(H, W, 2): each pixel's column and row."""
        return np.indices(self.shape, np.float32)[::-1].transpose(1, 2, 0)

    @cached_property
    def axes(self) -> np.ndarray:
        """The picture's right, its up, and its normal towards the eye, as rows in the table frame."""
        back, right = np.array([0.0, 0.0, 1.0]), np.array([np.cos(self.turn), np.sin(self.turn), 0.0])
        if not self.facing:
            return np.array([right, (-right[1], right[0], 0.0), back])
        back = np.subtract(self.eye or back, (*self.centre, self.plane))
        back /= np.linalg.norm(back)
        right -= (right @ back) * back
        right /= np.linalg.norm(right)
        return np.stack([right, np.cross(back, right), back])

    @property
    def _middle(self) -> np.ndarray:
        return (np.array(self.shape[::-1]) - 1) / 2

    @cached_property
    def _projection(self) -> np.ndarray:
        """(3, 4), from homogeneous points to homogeneous pixels."""
        across, centre = self.axes[:2] / [[self.pitch], [-self.pitch]], np.array([*self.centre, self.plane])
        if self.eye is None:
            return np.vstack([np.column_stack([across, self._middle - across @ centre]), (0, 0, 0, 1)])
        offset, forward = self.eye - centre, -self.axes[2]
        rows = -(offset @ forward) * across + np.outer(self._middle + across @ offset, forward)
        matrix = np.vstack([rows, forward])
        return np.column_stack([matrix, -matrix @ self.eye])

    @cached_property
    def _back_projection(self) -> np.ndarray:
        return np.linalg.inv(self._projection[:, :3]).T


def _mapped(matrix: np.ndarray, *coordinates: ArrayLike) -> np.ndarray:
    """(3, ...): a matrix times these coordinates (...) and a 1."""
    planes = np.ones((len(coordinates) + 1, *np.broadcast(*coordinates).shape))
    for row, values in enumerate(coordinates):
        planes[row] = values
    return (matrix @ planes.reshape(len(planes), -1)).reshape(3, *planes.shape[1:])


def _paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    pairs = np.empty((*first.shape, 2))
    pairs[..., 0], pairs[..., 1] = first, second
    return pairs
