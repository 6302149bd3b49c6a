"""The first stage: a frame, with its depth and masks, is checked and put on the encoder's canvas."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.camera.rectification import Resampler
from slotpush.core.encoding.inputs import STRIDE, View
from slotpush.core.errors import require
from slotpush.core.setup import Setup
from slotpush.planner.perception.depth import height_map

MOST_MASKS = 64
MARGIN = 0.03  # m of table that a calibrated view shows round the workspace
HEADROOM = 0.3  # m; an object this tall stays in the view, as far as the frame shows it
OVERHEAD = 0.27  # a camera with less lean than this has no side that is up


@dataclass(frozen=True, eq=False)
class Frame:
    """As a user gives it."""

    image: np.ndarray
    depth: np.ndarray | None = None
    masks: np.ndarray | None = None
    name: str = "The image"


def framing(setup: Setup) -> tuple[Canvas, np.ndarray]:
    """The camera's own view, upright and aimed at the workspace; and its width and height in metres.

    With no calibration, that is the workspace from above.
    """
    if setup.calibration is None:
        return Canvas((1, 1), 1.0), 2 * setup.workspace.half
    x, y, z = setup.calibration.camera_position.tolist()
    turn, corners = float(np.arctan2(x, -y)), setup.workspace.corners
    if np.hypot(x, y) < OVERHEAD * z:
        turn = np.pi / 2 * round(turn / (np.pi / 2))
    canvas = Canvas((1, 1), 1.0, turn=turn, eye=(x, y, z), facing=True)
    rows, columns = setup.calibration.intrinsics.shape
    frame = setup.calibration.to_points(np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1).T * (columns, rows))
    for _ in range(4):
        tops = canvas.to_pixels(corners - 2 * MARGIN * np.sign(corners), min(HEADROOM, z / 2))
        shown, seen = canvas.to_pixels(corners + MARGIN * np.sign(corners)), canvas.to_pixels(frame)
        shown = np.vstack([shown, tops.clip(np.nanmin(seen, 0), np.nanmax(seen, 0))])
        right, up = canvas.to_points((shown.min(0) + shown.max(0)) / 2).tolist()
        aimed, canvas = canvas, replace(canvas, centre=(right, up))
    return aimed, 2 * np.abs(shown).max(0)


def whole_shape(size: np.ndarray) -> tuple[int, int]:
    """A width and a height in pixels -> the least rows and columns that the segmenter takes."""
    columns, rows = (np.ceil(size / (2 * STRIDE) - 1e-6).astype(int) * 2 * STRIDE).tolist()
    return rows, columns


def rectify(frame: Frame, setup: Setup, canvas: Canvas) -> View:
    raw = setup.is_raw(frame.image, frame.name)
    resample = _resampler(setup, canvas, raw, frame.image.shape)
    view = View(resample(frame.image), canvas, unseen=resample.unseen)
    if frame.depth is None:
        return view
    require(
        raw and canvas.eye,
        "Depth needs a setup with a calibration, the camera's raw frames, and a bundle of format version 2 "
        "or later.",
    )
    return replace(view, height_map=height_map(frame.depth, frame.image.shape[:2], resample, canvas, setup))


def rectify_masks(frame: Frame, setup: Setup, canvas: Canvas) -> list[np.ndarray] | None:
    """The user's masks at the segmenter's resolution, less those that miss the canvas."""
    if frame.masks is None:
        return None
    shape = frame.image.shape
    wanted = f"Give booleans, K x {shape[0]} x {shape[1]}: one mask of the image's size for each object."
    require(
        all(np.shape(mask) == shape[:2] for mask in frame.masks), f"The masks have another shape. {wanted}"
    )
    masks = np.asarray(frame.masks).reshape(-1, *shape[:2])
    require(masks.dtype == bool or not len(masks), f"The masks have type {masks.dtype}. {wanted}")
    require(len(masks) <= MOST_MASKS, f"There are {len(masks)} masks, over the limit of {MOST_MASKS}.")
    resample = _resampler(setup, canvas.scaled(0.5), setup.is_raw(frame.image), shape)
    halved = [resample(mask * np.uint8(255), fill=False) / np.float32(255) for mask in masks]
    return [mask for mask in halved if mask.max() > 0.5]


@lru_cache(maxsize=8)
def _resampler(setup: Setup, canvas: Canvas, raw: bool, shape: tuple[int, ...]) -> Resampler:
    def source(pixels: np.ndarray) -> np.ndarray:
        if raw and setup.calibration:
            return setup.calibration.to_pixels(canvas.to_points(pixels, canvas.plane), canvas.plane)
        return setup.workspace.to_pixels(canvas.to_points(pixels, setup.object_height), shape)

    return Resampler(source, canvas.shape, shape)
