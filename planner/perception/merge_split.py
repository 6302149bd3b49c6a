"""In one image, two objects of one colour that touch can look like one, and one with a narrow waist like two.

A second view settles it. Pixels only change slots here: none is added or taken away.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress

import cv2
import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.ndimage import center_of_mass
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from slotpush.core.encoding.slot_layout import COLOR, SIZE
from slotpush.planner.perception.detection import CONFIDENT, Detection
from slotpush.planner.perception.encoders.interface import Encoder, bodies, is_piece, touch
from slotpush.planner.perception.scene import Scene, tones

ALIKE = 0.15  # two views of one rigid object, or two colours that are one
BLURRED = 0.075  # of `Scene.blur`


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


def by_color(scene: Scene, other: Scene, encoder: Encoder, careful: bool = False) -> Scene | None:
    """A crowd's pixels, dealt out by the colours and the areas of the objects that `other` shows.

    Tiles in one block can pass for a print, and two squares side by side for a bar. None if nothing changes.
    Unless it is `careful`, it keeps the slots that it nearly agrees with.
    """
    segments, likeness = scene.segments, np.linalg.norm(other.tones[:, None] - other.tones, axis=2) < ALIKE
    if segments is None or not len(other):
        return None
    kinds, twins = np.unique(likeness.argmax(1)), other.compare(other)[1] < 1.5 * ALIKE
    covered = cv2.resize(segments.coverage, None, fx=2, fy=2) > 0.2
    image, nearest = segments.view.image / np.float32(255), np.full(covered.shape, -1)
    palette = tones(np.vstack([other.slots[kinds, COLOR], np.median(image[::4, ::4], (0, 1))]))
    nearest[covered], misfit = vq(tones(image[covered]), palette)
    if not covered.any() or np.quantile(misfit, 0.6) > ALIKE:  # these objects are printed
        return None
    kept, dealt = [], []
    for number, kind in enumerate(kinds):
        if not twins[kind, likeness[kind]].all():
            everything = (*scene.objects, *scene.obstacles)
            kept += [
                found for found in everything if vq(tones(found.slot[None, COLOR]), palette)[0] == number
            ]
            continue
        members = list(compress(other.objects, likeness[kind]))
        one = float(np.mean([found.mask.sum() for found in members]))
        clumps = bodies(cv2.resize((nearest == number).astype(np.float32), None, fx=0.5, fy=0.5))
        for mask in chain(*map(_dealt, clumps, _counts(clumps, one, len(members)))):
            if not careful and (same := _with_mask(scene, mask)):
                kept.append(same)
            else:
                dealt.append((mask, members[0]))
    if not dealt:
        return None
    found = encoder.describe(replace(segments, masks=[mask for mask, _ in dealt]), careful)
    parts = [_as_large_as(part, like, scene) for part, (_, like) in zip(found, dealt, strict=True)]
    return replace(scene.of([*kept, *parts]), obstacles=())


def _with_mask(scene: Scene, mask: np.ndarray) -> Detection | None:
    peak = np.unravel_index(cv2.blur(mask, (3, 3)).argmax(), mask.shape)
    there = (found for found in scene.objects if found.mask[peak] > 0.5)
    return next((found for found in there if np.abs(found.mask - mask).sum() < 2 * ALIKE * mask.sum()), None)


def _as_large_as(part: Detection, like: Detection, scene: Scene) -> Detection:
    """A glimpse may take in its neighbours too. Then only the place is known, and the outline is a guess."""
    assert scene.segments is not None
    if abs(part.slot[SIZE] / like.slot[SIZE] - 1) > 2 * ALIKE:
        centre = scene.segments.canvas.to_points(np.array(center_of_mass(part.mask)[::-1]), like.height / 2)
        guess = like.moved(np.append(centre, 0), scene.layout)
        part = replace(guess, mask=part.mask, guessed=True, error=like.error + ALIKE * float(like.slot[SIZE]))
    return replace(part, confidence=CONFIDENT)


def reread(goal: Scene, scene: Scene, encoder: Encoder) -> Scene:
    """A goal's objects, now that a second image shows them, and perhaps apart."""
    goal = merged(goal, scene, encoder)
    if not len(scene) or (len(goal) >= len(scene) and not goal.near.any()):
        return goal
    scene = merged(scene, goal, encoder) if len(scene) > len(goal) else scene
    parted = by_color(goal, scene, encoder, careful=True)
    if parted is None or parted.each("guessed").any() or not len(goal) <= len(parted) <= len(scene):
        return goal
    before, after = (np.square(reading.compare(scene)[1].min(1)).mean() for reading in (goal, parted))
    return replace(parted, obstacles=goal.obstacles) if after < before else goal


def without_walls(goal: Scene, scene: Scene) -> Scene:
    """With no calibration, a block's shaded wall can pass for a smaller, blurred block beside it.

    It is a wall if a second image shows nothing like it that stands alone.
    """
    alone = scene.of(found for k, found in enumerate(scene.objects) if not scene.near[k].any())
    shown = goal.compare(alone)[1].min(1) < ALIKE if len(alone) else np.zeros(len(goal), bool)
    alike = goal.near & (np.linalg.norm(goal.tones[:, None] - goal.tones, axis=2) < 2 * ALIKE)
    walls = [
        goal.objects[k]
        for k, j in np.argwhere(alike & ~shown[:, None]).tolist()
        if goal.blur[k] > max(goal.blur[j], BLURRED) and is_piece(goal.objects[k], goal.objects[j])
    ]
    return goal.of(found for found in goal.objects if found not in walls) if walls else goal


def _counts(clumps: list[np.ndarray], one: float, expected: int) -> np.ndarray:
    """How many objects of area `one` each holds. If all seem to show, the counts add up to `expected`."""
    shares = np.array([clump.sum() / one for clump in clumps])
    if abs(shares.sum() - expected) > min(ALIKE * expected, 0.7):
        return shares.round().astype(int)
    shares *= expected / shares.sum()
    counts = shares.astype(int)
    counts[(counts - shares).argsort()[: expected - counts.sum()]] += 1
    return counts


def _dealt(mask: np.ndarray, count: int) -> list[np.ndarray]:
    """In at most this many compact parts."""
    core = np.argwhere(mask > 0.5).astype(float)
    if not 1 < count <= len(core):
        return [mask] if count == 1 else []
    centres, pixels, parts = kmeans(core, count, 8, seed=0)[0], np.argwhere(mask > 0), np.full(mask.shape, -1)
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
