"""The encoder's inputs: the geometry beside the segmenter's image, and each slot's glimpse.

A glimpse shows one object twice, rectified to the table and to the object's own height, and turned so that
the object leans upwards. Its base in the first picture and its top in the second then lie on its footprint.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.geometry import rotate

PITCHES = (0.62 * 0.6 / 256, 0.6 / 256)  # metres for a pixel of the canvas, on a small table and on any other
STRIDE = 16  # the segmenter's sides are multiples of this, and its pixels are twice the canvas's
GEOMETRY = 5  # channels: the lean's x and y, whether it is known, the height map, and where that is known
HEIGHT_SCALE = 16  # the segmenter's pixels, for one unit of height
GLIMPSE = 48  # pixels across
PLANE_CHANNELS = 7  # red, green, blue, the slot's mask, other slots', the height map, and where that is known
GLIMPSE_CHANNELS = 2 * PLANE_CHANNELS + 5
CALIBRATED = 2 * PLANE_CHANNELS + 3  # the channel that says whether the lean is known
MARGIN = (1.3, 0.005)  # a window is this many times its footprint, and this many metres more on each side
HEIGHTS = (0.003, 0.25)  # m
LEAST_DEPTH = 0.15  # of a footprint, away from the camera, as a share of its width
_CORNERS = np.array([[0, 0], [1, 0], [0, 1]], np.float32)
_TO_AFFINE = np.array([[-1, -1, 1], [1, 0, 0], [0, 1, 0]], float)


@dataclass(frozen=True, eq=False)
class View:
    """A frame on a canvas. `height_map` is in metres, and NaN where a depth camera gave nothing."""

    image: np.ndarray
    canvas: Canvas
    height_map: np.ndarray | None = None
    unseen: np.ndarray | None = None  # the pixels that lie outside the frame

    def geometry(self) -> np.ndarray:
        """(GEOMETRY, H / 2, W / 2)"""
        canvas = self.canvas.scaled(0.5)
        planes = np.zeros((GEOMETRY, *canvas.shape), np.float32)
        if canvas.eye is not None:
            origin, right, down = rotate(canvas.lean(canvas.to_points(_CORNERS, canvas.plane)), -canvas.turn)
            planes[0] = origin[0] + (right - origin)[0] * np.arange(canvas.shape[1])
            planes[1] = origin[1] + (down - origin)[1] * np.arange(canvas.shape[0])[:, None]
            planes[2] = 1
        if self.height_map is not None:
            heights = self.height_map[::2, ::2]
            planes[3], planes[4] = (
                np.nan_to_num(heights) / (HEIGHT_SCALE * canvas.pitch),
                np.isfinite(heights),
            )
        return planes


@dataclass(frozen=True)
class Window:
    """A square about an object's footprint, and a guess at the object's height."""

    x: float
    y: float
    turn: float
    half: float
    height: float

    @classmethod
    def around(cls, footprint: np.ndarray, height: float, canvas: Canvas) -> "Window":
        """`footprint` is points (P, 2) of the table."""
        turn = _upright(footprint.mean(0), canvas)
        local = rotate(footprint, -turn)
        return cls._fitted(local.min(0), local.max(0), turn, height)

    @classmethod
    def guessed(cls, mask: np.ndarray, height: float, canvas: Canvas) -> "Window":
        """From what shows of an object: its base ends nearest the camera, and its top farthest from it."""
        pixels = cv2.findNonZero((mask >= 0.5 * mask.max()).view(np.uint8))
        hull = np.asarray(cv2.convexHull(pixels), float).reshape(-1, 2)
        for _ in range(
            12
        ):  # too great a height leaves the footprint no depth, and is lowered until it has some
            base, top = canvas.to_points(hull), canvas.to_points(hull, height)
            turn = _upright((base + top).mean(0) / 2, canvas)
            base, top = rotate(base, -turn), rotate(top, -turn)
            low, high = np.array([top[:, 0].min(), base[:, 1].min()]), top.max(0)
            if canvas.eye is None or high[1] - low[1] > LEAST_DEPTH * (high[0] - low[0]):
                break
            height *= 0.93
        return cls._fitted(low - canvas.pitch / 2, high + canvas.pitch / 2, turn, height)

    @classmethod
    def _fitted(cls, low: np.ndarray, high: np.ndarray, turn: float, height: float) -> "Window":
        x, y = rotate((low + high) / 2, turn).tolist()
        half = MARGIN[0] * float(np.abs(high - low).max()) / 2 + MARGIN[1]
        return cls(x, y, turn, half, float(np.clip(height, *HEIGHTS)))

    @cached_property
    def canvas(self) -> Canvas:
        return Canvas((GLIMPSE, GLIMPSE), 2 * self.half / GLIMPSE, (self.x, self.y), self.turn)

    def glimpse(self, view: View, own: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(GLIMPSE_CHANNELS, GLIMPSE, GLIMPSE). The two masks are at the segmenter's resolution."""
        planes = np.zeros((GLIMPSE_CHANNELS, GLIMPSE, GLIMPSE), np.float32)
        corners, calibrated = self.canvas.to_points(_CORNERS), view.canvas.eye is not None
        for height, plane in zip((0, self.height), np.split(planes[: 2 * PLANE_CHANNELS], 2), strict=True):
            if height and not calibrated and view.height_map is None:  # with no parallax, both show the same
                plane[:] = planes[:PLANE_CHANNELS]
                continue
            fine = view.canvas.to_pixels(corners, height)
            plane[:3] = _cut(view.image, fine, cv2.BORDER_REPLICATE).transpose(2, 0, 1) / np.float32(255)
            plane[3], plane[4] = (_cut(mask, (fine - 0.5) / 2) for mask in (own, others))
            if view.height_map is not None:
                above = (_cut(view.height_map, fine, cv2.BORDER_REPLICATE) - height) / self.half
                plane[5], plane[6] = np.tanh(2 * np.nan_to_num(above)), np.isfinite(above)
        lean, tall = np.linalg.norm(view.canvas.lean(np.array([self.x, self.y]))), self.height / self.half
        constants = lean, lean * tall / 2, tall / 2, calibrated, np.log(self.half / 0.05)
        planes[2 * PLANE_CHANNELS :] = np.array(constants, np.float32)[:, None, None]
        return planes


def _upright(point: np.ndarray, canvas: Canvas) -> float:
    x, y = canvas.lean(point)
    return float(np.arctan2(-x, y))


def _cut(picture: np.ndarray, corners: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
    matrix = corners.T @ _TO_AFFINE
    return cv2.warpAffine(
        picture, matrix, (GLIMPSE, GLIMPSE), None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, border
    )
