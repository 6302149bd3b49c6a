"""Where an object is taken to be while it does not show."""

from dataclasses import replace

import numpy as np

from slotpush.planner.perception.detection import Detection, overlap
from slotpush.planner.perception.scene import Scene
from slotpush.planner.perception.segments import Segments, grown

COVERED = 0.15  # an object that is not found is remembered if this share of it is covered
TALLER = 0.01  # m by which an object must be, to hide another
NEAR = 0.15  # m; a hiding place farther than this from a doubtful prediction is less likely than it
GUESS_ERROR = 0.01  # m, of a place that is only known to be behind another object


def remembered(thing: Detection, expected: bool, scene: Scene, shown: list[Detection]) -> Detection | None:
    """The thing where it is `expected`, if an arm, a taller object or something unreadable covers that place.

    One that is not expected anywhere yet, or was pushed, may be behind any object that could hide all of it.
    """
    assert scene.segments is not None
    canvas, foreign = scene.segments.canvas, scene.segments.foreign
    taller = [other for other in shown if canvas.eye and other.height > thing.height + TALLER]
    hidden = sum((other.mask for other in taller), 0 * foreign)
    astray = not expected or _is_elsewhere(thing, taller, scene.segments)
    guesses = [] if astray else [(thing, hidden + foreign, COVERED)]
    if expected and thing.disturbed and scene.obstacles:
        unread = sum((other.mask for other in scene.obstacles if not other.is_object), 0 * hidden)
        guesses.append((thing, unread, 0.5))
    further = [(thing, hidden + foreign, COVERED, NEAR)] if astray and expected else []
    for other in taller if astray or thing.disturbed else ():
        guess = _behind(other, thing, scene)
        further.append((guess, hidden, 1 - COVERED, float(np.hypot(*(guess.slot - thing.slot)[:2]))))
    guesses += [each[:3] for each in sorted(further, key=lambda each: each[3])]
    for guess, cover, least in guesses:
        if cover.max() > 0.5 and len(covered := cover[guess.silhouette(canvas)]) and covered.mean() > least:
            return replace(guess, hidden=True)
    return None


def shows(found: Detection, old: Detection, scene: Scene) -> bool:
    """Whether a detection is what little shows of a remembered object."""
    assert scene.segments is not None
    return bool(found.mask[grown(old.silhouette(scene.segments.canvas), 2)].sum() > 0.7 * found.mask.sum())


def _is_elsewhere(thing: Detection, hiders: list[Detection], segments: Segments) -> bool:
    """Whether its place is mostly another's, or shows mostly bare table."""
    taken = segments.others(np.zeros_like(segments.foreign))[thing.silhouette(segments.canvas)]
    return bool(taken.sum() < 0.4 * len(taken)) or any(overlap(thing, other) > 0.5 for other in hiders)


def _behind(hider: Detection, thing: Detection, scene: Scene) -> Detection:
    """The thing, as if it stood just beyond another."""
    assert scene.segments is not None
    away = scene.segments.canvas.lean(hider.slot[:2])
    away /= np.linalg.norm(away) + 1e-9
    reach = np.ptp(hider.outline @ away) / 2 + np.ptp(thing.outline @ away) / 2 + GUESS_ERROR
    beyond = thing.moved(np.append(hider.slot[:2] + reach * away, 0), scene.layout)
    return replace(beyond, disturbed=True, error=GUESS_ERROR)
