"""A depth image becomes heights above the table. One that cannot be right is an error."""

from functools import lru_cache

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.camera.rectification import Resampler
from slotpush.core.errors import SlotpushError, require
from slotpush.core.setup import Setup

UNITS = "Give uint16 millimetres or float metres, along the optical axis."
REGISTER = "Give depth that is registered to the colour image, such as RealSense's aligned_depth_to_color."
LEAST_KNOWN = 0.5  # of the workspace
SCALE_TOLERANCE = 0.12
WARP_TOLERANCE = 0.03  # m between the table in the depth image and in the calibration; less is corrected
RAISED = 0.008  # m
REACH = 12  # the segmenter's pixels, over which a misalignment is looked for


def height_map(
    depth: object, shape: tuple[int, ...], resample: Resampler, canvas: Canvas, setup: Setup
) -> np.ndarray:
    """Metres above the table for each pixel of the canvas, and NaN where that is unknown."""
    if not isinstance(depth, np.ndarray):
        raise SlotpushError(f"The depth is a {type(depth).__name__}, not a numpy array. {UNITS}")
    require(
        depth.shape in (shape, (*shape, 1)),
        f"The depth has shape {depth.shape}, but the image has {shape}. {REGISTER}",
    )
    require(depth.dtype == np.uint16 or depth.dtype.kind == "f", f"The depth has type {depth.dtype}. {UNITS}")
    metres = resample.nearest(depth.astype(np.float32)) * np.float32(0.001 if depth.dtype == np.uint16 else 1)
    table, points, inside, eye = _table(setup, canvas)
    ratio = np.where(np.isfinite(metres) & (metres > 0), metres / table, np.nan)
    sample, places = ratio[::4, ::4][inside], points[::4, ::4][inside]
    known = np.isfinite(sample)
    require(
        known.mean() >= LEAST_KNOWN,
        f"The depth is mostly missing: {1 - known.mean():.0%} of the workspace has no reading. Check the "
        "camera's range and the table's gloss, or leave the depth out.",
    )
    scale = float(np.median(sample[known]))
    require(
        abs(scale - 1) <= SCALE_TOLERANCE,
        f"The depth puts the table {scale:.3g} times as far away as the calibration does. Is its "
        f"unit wrong? {UNITS}",
    )
    plane = _floor(places[known], eye * (1 - sample[known]))
    warp = float(np.abs(places @ plane).max())
    require(
        warp <= WARP_TOLERANCE,
        f"The depth is misaligned: its table lies up to {1000 * warp:.0f} mm from the "
        f"calibration's. {REGISTER}",
    )
    return (eye * (1 - ratio) - points @ plane).astype(np.float32)


@lru_cache(maxsize=4)
def _table(setup: Setup, canvas: Canvas) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Each pixel's depth and (x, y, 1) on the bare table, which fourth pixels count, and
    the camera's height.
    """
    assert setup.calibration is not None
    places = canvas.to_points(np.indices(canvas.shape)[::-1].transpose(1, 2, 0))
    depth = setup.calibration.camera_pose.inverse().apply(np.insert(places, 2, 0, axis=2))[..., 2]
    inside = setup.workspace.clearance(places[::4, ::4]) > 0
    return depth, np.insert(places, 2, 1, axis=2), inside, float(setup.calibration.camera_position[2])


def _floor(places: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The plane that most points lie near."""
    plane = np.array([0, 0, np.quantile(heights, 0.35)])
    for _ in range(5):
        off = np.abs(heights - places @ plane)
        near = off <= 1.5 * np.median(off)
        plane = np.linalg.lstsq(places[near], heights[near], rcond=None)[0]
    return plane


def check_registration(heights: np.ndarray, seen: np.ndarray, pitch: float) -> None:
    """What stands up in the depth must lie on what colour alone shows.

    Both are at the segmenter's resolution.
    """
    raised, known = (
        (np.nan_to_num(heights) > RAISED).astype(np.float32),
        np.isfinite(heights).astype(np.float32),
    )
    padded = np.pad(seen.astype(np.float32), REACH)
    shared, shown = (cv2.matchTemplate(padded, mask, cv2.TM_CCORR) for mask in (raised, known))
    overlap = shared / (shown + raised.sum() - shared + 1)
    shift = np.linalg.norm(np.subtract(np.unravel_index(overlap.argmax(), overlap.shape), REACH))
    require(
        shift < 2 or overlap.max() < max(0.5, overlap[REACH, REACH] + 0.2),
        f"The depth is misaligned: objects lie about {1000 * shift * pitch:.0f} mm from where the "
        "colour image "
        f"shows them. {REGISTER}",
    )
