"""One thing that the encoder found."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np
import shapely
from scipy.special import softmax

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import Window
from slotpush.core.encoding.slot_layout import SIZE, SlotLayout
from slotpush.core.geometry import rotate

LIKELY, CONFIDENT = 0.85, 0.93  # between the two, it is unsure whether this is an object
_FINE = 4  # an outline is traced at this many times a map's resolution
# From the logs of red, green and blue to two hues and a brightness, in units of what tells colours apart.
_OPPONENTS = np.array([(4, 2, 0.5), (-4, 2, 0.5), (0, -4, 0.5)], np.float32)
_SWATCHES = np.mgrid[-8:9:2, -8:9:2, 5:10:1.5].reshape(3, -1).T.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Detection:
    slot: np.ndarray
    identity: np.ndarray  # (N,) logits
    outline: np.ndarray  # (P, 2): the footprint, in order and anticlockwise, in the table frame
    mask: np.ndarray  # what shows of it, at the segmenter's resolution
    height: float
    error: float  # metres by which the outline is expected to be off, on average
    confidence: float  # that it is an object at all
    ceiling: float = 0.0  # the most that its height may be
    measured: bool = False  # its height is from depth
    extent: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))  # places that it may stand on
    descriptor: np.ndarray | None = None
    pattern: np.ndarray | None = None  # circular harmonics of the colours of its top
    palette: np.ndarray | None = None  # the root of the share that each colour has in what shows of it
    top: np.ndarray | None = None  # the canvas's pixel that shows the centre of its top
    whole: bool = False  # its parts have been seen to move as one
    hidden: bool = False  # it does not show now, and is remembered
    disturbed: bool = False  # it may have moved since it last showed

    @property
    def is_object(self) -> bool:
        return self.confidence > LIKELY

    @property
    def blur(self) -> float:
        """The outline's expected error, as a share of the object's size."""
        return self.error / max(float(self.slot[SIZE]), 1e-4)

    @cached_property
    def box(self) -> np.ndarray:
        """(2, 2): the first column and row of its mask, and those just past its last."""
        return np.reshape(cv2.boundingRect((self.mask > 0).view(np.uint8)), (2, 2)).cumsum(0)

    def moved(self, pose: np.ndarray, layout: SlotLayout) -> "Detection":
        """As it would be seen at this x and y, after this turn."""
        slot, turn = self.slot.copy(), float(pose[2])

        def turned(spectra: np.ndarray) -> np.ndarray:
            return spectra * np.exp(1j * turn * np.arange(spectra.shape[-1]))

        spectra = turned(layout.spectra(slot))
        slot[layout.harmonics] = np.stack([spectra.real, spectra.imag]).ravel()
        slot[:2], slot[layout.outline] = pose[:2], rotate(layout.outlines(slot), turn).T.ravel()
        outline = rotate(self.outline - self.slot[:2], turn) + pose[:2]
        return replace(
            self,
            slot=slot,
            outline=outline,
            top=None,
            pattern=None if self.pattern is None else turned(self.pattern),
        )

    def silhouette(self, canvas: Canvas) -> np.ndarray:
        """The pixels that a prism on its footprint would cover."""
        return prism(self.outline, self.height, canvas)


def polygon(outline: np.ndarray) -> shapely.Geometry:
    """A traced outline may touch itself, or be a mere line."""
    ring = np.vstack([outline] * (1 if len(outline) > 2 else 3))
    return shapely.make_valid(shapely.Polygon(ring))


def prism(outline: np.ndarray, height: float, canvas: Canvas) -> np.ndarray:
    picture = np.zeros(canvas.shape, np.uint8)
    base, top = (canvas.to_pixels(outline, z) for z in (0, height))
    levels = int(min(np.abs(top - base).max(), 400) / 1.5) + 1 + (canvas.eye is not None)
    for ring in (16 * np.linspace(base, top, levels).clip(-4000, 4000)).astype(np.int32):
        cv2.fillPoly(picture, [ring], (1,), shift=4)
    return picture > 0


def in_view(things: Sequence[Detection], canvas: Canvas) -> list[np.ndarray]:
    """Each one's silhouette, less what those that are nearer the camera hide of it."""
    shown, covered = [thing.silhouette(canvas) for thing in things], np.zeros(canvas.shape, bool)
    if canvas.eye is not None:
        for k in np.argsort([np.hypot(*canvas.lean(thing.slot[:2])) for thing in things]):
            shown[k], covered = shown[k] & ~covered, shown[k] | covered
    return shown


