"""Is a frame fit to plan on? Each check raises a `Refusal`."""

from dataclasses import dataclass

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import View
from slotpush.core.setup import Setup
from slotpush.planner.perception.detection import prism
from slotpush.planner.perception.segments import Segments
from slotpush.planner.plan import Code, Refusal


@dataclass(frozen=True)
class FrameLimits:
    # Grey levels, of 255.
    dark: int = 28
    bright: int = 228
    clipped: int = 252
    flat: int = 4
    least_contrast: int = 30
    most_clipped: float = 0.8  # the share of the workspace
    sure: float = 0.85  # how likely a pixel must be foreign to count as surely so
    speck: float = 0.0011  # square metres; a foreign region with less that is sure is the encoder's noise
    hand: float = 0.0025  # square metres of the workspace; a forearm 10 cm into it covers three times that
    most_arm: float = 0.2  # the share of the workspace that an arm may hide
    unfamiliar: float = 0.45


class FrameChecks:
    limits = FrameLimits()

    def __init__(self, setup: Setup, canvas: Canvas) -> None:
        """`canvas` is the segmenter's."""
        self._pixel = canvas.pitch**2
        self._inside = setup.workspace.clearance(canvas.to_points(canvas.pixels)) > 0
        self._watched = self._inside.copy()
        for fixture in setup.fixtures:
            self._watched &= ~prism(fixture.corners, fixture.height or setup.pusher.travel_height, canvas)

    def exposure(self, view: View) -> None:
        limits = self.limits
        small = cv2.resize(view.image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)[
            self._inside[::2, ::2]
        ].T.copy()
        low, high = small.min(1), small.max(1)
        if high.max() < limits.dark or high.max() - low.min() < limits.flat:
            raise Refusal(
                Code.BLANK_FRAME,
                "The frame is blank. Check the camera, its lens and the light.",
                self._inside,
            )
        faded = low.min() > limits.bright and (high - low).max() < limits.least_contrast
        if faded or (small.min(0) >= limits.clipped).mean() > limits.most_clipped:
            raise Refusal(
                Code.WASHED_OUT, "The frame is washed out. Lower the exposure or the light.", self._inside
            )

    def foreign(self, segments: Segments) -> None:
        """An arm may stay in view.

        It comes in from outside, so what is foreign and stands alone is no arm.
        """
        limits, sure = self.limits, segments.foreign > self.limits.sure
        if (sure & self._watched).sum() * self._pixel < limits.speck:
            return
        count, found = cv2.connectedComponents((segments.foreign > 0.5).view(np.uint8))
        regions = np.asarray(found, int)
        foreign = (np.bincount(regions[sure], minlength=count) * self._pixel >= limits.speck)[
            regions
        ] & self._watched
        share = foreign.sum() / self._inside.sum()
        if share > limits.unfamiliar:
            reason = (
                f"The frame is unlike training: {share:.0%} of it looks like neither a table nor an object."
            )
            raise Refusal(Code.UNFAMILIAR_FRAME, reason, foreign)
        if share > limits.most_arm or (foreign & (segments.unsafe > 0.5)).sum() * self._pixel > limits.hand:
            raise Refusal(Code.OCCLUDED, "A hand, or too much of an arm, is over the workspace.", foreign)
        rim = cv2.erode(self._inside.view(np.uint8), np.ones((5, 5), np.uint8), borderValue=(0,)) == 0
        alone = foreign & ~np.isin(regions, regions[rim | ~self._watched])
        if alone.any():
            reason = "Something in the workspace looks like neither the table, an object nor an arm."
            raise Refusal(Code.UNFAMILIAR_FRAME, reason, alone)
