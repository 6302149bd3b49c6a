"""In one image, two objects of one colour that touch can look like one, and one with a narrow waist like two.

A second view settles it. Pixels only change slots here: none is added or taken away.
"""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from slotpush.planner.perception.detection import CONFIDENT, Detection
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


def _touching(scene: Scene) -> list[list[int]]:
    """The rows, grouped where they touch and share a colour."""
    linked = np.triu(scene.near & (np.linalg.norm(scene.tones[:, None] - scene.tones, axis=2) < ALIKE))
    for a, b in zip(*linked.nonzero(), strict=True):
        linked[a, b] = touch(scene.objects[a], scene.objects[b])
    count, labels = connected_components(linked, directed=False)
    return [np.flatnonzero(labels == label).tolist() for label in range(count)]


def _clumps(scene: Scene, encoder: Encoder) -> tuple[list[list[int]], Scene]:
    """Their rows, and each described as one object."""
    assert scene.segments is not None
    clumps = [clump for clump in _touching(scene) if len(clump) > 1]
    if not clumps:
        return [], scene.of([])
    masks = [np.sum([scene.objects[k].mask for k in clump], 0) for clump in clumps]
    return clumps, scene.of(encoder.describe(replace(scene.segments, masks=masks)))


def recounted(scene: Scene, known: Scene, encoder: Encoder) -> Iterator[Scene]:
    """If twins are known: each clump of their colour, dealt into as many slots as its area would hold."""
    if not len(scene) or scene.segments is None:
        return
    twins = (known.compare(known)[1] < ALIKE).sum(1) > 1
    areas, objects, masks = np.array([found.mask.sum() for found in known.objects]), [], []
    for clump in _touching(scene) if twins.any() else ():
        parts = [scene.objects[k] for k in clump]
        alike = np.linalg.norm(known.tones - scene.tones[clump[0]], axis=1) < ALIKE
        one = areas[alike].mean() if alike.any() and twins[alike].all() else None
        if one is None or all(
            part.is_object and abs(part.mask.sum() / one - 1) < 2 * ALIKE for part in parts
        ):
            objects += parts
        else:
            whole = np.sum([part.mask for part in parts], 0)
            masks += _dealt(whole, round(whole.sum() / one))
    if masks:
        found = encoder.describe(replace(scene.segments, masks=[*masks, *(part.mask for part in objects)]))
        yield scene.of(
            [
                *objects,
                *(replace(part, confidence=CONFIDENT) for part in found[: len(masks)] if part.slot.any()),
            ]
        )


def _dealt(mask: np.ndarray, count: int) -> list[np.ndarray]:
    """In at most this many compact parts."""
    core = np.argwhere(mask > 0.5).astype(float)
    if not 0 < count <= len(core):
        return []
    centres, pixels, parts = kmeans(core, count, 6, seed=0)[0], np.argwhere(mask > 0), np.full(mask.shape, -1)
    parts[tuple(pixels.T)] = vq(pixels.astype(float), centres)[0]
    return [mask * (parts == part) for part in range(len(centres))]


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