def overlap(a: Detection, b: Detection) -> float:
    """The share of the smaller footprint that lies in the other."""
    if np.hypot(*(a.slot[:2] - b.slot[:2])) > 1.2 * (a.slot[SIZE] + b.slot[SIZE]):
        return 0.0
    canvas = Window.around(np.vstack([a.outline, b.outline]), 0, Canvas((1, 1), 1)).canvas.scaled(2)
    first, second = (prism(found.outline, 0, canvas) for found in (a, b))
    return float((first & second).sum() / max(min(first.sum(), second.sum()), 1))


def touch(a: Detection, b: Detection, gap: int = 0) -> bool:
    """Whether their masks do, or leave no more than this many pixels between them."""
    low, high = np.maximum(a.box[0], b.box[0]) - gap - 1, np.minimum(a.box[1], b.box[1]) + gap + 1
    if (low >= high - gap - 1).any():
        return False
    both = np.s_[max(low[1], 0) : high[1], max(low[0], 0) : high[0]]
    return bool((cv2.dilate(a.mask[both], np.ones((3 + 2 * gap,) * 2, np.uint8)) * b.mask[both]).sum() > 1)


def palette(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A unit vector of the colours under a mask. Brightness counts little, since it depends on the light."""
    pixels = image[::2, ::2][mask >= 0.8 * mask.max()]
    colors = np.log(pixels[:: len(pixels) // 200 + 1] + np.float32(25)) @ _OPPONENTS
    return np.sqrt(softmax(colors @ _SWATCHES.T - np.square(_SWATCHES).sum(1) / 2, axis=1).mean(0))


def trace(footprint: np.ndarray, canvas: Canvas) -> np.ndarray:
    """Where a map of coverage crosses half of its peak, as points of the table."""
    level = 0.5 * float(footprint.max())
    left, top, width, height = cv2.boundingRect((footprint >= level).view(np.uint8))
    patch = np.pad(footprint, 1)[top : top + height + 2, left : left + width + 2]
    fine = cv2.resize(patch, None, fx=_FINE, fy=_FINE) >= 0.9 * level
    ring = cv2.approxPolyDP(_outermost(fine.view(np.uint8)), 0.8, True)
    return canvas.to_points((ring[:, 0] + 0.5) / _FINE - 1.5 + (left, top))


def _outermost(region: np.ndarray) -> np.ndarray:
    """One contour round a region's parts, with a bridge from the largest to each that is no speck."""
    rings = sorted(
        cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len, reverse=True
    )
    if len(rings) < 2:
        return rings[0] if rings else np.full((1, 1, 2), _FINE, np.int32)
    for ring in (ring for ring in rings[1:] if len(ring) > 0.15 * len(rings[0])):
        apart = np.square(rings[0] - ring[:, 0]).sum(2)
        here, there = np.unravel_index(apart.argmin(), apart.shape)
        cv2.line(region, rings[0][here, 0].tolist(), ring[there, 0].tolist(), (1,), 2 * _FINE)
    return max(cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)


def evenly(outline: np.ndarray, count: int) -> np.ndarray:
    """`count` points at equal steps round an outline."""
    ring = np.append(outline, outline[:1], 0) @ [1, 1j]
    along = np.r_[0, np.abs(np.diff(ring)).cumsum()]
    return np.interp(np.arange(count) * along[-1] / count, along, ring).view(float).reshape(-1, 2)
