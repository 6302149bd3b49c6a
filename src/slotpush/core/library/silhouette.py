"""The outline of triangles seen from above.

They are drawn and traced, not united: that takes seconds for a million, and any mesh will do.
"""

import cv2
import numpy as np
from scipy.spatial import KDTree

from slotpush.core.errors import SlotpushError, require
from slotpush.core.library.polygon import MAX_CORNERS, anticlockwise, is_simple, without_repeats

PIXELS = 1024  # along the longer side
TOLERANCE = 2.5  # pixels by which an outline may cut a curve
SPECK = 0.01  # a separate piece or a hole under this share of the area is noise
_BORDER = 16
_SNAP = 3.0  # pixels from a traced corner to the vertex that it stands for


def trace(triangles: np.ndarray) -> list[np.ndarray]:
    """The outline, then its holes, anticlockwise and in the triangles' units."""
    points = triangles[..., :2].reshape(-1, 2)
    low, pitch = points.min(axis=0), np.ptp(points, axis=0).max() / PIXELS
    exact = (points - low) / pitch + _BORDER
    pixels = np.ascontiguousarray(exact.round(), np.int32)
    mask = np.zeros(pixels.max(axis=0)[::-1] + _BORDER + 1, np.uint8)
    for corners in pixels.reshape(-1, 3, 2):
        cv2.fillConvexPoly(mask, corners, (1,))
    # Where a fin or a slit is too thin to have two sides, thicken the whole until it has or is gone.
    for growth in (0, 2, 5, 10):
        rings = []
        for contour in _contours(cv2.dilate(mask, np.ones((2 * growth + 1,) * 2, np.uint8))):
            ring = cv2.approxPolyDP(contour, TOLERANCE, closed=True)[:, 0]
            if not growth:
                rim = cv2.polylines(np.zeros_like(mask), [contour], True, (1,), thickness=2)
                ring = _snapped(ring, exact[rim[pixels[:, 1], pixels[:, 0]] > 0])
            rings.append((ring - _BORDER) * pitch + low)
        if sum(map(len, rings)) <= MAX_CORNERS and is_simple(*rings):
            return [anticlockwise(ring) for ring in rings]
    raise SlotpushError(f"its outline is too ragged to draw with {MAX_CORNERS} corners. Simplify the mesh.")


def _snapped(ring: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Moving each corner to the mesh's own vertex gives a CAD part its exact size."""
    if not len(vertices):
        return ring
    distance, nearest = KDTree(vertices).query(ring)
    return without_repeats(np.where(distance[:, None] < _SNAP, vertices[nearest], ring))


def _contours(mask: np.ndarray) -> list[np.ndarray]:
    """The one piece's outer contour, then those of its holes."""
    contours, links = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    # A contour runs through its pixels' centres. Half its length makes up the rest of them (Pick's theorem).
    parents, rims = links[0][:, 3], np.array([len(contour) for contour in contours]) / 2
    enclosed = np.array([cv2.contourArea(contour) for contour in contours])
    areas, holes = np.where(parents < 0, enclosed + rims + 1, 0), np.flatnonzero(parents >= 0)
    np.subtract.at(areas, parents[holes], (enclosed - rims + 1)[holes])
    pieces, piece = int((areas > SPECK * areas.max()).sum()), areas.argmax()
    require(pieces == 1, f"from above it is {pieces} separate pieces. Export each part to its own file.")
    kept = np.flatnonzero((parents == piece) & (enclosed > SPECK * areas.max()))
    return [contours[int(index)] for index in (piece, *kept)]
