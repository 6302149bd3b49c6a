"""Mend slots with what is known of the objects.

In one image, two objects of one colour that touch can look like one, and one with a narrow waist like two.
A second view settles it. Pixels only change slots here: none is added or taken away.
"""

import cv2
import numpy as np
from scipy import fft, ndimage
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from slotpush.core.encoding.slot_layout import COLOR
from slotpush.planner.model import Model
from slotpush.planner.perception.scene import Scene

SAME_COLOR = 0.15
SAME_CLUMP = 0.15  # how unlike two views of one rigid object may be
SURE_BELOW = 0.14  # a slot this like a known object is left as it is
STRAY_SHARE = 0.3  # of the smallest known object; more pixels than this that fit none are a new object
FIT_ANGLES = 48
FIT_STARTS = 6
MAX_FITTED = 4


def join_parts(model: Model, scene: Scene, other: Scene) -> Scene:
    """Join slots that touch and share a colour, if `other` shows the same clump: it is one rigid object."""
    clumps = find_clumps(scene)
    if not clumps:
        return scene
    wholes = [[k] for k in range(len(other))] + find_clumps(other)
    theirs = _joined(model, other, wholes) if len(wholes) > len(other) else other
    _, unlike = _joined(model, scene, clumps).compare(theirs, color_weight=other.masks is not None)
    rigid = [clump for clump, row in zip(clumps, unlike, strict=True) if row.min() < SAME_CLUMP]
    singles = [[k] for k in range(len(scene)) if not any(k in clump for clump in rigid)]
    return _joined(model, scene, singles + rigid) if rigid else scene


def find_clumps(scene: Scene) -> list[list[int]]:
    """Groups of slots that touch and share a colour."""
    if scene.masks is None or len(scene) < 2:
        return []
    linked = scene.near & (np.linalg.norm(scene.tones[:, None] - scene.tones, axis=2) < SAME_COLOR)
    for a, b in zip(*np.triu(linked, 1).nonzero(), strict=True):
        # Their sum, since the two may share a waist's pixels between them.
        regions, _ = ndimage.label(scene.masks[a] + scene.masks[b] > 0.5)
        linked[a, b] = regions.flat[scene.masks[a].argmax()] == regions.flat[scene.masks[b].argmax()]
    count, labels = connected_components(np.triu(linked, 1), directed=False)
    groups = [np.flatnonzero(labels == label).tolist() for label in range(count)]
    return [group for group in groups if len(group) > 1]


def _joined(model: Model, scene: Scene, groups: list[list[int]]) -> Scene:
    assert scene.masks is not None
    return scene.with_masks(model, np.stack([scene.masks[group].sum(0) for group in groups]))


def share_out(model: Model, scene: Scene, known: Scene) -> Scene | None:
    """Deal the pixels of doubtful slots among the known objects that no slot matches, if that can be."""
    assert scene.masks is not None and scene.image is not None and known.masks is not None
    _, unlike = scene.compare(known)
    rows, columns = linear_sum_assignment(np.minimum(unlike, 2 * SURE_BELOW))
    sure = unlike[rows, columns] < SURE_BELOW
    missing = np.setdiff1d(np.arange(len(known)), columns[sure])
    doubtful = np.delete(scene.masks, rows[sure], 0).sum(0)
    if len(missing) > MAX_FITTED or (len(missing) and doubtful.max() < 0.5):
        return None
    dealt = np.zeros((0, *doubtful.shape), np.float32)
    if len(missing):
        pixels = cv2.resize(scene.image, doubtful.shape, interpolation=cv2.INTER_AREA) / np.float32(255)
        fitted = _fit(doubtful, pixels, known.masks[missing], known.slots[missing, COLOR])
        claims = ndimage.gaussian_filter(fitted, (0, 0.5, 0.5)) ** 3
        claims += 1e-4 * ndimage.gaussian_filter(fitted, (0, 1, 1))
        dealt = doubtful * claims / (claims.sum(0) + 1e-7)
    smallest = known.masks.sum((1, 2)).min()
    if doubtful.sum() - dealt.sum() > STRAY_SHARE * smallest or (dealt.sum((1, 2)) < 0.5 * smallest).any():
        return None
    return scene.with_masks(model, np.concatenate([scene.masks[rows[sure]], dealt]))


