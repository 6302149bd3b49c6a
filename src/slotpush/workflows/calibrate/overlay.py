"""A picture by which a person can judge a calibration."""

import cv2
import numpy as np

from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import Image
from slotpush.core.camera.rectification import pixel_map
from slotpush.core.setup import Setup
from slotpush.workflows.calibrate.board import Sighting

ROWS = 720
GRID = 0.1  # m
Color = tuple[int, int, int]
RED, GREEN, YELLOW, CYAN = (255, 40, 40), (0, 200, 0), (255, 220, 0), (0, 230, 255)
MAGENTA, WHITE = (255, 0, 255), (255, 255, 255)
_BITS = 4  # of a pixel's fraction


def overlay(frame: Image, calibration: Calibration, setup: Setup, seen: Sighting, caption: str) -> Image:
    """The frame with the table drawn on it, beside the top-down view of the table's surface.

    Rings are where points were seen, and dots are where the calibration puts them.
    """
    zoom, workspace = min(ROWS / frame.shape[0], 2 * ROWS / frame.shape[1]), setup.workspace
    method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    canvas = cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=method)

    def zoomed(pixels: np.ndarray) -> np.ndarray:
        return (pixels + 0.5) * zoom - 0.5

    def fixed(pixels: np.ndarray) -> np.ndarray:
        return np.round(zoomed(pixels[np.isfinite(pixels).all(axis=1)]) * 2**_BITS).astype(np.int32)

    def line(start: np.ndarray, end: np.ndarray, color: Color, width: int) -> None:
        curve = fixed(calibration.to_pixels(np.linspace(start, end, 30)))
        if len(curve):
            cv2.polylines(canvas, [curve], False, color, width, cv2.LINE_AA, _BITS)

    shape = workspace.image_shape(ROWS)
    sources = pixel_map(lambda at: zoomed(calibration.to_pixels(workspace.to_points(at, shape))), shape)
    top_down = cv2.remap(canvas, np.nan_to_num(sources, nan=-9), None, cv2.INTER_LINEAR)
    for along, across in (np.eye(2), np.eye(2)[::-1]):
        count = int(workspace.half @ across / GRID)
        for offset in np.arange(-count, count + 1) * GRID:
            line(offset * across - workspace.half * along, offset * across + workspace.half * along, WHITE, 1)
    for corners, color in [
        (workspace.corners, YELLOW),
        *((zone.corners, MAGENTA) for zone in setup.keep_out),
    ]:
        for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            line(start, end, color, 2)
    for name, tip, color in zip("xy", GRID * np.eye(2), (RED, GREEN), strict=True):
        line(np.zeros(2), tip, color, 3)
        for place in fixed(calibration.to_pixels(1.25 * tip[None])) >> _BITS:
            _write(canvas, name, place.tolist(), color)
    for centre in fixed(seen.pixels).tolist():
        cv2.circle(canvas, centre, 6 << _BITS, CYAN, 1, cv2.LINE_AA, _BITS)
    for centre in fixed(calibration.to_pixels(seen.points)).tolist():
        cv2.circle(canvas, centre, 2 << _BITS, RED, cv2.FILLED, cv2.LINE_AA, _BITS)
    panels = [np.pad(panel, ((40, ROWS - len(panel)), (4, 4), (0, 0))) for panel in (canvas, top_down)]
    picture = np.hstack(panels).astype(np.uint8)
    _write(picture, caption, [10, 28], WHITE)
    return picture


def _write(canvas: np.ndarray, words: str, place: list[int], color: Color) -> None:
    cv2.putText(canvas, words, place, cv2.FONT_HERSHEY_SIMPLEX, 0.8, color, 2, cv2.LINE_AA)
