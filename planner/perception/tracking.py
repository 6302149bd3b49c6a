"""Follow a goal's objects from look to look, with the model's prediction as the prior."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from slotpush.core.geometry import distance_to_segment
from slotpush.planner.perception.detection import CONFIDENT, Detection
from slotpush.planner.perception.encoders.interface import Segments, bodies, is_piece
from slotpush.planner.perception.scene import Scene
from slotpush.planner.plan import Code, Refusal


@dataclass(frozen=True)
class TrackerConfig:
    # How unlike the goal's an object may look: when both outlines are sharp, and at most when they are not.
    unlike: tuple[float, float] = (0.16, 0.55)
    sharp: float = 0.018  # of `Scene.blur`
    unlike_per_blur: float = 8.0
    # This much of a difference in colour does not count, or a shadow would swap a disc and a hexagon.
    light: float = 0.07
    # A slot with more blur than this that touches a larger, known object is its wall or shadow.
    piece: float = 0.07
    poor_view: float = 0.35  # the most that is put down to a view in which all objects look odd
    at_work: float = 0.15  # more, once the objects have matched
    crowded: float = 0.3  # and more again for one that a neighbour may partly hide
    # But no more than this in all for one that an arm may hide, since the rest of it is not guessed well.
    beside_arm: float = 0.14
    # What it adds to the squared unlikeness to be `astray` from the prediction, or farther.
    prior: float = 0.03
    astray: float = 0.05  # m
    hidden: float = 0.15  # an object that is not found is remembered if this share of it is covered
    fist: float = 0.004  # square metres; an arm's fittings are smaller
    moved_by_hand: float = 0.04  # m from where a push could have taken it
    drift: float = 0.003  # m of error, for each push that may have moved a hidden object


class Tracker:
    """`known` is what the objects look like. Scenes come out in its order, with any others after them."""

    config = TrackerConfig()

    def __init__(self, known: Scene, others_allowed: bool = False) -> None:
        self._others_allowed = others_allowed
        self.start(known)

    def start(self, known: Scene) -> None:
        self.known = known
        self.last: Scene | None = None
        self.expected: Scene | None = None
        self._heights = _weighted_heights(known)
        self.interfered = False  # whether the last look showed a change that no push explains

    def expect(self, push: np.ndarray, poses: np.ndarray, pusher_radius: float) -> None:
        """The push that may now be made, and the poses that the model predicts of it."""
        assert self.last is not None
        last, start = self.last, self.last.poses[:, :2]
        moving = np.abs(poses - last.poses)[:, :2].max(1) > 0.001
        gaps = distance_to_segment(start[:, None], start[moving], poses[moving, :2]) - last.radii[moving]
        reached = (
            np.minimum(gaps.min(1, initial=1), distance_to_segment(start, push[:2], push[2:]) - pusher_radius)
            < last.radii
        )
        self.expected = last.of(
            replace(found.moved(pose, last.layout), disturbed=True, error=found.error + self.config.drift)
            if near
            else found
            for found, pose, near in zip(last.objects, poses, reached, strict=True)
        )

    def distrust(self) -> None:
        """A hand was seen, so nothing that does not show can be taken to be where it was."""
        self.last, self.expected = (
            scene and scene.of(replace(found, disturbed=True) for found in scene.objects)
            for scene in (self.last, self.expected)
        )

    def accept(self, scene: Scene) -> None:
        if self.last is not None and self.expected is not None:
            count = len(self.known)
            before, after = self.last.poses[:count, :2], self.expected.poses[:count, :2]
            allowed = self.config.moved_by_hand * (0.25 if self.expected is self.last else 1)
            self.interfered = bool(
                distance_to_segment(scene.poses[:count, :2], before, after).max() > allowed
            )
        self.last = self.expected = scene
        self._heights += _weighted_heights(scene)[:, : len(self.known)]

    def height_doubts(self, scene: Scene) -> np.ndarray:
        """How far each object's height is from the one that it first showed."""
        doubts = np.abs(scene.each("height")[: len(self.known)] - self.known.each("height"))
        return np.pad(doubts, (0, len(scene) - len(doubts)))

    def primed(self, segments: Segments) -> Segments:
        """With the last look's objects, and their heights from all looks: one may not tell wall from top."""
        segments = replace(segments, earlier=self.last.objects if self.last else ())
        if self.expected is None or segments.canvas.eye is None:
            return segments
        heights = segments.heights.copy()
        for height, found in sorted(
            zip(self._heights[0] / self._heights[1], self.expected.objects, strict=False),
            key=lambda pair: pair[0],
        ):
            heights[found.silhouette(segments.canvas)] = height
        return replace(segments, heights=heights)

    def regrouped(self, segments: Segments) -> tuple[Segments, int]:
        """The objects' pixels, dealt out by where each is expected.

        It parts what ran together, and the reverse. The count is of the masks that are known
        objects', which come first.
        """
        assert self.expected is not None
        canvas = segments.canvas
        outside = [(~found.silhouette(canvas)).view(np.uint8) for found in self.expected.objects]
        apart = np.stack(
            [
                cv2.distanceTransform(mask, cv2.DIST_L2, 3) - cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3)
                for mask in outside
            ]
        )
        owners = np.where(apart.min(0) * canvas.pitch < 0.5 * self.config.astray, apart.argmin(0), -1)
        masks = [
            max(bodies(segments.coverage * (owners == row)), key=np.sum, default=None)
            for row in range(len(apart))
        ]
        kept = [mask for mask in masks if mask is not None]
        return replace(segments, masks=kept + bodies(segments.coverage - sum(kept))), len(kept)

    def match(self, scene: Scene, outside: np.ndarray, remember: bool) -> Scene:
        """The known objects in a scene. Those `outside` count only where they are known ones.

        With `remember`, one that does not show may be taken to be hidden.
        """
        known, expected = self.known, self.expected
        costs, excess = self._costs(scene, outside)
        partners = {int(k): int(row) for row, k in zip(*linear_sum_assignment(costs), strict=True)}
        good = {k: row for k, row in partners.items() if excess[row, k] <= 0}
        objects = [scene.objects[good[k]] if k in good else None for k in range(len(known))]
        spare = [row for row in range(len(scene)) if row not in good.values()]
        for k in range(len(known)):
            if (
                objects[k] is None
                and remember
                and expected
                and self._covered(expected.objects[k], scene, list(good.values()))
            ):
                objects[k] = remembered = replace(expected.objects[k], hidden=True)
                spare = [row for row in spare if not _shows(scene.objects[row], remembered, scene)]
        dismissed = outside | beside_arm(scene)  # an arm's own fittings look like objects
        strange = [row for row in spare if not dismissed[row] and scene.objects[row].confidence > CONFIDENT]
        strange = [
            row
            for row in strange
            if scene.blur[row] < self.config.piece
            or not any(is_piece(scene.objects[row], found) for found in objects if found)
        ]
        if remember and expected:  # what shows where a known object was expected is a piece of that one
            strange = [
                row
                for row in strange
                if not any(_shows(scene.objects[row], old, scene) for old in expected.objects[: len(known)])
            ]
        others = [scene.objects[row] for row in strange]
        missing = [k for k, found in enumerate(objects) if found is None]
        self._check_arm(scene, [row for row in spare if not outside[row]], bool(missing))
        if missing or (others and not self._others_allowed):
            raise self._refusal(scene, missing, others, [row for row in spare if not dismissed[row]])
        if remember and expected:
            unseen = [
                old
                for old in expected.objects[len(known) :]
                if not any(_shows(new, old, scene) for new in others)
            ]
            others += [
                replace(old, hidden=True)
                for old in unseen
                if self._covered(old, scene, list(range(len(scene))))
            ]
        obstacles = [scene.objects[row] for row in spare if scene.objects[row] not in others]
        return replace(scene.of([*filter(None, objects), *others]), obstacles=(*scene.obstacles, *obstacles))

    def _check_arm(self, scene: Scene, spare: list[int], missing: bool) -> None:
        """Something unknown on an arm may be a fist on a sleeve; and an arm may hide what is missing."""
        assert scene.segments is not None
        segments, beside = scene.segments, beside_arm(scene)
        held = sum((scene.objects[row].mask for row in spare if beside[row]), np.zeros_like(segments.foreign))
        area = segments.canvas.pitch**2
        if held.sum() * area > self.config.fist or (
            missing and segments.beside_foreign.sum() * area > 2 * self.config.fist
        ):
            reason = "A hand is over the workspace, or an arm hides an object that must be seen."
            raise Refusal(Code.OCCLUDED, reason, held + segments.foreign > 0.5)

    def _costs(self, scene: Scene, outside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each object and each known one: the cost of pairing them, and by how much
        they are too unlike.
        """
        config, unlike = self.config, scene.compare(self.known, light=self.config.light)[1]
        blur = np.maximum(scene.blur[:, None], self.known.blur)
        allowed = np.clip(config.unlike[0] + config.unlike_per_blur * (blur - config.sharp), *config.unlike)
        if min(unlike.shape) > 2:
            allowed = np.maximum(allowed, min(2.5 * np.median(unlike.min(0)), config.poor_view))
        allowed = allowed + config.crowded * scene.near.any(1, keepdims=True)
        costs = np.minimum(unlike, 1) ** 2 + config.prior * outside[:, None]
        costs += np.minimum(scene.compare_walls(self.known) ** 2, config.prior / 2)
        if self.expected is None:  # of twins, the nearer
            costs += (
                0.1
                * config.prior
                * np.linalg.norm(scene.poses[:, None, :2] - self.known.poses[:, :2], axis=2)
            )
        else:
            apart = np.linalg.norm(
                scene.poses[:, None, :2] - self.expected.poses[: len(self.known), :2], axis=2
            )
            costs += config.prior * np.minimum(apart / config.astray, 1)
            allowed = np.where(outside[:, None] & (apart > config.astray), 0, allowed + config.at_work)
        allowed = np.where(
            beside_arm(scene)[:, None], np.minimum(allowed, config.beside_arm + 2 * blur), allowed
        )
        return costs, unlike - allowed

    def _covered(self, expected: Detection, scene: Scene, rows: list[int]) -> bool:
        assert scene.segments is not None
        segments = scene.segments
        taller = [scene.objects[row].mask for row in rows if scene.objects[row].height > expected.height]
        cover = sum(taller if segments.canvas.eye else [], segments.foreign)[
            expected.silhouette(segments.canvas)
        ]
        return bool(len(cover) and cover.mean() > self.config.hidden)

    def _refusal(
        self, scene: Scene, missing: list[int], others: list[Detection], spare: list[int]
    ) -> Refusal:
        count, wanted = (
            len(self.known) - len(missing) + (len(spare) if missing else len(others)),
            len(self.known),
        )
        blamed = [scene.objects[row] for row in spare]
        pixels = sum((found.mask for found in blamed), np.zeros(1)) > 0.5 if blamed else None
        if count < wanted or (count > wanted and not self._others_allowed):
            first = self.last is None
            reason = (
                f"The image shows {count} objects, but {'the goal has' if first else 'there were'} {wanted}."
            )
            return Refusal(Code.OBJECTS_DIFFER if first else Code.COUNT_CHANGED, reason, pixels)
        x, y = blamed[0].slot[:2]
        reason = (
            f"The goal has other objects than the scene: nothing in it looks like the one at ({x:.3f}, "
            f"{y:.3f})."
        )
        return Refusal(Code.OBJECTS_DIFFER, reason, pixels)


def beside_arm(scene: Scene) -> np.ndarray:
    assert scene.segments is not None
    edge = scene.segments.beside_foreign
    return np.array([edge.any() and (found.mask * edge).sum() > 1 for found in scene.objects], bool)


def _weighted_heights(scene: Scene) -> np.ndarray:
    weights = ~scene.each("hidden") / scene.each("error") ** 2
    return np.stack([weights * scene.each("height"), weights])


def _shows(found: Detection, remembered: Detection, scene: Scene) -> bool:
    """Whether a detection is what little shows of a remembered object."""
    assert scene.segments is not None
    silhouette = cv2.dilate(
        remembered.silhouette(scene.segments.canvas).view(np.uint8), np.ones((5, 5), np.uint8)
    )
    return bool((found.mask * silhouette).sum() > 0.7 * found.mask.sum())