def _fit(coverage: np.ndarray, pixels: np.ndarray, masks: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """The masks, turned and moved so that together they cover `coverage` best."""
    left, top, width, height = cv2.boundingRect((coverage > 0.3).view(np.uint8))
    window = np.s_[max(top - 3, 0) : top + height + 3, max(left - 3, 0) : left + width + 3]
    target = coverage[window]
    # Edge pixels are part table, so only those well inside can speak against a colour.
    wrong = np.linalg.norm(pixels[window] - colors[:, None, None], axis=3).clip(0, 1) * (target > 0.9)
    pieces = [_Piece(mask, target.shape) for mask in masks]
    order = np.argsort(-masks.sum((1, 2)))
    attempts = []
    for first in pieces[order[0]].best(target - wrong[order[0]], FIT_STARTS if len(masks) > 1 else 1):
        laid = np.zeros((len(masks), *target.shape), np.float32)
        laid[order[0]] = first
        for k in [*order[1:], *order] if len(masks) > 1 else []:
            laid[k] = pieces[k].best(target - wrong[k] - laid.sum(0) + laid[k], 1)[0]
        attempts.append((np.square(target - laid.sum(0)).sum() + 2 * (laid * wrong).sum(), laid))
    fitted = np.zeros((len(masks), *coverage.shape), np.float32)
    fitted[:, window[0], window[1]] = min(attempts, key=lambda attempt: attempt[0])[1]
    return fitted


class _Piece:
    """One mask at every angle, to be tried at every place in a window."""

    def __init__(self, mask: np.ndarray, shape: tuple[int, ...]) -> None:
        centre = np.array(ndimage.center_of_mass(mask)[::-1])
        self._half = half = int(np.linalg.norm(np.argwhere(mask > 0.1)[:, ::-1] - centre, axis=1).max()) + 2
        turned = []
        for angle in np.arange(FIT_ANGLES) * 360 / FIT_ANGLES:
            matrix = cv2.getRotationMatrix2D(centre.tolist(), angle, 1)
            matrix[:, 2] += half - centre
            turned.append(cv2.warpAffine(mask, matrix, (2 * half + 1,) * 2))
        self._turned = np.stack(turned)
        self._padded = [fft.next_fast_len(side + 2 * half, True) for side in shape]
        self._spectra = fft.rfft2(self._turned[:, ::-1, ::-1], self._padded)

    def best(self, target: np.ndarray, count: int) -> list[np.ndarray]:
        """The piece laid in the window, in the `count` distinct poses that overlap `target` most."""
        half, (height, width) = self._half, target.shape
        overlap = fft.irfft2(self._spectra * fft.rfft2(target.astype(np.float32), self._padded), self._padded)
        inside, laid = overlap[:, half : half + height, half : half + width].copy(), []
        for _ in range(count):
            angle, row, column = map(int, np.unravel_index(inside.argmax(), inside.shape))
            near = overlap[angle, row + half - 1 : row + half + 2, column + half - 1 : column + half + 2]
            shift = np.array([[1, 0, column - half + _peak(near[1])], [0, 1, row - half + _peak(near[:, 1])]])
            laid.append(cv2.warpAffine(self._turned[angle], shift, (width, height)))
            angles = np.arange(angle - 3, angle + 4) % FIT_ANGLES
            inside[angles, max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = -np.inf
        return laid


def _peak(values: np.ndarray) -> float:
    """Where a parabola through three values peaks, from the middle one."""
    before, middle, after = values
    return float(np.clip(0.5 * (after - before) / max(2 * middle - before - after, 1e-6), -0.5, 0.5))
