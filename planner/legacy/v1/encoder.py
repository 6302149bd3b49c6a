"""The encoder of a version 1 bundle: a mask is a top face, and so a footprint."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.camera.rectification import IMAGE_SIZE
from slotpush.core.encoding.inputs import View
from slotpush.core.encoding.slot_layout import SIZE, SlotLayout
from slotpush.core.setup import Setup
from slotpush.planner.bundles import Graph
from slotpush.planner.perception.detection import CONFIDENT, LIKELY, Detection, trace
from slotpush.planner.perception.segments import Segments, bodies, finite

# These models say nothing of their own errors, so the grey in a mask stands in for that.
SOLIDITY, CONFIDENCE = (0.5, 0.7, 0.72, 1), (0, LIKELY, CONFIDENT, 1)
BLUR, ERROR = (0.11, 0.3), (0.0004, 0.0027)


class FlatEncoder:
    def __init__(
        self, graphs: Mapping[str, Graph], manifest: Mapping[str, Any], layout: SlotLayout, setup: Setup
    ) -> None:
        self._graphs, self._setup, self._layout = graphs, setup, layout
        trained = float(manifest["image"]["span"])
        # A smaller table is padded to the trained square. A larger one is shrunk to it, and scaled back.
        span = max(trained, setup.workspace.width, setup.workspace.height)
        self.canvas = Canvas((IMAGE_SIZE, IMAGE_SIZE), span / IMAGE_SIZE, plane=setup.object_height)
        self._scale = np.ones(layout.size, np.float32)
        self._scale[[0, 1, SIZE]] = self._scale[layout.outline] = span / trained

    def canvas_about(self, radius: float) -> Canvas:
        return self.canvas

    def segment(self, view: View, check_depth: bool = False, count: int | None = None) -> Segments:
        masks, foreign = (maps[0] for maps in finite(self._graphs["encoder"](view.image[None]))[2:])
        heights = np.full_like(foreign, self._setup.object_height)
        return Segments(
            view, [body for mask in masks for body in bodies(mask)], foreign, foreign, heights, walls=4
        )

    def describe(self, segments: Segments, masks: Sequence[np.ndarray]) -> list[Detection]:
        if not masks:
            return []
        slots, identity = self._graphs["state"](segments.view.image[None], np.stack(masks)[None])
        found = []
        for slot, logits, mask in zip(slots[0] * self._scale, identity[0], masks, strict=True):
            edge = sum(np.diff(mask > 0.5, axis=axis).sum() for axis in (0, 1))
            error = np.interp((mask * (1 - mask)).sum() / max(edge, 1), BLUR, ERROR)
            confidence = np.interp(np.square(mask).sum() / mask.sum(), SOLIDITY, CONFIDENCE)
            outline = trace(mask, segments.canvas)
            found.append(Detection(slot, logits, outline, mask, self._setup.object_height, error, confidence))
        return found

    def at_height(self, found: Detection, height: float) -> Detection:
        """Frames are rectified to one height. Correct an object that is known to have another."""
        if self._setup.calibration is None or not np.isfinite(height):
            return found
        *below, eye = self._setup.calibration.camera_position
        shrink, slot = max(eye - height, 0.01) / (eye - found.height), found.slot.copy()
        slot[:2] = below + (slot[:2] - below) * shrink
        slot[SIZE] *= shrink
        slot[self._layout.outline] *= shrink
        return replace(found, slot=slot, outline=below + (found.outline - below) * shrink, height=height)
