"""Two pictures of the same objects settle each other's close calls.

One picture may leave it open whether a can behind a box is a bottle, whether a drill's grip is a thing of its
own, or whether a stain is an object. In the other picture they lie otherwise. So where the objects of a frame
do not pair off with those of the goal's picture, this tries the other readings of both.
"""

from collections.abc import Container
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment

from slotpush.core.setup import Workspace
from slotpush.planner.perception.detection import CONFIDENT, Detection, polygon, touch
from slotpush.planner.perception.scene import Scene
from slotpush.planner.perception.scenery import is_scenery
from slotpush.planner.perception.segments import Encoder, joined
from slotpush.planner.perception.slots import halves


@dataclass(frozen=True)
class ReadingConfig:
    """Costs are on the scale of `Scene.mismatch`."""

    poor: float = 0.1  # from this mismatch, a slot may be several objects or a part of one
    # Of having no partner: for an object, for what may be one, and for what the other picture shows as well.
    alone: tuple[float, float, float] = (0.5, 0.06, 0.02)
    # Of departing from the segmenter's reading; and of parting what has been seen to move as one.
    edit: tuple[float, float] = (0.08, 0.25)
    edits: int = 6  # are tried in each picture, one or two at a time
    sure_seam: float = 0.85
    elsewhere: float = 0.04  # m
    room: float = 0.05  # m between two footprints from depth; a nearer part may hide less of what joins them


CONFIG = ReadingConfig()
Distinct = Container[frozenset[Detection]]  # pairs that have been seen apart, and so are never joined


class _Edit(NamedTuple):
    old: tuple[Detection, ...]
    new: tuple[Detection, ...]


class _Reading(NamedTuple):
    rows: list[int]  # of its picture's `things`
    edits: tuple[_Edit, ...]


class _Picture:
    """A scene, and all that its readings could make of it."""

    def __init__(self, scene: Scene, other: Scene, workspace: Workspace, lenient: bool = True) -> None:
        assert scene.segments is not None
        self.scene, self._other, self.segments = scene, other, scene.segments
        unsure = [t for t in scene.obstacles if not t.is_object and workspace.clearance(t.outline).min() > 0]
        self.things = [*scene.objects, *(thing for thing in unsure if not is_scenery(thing, scene, other))]
        self.alone = [self._cost_alone(thing, lenient or thing in unsure) for thing in self.things]
        self.readings = [_Reading(list(range(len(self.things))), ())]

    def _cost_alone(self, thing: Detection, lenient: bool) -> float:
        if is_scenery(thing, self.scene, self._other, shadows=False):
            return CONFIG.alone[2]
        return CONFIG.alone[bool(lenient and thing.confidence < CONFIDENT)]

    def doubt(self, suspects: list[Detection], encoder: Encoder, distinct: Distinct) -> None:
        """Add the readings in which one of these is two objects, or is a part of one."""
        segments, objects = self.segments, self.scene.objects
        parted = {thing: halves(thing.mask, segments.votes) for thing in suspects if thing in objects}
        edits = [_Edit((t,), tuple(encoder.describe(segments, two))) for t, two in parted.items() if two]
        edits = [edit for edit in edits if all(part.is_object for part in edit.new)]
        pairs = [
            pair
            for pair in combinations(objects, 2)
            if touch(*pair, gap=1) and frozenset(pair) not in distinct
        ]
        pairs.sort(key=lambda pair: segments.seam_between(pair[0].mask, pair[1].mask))
        pairs = [pair for pair in pairs if set(pair) & set(suspects) and _may_be_one(*pair)]
        triples = [tuple(dict.fromkeys(a + b)) for a, b in combinations(pairs[:3], 2) if set(a) & set(b)]
        groups = [*pairs, *triples][: max(CONFIG.edits - len(edits), 0)]
        edits += [_Edit(group, (joined(group, segments, encoder),)) for group in groups]
        first = self.things
        self.things = [*first, *(thing for edit in edits for thing in edit.new)]
        self.alone += [CONFIG.alone[0]] * (len(self.things) - len(first))
        for chosen in (*combinations(edits, 1), *combinations(edits, 2)):
            if len(set(old := [thing for edit in chosen for thing in edit.old])) == len(old):
                things = [*(t for t in first if t not in old), *(t for edit in chosen for t in edit.new)]
                self.readings.append(_Reading(list(map(self.things.index, things)), chosen))

    def read_as(self, reading: _Reading, paired: set[int]) -> Scene:
        """What has no partner stays an object only if it surely is one. It may be hidden, or a stranger."""
        rows = [row for row in reading.rows if row in paired or self.alone[row] == CONFIG.alone[0]]
        objects = tuple(self.things[row] for row in rows)
        if objects == self.scene.objects:
            return self.scene
        rest = [*self.scene.obstacles, *(self.things[row] for row in reading.rows)]
        return replace(
            self.scene, objects=objects, obstacles=tuple(dict.fromkeys(t for t in rest if t not in objects))
        )


