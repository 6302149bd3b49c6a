"""Plane figures as arrays. A ring is (P, 2), with no closing point."""

from collections.abc import Sequence

import numpy as np
import shapely

MAX_CORNERS = 500


def anticlockwise(ring: np.ndarray) -> np.ndarray:
    return ring if shapely.LinearRing(ring).is_ccw else ring[::-1]


def centroid(outline: np.ndarray, holes: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Of the area inside the outline and outside its holes."""
    return np.array(shapely.Polygon(outline, holes).centroid.coords[0])


def diameter(points: np.ndarray) -> float:
    """Of the smallest circle around the points."""
    return 2 * float(shapely.minimum_bounding_radius(shapely.multipoints(points)))


def without_repeats(ring: np.ndarray) -> np.ndarray:
    return ring[(ring != np.roll(ring, -1, axis=0)).any(axis=1)]


def is_simple(*rings: np.ndarray) -> bool:
    """Whether each ring has an area, and none meets itself or another."""
    if any(len(ring) < 3 or shapely.Polygon(ring).area < 1e-12 for ring in rings):
        return False
    return shapely.MultiLineString([shapely.LinearRing(ring) for ring in rings]).is_simple
