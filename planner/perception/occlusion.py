"""A nearer object can cut a farther one in two. Depth shows which parts continue behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from slotpush.core.encoding.inputs import View
from slotpush.core.geometry import distance_to_segment
from slotpush.planner.perception.depth import interior_cloud
from slotpush.planner.perception.detection import palette
from slotpush.planner.perception.segments import grown


@dataclass(frozen=True)
class OcclusionConfig:
    step: float = 0.015  # m by which a nearer object stands higher, across its border with a farther one
    level: float = 0.012  # m by which the tops of one object's parts may differ
    bare: float = 0.08  # the share of their hull that may show neither them nor what is before them
    unlike: float = 0.4  # the most by which their colours may differ, from 0 to 1
    span: float = 2.0  # times their own sizes, by which the parts may lie apart
    clear: float = 0.004  # m between the nearer object and the line that joins the parts


CONFIG = OcclusionConfig()
_ACROSS = 5  # the segmenter's pixels, from one side of a border to the other


def rejoined(masks: Sequence[np.ndarray], view: View) -> list[np.ndarray]:
    """Two slots are one if they are alike in height and colours, and a nearer object hides all between."""
    masks = list(masks)
    if view.height_map is None or len(masks) < 3:
        return masks
    before = _occluders(masks, view.height_map[::2, ::2])
    for a, b in combinations(np.flatnonzero(before.any(0)).tolist(), 2):
        hiders = [masks[row] for row in np.flatnonzero(before[:, a] & before[:, b])]
        if hiders and _continues(masks[a], masks[b], np.sum(hiders, 0), view):
            masks[a], masks[b] = masks[a] + masks[b], 0 * masks[b]
    return [mask for mask in masks if mask.any()]


def _occluders(masks: Sequence[np.ndarray], heights: np.ndarray) -> np.ndarray:
    """(K, K): whether the first slot is in front of the second, where they meet side by side."""
    owners = np.argmax([np.full_like(masks[0], 0.5), *masks], 0)
    left, right = owners[:, :-_ACROSS], owners[:, _ACROSS:]
    steps = heights[:, :-_ACROSS] - heights[:, _ACROSS:]
    border = (left != right) & (left * right > 0) & np.isfinite(steps)
    votes = np.zeros((len(masks) + 1,) * 2)
    np.add.at(
        votes, (left[border], right[border]), np.sign(steps[border]) * (np.abs(steps[border]) > CONFIG.step)
    )
    return (votes - votes.T)[1:, 1:] > 2 * _ACROSS


def _continues(a: np.ndarray, b: np.ndarray, hider: np.ndarray, view: View) -> bool:
    first, second, nearer = (interior_cloud(view, mask) for mask in (a, b, hider))
    if not (len(first) and len(second) and len(nearer)) or (grown(a > 0.5, 2) & (b > 0.5)).any():
        return False  # where two slots meet in plain view, the segmenter has already told them apart
    both = a + b > 0.5
    hull = cv2.fillConvexPoly(
        np.zeros(a.shape, np.uint8), cv2.convexHull(cv2.findNonZero(both.view(np.uint8))), (1,)
    )
    bare = (hull.view(bool) & ~grown(both | (hider > 0.5), 1)).sum() / hull.sum()
    # The highest points of either part may be the nearer object's, where depth and colour do not quite align.
    rise = np.abs(np.subtract(*(np.quantile(part[:, 2], (0.8, 0.95)) for part in (first, second)))).min()
    room = np.quantile(
        distance_to_segment(nearer[:, :2], np.median(first, 0)[:2], np.median(second, 0)[:2]), 0.02
    )
    alike = 1 - palette(view.image, a) @ palette(view.image, b) < CONFIG.unlike and rise < CONFIG.level
    sizes = sum(np.hypot(*np.ptp(part[:, :2], axis=0)) for part in (first, second))
    near = np.hypot(*(np.median(first, 0) - np.median(second, 0))[:2]) < CONFIG.span * sizes
    return bool(alike and near and bare < CONFIG.bare and room > CONFIG.clear)