def reconciled(
    known: Scene,
    scene: Scene,
    encoder: Encoder,
    workspace: Workspace,
    lenient: bool = True,
    distinct: Distinct = (),
) -> tuple[Scene, Scene]:
    """The readings of a goal's picture and of a frame whose objects pair off best.

    Unless it is `lenient`, slots are joined only if that makes them fit better, and the goal keeps an
    unsure object that the frame lacks.
    """
    goal, frame = _Picture(known, scene, workspace, lenient), _Picture(scene, known, workspace)
    costs = known.of(goal.things).mismatch(scene.of(frame.things))
    _, pairs = _paired(costs, goal, frame, goal.readings[0], frame.readings[0])
    for side, picture in enumerate((goal, frame)):
        fitting = {pair[side] for pair in pairs if costs[pair] < CONFIG.poor}
        suspects = [thing for row, thing in enumerate(picture.things) if row not in fitting]
        picture.doubt(suspects, encoder, distinct)
    if len(goal.readings) + len(frame.readings) > 2:
        costs = known.of(goal.things).mismatch(scene.of(frame.things))
    tried = [(*_paired(costs, goal, frame, *both), *both) for both in product(goal.readings, frame.readings)]
    _, pairs, ours, theirs = next(
        each
        for each in sorted(tried, key=lambda each: each[0])
        if _is_borne_out(each[2], goal, frame, dict(each[1]), costs, lenient)
        and _is_borne_out(each[3], frame, goal, {b: a for a, b in each[1]}, costs.T, lenient)
    )
    return goal.read_as(ours, {a for a, _ in pairs}), frame.read_as(theirs, {b for _, b in pairs})


def _paired(
    costs: np.ndarray, goal: _Picture, frame: _Picture, ours: _Reading, theirs: _Reading
) -> tuple[float, list[tuple[int, int]]]:
    """The least cost of two readings, and the pairs of rows that give it."""
    first, second = np.take(goal.alone, ours.rows), np.take(frame.alone, theirs.rows)
    savings = (first[:, None] + second - costs[np.ix_(ours.rows, theirs.rows)]).clip(0)
    best = linear_sum_assignment(savings, True)
    edits = sum(CONFIG.edit[edit.old[0].whole] for edit in ours.edits + theirs.edits)
    total = first.sum() + second.sum() - savings[best].sum() + edits
    return total, [(ours.rows[a], theirs.rows[b]) for a, b in zip(*best, strict=True) if savings[a, b]]


def _is_borne_out(
    reading: _Reading,
    picture: _Picture,
    other: _Picture,
    partners: dict[int, int],
    costs: np.ndarray,
    lenient: bool,
) -> bool:
    """Whether the other picture shows each edit to be right, and does not merely allow it.

    Two objects must lie apart there. One object must stand elsewhere, so that pushing it will show it to be
    one body. It must also fit better than either part, since the other part may only be hidden. A key or a
    handle changes the fit too little to tell, so nearly as well is enough where the seam is unsure.
    """
    for old, new in reading.edits:
        rows = list(map(picture.things.index, new))
        if not all(row in partners for row in rows):
            return False
        theirs = [partners[row] for row in rows]
        seen, fit = [other.things[row] for row in theirs], costs[rows, theirs].max()
        before = costs[np.ix_(list(map(picture.things.index, old)), theirs)].min()
        if len(new) == 2:
            apart = [np.hypot(*(a.slot - b.slot)[:2]) for a, b in (new, seen)]
            shifted = not touch(seen[0], seen[1], gap=1) or abs(apart[0] - apart[1]) > CONFIG.elsewhere / 2
            borne_out = shifted or fit + CONFIG.poor < before
        else:
            seams = sorted(picture.segments.seam_between(a.mask, b.mask) for a, b in combinations(old, 2))
            slack = CONFIG.poor * (lenient and seams[len(old) - 2] < CONFIG.sure_seam)
            moved = np.hypot(*(new[0].slot - seen[0].slot)[:2]) > CONFIG.elsewhere
            borne_out = (moved or seen[0].whole) and fit < before + slack
        if not borne_out:
            return False
    return True


def _may_be_one(a: Detection, b: Detection) -> bool:
    return not (a.measured and b.measured) or shapely.dwithin(
        polygon(a.outline), polygon(b.outline), CONFIG.room
    )
