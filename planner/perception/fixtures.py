"""The setup says where its fixtures stand, so what shows of them is taken out of the slots."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.ndimage import distance_transform_edt

from slotpush.core.encoding.inputs import RAISED
from slotpush.core.geometry import rotate
from slotpush.core.setup import Fixture
from slotpush.planner.perception.detection import Detection, evenly, prism
from slotpush.planner.perception.scene import Scene
from slotpush.planner.perception.segments import Segments, bodies, grown

TALLER = 1.4  # a fixture with no height may be this many times as tall as its slot seems
WITHIN = 0.9  # the share of a slot that must lie on a fixture, for it to be that fixture's
NEAR = 0.015  # m from a wall, within which an object's edge is hard to tell from it
SKIN = (0.002, 0.007)  # m from a fixture, in which a point is its own; and is so unless it is on a body


def without_fixtures(segments: Segments, fixtures: Sequence[Fixture]) -> Segments:
    if not fixtures:
        return segments
    masks, own = [], []
    sure, likely = (_surely_theirs(segments, fixtures, skin) for skin in SKIN)
    # From an angle, the top of what stands before a fixture shows on it. Only depth can tell them apart.
    theirs = likely if likely.any() else ~likely
    for mask in segments.masks:
        height = TALLER * np.quantile(segments.heights[mask >= 0.5 * mask.max()], 0.9)
        boxes = np.any([prism(one.corners, one.height or height, segments.canvas) for one in fixtures], 0)
        body = ~grown((mask < 0.5) | likely, 1)
        shared = mask * ((sure | (likely & ~grown(body, 3))) & grown(boxes, 2))
        rest = mask - shared
        if _lies_on(mask, boxes, theirs):
            own.append(mask)
        elif shared.any():
            masks += [one for one in bodies(rest) if not _lies_on(one, boxes, theirs)]
            own.append(shared)
        else:
            masks.append(mask)
    return replace(segments, masks=masks, fixtures=own)


def against_walls(scene: Scene, known: Scene, walls: Sequence[Fixture]) -> Scene:
    """An object's side at a wall runs into that wall in the picture, so it is placed by its other side.

    Its shape is then the one that it first showed. The scene has the `known` objects first.
    """
    objects = list(scene.objects)
    for wall, k in product(walls, np.flatnonzero(~known.crowded)):
        found, first = objects[k], known.objects[k]
        away = found.slot[:2] - np.clip(found.slot[:2], *wall.corners[[0, 2]])
        beside, was_beside = (wall.distance(each.outline).min() < NEAR for each in (found, first))
        if found.hidden or was_beside or not (beside and away.any()):
            continue
        away, turn = away / np.hypot(*away), -scene.of([found]).compare(known.of([first]))[0][0, 0]
        shape = rotate(first.outline - first.slot[:2], turn)
        seen, whole = (np.quantile(evenly(ring, 128) @ away, 0.85) for ring in (found.outline, shape))
        seen += _top_offset(found, scene, away)
        place = found.slot[:2] + (seen - whole - found.slot[:2] @ away) * away
        placed = first.moved(np.append(place, turn), scene.layout)
        objects[k] = replace(found, slot=placed.slot, outline=placed.outline, top=None)
    return scene.of(objects)


def _top_offset(found: Detection, scene: Scene, side: np.ndarray) -> float:
    """How far a side lies beyond the footprint's, if only its top edge shows and depth places that."""
    assert scene.segments is not None
    view = scene.segments.view
    heights = view.cloud(found.mask)[:, 2]  # a reading that was kept may outlast its depth
    if (
        not (found.measured and len(heights))
        or found.top is None
        or view.canvas.lean(found.slot[:2]) @ side < 0
    ):
        return 0.0
    level = np.median(heights[heights > min(found.height, heights.max()) - 1.5 * RAISED])
    return float((view.canvas.to_points(found.top, level) - found.slot[:2]) @ side)


def _lies_on(mask: np.ndarray, boxes: np.ndarray, theirs: np.ndarray) -> bool:
    return bool(mask[grown(boxes, 2)].sum() > WITHIN * mask.sum() and mask[theirs].sum() > 0.5 * mask.sum())


def _surely_theirs(segments: Segments, fixtures: Sequence[Fixture], skin: float) -> np.ndarray:
    """The pixels whose points lie in a fixture or on the table. One with no reading goes with its nearest."""
    if segments.canvas.eye is None:  # from above, all that shows in its rectangle is the fixture
        places = segments.canvas.to_points(segments.canvas.pixels)
        return np.asarray(np.any([one.distance(places) <= skin - SKIN[0] for one in fixtures], 0))
    if segments.view.height_map is None:
        return np.zeros(segments.canvas.shape, bool)
    heights = segments.view.height_map[::2, ::2]
    places = segments.canvas.to_points(segments.canvas.pixels, np.nan_to_num(heights))
    inside = [(one.distance(places) < skin) & (heights < (one.height or 1) + RAISED) for one in fixtures]
    nearest = distance_transform_edt(np.isnan(heights), return_distances=False, return_indices=True)
    return np.asarray(np.any([*inside, heights < RAISED], 0)[tuple(nearest)])
