"""A depth image becomes heights above the table. One that cannot be right is an error."""

from functools import lru_cache

import cv2
import numpy as np
from scipy.spatial import KDTree

from slotpush.core.camera.canvas import Canvas
from slotpush.core.camera.rectification import Resampler
from slotpush.core.encoding.inputs import HEIGHTS, RAISED, View
from slotpush.core.errors import SlotpushError, require
from slotpush.core.setup import Setup

UNITS = "Give uint16 millimetres or float metres, along the optical axis."
REGISTER = "Give depth that is registered to the colour image, such as RealSense's aligned_depth_to_color."
LEAST_KNOWN = 0.5  # of the workspace, or of an object
SCALE_TOLERANCE = 0.12  # less is corrected
WARP_TOLERANCE = 0.04  # m by which the depth's table may tilt from the calibration's; less is corrected
JUMP = 0.025  # m of height between neighbouring pixels, which no one surface has
APART = 0.04  # m between points that are not of one object, unless something hides what joins them
SLIVER = 0.12  # of a mask's points
ROOM = 0.2  # m outside the workspace, beyond which depth shows the room, and is left out
MISALIGNED = (0.018, 0.06)  # m: the least shift from the colours that counts, and the most that is tried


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
    whole = depth.dtype.kind == "u" and depth.itemsize == 2
    require(whole or depth.dtype.kind == "f", f"The depth has type {depth.dtype}. {UNITS}")
    values = resample.nearest(depth.astype(np.float32))
    values[~((values > 0) & (values < 65535))] = np.nan  # cameras mark no reading with either
    table, places, inside, eye = _table(setup, canvas)
    ratio = values * np.float32(0.001 if whole else 1) / table
    sample, sampled = ratio[::4, ::4][inside], places[::4, ::4][inside]
    known = np.isfinite(sample)
    require(
        known.mean() >= LEAST_KNOWN,
        f"The depth is mostly missing: {1 - known.mean():.0%} of the workspace has no reading. Check the "
        "camera's range and the table's gloss, or leave the depth out.",
    )
    plane = _floor(sampled[known], sample[known])
    warp = eye[2] * float(np.abs(sampled[:, :2] @ plane[:2]).max()) / (scale := float(plane[2]))
    require(
        warp <= WARP_TOLERANCE,
        f"The depth is misaligned: its table lies up to {1000 * warp:.0f} mm from the calibration's. "
        f"{REGISTER}",
    )
    require(
        abs(scale - 1) <= SCALE_TOLERANCE,
        f"The depth puts the table {scale:.3g} times as far away as the calibration does. Is its "
        f"unit wrong? {UNITS}",
    )
    ratio /= (places @ plane).clip(0.5, 2)
    heights = (eye[2] * (1 - ratio)).clip(-0.01)
    for axis, half in enumerate(setup.workspace.half):
        heights[np.abs(eye[axis] + (places[..., axis] - eye[axis]) * ratio) > half + ROOM] = np.nan
    return heights.astype(np.float32)


@lru_cache(maxsize=4)
def _table(setup: Setup, canvas: Canvas) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[float]]:
    """Each pixel's depth and (x, y, 1) on the bare table, which fourth pixels count, and the camera."""
    assert setup.calibration is not None
    places = canvas.to_points(canvas.pixels).astype(np.float32)
    depth = setup.calibration.camera_pose.inverse().apply(np.insert(places, 2, 0, axis=2))[..., 2]
    inside = setup.workspace.clearance(places[::4, ::4]) > 0
    eye = setup.calibration.camera_position.tolist()
    return depth.astype(np.float32), np.insert(places, 2, 1, axis=2), inside, eye


