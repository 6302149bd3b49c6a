"""Pushes and planar poses. A pose is x, y and yaw, in metres and radians, in the table frame."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike


class Push(NamedTuple):
    """A straight stroke of the pusher's centre, in metres in the table frame."""

    x0: float
    y0: float
    x1: float
    y1: float


def rotate(points: np.ndarray, angle: ArrayLike) -> np.ndarray:
    """Turn points (..., 2) anticlockwise about the origin. `angle` broadcasts against (...)."""
    cos, sin = np.cos(angle), np.sin(angle)
    x, y = points[..., 0], points[..., 1]
    first = cos * x - sin * y
    turned = np.empty((*first.shape, 2), first.dtype)  # np.stack takes longer than all the arithmetic
    turned[..., 0], turned[..., 1] = first, sin * x + cos * y
    return turned


def place(outlines: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Outlines (..., P, 2) about their centroids, at poses (..., 3) -> points in the table frame."""
    return rotate(outlines, poses[..., 2:]) + poses[..., None, :2]


def wrap_angle(angle: ArrayLike, symmetry: ArrayLike = 1) -> np.ndarray:
    """The smallest equivalent angle, for a shape with this order of symmetry (0 for round)."""
    order = np.asarray(symmetry)
    period = 2 * np.pi / np.maximum(order, 1)
    return ((np.asarray(angle) + period / 2) % period - period / 2) * (order > 0)


def pose_errors(poses: np.ndarray, goals: np.ndarray, symmetry: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Distances and absolute angles, up to symmetry, between poses (..., 3) and goals (..., 3)."""
    change = goals - poses
    return np.hypot(change[..., 0], change[..., 1]), np.abs(wrap_angle(change[..., 2], symmetry))


def distance_to_segment(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """From points (..., 2) to the segments between `start` and `end` (..., 2); all three broadcast."""
    along, offset = end - start, points - start
    share = np.clip((offset * along).sum(-1) / np.maximum((along * along).sum(-1), 1e-12), 0, 1)
    return np.linalg.norm(offset - share[..., None] * along, axis=-1)


def as_complex(points: np.ndarray) -> np.ndarray:
    """Points or poses (..., 2 or more) -> x + iy. On small arrays, this halves numpy's calls."""
    return np.ascontiguousarray(points[..., :2], np.float32).view(np.complex64)[..., 0]


def beside(offsets: np.ndarray, along: np.ndarray) -> np.ndarray:
    """`distance_to_segment` for complex points, measured from the segment's start."""
    share = (offsets * (1 / (along + 1e-7))).real  # there are fewer segments, and dividing is slow
    return np.abs(offsets - np.minimum(np.maximum(share, 0), 1) * along)


def depth_in(ring: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far points x + iy lie inside a polygon with these corners (P, 2); negative outside."""
    corners = as_complex(ring)
    gaps = beside(points[..., None] - corners, np.roll(corners, -1) - corners).min(-1)
    shape = shapely.Polygon(ring if len(ring) > 2 else None)
    return np.where(shapely.contains_xy(shape, points.real, points.imag), gaps, -gaps)
