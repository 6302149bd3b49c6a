"""In one image, two objects of one colour that touch can look like one, and one with a narrow waist like two.

A second view settles it. Pixels only change slots here: none is added or taken away.
"""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from slotpush.planner.perception.detection import Detection
from slotpush.planner.perception.encoder import Encoder, touch
from slotpush.planner.perception.scene import Scene

ALIKE = 0.15  # two views of one rigid object, or two colours that are one


def merged(scene: Scene, other: Scene, encoder: Encoder) -> Scene:
    """Slots that touch and share a colour are one rigid object, if `other` shows the same clump."""
    clumps, wholes = _clumps(scene, encoder)
    if not clumps:
        return scene
    unlike = wholes.compare(other.of([*other.objects, *_clumps(other, encoder)[1].objects]))[1]
    rigid = [
        row
        for row in range(len(clumps))
        if unlike[row].min() < ALIKE and _spans(wholes.objects[row], [scene.objects[k] for k in clumps[row]])
    ]
    taken = {k for row in rigid for k in clumps[row]}
    singles = [found for k, found in enumerate(scene.objects) if k not in taken]
    return scene.of([*singles, *(wholes.objects[row] for row in rigid)]) if rigid else scene


def _spans(whole: Detection, parts: list[Detection]) -> bool:
    """Shown a clump as one mask, the encoder may still describe only one of its objects."""
    total, *areas = (cv2.contourArea(found.outline.astype(np.float32)) for found in (whole, *parts))
    return whole.is_object and total > (1 - ALIKE) * sum(areas)


def _clumps(scene: Scene, encoder: Encoder) -> tuple[list[list[int]], Scene]:
    """Their rows, and each described as one object."""
    assert scene.segments is not None
    linked = np.triu(scene.near & (np.linalg.norm(scene.tones[:, None] - scene.tones, axis=2) < ALIKE))
    for a, b in zip(*linked.nonzero(), strict=True):
        linked[a, b] = touch(scene.objects[a], scene.objects[b])
    if not linked.any():
        return [], scene.of([])
    labels = connected_components(linked, directed=False)[1]
    clumps = [np.flatnonzero(labels == label).tolist() for label in np.flatnonzero(np.bincount(labels) > 1)]
    masks = [np.sum([scene.objects[k].mask for k in clump], 0) for clump in clumps]
    return clumps, scene.of(encoder.describe(replace(scene.segments, masks=masks)))


def splits(scene: Scene, known: Scene, encoder: Encoder) -> Iterator[Scene]:
    """If one object is missing: the least familiar slot, cut across its length into two
    of the missing sizes.
    """
    if len(scene) != len(known) - 1 or not len(scene) or scene.segments is None:
        return
    unlike = scene.compare(known)[1]
    rows, columns = linear_sum_assignment(unlike**2)
    row = int(unlike[rows, columns].argmax())
    areas = np.array(
        [known.objects[k].mask.sum() for k in np.setdiff1d(range(len(known)), np.delete(columns, row))]
    )
    mask = scene.objects[row].mask
    if abs(mask.sum() / areas.sum() - 1) > 0.25:
        return
    pixels = np.argwhere(mask > 0)
    weights = mask[tuple(pixels.T)]
    order = (pixels @ np.linalg.eigh(np.cov(pixels.T, aweights=weights))[1][:, -1]).argsort()
    for share in dict.fromkeys((areas / areas.sum()).round(2)):
        first = np.zeros_like(mask)
        first[tuple(pixels[order[weights[order].cumsum() < share * weights.sum()]].T)] = 1
        others = [found.mask for found in scene.objects if found is not scene.objects[row]]
        yield scene.of(
            encoder.describe(replace(scene.segments, masks=[*others, mask * first, mask * (1 - first)]))
        )
