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


class Resampler:
    """Resamples frames of one size into a picture.

    What lies outside the frame gets the median of the rest.
    """

    def __init__(
        self, source: Callable[[np.ndarray], np.ndarray], shape: tuple[int, int], frame: tuple[int, ...]
    ) -> None:
        """`source` gives the frame's column and row for each of the picture's, or NaN."""
        self._shape, size = shape, np.array(frame[1::-1])

        def sources(samples: int, scale: np.ndarray) -> np.ndarray:
            fine = shape[0] * samples, shape[1] * samples
            return pixel_map(lambda at: (source((at + 0.5) / samples - 0.5) + 0.5) * scale - 0.5, fine)

        self._centres = centres = sources(1, np.ones(2)).copy()
        self.unseen = ~((centres >= -0.5) & (centres <= size - 0.5)).all(2)
        self._sample = np.flatnonzero(~self.unseen)[::23]
        steps = [np.linalg.norm(np.diff(centres[::8, ::8], axis=axis), axis=-1) / 8 for axis in (0, 1)]
        needed = max(float(np.nan_to_num(step).max()) for step in steps) / SAMPLE_SPACING or 1
        self._size = tuple(np.round(size * min(1, MAX_SAMPLES / needed)).astype(int).tolist())
        fine = sources(min(int(np.ceil(needed)), MAX_SAMPLES), self._size / size).copy()
        cv2.patchNaNs(fine, 0)
        self._maps = cv2.convertMaps(fine[..., 0], fine[..., 1], cv2.CV_16SC2)  # twice as fast as floats
        cv2.patchNaNs(self._centres, -9)

    def __call__(self, frame: Image, fill: bool = True) -> Image:
        shrunk = cv2.resize(frame, self._size, interpolation=cv2.INTER_AREA)
        fine = cv2.remap(
            shrunk, self._maps[0], self._maps[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        image = np.asarray(cv2.resize(fine, self._shape[::-1], interpolation=cv2.INTER_AREA), np.uint8)
        if self.unseen.any():
            image[self.unseen] = np.median(image.reshape(self.unseen.size, -1)[self._sample], axis=0) * fill
        return image

    def nearest(self, frame: np.ndarray) -> np.ndarray:
        """For values that must not be mixed, such as depths. It gives 0 outside the frame."""
        return cv2.remap(frame, self._centres, None, cv2.INTER_NEAREST)


@lru_cache(maxsize=4)
def rectifier(
    calibration: Calibration, workspace: Workspace, height: float, resolution: int = IMAGE_SIZE
) -> Resampler:
    """Raw frames -> the workspace, on a level plane `height` above the table."""
    shape = workspace.image_shape(resolution)
    resampler = Resampler(
        lambda at: calibration.to_pixels(workspace.to_points(at, shape), height),
        shape,
        calibration.intrinsics.shape,
    )
    require(
        resampler.unseen.mean() <= MAX_UNSEEN,
        f"{resampler.unseen.mean():.0%} of the {workspace.width} x {workspace.height} m workspace is outside "
        f"the camera's frame; at most {MAX_UNSEEN:.0%} may be. Make the workspace smaller in the setup "
        "file, or move the camera back and calibrate again.",
    )
    return resampler
