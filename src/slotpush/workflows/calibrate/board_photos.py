"""Simulated photographs of the printed board, for measuring calibration against a known camera."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from slotpush.core.camera.images import Image
from slotpush.core.geometry import place, rotate
from slotpush.sim.rendering.randomization import Look
from slotpush.workflows.calibrate.board import CELLS, SQUARE, pattern

INK, PAPER = 30, 215  # grey levels
_TEXELS = 12  # along a cell
_BORDER = (1, 3)  # cells of paper beside and above the pattern


def photograph(
    look: Look, pose: ArrayLike = (0, 0, 0), square: float = SQUARE, white: np.ndarray | None = None
) -> Image:
    """A raw frame of `look.camera`, with the board at x, y and yaw on the table.

    `white` gives the cells of another pattern than ours.
    """
    x, y, yaw = np.asarray(pose, float)
    cells = np.pad(
        np.where(pattern() if white is None else white, PAPER, INK),
        [(n, n) for n in _BORDER[::-1]],
        constant_values=PAPER,
    )
    shade = np.kron(cells, np.ones((_TEXELS, _TEXELS))).astype(np.float32)
    texel, centre = square / CELLS / _TEXELS, (np.array(shade.shape[::-1]) - 1) / 2
    edge = np.linspace([(-1, -1), (1, -1), (1, 1), (-1, 1)], [(1, -1), (1, 1), (-1, 1), (-1, -1)], 9)
    outline = look.camera.to_pixels(place(edge.reshape(-1, 2) * centre * texel, np.array([x, y, yaw])))
    box = np.clip([outline.min(axis=0) - 2, outline.max(axis=0) + 3], 0, look.camera.intrinsics.shape[::-1])
    (x0, y0), (x1, y1) = box.astype(int)
    # Each pixel's own ray: a map interpolated between knots would be off by more than calibration is.
    points = look.camera.to_points(np.stack(np.meshgrid(np.arange(x0, x1), np.arange(y0, y1)), axis=-1))
    texels = (rotate(points - (x, y), -yaw) * (1, -1) / texel + centre).astype(np.float32)
    # A pixel averages over its footprint, which is about this blur.
    footprint = np.linalg.norm(look.camera.camera_position) / look.camera.intrinsics.fx / texel
    page = cv2.GaussianBlur(np.dstack([shade, np.ones_like(shade)]), (0, 0), float(footprint) / np.sqrt(12))
    seen, frame = cv2.remap(page, texels, None, cv2.INTER_LINEAR), look.backdrop.copy()
    frame[y0:y1, x0:x1] = np.round(frame[y0:y1, x0:x1] * (1 - seen[..., 1:]) + seen[..., :1])
    return look.sensor.expose(frame) if look.sensor else frame
