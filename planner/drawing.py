"""Pictures of what the planner saw, chose or refused, from straight above."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import View
from slotpush.core.geometry import place
from slotpush.core.setup import KeepOut, Setup
from slotpush.core.tool import Tool
from slotpush.planner.perception.detection import evenly
from slotpush.planner.perception.scene import Scene

INK = (30, 30, 30)
PAPER = (250, 250, 250)
RED = (220, 30, 30)
GREEN = (0, 170, 70)
SLOT_COLORS = np.array(
    [
        (230, 159, 0),
        (86, 180, 233),
        (0, 158, 115),
        (240, 228, 66),
        (0, 114, 178),
        (213, 94, 0),
        (204, 121, 167),
        (255, 255, 255),
        (140, 110, 255),
        (150, 220, 120),
    ]
)
SIDE = 560  # pixels
MARGIN = 0.06  # of the workspace's longer side
LINE_HEIGHT = 20
_SHIFT = 4  # bits of sub-pixel precision in OpenCV's drawing


@dataclass(frozen=True, eq=False)
class Picture:
    """What a plan keeps so that it can be drawn."""

    setup: Setup
    regions: Sequence[KeepOut]
    view: View | None = None
    scene: Scene | None = None
    goals: np.ndarray | None = None  # (K, 3), with NaN for an object that is free
    blamed: np.ndarray | None = None  # the segmenter's pixels that caused a refusal
    shapes: Sequence[np.ndarray] = ()  # rings (P, 2) of the goal's regions and of a gripper's fingers

    def draw(
        self, push: Sequence[float] | None, predicted: np.ndarray | None, side: int = SIDE
    ) -> np.ndarray:
        """Footprints are solid, goals dashed, and predictions dotted. Red marks what was refused."""
        size = 2 * self.setup.workspace.half + 2 * MARGIN * self.setup.workspace.half.max()
        columns, rows = np.round(side * size / size.max()).astype(int).tolist()
        canvas = Canvas((rows, columns), float(size.max() / side))
        image = self._background(canvas)
        _line(image, canvas, self.setup.workspace.corners, INK)
        for region in self.regions:
            _line(image, canvas, region.corners, RED, 2)
        for ring in self.shapes:
            _line(image, canvas, ring, PAPER, 4)
            _line(image, canvas, ring, GREEN, 2)
        for found in self.scene.obstacles if self.scene else ():
            _line(image, canvas, found.outline, RED)
        for row, found in enumerate(self.scene.objects if self.scene else ()):
            color, shape = SLOT_COLORS[row % len(SLOT_COLORS)].tolist(), found.outline - found.slot[:2]
            _line(image, canvas, found.outline, INK, 4)
            _line(image, canvas, found.outline, INK if found.hidden else color, 2)
            if self.goals is not None and np.isfinite(self.goals[row]).all():
                _dashes(image, canvas, place(shape, self.goals[row]), color, 5)
            if predicted is not None and np.abs(place(shape, predicted[row]) - found.outline).max() > 0.001:
                _dashes(image, canvas, place(shape, predicted[row]), PAPER, 1)
        if push is not None:
            draw_push(image, canvas, push, self.setup.pusher.tool)
        return image

    def _background(self, canvas: Canvas) -> np.ndarray:
        if self.view is None:
            return np.full((*canvas.shape, 3), PAPER, np.uint8)
        source = self.view.image.copy()
        if self.blamed is not None:
            red = cv2.resize(self.blamed.astype(np.uint8), source.shape[1::-1]) > 0
            source[red] = source[red] // 2 + np.array(RED, np.uint8) // 2
        where = self.view.canvas.to_pixels(
            canvas.to_points(np.indices(canvas.shape)[::-1].transpose(1, 2, 0))
        )
        return cv2.remap(source, where.astype(np.float32), None, cv2.INTER_LINEAR, borderValue=PAPER)


def _pixels(points: np.ndarray, canvas: Canvas) -> np.ndarray:
    return (canvas.to_pixels(points) * 2**_SHIFT).round().astype(np.int32)


def _line(image: np.ndarray, canvas: Canvas, ring: np.ndarray, color: Sequence[int], width: int = 1) -> None:
    cv2.polylines(image, [_pixels(ring, canvas)], True, color, width, cv2.LINE_AA, _SHIFT)


def _dashes(image: np.ndarray, canvas: Canvas, ring: np.ndarray, color: Sequence[int], length: int) -> None:
    count = 2 * int(cv2.arcLength(ring.astype(np.float32), True) / canvas.pitch / (length + 5) + 2)
    points = _pixels(evenly(ring, count), canvas)
    dashes = list(points.reshape(-1, 2, 2) if length > 1 else points[::2, None].repeat(2, 1))
    for ink, width in ((INK, 3), (color, 2)):
        cv2.polylines(image, dashes, False, ink, width, cv2.LINE_AA, _SHIFT)


def draw_push(image: np.ndarray, canvas: Canvas, push: Sequence[float], tool: Tool) -> None:
    start, end = _pixels(np.reshape(push, (2, 2)), canvas).tolist()
    tip = min(0.5, 7 * 2**_SHIFT / max(float(np.linalg.norm(np.subtract(end, start))), 1))
    for color, width in ((PAPER, 3), (INK, 1)):
        _line(image, canvas, shapely.get_coordinates(tool.outline(np.asarray(push))), color, width)
        cv2.arrowedLine(image, start, end, color, width, cv2.LINE_AA, _SHIFT, tip)


def with_push(image: np.ndarray, push: Sequence[float] | None, setup: Setup) -> np.ndarray:
    """A copy of a top-down image with the keep-out regions, and the stroke if there is one."""
    image, canvas = image.copy(), Canvas(image.shape[:2], setup.workspace.width / image.shape[1])
    for region in setup.regions:
        _line(image, canvas, region.corners, RED)
    if push is not None:
        draw_push(image, canvas, push, setup.pusher.tool)
    return image


def captioned(image: np.ndarray, text: str) -> np.ndarray:
    lines = textwrap.wrap(text, max(image.shape[1] // 8, 10))
    image = cv2.copyMakeBorder(image, LINE_HEIGHT * len(lines) + 4, 2, 2, 2, cv2.BORDER_CONSTANT, value=PAPER)
    for number, line in enumerate(lines, 1):
        cv2.putText(
            image, line, (4, LINE_HEIGHT * number - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.45, INK, 1, cv2.LINE_AA
        )
    return image
