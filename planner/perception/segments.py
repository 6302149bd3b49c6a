"""A segmented view, and what the perceiver asks of a bundle's encoder, whichever its format version."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import View
from slotpush.planner.perception.detection import Detection
from slotpush.planner.plan import Code, Refusal

LEAST_AREA = 7  # the segmenter's pixels
SHEEN = 0.008  # square metres; a smaller mask is hazy for being small


@dataclass(frozen=True, eq=False)
class Segments:
    """The maps have half the view's pixels along each side."""

    view: View
    masks: Sequence[np.ndarray]  # what shows of each object
    foreign: np.ndarray  # how likely a pixel shows neither the table nor an object
    unsafe: np.ndarray  # and how likely it shows no robot either, but a hand or another scene
    heights: np.ndarray  # metres: of the object at each pixel
    seams: np.ndarray | None = None  # how likely two objects meet at a pixel
    sure_seam: float = 0.0  # from this, two slots stay apart even where that makes too many objects
    faint: np.ndarray | None = None  # where an object may show, though no mask need hold it
    votes: np.ndarray | None = None  # (2, H, W): the columns and rows from each pixel to its object's middle
    fixtures: Sequence[np.ndarray] = ()  # the masks that show the setup's, and so no object
    walls: int = 0  # pixels of each object that may show beside its mask

    @cached_property
    def canvas(self) -> Canvas:
        return self.view.canvas.scaled(0.5)

    @cached_property
    def beside_foreign(self) -> np.ndarray:
        return grown(self.foreign > 0.5, 1)

    @cached_property
    def coverage(self) -> np.ndarray:
        return sum((*self.masks, *self.fixtures), np.zeros_like(self.foreign)).clip(max=1)

    def others(self, mask: np.ndarray) -> np.ndarray:
        """The pixels that show something else than a mask's object or the table, or lie outside the frame."""
        others = self.coverage + self.foreign - mask > 0.4
        return np.asarray(others if self.view.unseen is None else others | self.view.unseen[::2, ::2])

    def solidity(self, mask: np.ndarray) -> float:
        """How sure the segmenter is that the inside of a mask shows an object. A sheen is hazy throughout."""
        inside = ~grown(mask < 0.1, 2)
        return float(self.coverage[inside].mean()) if inside.sum() * self.canvas.pitch**2 > SHEEN else 1.0

    def cut_off(self, mask: np.ndarray) -> float:
        """The length along which the frame's edge cuts a mask, over the side of a square of its area."""
        if self.view.unseen is None:
            return 0.0
        return float(mask[grown(self.view.unseen[::2, ::2].copy(), 1)].sum() / np.sqrt(mask.sum()))

    def seam_between(self, a: np.ndarray, b: np.ndarray) -> float:
        """How likely two masks are of two objects. It is 1 if they do not touch."""
        border = grown(a > 0.5, 1) & grown(b > 0.5, 1)
        return float(self.seams[border].mean()) if self.seams is not None and border.any() else 1.0


class Encoder(Protocol):
    canvas: Canvas  # on which it takes the table's frames

    def segment(self, view: View, check_depth: bool = False, count: int | None = None) -> Segments:
        """With `check_depth`, depth that does not lie on what the colours show is an error.

        If the objects' `count` is known, slots that may be one are left apart, for that to decide.
        """

    def describe(self, segments: Segments, masks: Sequence[np.ndarray]) -> list[Detection]:
        """One detection for each of these masks."""

    def at_height(self, found: Detection, height: float) -> Detection:
        """Corrected for a height that a library gives. NaN changes nothing."""

    def canvas_about(self, radius: float) -> Canvas:
        """For a drawing of one object, seen from straight above."""


def joined(parts: Sequence[Detection], segments: Segments, encoder: Encoder) -> Detection:
    (whole,) = encoder.describe(segments, [np.sum([part.mask for part in parts], 0)])
    return replace(whole, confidence=max(part.confidence for part in parts))


def grown(pixels: np.ndarray, steps: int) -> np.ndarray:
    """Booleans, with all that lies within this many pixels of them."""
    return cv2.dilate(pixels.view(np.uint8), np.ones((2 * steps + 1,) * 2, np.uint8)).view(bool)


def sampled(picture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Its values between pixels, at columns and rows (..., N, 2). Outside it, those of its edge."""
    grid = pixels.astype(np.float32).reshape(-1, *pixels.shape[-2:])
    values = cv2.remap(picture, grid, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return np.asarray(values.reshape(*pixels.shape[:-1], *picture.shape[2:]))


def bodies(mask: np.ndarray) -> list[np.ndarray]:
    """Its separate parts, without the haze and the specks, which would count heavily in size and shape."""
    core = mask > 0.4
    count, found = cv2.connectedComponents(grown(core, 1).view(np.uint8))
    regions = np.asarray(found, int)
    areas = np.bincount(regions[core], minlength=count)
    return [mask * (regions == region) for region in np.flatnonzero(areas >= LEAST_AREA)]


def finite(outputs: list[np.ndarray]) -> list[np.ndarray]:
    if not all(np.isfinite(output).all() for output in outputs):
        raise Refusal(Code.NON_FINITE, "The encoder gave numbers that are not finite.")
    return outputs
