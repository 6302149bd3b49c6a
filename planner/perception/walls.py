"""The hues of an object's sides.

The learned descriptor must match from straight above too, so it ignores them. Yet two cans with plain lids
differ in nothing else. Hues count only as far as both views show the sides.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from slotpush.core.encoding.inputs import View

FULL_AREA = 0.001  # square metres of the picture; less of the sides counts for less
HUES = np.arange(12) * np.pi / 6
_PRIMARIES = np.exp(2j * np.pi * np.arange(3) / 3)


def hues(view: View, mask: np.ndarray, top: np.ndarray, height: float) -> np.ndarray:
    """The root of a histogram, and last how well the sides show. `top` is that face's outline."""
    below = cv2.erode((mask > 0.5).view(np.uint8), np.ones((3, 3), np.uint8))
    corners = [view.canvas.scaled(0.5).to_pixels(top, height).round().astype(np.int32)]
    cv2.polylines(cv2.fillPoly(below, corners, (0,)), corners, True, (0,), 2)
    colors = view.image[::2, ::2][below > 0] / 255
    chroma = (colors @ _PRIMARIES / (colors.max(1) + 0.05) ** 0.8)[:, None]
    histogram = (np.abs(chroma) * np.exp(6 * (np.cos(np.angle(chroma) - HUES) - 1))).sum(0)
    shown = min(len(colors) * (2 * view.canvas.pitch) ** 2 / FULL_AREA, 1)
    return np.append(np.sqrt(histogram / max(len(colors), 1)), shown)


def unlike(ours: Sequence[np.ndarray | None], theirs: Sequence[np.ndarray | None]) -> np.ndarray:
    """For each pair, on the scale of `Scene.compare`."""
    a, b = (
        np.reshape([np.zeros(len(HUES) + 1) if one is None else one for one in each], (-1, len(HUES) + 1))
        for each in (ours, theirs)
    )
    return 0.4 * np.linalg.norm(a[:, None, :-1] - b[:, :-1], axis=2) * np.minimum(a[:, -1:], b[:, -1])
