"""A frame goes in, and the objects on the table come out: rectify, encode, filter, track."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress

import cv2
import numpy as np

from slotpush.core.encoding.inputs import View
from slotpush.core.encoding.slot_layout import SIZE, SlotLayout
from slotpush.core.setup import MAX_OBJECTS, Setup
from slotpush.planner.perception.camera_motion import Grain, common_shift
from slotpush.planner.perception.detection import CONFIDENT, Detection, overlap
from slotpush.planner.perception.encoders.interface import Encoder, Segments
from slotpush.planner.perception.frame_checks import FrameChecks
from slotpush.planner.perception.merge_split import by_color, merged, reread, splits, without_walls
from slotpush.planner.perception.scene import Scene
from slotpush.planner.perception.tracking import Tracker, beside_arm
from slotpush.planner.perception.views import Frame, rectify, rectify_masks
from slotpush.planner.plan import Code, Refusal


@dataclass(frozen=True)
class PerceiverConfig:
    # Where the frame ends at the workspace's edge, what that cuts off may be leaning in from outside.
    rim: float = 0.03  # m; it is taken to, if it reaches no farther in than this
    fixture_margin: float = 0.005  # m
    possible: float = 0.15  # the confidence from which something is an obstacle, though it is no object
    overlap: float = 0.25  # no two footprints share this much of the smaller
    good_match: float = 0.2  # a reading in which some object looks more unlike the goal's is worth a second


class Perceiver:
    config = PerceiverConfig()

    def __init__(self, encoder: Encoder, layout: SlotLayout, setup: Setup) -> None:
        self._encoder, self._layout, self._setup = encoder, layout, setup
        self._checks = FrameChecks(setup, encoder.canvas.scaled(0.5))
        self._grain: Grain | None = None

    def observe(self, frame: Frame) -> Scene:
        """All that stands in the workspace, but for what an arm half hides."""
        with self._looking(frame) as view:
            scene = self._read(
                self._segment(frame, view, careful=True), frame.masks is not None, careful=True
            )
        whole = compress(scene.objects, ~beside_arm(scene))
        return scene.of(found for found in whole if not self._is_outside(found, scene, lenient=True))

    def perceive(self, frame: Frame, as_goal: bool = False) -> Scene:
        """For a frame with nothing to check it against. It must be fit to plan on."""
        with self._looking(frame) as view:
            segments = self._segment(frame, view, careful=True)
            self._checks.foreign(segments)
            scene = self._read(segments, frame.masks is not None, careful=True)
            outside = [
                found
                for found in scene.objects
                if self._is_outside(found, scene)
                or (found.confidence < CONFIDENT and self._is_marginal(found))
            ]
            scene = replace(
                scene.of(found for found in scene.objects if found not in outside),
                obstacles=(*scene.obstacles, *outside),
            )
            _check_count(len(scene), scene)
            if as_goal:
                self._check_explained(scene)
            return scene

    def track(self, frame: Frame, tracker: Tracker, pictured: bool = False) -> Scene:
        """The tracker's objects, from the best reading of the frame that shows them.

        `pictured` says that they are those of a goal image.
        """
        with self._looking(frame) as view:
            segments = self._segment(frame, view, careful=False)
            try:
                segments = self._cleared(frame, segments)
            except Refusal:
                tracker.distrust()
                raise
            self._check_camera(segments, tracker)
            if tracker.last is None:
                tracker.start(self._movable(tracker.known, segments))
            scene = self._best(frame, tracker.primed(segments), tracker)
            if pictured and tracker.last is None:
                _check_sure(tracker.known, scene)
            if (
                self._setup.calibration
                and tracker.expected
                and (shift := common_shift(scene, tracker.expected))
            ):
                raise _camera_moved(shift, "the last frame", segments.coverage > 0.5)
            tracker.accept(scene)
            return scene

    def _movable(self, known: Scene, segments: Segments) -> Scene:
        """What stands in a keep-out region, in the goal and now, is what that region was drawn round."""
        shown = segments.coverage + segments.foreign
        movable = [
            found
            for found in known.objects
            if not (
                self._is_kept_out(found)
                and (found.mask * shown).sum() > self.config.possible * found.mask.sum()
            )
        ]
        return known.of(movable) if 0 < len(movable) < len(known) else known

    def _cleared(self, frame: Frame, segments: Segments) -> Segments:
        """A hand shows in a mirrored view too, and a patch of odd table seldom does."""
        try:
            self._checks.foreign(segments)
        except Refusal:
            self._checks.foreign(segments := self._segment(frame, segments.view, careful=True))
        return segments

    def _best(self, frame: Frame, segments: Segments, tracker: Tracker) -> Scene:
        readings, matched, refusals = [], [], []
        for reading in self._readings(frame, segments, tracker):
            # What may be no object, or lies outside, counts only if it is like a known one.
            unsure = self._is_marginal if len(reading) > len(tracker.known) else self._is_kept_out
            doubtful = [self._is_outside(found, reading) or unsure(found) for found in reading.objects]
            doubtful += [True] * len(reading.obstacles)
            everything = replace(reading.of([*reading.objects, *reading.obstacles]), obstacles=())
            readings.append((everything, np.array(doubtful, bool)))
            if len(readings) > 1 and self._is_impossible(reading):
                continue
            try:
                scene = tracker.match(*readings[-1], remember=False)
            except Refusal as refusal:
                refusals.append(refusal)
                continue
            matched.append((float(scene.compare(tracker.known)[1].diagonal().max()), scene))
            if len(readings) > 1 or matched[0][0] < self.config.good_match or not scene.near.any():
                break
        if matched:
            return min(matched, key=lambda pair: pair[0])[1]
        try:
            return tracker.match(*readings[0], remember=True)
        except Refusal as refusal:
            _check_count(int((~readings[0][1]).sum()), readings[0][0])
            refusal.scene = readings[0][0]
            raise

    def _is_impossible(self, scene: Scene) -> bool:
        """To make up the count, one object has been cut in two, while the missing one is hidden."""
        if scene.segments is None or scene.segments.canvas.eye is None or not len(scene):
            return False
        # Only what leans farther than another object is wide can hide it.
        leans = scene.each("height") * np.linalg.norm(scene.segments.canvas.lean(scene.poses[:, :2]), axis=1)
        pairs = np.argwhere(scene.near & (leans[:, None] > 1.5 * scene.slots[:, SIZE])).tolist()
        return any(overlap(scene.objects[a], scene.objects[b]) > self.config.overlap for a, b in pairs)

    def _readings(self, frame: Frame, segments: Segments, tracker: Tracker) -> Iterator[Scene]:
        """The encoder's own reading first. Each of the others takes time, and is made only if asked for."""
        scene = self._read(segments, frame.masks is not None, careful=False)
        if frame.masks is None and tracker.last is None:
            inside = scene.of(found for found in scene.objects if not self._is_outside(found, scene))
            tracker.start(without_walls(reread(tracker.known, inside, self._encoder), inside))
        yield (
            scene
            if frame.masks is not None or len(scene) <= len(tracker.known)
            else merged(scene, tracker.known, self._encoder)
        )
        if frame.masks is None:
            if parted := by_color(scene, tracker.known, self._encoder):
                yield self._filtered(list(parted.objects), segments)
            if tracker.expected is not None:
                regrouped, count = tracker.regrouped(segments)
                found = self._encoder.describe(regrouped)
                vouched = [
                    replace(thing, confidence=CONFIDENT) for thing in found[:count] if thing.slot.any()
                ]
                yield self._filtered([*vouched, *found[count:]], regrouped)
            yield from splits(scene, tracker.known, self._encoder)
            yield self._read(self._encoder.segment(segments.view, careful=True), False, careful=True)

    @contextmanager
    def _looking(self, frame: Frame) -> Iterator[View]:
        """A refusal leaves with the picture that it is about."""
        view = rectify(frame, self._setup, self._encoder.canvas)
        try:
            self._checks.exposure(view)
            yield view
        except Refusal as refusal:
            refusal.view = view
            raise

    def _segment(self, frame: Frame, view: View, careful: bool) -> Segments:
        masks = rectify_masks(frame, self._setup, view.canvas)
        segments = self._encoder.segment(view, careful and masks is None)
        if masks is None:
            return segments
        bare = 1 - cv2.dilate(replace(segments, masks=masks).coverage, np.ones((5, 5), np.uint8))
        return replace(segments, masks=masks, foreign=segments.foreign * bare, unsafe=segments.unsafe * bare)

    def _read(self, segments: Segments, given: bool, careful: bool) -> Scene:
        """`given` says that the masks are the user's, and so are taken at their word."""
        if not given:
            return self._filtered(self._encoder.detect(segments, careful), segments)
        found = self._encoder.describe(segments, careful)
        return self._filtered(
            [replace(thing, confidence=1.0) for thing in found if thing.slot.any()], segments
        )

    def _filtered(self, found: list[Detection], segments: Segments) -> Scene:
        found = [
            thing
            for thing in found
            if thing.confidence > self.config.possible and not self._is_fixture(thing)
        ]
        objects = tuple(thing for thing in found if thing.is_object)
        return Scene(objects, self._layout, segments, tuple(thing for thing in found if not thing.is_object))

    def _is_fixture(self, found: Detection) -> bool:
        return any(
            np.median(fixture.distance(found.outline)) < self.config.fixture_margin
            and fixture.distance(found.slot) < self.config.fixture_margin
            for fixture in self._setup.fixtures
        )

    def _is_marginal(self, found: Detection) -> bool:
        """It reaches over the rim or stands in a keep-out region, so in doubt it can be a mere obstacle."""
        return self._setup.workspace.clearance(
            found.outline
        ).min() < self.config.fixture_margin or self._is_kept_out(found)

    def _is_kept_out(self, found: Detection) -> bool:
        """A keep-out region is often drawn round something, which then need not be understood."""
        return any(region.distance(found.slot) < 0 for region in self._setup.keep_out)

    def _is_outside(self, found: Detection, scene: Scene, lenient: bool = False) -> bool:
        """`lenient` spares what the edge cuts only a little, since that more likely stands on it."""
        assert scene.segments is not None
        workspace, pitch = self._setup.workspace, scene.segments.canvas.pitch
        if workspace.clearance(found.slot) < -2 * pitch * lenient:
            return True
        depths = workspace.clearance(found.outline)
        if scene.segments.canvas.eye is not None or depths.min() > 2 * pitch:
            return False
        cut = np.linalg.norm(np.ptp(found.outline[depths < depths.min() + pitch], axis=0))
        return bool(
            depths.max()
            < (np.clip(0.6 * cut, 0.4 * self.config.rim, self.config.rim) if lenient else self.config.rim)
        )

    def _check_explained(self, scene: Scene) -> None:
        """An object that a goal's reading misses would go unnoticed, since later frames repeat that."""
        assert scene.segments is not None
        accounted = [
            found.mask + found.silhouette(scene.segments.canvas)
            for found in (*scene.objects, *scene.obstacles)
            if found.is_object or self._is_kept_out(found) or self._is_outside(found, scene)
        ]
        left = self._checks.unexplained(scene.segments, sum(accounted, np.zeros(1)))
        if left.any():
            raise _unsure(left, scene)

    def _check_camera(self, segments: Segments, tracker: Tracker) -> None:
        """Against the first frame that was planned on and, at a goal's first look, against its image."""
        grain, goal = Grain(segments), tracker.known.segments if tracker.last is None else None
        if tracker.last is None and self._setup.calibration is None:
            self._grain = None  # with no calibration to outlive it, each goal may come with another camera
        shift = grain.shift_from(self._grain) if self._grain else None
        since = "the first frame"
        if shift is None and (tracker.last is None or self._grain is None):
            self._grain = grain
        if not shift and goal is not None:
            shift, since = grain.shift_from(Grain(goal)), "the goal image"
        if shift:
            raise _camera_moved(shift, since, segments.coverage + segments.foreign < 0.5)


