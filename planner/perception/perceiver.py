"""A frame goes in, and the objects on the table come out. `Perceiver.look` is the whole way."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations, compress

import numpy as np
import shapely

from slotpush.core.encoding.inputs import RAISED, View
from slotpush.core.encoding.slot_layout import SIZE, SlotLayout
from slotpush.core.setup import MAX_OBJECTS, Setup
from slotpush.planner.perception.camera_motion import CameraWatch
from slotpush.planner.perception.depth import interior_cloud, stands_apart
from slotpush.planner.perception.detection import Detection, overlap, prism, touch
from slotpush.planner.perception.fixtures import against_walls, without_fixtures
from slotpush.planner.perception.frame_checks import FrameChecks
from slotpush.planner.perception.hazards import TALLEST, survey
from slotpush.planner.perception.readings import reconciled
from slotpush.planner.perception.scene import Scene
from slotpush.planner.perception.segments import Encoder, Segments, grown, joined
from slotpush.planner.perception.tracking import Tracker, beside_arm
from slotpush.planner.perception.views import Frame, rectify, rectify_masks
from slotpush.planner.plan import Code, Refusal


@dataclass(frozen=True)
class PerceiverConfig:
    # Where the frame ends at the workspace's edge, what that cuts off may be leaning in from outside.
    rim: float = 0.03  # m; it is taken to, if it reaches no farther in than this
    # What is this tall, and leaves the frame this wide, has no top in view. It may hang from a robot.
    tall: float = 0.12  # m
    cut_off: float = 0.6
    edge: float = 0.005  # m; what comes this near the workspace's edge may reach in from outside
    possible: float = 0.15  # the confidence from which something is an obstacle, though it is no object
    overlap: float = 0.4  # two footprints that share this much of the smaller are not side by side
    same: float = 0.75  # and from this much they are one body, which slides as one
    # With less confidence than this, and less than this share of its neighbour's pixels, a slot is a part.
    part: tuple[float, float] = (0.97, 0.25)
    speck: float = 2.5e-4  # square metres; from an angle, the smallest object shows more
    stacked: float = 0.7  # one lies on the other if it begins above this share of the other's height


class Perceiver:
    config = PerceiverConfig()

    def __init__(self, encoder: Encoder, layout: SlotLayout, setup: Setup) -> None:
        self._encoder, self._layout, self._setup = encoder, layout, setup
        self._checks = FrameChecks(setup, encoder.canvas.scaled(0.5))
        self._camera = CameraWatch(calibrated=setup.calibration is not None)

    def look(self, frame: Frame, tracker: Tracker | None = None) -> Scene:
        """All that stands in the workspace. With a tracker, its objects come first, in its order."""
        view = rectify(frame, self._setup, self._encoder.canvas)
        with _about(view):
            self._checks.exposure(view)
            counted = tracker is not None and not tracker.others_allowed and frame.masks is None
            if tracker and counted and (rows := tracker.fate.parts):
                tracker.start_again(self._with_joined(tracker.known, rows))
            count = len(tracker.known) if tracker and counted else None
            first = tracker is None or tracker.last is None
            segments = self._encoder.segment(view, first, count)
            given = rectify_masks(frame, self._setup, view.canvas)
            segments = self._near_the_workspace(segments) if given is None else _with_masks(segments, given)
            segments = without_fixtures(segments, self._setup.fixtures)
            kept: list[Detection] = []
            masks = segments.masks
            if tracker is not None:
                self._check_for_hands(segments, tracker)
                kept, masks = tracker.attend(segments) if given is None else (kept, masks)
                if first or not kept:  # an object that shows in the very same pixels proves the camera still
                    self._camera.check_grain(segments, tracker)
            found = self._encoder.describe(segments, masks)
            if given is not None:  # the user's masks are taken at their word
                found = [replace(thing, confidence=1.0) for thing in found if thing.slot.any()]
            scene = self._sorted([*kept, *found], segments, count)
            if tracker is not None:
                _check_limit(scene)
            if tracker and tracker.is_pictured and counted:
                scene = self._reconciled(scene, tracker)
            scene = self._surveyed(scene, [*kept, *found])
            if tracker is not None:
                scene = against_walls(tracker.match(scene), tracker.known, self._setup.walls)
                self._camera.check_objects(scene, tracker)
                tracker.accept(scene)
            return scene

    def reference(self, frame: Frame) -> Scene:
        """A look that later ones are checked against, such as a goal's picture. It must be fit to plan on."""
        scene = self.look(frame)
        assert scene.segments is not None
        with _about(scene.segments.view):
            self._checks.foreign(scene.segments)
            _check_limit(scene)
            if not len(scene):
                raise Refusal.empty_table(scene)
        return scene

    def begin(self, frame: Frame) -> Tracker:
        """For a goal with no picture, the first frame says what the objects are."""
        tracker = Tracker(scene := self.reference(frame))
        tracker.is_pictured = False  # the goal is tied to this very reading
        assert scene.segments is not None
        with _about(scene.segments.view):
            self._camera.check_grain(scene.segments, tracker)
        tracker.accept(scene)
        return tracker

    def clear_of_arms(self, scene: Scene) -> Scene:
        """Without what an arm half hides, and its own fittings. A thing with no top in view may be an arm."""
        assert scene.segments is not None
        arms = [t for t in scene.obstacles if not t.measured and self._is_topless(t, scene.segments)]
        clear = compress(scene.objects, ~beside_arm(scene))
        return scene.of(thing for thing in clear if not any(touch(thing, arm, gap=2) for arm in arms))

    def _check_for_hands(self, segments: Segments, tracker: Tracker) -> None:
        try:
            self._checks.foreign(segments)
        except Refusal:
            tracker.distrust()
            raise

    def _near_the_workspace(self, segments: Segments) -> Segments:
        """Without the slots of the room: those whose base and whose top both lie outside."""

        def is_near(mask: np.ndarray) -> bool:
            own = mask >= 0.5 * mask.max()
            places = segments.canvas.places(own, np.outer((0, 1), segments.heights[own]))
            return bool(self._setup.workspace.clearance(places).max() > -self.config.rim)

        return replace(segments, masks=list(filter(is_near, segments.masks)))

    def _sorted(self, found: list[Detection], segments: Segments, most: int | None) -> Scene:
        """Objects, which may be pushed, apart from obstacles, which may not. `most` objects are expected."""
        specks = [t for t in found if t.confidence <= self.config.possible and self._is_speck(t, segments)]
        found = [thing for thing in found if thing.confidence > self.config.possible]
        things, piled = self._apart([*found, *specks], segments, most)
        things = [thing for thing in things if thing not in specks]
        fixed = [
            thing
            for thing in things
            if not thing.is_object
            or thing in piled
            or self._is_outside(thing, segments)
            or self._is_kept_out(thing)
        ]
        if most and len(things) - len(fixed) > most:  # what reaches in over the rim is not one too many
            inner = [thing for thing in things if thing not in fixed]
            fixed += [thing for thing in inner if self._reaches_in(thing, inner, segments)]
        objects = self._no_more_than(
            most, [t for t in things if t not in fixed], segments, segments.sure_seam
        )
        return Scene(tuple(objects), self._layout, segments, tuple(fixed))

    def _reconciled(self, scene: Scene, tracker: Tracker) -> Scene:
        """At the first look, and at any that casts doubt on the count.

        In a later one, an object that is lacking is likelier to be in a crowd than to be a mere part.
        """
        if tracker.last is not None and len(scene) == len(tracker.known):
            return scene
        lenient = tracker.last is None or not scene.crowded.any()
        known, scene = reconciled(
            tracker.known, scene, self._encoder, self._setup.workspace, lenient, tracker.fate.distinct
        )
        if known is not tracker.known:
            tracker.start_again(known)
        return scene

    def _with_joined(self, known: Scene, rows: tuple[int, int]) -> Scene:
        assert known.segments is not None
        parts = [known.objects[row] for row in rows]
        whole = replace(joined(parts, known.segments, self._encoder), whole=True)
        return known.of([*(thing for thing in known.objects if thing not in parts), whole])

    def _surveyed(self, scene: Scene, found: list[Detection]) -> Scene:
        """Slots that were joined count both apart and as one, since either reading may be the right one."""
        assert scene.segments is not None
        possible = [thing for thing in found if thing.confidence > self.config.possible]
        things = dict.fromkeys([*possible, *scene.objects, *scene.obstacles])
        near, fixtures = (
            [t for t in things if not self._is_far_outside(t)],
            self._unsized_fixtures(scene.segments),
        )
        return replace(
            scene, hazards=survey(scene.segments, near, self._setup.workspace, fixtures), fixtures=fixtures
        )

    def _reaches_in(self, thing: Detection, others: list[Detection], segments: Segments) -> bool:
        """It comes near the workspace's edge, and is no part of another, such as a handle that leans out."""
        at_edge = self._setup.workspace.clearance(thing.outline).min() < self.config.edge
        return at_edge and all(
            _seam(thing, t, segments) > segments.sure_seam for t in others if t is not thing
        )

    def _unsized_fixtures(self, segments: Segments) -> tuple[Detection, ...]:
        """A fixture of no stated height is measured as any other thing is."""
        unsized = [fixture for fixture in self._setup.fixtures if not fixture.height]
        boxes = np.any([prism(fixture.corners, TALLEST, segments.canvas) for fixture in unsized], 0)
        return tuple(self._encoder.describe(segments, [m for m in segments.fixtures if (m * boxes).any()]))

    def _no_more_than(
        self, most: int | None, objects: list[Detection], segments: Segments, sure_seam: float
    ) -> list[Detection]:
        """While there are too many, the two with the faintest seam between them are one."""
        while most and len(objects) > most:
            pairs = [
                (segments.seam_between(a.mask, b.mask), a, b)
                for a, b in combinations(objects, 2)
                if touch(a, b)
            ]
            seam, a, b = min(pairs, key=lambda pair: pair[0], default=(1.0, objects[0], objects[0]))
            if a is b or seam > sure_seam:
                break
            objects = [
                *(thing for thing in objects if thing not in (a, b)),
                joined((a, b), segments, self._encoder),
            ]
        return objects

    def _apart(
        self, things: list[Detection], segments: Segments, most: int | None
    ) -> tuple[list[Detection], list[Detection]]:
        """The things that stand apart, and those of them that lie in a pile.

        Two slots on one footprint are a pile if depth says so, and else one object. What touches an object,
        and is not surely one itself, is a part of it.
        """
        wholes: list[Detection] = []
        piled: set[int] = set()
        inside = [thing for thing in things if not self._is_outside(thing, segments)]
        for thing in sorted(things, key=lambda thing: (not thing.is_object, -thing.mask.sum())):
            spare = most is None or len(inside) > most or thing not in inside
            stack: set[int] = set()
            for row, whole in sorted(enumerate(wholes), key=lambda each: _seam(thing, each[1], segments)):
                share = max(overlap(whole, thing), _standing_on(thing, whole, segments))
                shared, same = share > self.config.overlap, share > self.config.same
                if (
                    shared
                    and not same
                    and thing.is_object
                    and _is_stacked(whole, thing, segments, self.config.stacked)
                ):
                    stack |= {row, len(wholes)}
                elif (same and _is_sure(thing, whole, segments)) or (
                    spare and (shared or self._is_part(thing, whole, segments))
                ):
                    wholes[row] = joined((whole, thing), segments, self._encoder)
                    break
            else:
                wholes.append(thing)
                piled |= stack
        return wholes, [thing for row, thing in enumerate(wholes) if row in piled]

    def _is_part(self, thing: Detection, whole: Detection, segments: Segments) -> bool:
        sure, share = self.config.part
        size = thing.mask.sum() / whole.mask.sum()
        unsure = thing.confidence < sure and size < (share if thing.is_object else 1)
        if unsure and thing.is_object:  # a sure seam keeps a small object apart
            unsure = not segments.sure_seam < segments.seam_between(thing.mask, whole.mask) < 1
        speck = size < share and self._is_speck(thing, segments)
        beside = whole.is_object and (unsure or speck) and touch(whole, thing, gap=2)
        return beside and not stands_apart(segments.view, thing.mask, whole.mask)

    def _is_speck(self, thing: Detection, segments: Segments) -> bool:
        """A part such as a key may show apart from its object."""
        small = thing.mask.sum() * segments.canvas.pitch**2 < self.config.speck
        return bool(small and segments.canvas.eye is not None)

    def _is_kept_out(self, found: Detection) -> bool:
        """A keep-out region is often drawn round something, which then need not be understood."""
        return any(region.distance(found.slot) < 0 for region in self._setup.keep_out)

    def _is_far_outside(self, found: Detection) -> bool:
        return bool(self._setup.workspace.clearance(found.outline).max() < -self.config.rim)

    def _is_outside(self, found: Detection, segments: Segments) -> bool:
        workspace = self._setup.workspace
        depths = workspace.clearance(found.outline)
        cut = segments.canvas.eye is None and depths.min() < segments.canvas.pitch
        outside = workspace.clearance(found.slot) < 0 or (cut and depths.max() < self.config.rim)
        return bool(outside or self._is_topless(found, segments))

    def _is_topless(self, found: Detection, segments: Segments) -> bool:
        return found.height > self.config.tall and segments.cut_off(found.mask) > self.config.cut_off