def _floor(places: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """The plane that the bare table's ratios lie near, which may be no more than a third of them."""
    plane = np.array([0, 0, np.quantile(ratios, 0.7)], np.float32)  # objects are nearer than the table
    for _ in range(6):
        off = np.abs(ratios - places @ plane)
        near = off <= 3 * np.quantile(off, 0.25)
        plane = np.linalg.lstsq(places[near], ratios[near], rcond=None)[0]
    return plane


def steps(heights: np.ndarray, side: int = 5) -> np.ndarray:
    """The range of the heights that are known in a square about each pixel."""
    block, unknown = np.ones((side, side), np.uint8), np.isnan(heights)
    return cv2.dilate(np.where(unknown, -1, heights), block) - cv2.erode(np.where(unknown, 9, heights), block)


def interior_cloud(view: View, mask: np.ndarray) -> np.ndarray:
    """A mask's points (N, 3). Depth at its rim may be a neighbour's, so that is left out where it can be."""
    core = cv2.erode(mask, np.ones((5, 5), np.uint8))
    return view.cloud(core if (core > 0.5).sum() > 0.25 * mask.sum() else mask)


def measured_height(view: View, mask: np.ndarray) -> float | None:
    """Of the object that a mask shows; None unless depth covers most of it."""
    heights = view.cloud(mask)[:, 2]
    if len(heights) < LEAST_KNOWN * 4 * mask.sum() or not len(inner := interior_cloud(view, mask)[:, 2]):
        return None
    # A rim may well be the highest part, as of a bowl, but not by much.
    return max(float(min(np.quantile(heights, 0.97), np.quantile(inner, 0.99) + 0.015)), HEIGHTS[0])


def solid_points(view: View, mask: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The places (N, 2) on which depth shows a mask's object to stand, but for those beside `others`.

    A mask may hold a sliver of something that peeps out from far behind. Those few places are left out.
    """
    if view.height_map is None:
        return np.zeros((0, 2))
    cloud = view.cloud(mask - 0.25 - cv2.dilate(others, np.ones((7, 7), np.uint8)))
    places = cloud[cloud[:, 2] > 1.5 * RAISED, :2]
    if not len(places):
        return places
    cells = tuple(((places - places.min(0)) / (APART / 3)).astype(int).T)
    taken = np.zeros(np.max(cells, 1) + 1, np.uint8)
    taken[cells] = 1
    clusters = np.asarray(cv2.connectedComponents(cv2.dilate(taken, np.ones((3, 3))))[1], int)[cells]
    return np.asarray(places[np.bincount(clusters)[clusters] > SLIVER * len(places)])


def stands_apart(view: View, part: np.ndarray, whole: np.ndarray) -> bool:
    """Whether depth puts most of what one mask shows well away from all that another does."""
    ours, theirs = (interior_cloud(view, mask) for mask in (part, whole))
    if not (len(ours) and len(theirs)):
        return False
    return bool(np.median(KDTree(theirs[::3]).query(ours[:: len(ours) // 50 + 1])[0]) > APART)


def check_registration(view: View, seen: np.ndarray) -> None:
    """What stands up in the depth must lie on what colour alone shows, at the segmenter's resolution."""
    assert view.height_map is not None
    heights, pitch = view.height_map[::2, ::2], 2 * view.canvas.pitch
    raised, known = (heights > 0.008).astype(np.float32), np.isfinite(heights).astype(np.float32)
    reach = round(MISALIGNED[1] / pitch)
    padded = np.pad(seen.astype(np.float32), reach)
    shared, shown = (cv2.matchTemplate(padded, mask, cv2.TM_CCORR) for mask in (raised, known))
    overlap = shared / (shown + raised.sum() - shared + 1)
    shift = pitch * np.linalg.norm(np.subtract(np.unravel_index(overlap.argmax(), overlap.shape), reach))
    require(
        shift < MISALIGNED[0] or overlap.max() < max(0.7, overlap[reach, reach] + 0.3),
        f"The depth is misaligned: objects lie about {1000 * shift:.0f} mm from where the colour image "
        f"shows them. {REGISTER}",
    )
