"""From a raw, oblique frame to the top-down view of the workspace."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import Image
from slotpush.core.errors import require
from slotpush.core.workspace import Workspace

IMAGE_SIZE = 256  # pixels along the workspace's longer side
MAX_UNSEEN = 0.05  # of the workspace: a clipped corner, too small to hide much of an object
SAMPLE_SPACING = 1.3  # raw pixels; bilinear samples this close leave no pixel out
MAX_SAMPLES = 4  # along each side of an output pixel; a finer frame is shrunk first
_KNOT_SPACING = 16  # pixels; a lens is smooth enough to interpolate over this, to a few hundredths of one


def pixel_map(function: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """A smooth function of column and row, at every pixel: (H, W, 2), interpolated between knots."""
    step = _KNOT_SPACING
    rows, columns = (np.arange(-1, -(-side // step) + 1) * step + (step - 1) / 2 for side in shape[:2])
    knots = function(np.stack(np.meshgrid(columns, rows), axis=-1)).astype(np.float32)
    return cv2.resize(knots, None, fx=step, fy=step)[step : step + shape[0], step : step + shape[1]]


class Rectifier:
    """Resamples frames onto a level plane `height` above the table.

    A part of the workspace that lies outside the frame gets the median colour of the rest.
    """

    def __init__(self, calibration: Calibration, workspace: Workspace, height: float) -> None:
        self._shape = rows, columns = workspace.image_shape(IMAGE_SIZE)
        size = np.array(calibration.intrinsics.shape[::-1])

        def sources(samples: int, scale: np.ndarray) -> np.ndarray:
            shape = (rows * samples, columns * samples)
            return pixel_map(
                lambda at: (
                    (calibration.to_pixels(workspace.to_points(at, shape), height) + 0.5) * scale - 0.5
                ),
                shape,
            )

        centres = sources(1, np.ones(2))
        column, row = centres[..., 0], centres[..., 1]
        self._unseen = ~(
            (column >= -0.5) & (column <= size[0] - 0.5) & (row >= -0.5) & (row <= size[1] - 0.5)
        )
        require(
            self._unseen.mean() <= MAX_UNSEEN,
            f"{self._unseen.mean():.0%} of the {workspace.width} x {workspace.height} m workspace is outside "
            f"the camera's frame; at most {MAX_UNSEEN:.0%} may be. Make the workspace smaller in the setup "
            "file, or move the camera back and calibrate again.",
        )
        steps = [np.linalg.norm(np.diff(centres[::8, ::8], axis=axis), axis=-1) / 8 for axis in (0, 1)]
        needed = max(float(np.nanmax(step)) for step in steps) / SAMPLE_SPACING
        self._size = tuple(np.round(size * min(1, MAX_SAMPLES / needed)).astype(int).tolist())
        self._map = sources(min(int(np.ceil(needed)), MAX_SAMPLES), self._size / size).copy()
        cv2.patchNaNs(self._map, 0)

    def __call__(self, frame: Image) -> Image:
        shrunk = cv2.resize(frame, self._size, interpolation=cv2.INTER_AREA)
        fine = cv2.remap(shrunk, self._map, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        image = np.asarray(cv2.resize(fine, self._shape[::-1], interpolation=cv2.INTER_AREA), np.uint8)
        if self._unseen.any():
            image[self._unseen] = np.median(image[~self._unseen], axis=0)
        return image


rectifier = lru_cache(maxsize=4)(Rectifier)
