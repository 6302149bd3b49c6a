"""Follow a goal's objects from look to look. The world model's prediction says where to look for each."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from slotpush.core.encoding.inputs import RAISED
from slotpush.core.geometry import as_complex, distance_to_segment
from slotpush.core.tool import Tool, stroke_frame
from slotpush.planner.perception.common_fate import CommonFate
from slotpush.planner.perception.detection import CONFIDENT, Detection, in_view, touch
from slotpush.planner.perception.hidden import remembered, shows
from slotpush.planner.perception.scene import LIGHT, Scene
from slotpush.planner.perception.scenery import change, is_scenery
from slotpush.planner.perception.segments import LEAST_AREA, Segments, grown
from slotpush.planner.perception.slots import as_before, as_expected, as_large_as, as_several
from slotpush.planner.plan import Code, Refusal


@dataclass(frozen=True)
class TrackerConfig:
    # Grey levels by which an object's pixels may change while it keeps its reading, and its place.
    unchanged: tuple[int, int] = (9, 30)
    upheld: float = 0.9  # of a reading that a push did not bear out must still show as an object
    # How unlike the goal's an object may look: this much, and this many times its `blur` more.
    unlike: tuple[float, float] = (0.03, 8.0)
    poor_view: float = 0.35  # or up to this much, in a view in which all objects look odd
    other_sides: float = 0.15  # more from an angle, where a turn shows other sides
    followed: float = 0.2  # more, for one that is where it was expected
    crowded: float = 0.3  # and for one that a neighbour may partly hide
    prior: float = 0.2  # what it adds to the squared unlikeness to be `astray` from the prediction
    astray: float = 0.06  # m
    plain: tuple[float, float] = (0.07, 0.15)  # the root of a mismatch that is sure; and how much more adds 1
    unseen: float = 0.9  # a covered object is remembered if nothing matches it at less cost than this
    fist: float = 0.004  # square metres; an arm's fittings are smaller
    moved_by_hand: float = 0.04  # m from where a push could have taken it
    cover: float = 1.35  # the ratio by which the area of objects that are not told apart may seem to change
    drift: float = 0.003  # m of error, for each push that may have moved a hidden object


class Tracker:
    """`known` is what the objects look like. Scenes come out in its order, with any others after them."""

    config = TrackerConfig()

    def __init__(self, known: Scene, others_allowed: bool = False) -> None:
        self.known, self.others_allowed = known, others_allowed
        self.reference = known  # the whole of that look, even once only some of its objects are followed
        self.is_pictured = True  # `known` is a reading of the goal's picture, and may be changed
        self.last: Scene | None = None
        self.expected: Scene | None = None
        self.interfered = False  # whether the last look showed a change that no push explains
        self.moved: set[int] = set()  # the rows that have slid as one body, and so are one object each
        self.fate = CommonFate(known)
        self._cover = 0.0  # square metres, of the objects that are not followed one by one
        self._lost = False  # the last look did not fit the prediction, so the next is read without it

    def start_again(self, reading: Scene) -> None:
        """With another reading of the goal's picture."""
        self.known = self.reference = reading
        self.last, self.expected, self.moved, self.fate = None, None, set(), CommonFate(reading)

    def follow_only(self, rows: list[int]) -> Scene:
        """Let the others be read as more objects or fewer, while they cover as much of the table.

        Call it after the first look, which it returns with these rows first.
        """
        first = self.known.objects
        self.known, self.others_allowed = self.known.of(first[k] for k in rows), True
        others = [thing for k, thing in enumerate(first) if k not in rows]
        self.last = self.expected = self.known.of([*self.known.objects, *others])
        self._cover = _cover(others)
        return self.last

    @property
    def follows_all(self) -> bool:
        return not self._cover

    def expect(self, push: np.ndarray, poses: np.ndarray, tool: Tool) -> None:
        """The push that may now be made, and the poses that the model predicts of it."""
        assert self.last is not None
        last, start = self.last, self.last.poses[:, :2]
        moving = np.abs(poses - last.poses)[:, :2].max(1) > 0.001
        gaps = distance_to_segment(start[:, None], start[moving], poses[moving, :2]) - last.radii[moving]
        beside = tool.gaps(*stroke_frame(as_complex(start), push[None]))[0]
        self.expected = last.of(
            replace(found.moved(pose, last.layout), disturbed=True, error=found.error + self.config.drift)
            if near
            else found
            for found, pose, near in zip(
                last.objects, poses, np.minimum(gaps.min(1, initial=1), beside) < last.radii, strict=True
            )
        )

    def distrust(self) -> None:
        """A hand was seen, so nothing that does not show can be taken to be where it was."""
        self.last, self.expected = (
            scene and scene.of(replace(found, disturbed=True) for found in scene.objects)
            for scene in (self.last, self.expected)
        )

    def attend(self, segments: Segments) -> tuple[list[Detection], list[np.ndarray]]:
        """The objects whose pixels have not changed, which keep their readings; and the masks of the rest.

        Before the first look, the objects are expected where the goal's picture shows them.
        """
        before, lost, self._lost = self.last or self.known, self._lost, False
        if lost or before.segments is None or before.segments.canvas != segments.canvas:
            return [], list(segments.masks)
        changes, (same, alike) = change(segments, before.segments), self.config.unchanged
        kept, staying, moving, areas, fills = [], [], [], [], []
        for old, new in zip(before.objects, (self.expected or before).objects, strict=True):
            own = old.mask > 0.5 * old.mask.max()
            still = np.abs(new.slot - old.slot)[:2].max() < 0.002
            # A push that changed no pixel may have been aimed at a shadow, which this look leaves out.
            trusted = not old.hidden and (still or segments.coverage[own].mean() > self.config.upheld)
            if trusted and changes[grown(own, 1)].max() <= same:
                kept.append(replace(old, disturbed=False) if old.disturbed else old)
                continue
            areas.append(old.mask.sum())
            if still and trusted and np.quantile(changes[own], 0.7) <= alike:
                staying.append(own)
            elif self.last is not None and not old.hidden:
                moving.append(new)
                # A prism shows more than a forked or rounded thing does.
                fills.append(min(old.mask.sum() / max(old.silhouette(segments.canvas).sum(), 1) / 0.9, 1))
        taken = sum((thing.mask for thing in kept), 0 * segments.foreign) > 0.1
        masks = [
            mask * ~taken if mask[taken].sum() > 0.1 * mask.sum() else mask
            for mask in segments.masks
            if mask[~grown(taken, 1)].sum() >= LEAST_AREA / 2
        ]
        # What stands round the workspace would pass for the objects that are lacking.
        clutter = [mask for mask in masks if any(_alike(mask, t.mask) for t in before.obstacles)]
        masks = [mask for mask in masks if not any(mask is each for each in clutter)]
        if self.last is None and segments.canvas.eye is not None:
            masks = as_before(masks, staying)
        elif self.expected and segments.canvas.eye is not None:
            masks = as_several(masks, [each.silhouette(segments.canvas) for each in self.expected.objects])
        others = sum(staying, taken.astype(int)) > 0
        expected = [*staying, *(shown & ~others for shown in in_view(moving, segments.canvas))]
        masks = as_expected(
            masks,
            expected,
            np.r_[np.ones(len(staying)), fills],
            self.config.astray / segments.canvas.pitch,
            segments.votes,
        )
        masks = as_large_as(masks, np.array(areas)) if segments.canvas.eye is None else masks
        return kept, [*masks, *clutter]

    def match(self, scene: Scene) -> Scene:
        """The known objects in a scene. One that does not show may be taken to be hidden."""
        known, things = self.known, scene.of([*scene.objects, *scene.obstacles])
        doubtful = np.arange(len(things)) >= len(scene)  # an obstacle counts only where it is a known object
        costs, fitting = self._costs(things, doubtful)
        fitting &= ~self._outbid(things, costs)
        costs = np.where(fitting, costs, np.maximum(costs, 10))
        # An object whose place is covered need not be any of the things.
        absent = np.where(np.eye(len(known)), self.config.unseen if self.expected else 5, 20.0)
        if (linear_sum_assignment(np.vstack([costs, absent]))[0] >= len(things)).any():  # asking is slow
            absent[[not self._remembered(k, scene, list(things.objects)) for k in range(len(known))]] = 20
        pairs = zip(*linear_sum_assignment(np.vstack([costs, absent])), strict=True)
        partners = {int(k): int(row) for row, k in pairs if row < len(things) and fitting[row, k]}
        shown, spare = (
            [things.objects[row] for row in partners.values()],
            sorted(set(range(len(things))) - set(partners.values())),
        )
        objects = [
            things.objects[partners[k]] if k in partners else self._remembered(k, scene, shown)
            for k in range(len(known))
        ]
        # What little shows of a hidden object is no other object, and nor are an arm's own fittings.
        spare = [
            row
            for row in spare
            if not any(shows(things.objects[row], old, scene) for old in objects if old and old.hidden)
        ]
        on_arm, inside = beside_arm(things), [row for row in spare if not doubtful[row]]
        self._check_arm(scene, [things.objects[row] for row in inside if on_arm[row]], None in objects)
        strangers = [things.objects[row] for row in inside if not on_arm[row]]
        others = [
            t for t in strangers if t.confidence > CONFIDENT and not is_scenery(t, scene, self.reference)
        ]
        others += [
            t for row in spare if (t := things.objects[row]) not in others and self._is_unfollowed(t, scene)
        ]
        if self.last is not None and not self.others_allowed:
            # A nearer object may have cut this off another. It is left alone, and `verify` has the last word.
            gap = int(scene.segments is not None and scene.segments.canvas.eye is not None)
            others = [thing for thing in others if not any(touch(thing, near, gap) for near in shown)]
        if None in objects or (others and not self.others_allowed):
            self._lost = True
            raise self._refusal(scene, objects.count(None), strangers if None in objects else others)
        for k, old in enumerate(self.expected.objects[len(known) :] if self.expected else (), len(known)):
            lacking = not self._cover or _cover(others) + 0.6 * _cover([old]) < self._cover
            unseen = lacking and not any(shows(new, old, scene) for new in others)
            if unseen and (hidden := self._remembered(k, scene, [*shown, *others])):
                others.append(hidden)
        self._check_others(scene, others)
        obstacles = tuple(things.objects[row] for row in spare if things.objects[row] not in others)
        return replace(scene.of([*filter(None, objects), *others]), obstacles=obstacles)

    def accept(self, scene: Scene) -> None:
        if self.is_pictured:
            self.fate.see(scene, self.last)
        if self.last is not None and self.expected is not None:
            count = len(self.known)
            before, after = self.last.poses[:count, :2], self.expected.poses[:count, :2]
            allowed = self.config.moved_by_hand * (0.25 if self.expected is self.last else 1)
            slid = np.linalg.norm(scene.poses[:count, :2] - before, axis=1)
            self.moved |= set(np.flatnonzero(slid > self.config.drift).tolist())
            self.interfered = bool(
                distance_to_segment(scene.poses[:count, :2], before, after).max(initial=0) > allowed
            )
        self.last = self.expected = scene

    def _costs(self, things: Scene, doubtful: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each thing and each known object: the cost of pairing them, and whether they can be one."""
        config, known = self.config, self.known
        if not len(known):
            return np.zeros((len(things), 0)), np.zeros((len(things), 0), bool)
        unlike = things.compare(known, light=LIGHT)[1]
        blur = np.maximum(things.blur[:, None], known.blur)
        allowed = np.maximum(config.unlike[0] + config.unlike[1] * blur, 0.16) + config.crowded * (
            things.crowded[:, None] | known.crowded
        )
        if things.segments is not None and things.segments.canvas.eye is not None:
            allowed += config.other_sides
        if min(unlike.shape) > 2:
            allowed = np.maximum(allowed, min(2.5 * np.median(unlike.min(0)), config.poor_view))
        places = (self.expected or known).poses[: len(known), :2]
        apart = np.linalg.norm(things.poses[:, None, :2] - places, axis=2) / config.astray
        if self.expected is None:  # of twins, the nearer
            prior = 0.001 * apart
        else:
            prior, allowed = np.minimum(apart, 1), allowed + config.followed * (apart < 1)
            allowed[doubtful[:, None] & (apart > 1)] = 0
        # The rest of what an arm half hides is not guessed well, so that is remembered instead.
        allowed = np.where(beside_arm(things)[:, None], np.minimum(allowed, 0.14 + 2 * blur), allowed)
        costs = things.mismatch(known, unlike)
        if self.expected is not None:  # a plain likeness undoes a mix-up that the prediction would keep
            best = np.sqrt(costs.min(1, keepdims=True))
            costs += (best < config.plain[0]) * np.square((np.sqrt(costs) - best) / config.plain[1]).clip(
                max=0.5
            )
        costs += config.prior * (prior + 2 * doubtful[:, None])
        return np.where(unlike <= allowed, costs, 10 + np.minimum(costs, 1)), unlike <= allowed

    def _outbid(self, things: Scene, costs: np.ndarray) -> np.ndarray:
        """For each thing and each known object: whether the thing is plainly an unfollowed one instead."""
        if self.follows_all or self.expected is None or len(self.expected) == len(self.known):
            return np.zeros(costs.shape, bool)
        rivals = Tracker(self.expected.of(self.expected.objects[len(self.known) :]))
        rivals.expected = rivals.known
        theirs = rivals._costs(things, np.zeros(len(things), bool))[0].min(1, keepdims=True)
        return np.asarray(costs > theirs + self.config.prior)

    def _remembered(self, k: int, scene: Scene, shown: list[Detection]) -> Detection | None:
        return remembered((self.expected or self.known).objects[k], self.expected is not None, scene, shown)

    def _is_unfollowed(self, thing: Detection, scene: Scene) -> bool:
        """Whether it is an object that is not followed one by one, as its place or its depth shows."""
        if self.follows_all or self.last is None or self.expected is None:
            return False
        new = not any((thing.mask * old.mask).any() for old in self.reference.obstacles)
        if new and thing.measured and thing.height > 2 * RAISED and thing.confidence <= CONFIDENT:
            return True
        near = scene.of(old for look in (self.last, self.expected) for old in look.objects[len(self.known) :])
        return bool((np.linalg.norm(near.poses[:, :2] - thing.slot[:2], axis=1) < near.radii).any())

    def _check_others(self, scene: Scene, others: list[Detection]) -> None:
        """Objects that are not followed one by one must still be there."""
        now, then = _cover(others), self._cover
        if then and not 1 / self.config.cover < now / then < self.config.cover:
            self._lost = True
            reason = f"The objects cover {1e4 * now:.0f} cm² of the table, but they covered {1e4 * then:.0f}."
            new = [thing.mask for thing in others if not self._is_unfollowed(thing, scene)]
            raise Refusal(Code.COUNT_CHANGED, reason, np.sum(new, 0) > 0.5 if new else None, scene)

    def _check_arm(self, scene: Scene, held: list[Detection], missing: bool) -> None:
        """Something unknown on an arm may be a fist on a sleeve; and an arm may hide what is missing."""
        assert scene.segments is not None
        segments, area = scene.segments, scene.segments.canvas.pitch**2
        pixels = sum((thing.mask for thing in held), np.zeros_like(segments.foreign))
        if pixels.sum() * area > self.config.fist or (
            missing and segments.beside_foreign.sum() * area > 2 * self.config.fist
        ):
            reason = "A hand is over the workspace, or an arm hides an object that must be seen."
            raise Refusal(Code.OCCLUDED, reason, pixels + segments.foreign > 0.5, scene)

    def _refusal(self, scene: Scene, missing: int, strangers: list[Detection]) -> Refusal:
        wanted, first = len(self.known), self.last is None
        count = wanted - missing + len(strangers)
        pixels = np.sum([thing.mask for thing in strangers], 0) > 0.5 if strangers else None
        if not count:
            return Refusal.empty_table(scene)
        if count < wanted or (count > wanted and not self.others_allowed):
            reason = (
                f"The image shows {count} objects, but {'the goal has' if first else 'there were'} {wanted}."
            )
            if first and count > wanted and any(thing.is_object for thing in self.known.obstacles):
                reason += " What its picture shows in a pile, a keep-out region or past the edge has no goal."
            return Refusal(Code.OBJECTS_DIFFER if first else Code.COUNT_CHANGED, reason, pixels, scene)
        x, y = strangers[0].slot[:2]
        reason = "The goal has other objects than the scene: nothing in it looks like the one at "
        reason += f"({x:.3f}, {y:.3f})."
        return Refusal(Code.OBJECTS_DIFFER, reason, pixels, scene)


def _alike(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.vdot(a, b) > 0.5 * max(a.sum(), b.sum()))


def _cover(things: list[Detection]) -> float:
    return sum(cv2.contourArea(thing.outline.astype(np.float32)) for thing in things)


def beside_arm(scene: Scene) -> np.ndarray:
    assert scene.segments is not None
    edge = scene.segments.beside_foreign
    return np.array([edge.any() and found.mask[edge].sum() > 1 for found in scene.objects], bool)