def _check_sure(goal: Scene, scene: Scene) -> None:
    """What may be no object is one if it has moved since the goal's image, as a print on the table cannot."""
    doubtful = [
        now.mask
        for then, now, radius in zip(goal.objects, scene.objects, goal.radii, strict=False)
        if then.confidence < CONFIDENT and np.hypot(*(now.slot - then.slot)[:2]) < radius
    ]
    if doubtful:
        raise _unsure(np.sum(doubtful, 0) > 0.5, scene)


def _unsure(pixels: np.ndarray, scene: Scene) -> Refusal:
    reason = "It is unsure what one part of the image shows. Clear the table there, or give masks."
    return Refusal(Code.UNFAMILIAR_FRAME, reason, pixels, scene)


def _camera_moved(shift: float, since: str, pixels: np.ndarray) -> Refusal:
    return Refusal(
        Code.CAMERA_MOVED,
        f"The camera or the table has moved: the picture has shifted by {1000 * shift:.0f} mm since "
        f"{since}. Calibrate again, load the planner anew, and take a new goal image.",
        pixels,
    )


def _check_count(count: int, scene: Scene) -> None:
    if not count:
        raise Refusal(
            Code.EMPTY_TABLE, "The image shows an empty table: no objects were found in it.", scene=scene
        )
    if count > MAX_OBJECTS:
        raise Refusal(
            Code.TOO_MANY_OBJECTS,
            f"The image shows more than the limit of {MAX_OBJECTS} objects.",
            scene=scene,
        )
