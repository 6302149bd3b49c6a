"""Coloured triangles, and pictures of them from above."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt

_UNPAINTED = 160  # grey, for the parts of a coloured mesh that have no colour
_BATCH = 2000  # triangles drawn at once, which bounds the memory


@dataclass(frozen=True, eq=False)
class Patch:
    """Triangles (T, 3, 3) of one material. The other arrays hold a value for each of their corners."""

    triangles: np.ndarray
    colors: np.ndarray | None = None  # (T, 3, 3), 0 to 255
    uv: np.ndarray | None = None  # (T, 3, 2)
    image: np.ndarray | None = None

    def moved(self, linear: np.ndarray, shift: np.ndarray | float = 0.0) -> "Patch":
        points = self.triangles.reshape(-1, 3) @ linear.T + shift
        return replace(self, triangles=points.reshape(-1, 3, 3))

    def painted(self, color: Sequence[float] | np.ndarray) -> "Patch":
        return replace(self, colors=np.broadcast_to(color[:3], self.triangles.shape), image=None)


class View(NamedTuple):
    """Rows run from +y down. A pixel beside the object repeats the nearest one on it."""

    colors: np.ndarray  # (H, W, 3), unlit
    normals: np.ndarray  # (H, W, 3), of the side that shows
    inside: np.ndarray  # (H, W)


def all_triangles(patches: Sequence[Patch]) -> np.ndarray:
    return np.concatenate([patch.triangles for patch in patches])


def look_down(patches: Sequence[Patch], low: np.ndarray, high: np.ndarray, side: int) -> View:
    """The rectangle from `low` to `high` in x and y, as a square picture."""
    triangles = all_triangles(patches)
    pixels = (triangles[..., :2] - (low[0], high[1])) / (high - low) * (side, -side) - 0.5
    index, weights = _topmost(pixels, triangles[..., 2], side)
    inside = index >= 0
    nearest = tuple(distance_transform_edt(~inside, return_distances=False, return_indices=True))
    index, weights = index[nearest], weights[nearest]
    a, b, c = np.moveaxis(triangles[index], 2, 0)
    normals = np.cross(b - a, c - a)
    normals /= np.copysign(np.linalg.norm(normals, axis=2, keepdims=True) + 1e-30, normals[..., 2:])
    return View(_colors(patches, index, weights), normals, inside)


def _topmost(pixels: np.ndarray, heights: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """A depth buffer: each pixel's highest triangle, or -1, and the weights of its corners there."""
    first = np.ceil(pixels.min(axis=1)).clip(0).astype(int)
    sizes = np.floor(pixels.max(axis=1)).clip(max=side - 1).astype(int) - first + 1
    areas = _cross(pixels[:, 1] - pixels[:, 0], pixels[:, 2] - pixels[:, 0])
    drawn = np.flatnonzero((sizes > 0).all(axis=1) & (np.abs(areas) > 1e-9))
    index, weights, top = np.full(side**2, -1), np.zeros((side**2, 3)), np.full(side**2, -np.inf)
    for start in range(0, len(drawn), _BATCH):
        batch = drawn[start : start + _BATCH]
        faces, rows = _runs(batch, first[batch, 1], sizes[batch, 1])
        left, right = _spans(pixels[faces], rows, side)
        lines, columns = _runs(np.arange(len(rows)), left, (right - left + 1).clip(0))
        faces, rows = faces[lines], rows[lines]
        spokes = pixels[faces] - np.stack([columns, rows], axis=1)[:, None]
        shares = _cross(np.roll(spokes, -1, axis=1), np.roll(spokes, -2, axis=1)) / areas[faces, None]
        height, at = (shares * heights[faces]).sum(axis=1), rows * side + columns
        np.maximum.at(top, at, height)
        won = height == top[at]
        index[at[won]], weights[at[won]] = faces[won], shares[won]
    return index.reshape(side, side), weights.reshape(side, side, 3)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _runs(owners: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Runs of whole numbers, end to end, and the owner of each number."""
    return owners.repeat(counts), np.arange(counts.sum()) + (starts + counts - counts.cumsum()).repeat(counts)


def _spans(corners: np.ndarray, rows: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and last column that each triangle covers in its row."""
    edges = np.roll(corners, -1, axis=1) - corners
    along = (rows[:, None] - corners[..., 1]) / np.where(edges[..., 1] == 0, np.nan, edges[..., 1])
    meets, columns = (along >= 0) & (along <= 1), corners[..., 0] + along * edges[..., 0]
    left, right = np.where(meets, columns, side).min(axis=1), np.where(meets, columns, -1).max(axis=1)
    return np.ceil(left - 1e-6).clip(0).astype(int), np.floor(right + 1e-6).clip(max=side - 1).astype(int)


def _colors(patches: Sequence[Patch], index: np.ndarray, weights: np.ndarray) -> np.ndarray:
    picture, first = np.full((*index.shape, 3), _UNPAINTED, np.uint8), 0
    for patch in patches:
        here = (index >= first) & (index < first + len(patch.triangles))
        faces, shares = index[here] - first, weights[here][..., None]
        first += len(patch.triangles)
        if patch.image is not None and patch.uv is not None:
            u, v = np.nan_to_num((patch.uv[faces] * shares).sum(axis=1)).T
            rows, columns = patch.image.shape[:2]
            row, column = np.floor([-v * rows, u * columns]).astype(int)
            picture[here] = patch.image[row % rows, column % columns]
        elif patch.colors is not None:
            picture[here] = (patch.colors[faces] * shares).sum(axis=1).round().clip(0, 255)
    return picture
