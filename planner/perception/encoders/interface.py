"""What the perceiver asks of a bundle's encoder, whichever its format version."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import View
from slotpush.core.encoding.slot_layout import SIZE
from slotpush.planner.perception.detection import Detection
from slotpush.planner.plan import Code, Refusal

NEIGHBOURS = np.ones((3, 3), np.uint8)
LEAST_AREA = 7  # the segmenter's pixels


@dataclass(frozen=True, eq=False)
class Segments:
    """A view, segmented. The maps have half its pixels along each side."""

    view: View
    masks: Sequence[np.ndarray]  # what shows of each object
    foreign: np.ndarray  # how likely a pixel shows neither the table nor an object
    unsafe: np.ndarray  # and how likely it shows no robot either, but a hand or another scene
    heights: np.ndarray  # metres: of the object at each pixel
    earlier: Sequence[Detection] = ()  # the last look's. An encoder may keep those whose pixels are the same

    @cached_property
    def canvas(self) -> Canvas:
        return self.view.canvas.scaled(0.5)

    @cached_property
    def beside_foreign(self) -> np.ndarray:
        return cv2.dilate((self.foreign > 0.5).view(np.uint8), NEIGHBOURS)

    @cached_property
    def coverage(self) -> np.ndarray:
        return sum(self.masks, np.zeros_like(self.foreign)).clip(max=1)


class Encoder(Protocol):
    canvas: Canvas  # on which it takes the table's frames

    def segment(self, view: View, careful: bool = False) -> Segments:
        """`careful` takes longer: it mirrors or turns the view, and pools what each shows."""

    def detect(self, segments: Segments, careful: bool = False) -> list[Detection]:
        """One detection for each thing, though its masks may have split it or joined it to another."""

    def describe(self, segments: Segments, careful: bool = False) -> list[Detection]:
        """One detection for each mask, as it is."""

    def at_height(self, found: Detection, height: float) -> Detection:
        """Corrected for a height that a library gives. NaN changes nothing."""

    def canvas_about(self, radius: float) -> Canvas:
        """For a drawing of one object, seen from straight above."""


def bodies(mask: np.ndarray) -> list[np.ndarray]:
    """Its separate parts, without the haze and the specks, which would count heavily in size and shape."""
    core = (mask > 0.4).view(np.uint8)
    count, found = cv2.connectedComponents(cv2.dilate(core, NEIGHBOURS))
    regions = np.asarray(found, int)
    areas = np.bincount(regions[core > 0], minlength=count)
    return [mask * (regions == region) for region in np.flatnonzero(areas >= LEAST_AREA)]


def touch(a: Detection, b: Detection) -> bool:
    """Whether their masks do."""
    near = np.hypot(*(a.slot[:2] - b.slot[:2])) < 2.5 * (a.slot[SIZE] + b.slot[SIZE]) + max(
        a.height, b.height
    )
    return bool(near and (cv2.dilate(a.mask, NEIGHBOURS) * b.mask).sum() > 1)


def is_piece(piece: Detection, whole: Detection) -> bool:
    """Whether it could be the other's wall or shadow. A twin is too large for that."""
    return touch(piece, whole) and bool(piece.mask.sum() < 0.8 * whole.mask.sum())


def finite(outputs: list[np.ndarray]) -> list[np.ndarray]:
    if not all(np.isfinite(output).all() for output in outputs):
        raise Refusal(Code.NON_FINITE, "The encoder gave numbers that are not finite.")
    return outputs
