"""The encoder's inputs: the geometry beside the segmenter's image, and each slot's glimpse.

A glimpse shows one object twice, rectified to the table and to the object's own height, and turned so that
the object leans upwards. Its base in the first picture and its top in the second then lie on its footprint.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.camera.rectification import pixel_map
from slotpush.core.geometry import rotate

PITCHES = (0.62 * 0.6 / 256, 0.6 / 256)  # metres for a pixel of the canvas, on a small table and on any other
SIDE = 448  # the most pixels along a side of the canvas, whatever the table's size
STRIDE = 16  # the segmenter's sides are multiples of this, and its pixels are twice the canvas's
GEOMETRY = 5  # channels: the lean's x and y, whether it is known, the height map, and where that is known
HEIGHT_SCALE = 16  # the segmenter's pixels, for one unit of height
GLIMPSE = 48  # pixels across
PLANE_CHANNELS = 7  # red, green, blue, the slot's mask, other slots', the height map, and where that is known
# Both planes, five constants, and the slot's points of depth from above: where they are, and how high.
GLIMPSE_CHANNELS = 2 * PLANE_CHANNELS + 7
CALIBRATED = 2 * PLANE_CHANNELS + 3  # the channel that says whether the lean is known
MARGIN = (1.3, 0.005)  # a window is this many times its footprint, and this many metres more on each side
HEIGHTS = (0.003, 0.32)  # m
RAISED = 0.004  # m; a lower point of depth may be the table's
MOST_LEAN = 3.0
LEAST_DEPTH = 0.15  # of a footprint, away from the camera, as a share of its width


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
            planes[:2], planes[2] = _leans(canvas), 1
        if self.height_map is not None:
            heights = self.height_map[::2, ::2]
            planes[3], planes[4] = (
                np.nan_to_num(heights) / (HEIGHT_SCALE * canvas.pitch),
                np.isfinite(heights),
            )
        return planes

    def cloud(self, mask: np.ndarray) -> np.ndarray:
        """The points (N, 3) that depth gives for a mask, which is at the segmenter's resolution."""
        left, top, width, height = cv2.boundingRect((mask > 0.5).view(np.uint8))
        if self.height_map is None or not width:
            return np.zeros((0, 3))
        box = np.s_[2 * top : 2 * (top + height), 2 * left : 2 * (left + width)]
        inside = cv2.resize(mask[top : top + height, left : left + width], None, fx=2, fy=2) > 0.5
        rows, columns = np.nonzero(inside & np.isfinite(self.height_map[box]))
        heights = self.height_map[box][rows, columns]
        pixels = np.stack([columns + 2 * left, rows + 2 * top], 1)
        return np.column_stack([self.canvas.to_points(pixels, heights), heights])


@lru_cache(maxsize=4)
def _leans(canvas: Canvas) -> np.ndarray:
    def lean(pixels: np.ndarray) -> np.ndarray:
        return rotate(canvas.lean(canvas.to_points(pixels, canvas.plane)), -canvas.turn)

    return pixel_map(lean, canvas.shape).clip(-MOST_LEAN, MOST_LEAN).transpose(2, 0, 1)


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
        to_table, calibrated = np.linalg.inv(self.canvas.homography()), view.canvas.eye is not None
        halved = view.canvas.scaled(0.5)
        for height, plane in zip((0, self.height), np.split(planes[: 2 * PLANE_CHANNELS], 2), strict=True):
            if height and not calibrated and view.height_map is None:  # with no parallax, both show the same
                plane[:] = planes[:PLANE_CHANNELS]
                continue
            fine, coarse = (canvas.homography(height) @ to_table for canvas in (view.canvas, halved))
            plane[:3] = _cut(view.image, fine, cv2.BORDER_REPLICATE).transpose(2, 0, 1) / np.float32(255)
            plane[3], plane[4] = (_cut(mask, coarse) for mask in (own, others))
            if view.height_map is not None:
                above = (_cut(view.height_map, fine, cv2.BORDER_REPLICATE) - height) / self.half
                plane[5], plane[6] = np.tanh(2 * np.nan_to_num(above)), np.isfinite(above)
        lean, tall = np.linalg.norm(view.canvas.lean(np.array([self.x, self.y]))), self.height / self.half
        constants = lean, lean * tall / 2, tall / 2, calibrated, np.log(self.half / 0.05)
        planes[2 * PLANE_CHANNELS : -2] = np.array(constants, np.float32)[:, None, None]
        if len(cloud := view.cloud(own)):
            planes[-2:] = self._from_above(cloud[cloud[:, 2] > RAISED])
        return planes

    def marked(self, places: np.ndarray) -> np.ndarray:
        """(GLIMPSE, GLIMPSE): how much of each pixel these places (N, 2) fill, with small gaps closed."""
        fine = np.zeros((2 * GLIMPSE,) * 2, np.float32)
        cells = self.canvas.scaled(2).to_pixels(places).round().astype(int)
        fine[tuple(cells[((cells >= 0) & (cells < len(fine))).all(1)].T[::-1])] = 1
        side = max(round(0.005 / self.canvas.pitch * 2), 2) | 1
        closed = cv2.morphologyEx(fine, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8))
        return cv2.resize(closed, (GLIMPSE, GLIMPSE), interpolation=cv2.INTER_AREA)

    def _from_above(self, cloud: np.ndarray) -> np.ndarray:
        cells = self.canvas.to_pixels(cloud[:, :2]).round().astype(int)
        inside = ((cells >= 0) & (cells < GLIMPSE)).all(1)
        cells, tops = cells[inside] @ (1, GLIMPSE), np.zeros(GLIMPSE**2)
        np.maximum.at(tops, cells, cloud[inside, 2] / self.height)
        counts = np.bincount(cells, minlength=GLIMPSE**2)
        return np.stack([np.minimum(counts, 2) / 2 + (counts > 0), tops.clip(max=2)]).reshape(
            2, GLIMPSE, GLIMPSE
        )


def _upright(point: np.ndarray, canvas: Canvas) -> float:
    x, y = canvas.lean(point)
    return float(np.arctan2(-x, y))


def _cut(picture: np.ndarray, homography: np.ndarray, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(picture, homography, (GLIMPSE, GLIMPSE), None, flags, border)