@contextmanager
def _about(view: View) -> Iterator[None]:
    """A refusal leaves with the picture that it is about."""
    try:
        yield
    except Refusal as refusal:
        refusal.view = view
        raise


def _seam(a: Detection, b: Detection, segments: Segments) -> float:
    return segments.seam_between(a.mask, b.mask) if touch(a, b) else 1.0


def _standing_on(thing: Detection, other: Detection, segments: Segments) -> float:
    """1 if depth puts nearly all that shows of a thing over another's footprint, and else 0."""
    if not (thing.measured and touch(thing, other) and len(other.outline) > 2):
        return 0.0
    footprint = shapely.Polygon(other.outline).buffer(0.004)
    return float(
        shapely.contains_xy(footprint, interior_cloud(segments.view, thing.mask)[:, :2]).mean() > 0.8
    )


def _is_sure(thing: Detection, other: Detection, segments: Segments) -> bool:
    """Whether a shared footprint is to be believed. A small thing behind a tall one may seem to be in it."""
    small, large = sorted((thing.slot[SIZE], other.slot[SIZE]))
    return bool(thing.measured or (segments.canvas.eye is not None and small > 0.7 * large))


def _is_stacked(a: Detection, b: Detection, segments: Segments, share: float) -> bool:
    lower, upper = sorted((a, b), key=lambda thing: thing.height)
    if not upper.measured or upper.height < lower.height + RAISED:  # two parts of one top are level
        return False
    return bool(np.quantile(segments.view.cloud(upper.mask)[:, 2], 0.05) > share * lower.height)


def _with_masks(segments: Segments, masks: list[np.ndarray]) -> Segments:
    bare = ~grown(replace(segments, masks=masks).coverage > 0.1, 2)
    return replace(segments, masks=masks, foreign=segments.foreign * bare, unsafe=segments.unsafe * bare)


def _check_limit(scene: Scene) -> None:
    if len(scene) > MAX_OBJECTS:
        reason = f"The image shows more than the limit of {MAX_OBJECTS} objects."
        raise Refusal(Code.TOO_MANY_OBJECTS, reason, scene=scene)
