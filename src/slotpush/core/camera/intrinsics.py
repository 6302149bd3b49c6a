"""A camera's lens, in ROS's terms. The optical frame has z forward, x right and y down."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from slotpush.core.camera.images import check_sides
from slotpush.core.errors import require, require_choice

COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
WIDEST_RAY = np.radians(85)  # from the axis
FOCAL_RANGE = (0.1, 50.0)  # in image widths: a fisheye to a telescope
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)  # the default 5 rounds leave pixels
# OpenCV 5 gave `undistortPoints` the criteria of `undistortPointsIter`.
_undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)


@dataclass(frozen=True)
class Intrinsics:
    """Of raw frames: K and D. ROS's R and P describe `image_rect`, which is not used."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = (0.0,) * 5
    estimated: bool = False  # guessed from one view of the table, for want of a lens calibration

    @classmethod
    def checked(cls, width: int, height: int, k: ArrayLike, model: str, d: ArrayLike) -> "Intrinsics":
        """From the fields of a calibration file or a CameraInfo."""
        k, d = np.ravel(k).astype(float), np.ravel(d).astype(float)
        require(len(k) == 9, f"The camera matrix K has {len(k)} numbers, not 9.")
        require(np.isfinite([*k, *d]).all(), "The camera matrix or the distortion is not finite.")
        require(
            k[0] and k[4],
            "The camera matrix K is zero, which means that the camera is not calibrated. Calibrate it with "
            "ROS's camera_calibration, and give its driver the result as camera_info_url.",
        )
        check_sides(width, height, "The calibrated image")
        require(
            not k[[3, 6, 7]].any() and k[8] == 1,
            "The camera matrix K must read fx, 0, cx, 0, fy, cy, 0, 0, 1, row by row. Is it transposed?",
        )
        require(
            all(FOCAL_RANGE[0] <= f / width <= FOCAL_RANGE[1] for f in k[[0, 4]]),
            f"The focal length in K is {k[0]:g} by {k[4]:g}. It must be in pixels, not in millimetres.",
        )
        require(
            0 < k[2] < width and 0 < k[5] < height,
            f"K puts the optical centre at ({k[2]:g}, {k[5]:g}), outside the {width} x {height} image. "
            "Is it for another image size?",
        )
        model = model if model or d.any() else "plumb_bob"
        require_choice("distortion model", model, COEFFICIENTS)
        count = COEFFICIENTS[model]
        require(
            not d[count:].any() and (len(d) >= 4 or not d.any()),
            f"The {model} model has {count} distortion coefficients, but there are {len(d)}.",
        )
        fx, fy, cx, cy = k[[0, 4, 2, 5]].tolist()
        return cls(int(width), int(height), fx, fy, cx, cy, model, (*d.tolist(), *[0.0] * count)[:count])

    def content(self) -> dict[str, Any]:
        return {
            "image_width": self.width,
            "image_height": self.height,
            "camera_matrix": self.matrix.ravel().tolist(),
            "distortion_model": self.model,
            "distortion_coefficients": list(self.distortion),
            "estimated": self.estimated,
        }

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    def check_size(self, shape: tuple[int, ...], name: str) -> None:
        require(
            shape[:2] == self.shape,
            f"{name} is {shape[1]} x {shape[0]} pixels, but the calibration is for {self.width} x "
            f"{self.height}. Run the camera at that size, or calibrate it again at this one.",
        )

    def project(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 3) in the optical frame -> column and row; NaN where the lens model does not hold."""
        seen = np.hypot(points[..., 0], points[..., 1]) < points[..., 2] * self._widest_slope
        pixels = self._distort(np.where(seen[..., None], points, (0, 0, 1)))
        return np.where(seen[..., None], pixels, np.nan)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Column and row (..., 2) -> directions (..., 3) in the optical frame, with z = 1."""
        flat, d = np.array(pixels, float).reshape(-1, 1, 2), np.array(self.distortion)
        if self.model == "equidistant":
            slopes = cv2.fisheye.undistortPoints(flat, self.matrix, d)
        else:
            slopes = _undistort(flat, self.matrix, d, R=None, P=None, criteria=_UNTIL)
        return np.insert(slopes.reshape(pixels.shape), 2, 1, axis=-1)

    def _distort(self, points: np.ndarray) -> np.ndarray:
        lens: Any = cv2.fisheye if self.model == "equidistant" else cv2
        flat, still = np.array(points, float).reshape(-1, 1, 3), np.zeros((3, 1))
        pixels, _ = lens.projectPoints(flat, still, still, self.matrix, np.array(self.distortion))
        return pixels.reshape(*points.shape[:-1], 2)

    @cached_property
    def _widest_slope(self) -> float:
        """Past the angle where the polynomial turns back, it would put far points inside the image."""
        slopes = np.tan(np.linspace(0, WIDEST_RAY, 171))
        columns = self._distort(np.stack([slopes, 0 * slopes, 1 + 0 * slopes], axis=1))[:, 0]
        turns = np.flatnonzero(np.diff(columns) <= 0)
        return float(slopes[turns[0] if len(turns) else -1])


def cropped_and_binned(
    width: int, height: int, k: ArrayLike, roi: Sequence[int], binning: Sequence[int]
) -> tuple[int, int, np.ndarray]:
    """The size and K of the frames that come with a CameraInfo, whose own are those of the whole sensor.

    `roi` is x, y, width and height. A zero there, or in `binning`, means none.
    """
    k, (across, down) = np.array(k, float), (max(factor, 1) for factor in binning)
    if k.size == 9 and k[0]:
        k[[2, 5]] -= roi[:2]
        k[[0, 2, 4, 5]] /= across, across, down, down
        k[[2, 5]] += 0.5 / across - 0.5, 0.5 / down - 0.5  # pixel centres
    return (roi[2] or width) // across, (roi[3] or height) // down, k
