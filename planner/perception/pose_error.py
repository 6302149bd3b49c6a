"""How far each object is from where the goal's picture shows it.

Footprints give a rough answer from anywhere, and registration a fine one near the goal. An object is
symmetric for as long as it registers: one that does not, at a turn that its footprint allows, is turned on.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from slotpush.core.camera.canvas import Canvas
from slotpush.core.geometry import as_complex, wrap_angle
from slotpush.planner.perception.detection import Detection, evenly, polygon
from slotpush.planner.perception.hidden import TALLER
from slotpush.planner.perception.prints import printed_pose
from slotpush.planner.perception.protrusions import Closeup, telling_turn
from slotpush.planner.perception.registration import Fit, Silhouette, register
from slotpush.planner.perception.scene import Scene
from slotpush.planner.perception.segments import Segments, grown


@dataclass(frozen=True)
class PoseErrorConfig:
    near: tuple[float, float] = (0.05, 0.8)  # metres and radians from the goal, within which rims are alike
    same: float = 0.0013  # m by which two rims miss, on average, if they are one
    # The share of the rims that may lack a counterpart: of a round object, of any other, and at most.
    unmatched: tuple[float, float, float] = (0.03, 0.11, 0.4)
    # From this height, rims may miss widely for standing askew, and a flat bottle that is turned passes. With
    # colour alone, they must then lie this close on average, in the segmenter's pixels.
    tall: tuple[float, float] = (0.1, 0.5)
    crowding: tuple[float, float] = (0.08, 0.35)  # of a rim beside others, from which it shows less of itself
    areas: tuple[float, float] = (0.6, 0.85)  # the ratios of two masks between which their middles gain trust
    middle: float = 0.35  # the most that they then count for beside depth
    # The share of what one footprint lacks of another that lies behind it; and the most metres that makes.
    behind: tuple[float, float] = (0.6, 0.015)
    cut_off: float = 0.2  # a footprint that lacks this share of its length is partly hidden
    by_print: float = 0.01  # radians by which a turn that a print shows is expected to be off
    rival: float = 0.25  # another turn is worth trying if the footprints fit within this share of their best
    tries: int = 3
    # Where no turn registers, the masks are rough. One that fits this nearly as well as the best that was
    # tried is then taken, if no more than this share of its rims lack a counterpart.
    rough: tuple[float, float] = (0.03, 0.2)
    # A turn cannot be confirmed if this many tolerances of it fit alike. From this range, the thing is round.
    unknown: tuple[float, float] = (4.0, np.pi)


CONFIG = PoseErrorConfig()
_ANGLES = np.arange(-36, 36) * np.pi / 36


class PoseError(NamedTuple):
    pose: np.ndarray  # the x and y to reach, and the turn
    symmetry: int
    errors: np.ndarray | None = None  # expected, in metres and radians, if it was registered
    misread: bool = False  # no turn makes it look as it did at its goal, or too many do


@dataclass
class _Turning:
    """An object that did not register, on its way to another turn."""

    left: float = 0.0
    tries: int = 0
    best: float = np.inf  # the least share of the rims that any of them left unmatched


@dataclass(eq=False)
class _Sight:
    found: Detection
    segments: Segments

    @cached_property
    def silhouette(self) -> Silhouette:
        return Silhouette(self.found, self.segments)

    @cached_property
    def closeup(self) -> Closeup:
        return Closeup(self.found, self.segments)


@dataclass
class PoseErrors:
    goal: Scene
    _turning: dict[int, _Turning] = field(default_factory=dict)
    _spans: dict[int, float] = field(default_factory=dict)  # the narrowest range of turns that was left open
    _shaped: set[int] = field(default_factory=set)  # the objects that some clear look showed not to be round
    _lengths: dict[int, float] = field(default_factory=dict)  # as each object last showed whole
    _sights: dict[tuple[bool, int], _Sight] = field(default_factory=dict)
    _last: dict[int, tuple[tuple[object, ...], PoseError]] = field(default_factory=dict)

    @property
    def second_thoughts(self) -> int:
        """How often an object has been sent on to another turn."""
        return sum(turning.tries + 1 for turning in self._turning.values())

    def expect(self, turns: np.ndarray) -> None:
        """Each object has probably turned by this much since the last look."""
        for row, turning in self._turning.items():
            turning.left -= float(turns[row])

    def measure(
        self, scene: Scene, row: int, k: int, turn: float, symmetry: int, tolerances: np.ndarray, facing: bool
    ) -> PoseError:
        """Of the object in this row, for goal k. `turn` is the footprints' estimate."""
        key = self._sight(scene, row), k, scene.objects[row].hidden, scene.objects[row].slot.tobytes()
        if row not in self._last or self._last[row][0] != key:  # an object at rest is measured once
            error = self._measured(scene, row, k, turn, symmetry, tolerances, facing)
            unknown = CONFIG.unknown[0] * tolerances[1] < self._spans.get(row, 0) < CONFIG.unknown[1]
            # A shadow can bite into a can's mask, which then seems to have a handle somewhere.
            self._last[row] = key, error._replace(misread=error.misread or (unknown and row in self._shaped))
        return self._last[row][1]

    def _measured(
        self, scene: Scene, row: int, k: int, turn: float, symmetry: int, tolerances: np.ndarray, facing: bool
    ) -> PoseError:
        found, wanted = scene.objects[row], self.goal.objects[k]
        assert scene.segments is not None
        if row in self._turning:
            turn, symmetry = self._turned_on(found, wanted, self._turning[row]), 1
        if not (found.hidden or scene.crowded[row]):
            self._lengths[row] = _length(found)
            self._shaped |= {row} if scene.symmetry[row] else set()
        place = self._place(scene, row, k)
        if row in self._lengths and not found.hidden:
            place += _cut_off(self.goal, k, self._lengths[row]) - _cut_off(scene, row, self._lengths[row])
        rough = PoseError(np.array([*place, turn]), symmetry)
        if found.hidden or np.hypot(*(rough.pose - found.slot[:3])[:2]) > CONFIG.near[0]:
            return rough
        if scene.segments.canvas.eye is None:
            return self._checked(scene, row, k, rough, tolerances)
        result = self._registered(scene, row, k, rough, tolerances, facing)
        if (told := self._told(scene, row, k, result.pose, rough, tolerances)) is not None:
            if (turning := self._turning.get(row)) or abs(told) > CONFIG.near[1] / 2:
                self._turning[row] = replace(turning or _Turning(), left=told)
            return PoseError(np.append(rough.pose[:2], told), 1)
        if isinstance(result, Fit):
            return self._mismatched(found, row, k, result, rough, tolerances)
        return result

    def _checked(self, scene: Scene, row: int, k: int, rough: PoseError, tolerances: np.ndarray) -> PoseError:
        """With no calibration, walls lean by an unknown amount, so a silhouette does not turn rigidly.

        The rims cannot measure a pose then. They can still show that a T with its walls lies the wrong way.
        """
        found = scene.objects[row]
        if np.isinf(tolerances[1]) or not (rough.symmetry and _is_there(found, rough.pose, tolerances)):
            return rough
        fit = register(
            self._sight(scene, row).silhouette, self._sight(self.goal, k).silhouette, rough.pose[2]
        )
        if fit.unmatched <= CONFIG.unmatched[1]:
            return rough
        return self._mismatched(found, row, k, fit._replace(pose=rough.pose), rough, tolerances)

    def _told(
        self, scene: Scene, row: int, k: int, pose: np.ndarray, rough: PoseError, tolerances: np.ndarray
    ) -> float | None:
        """The turn that a small part shows, if it rules out a `pose` that is near the goal's."""
        assert scene.segments is not None
        found, canvas = scene.objects[row], scene.segments.canvas
        if np.isinf(tolerances[1]) or abs(pose[2]) > CONFIG.near[1] / 2:
            return None
        if self.goal.symmetry[k] and not _is_there(found, pose, 2 * tolerances):
            return None  # the footprints bring it this near, unless it seems round
        if any(found.mask[other.silhouette(canvas)].any() for other in scene.objects if other.hidden):
            return None  # what sticks out may be the other's
        closeups = self._sight(scene, row).closeup, self._sight(self.goal, k).closeup
        blind = self.goal.symmetry[k] == 0
        if not (told := telling_turn(*closeups, pose, rough.pose[2], rough.symmetry > 1, blind)):
            return None
        turn, span, firm = told
        settles = row in self._spans and span <= CONFIG.unknown[0] * tolerances[1]
        if (firm or settles) and not scene.crowded[row]:  # or what sticks out may be a neighbour's
            self._spans[row] = min(span, self._spans.get(row, np.inf))
        if abs(turn) < min(tolerances[1], abs(pose[2])):
            return None  # it may hold `reached` back, but never bring it about
        return turn if abs(turn) < CONFIG.near[1] or _is_there(found, pose, tolerances) else None

    def _registered(
        self, scene: Scene, row: int, k: int, rough: PoseError, tolerances: np.ndarray, facing: bool
    ) -> PoseError | Fit:
        """The error; or the best fit, if the rims differ."""
        found, turn, symmetry = scene.objects[row], rough.pose[2], rough.symmetry
        rims = self._sight(scene, row).silhouette, self._sight(self.goal, k).silhouette
        if not symmetry and (moved := register(*rims, 0.0, turns=False)).unmatched <= CONFIG.unmatched[0]:
            return PoseError(moved.pose, 0, moved.errors)
        # It may be more symmetric than its footprint seems, and then it registers as it stands.
        starts = [turn] if abs(turn) < CONFIG.near[1] else []
        starts += [0.0] if abs(turn) > 0.1 and not facing else []
        fit = min((register(*rims, start) for start in starts), key=lambda fit: fit.miss, default=None)
        if fit is None or (abs(turn) >= CONFIG.near[1] and fit.miss > CONFIG.same):
            return rough
        askew = found.height > CONFIG.tall[0] and not (found.measured or scene.crowded[row])
        loose = askew and fit.miss > CONFIG.tall[1] * rims[0].canvas.pitch
        if fit.unmatched <= CONFIG.unmatched[1] and not loose:
            if scene.crowded[row] and abs(fit.pose[2]) < tolerances[1] < np.inf:
                fit = self._by_print(scene, row, k, fit)
            if row in self._turning:
                self._turning[row].left = float(fit.pose[2])
            return PoseError(fit.pose, symmetry or 1, fit.errors)
        if np.isinf(tolerances[1]):  # it may face any way and show other sides, so both estimates must agree
            poses = [rough.pose, *([fit.pose] if fit.unmatched < CONFIG.unmatched[2] else [])]
            return rough._replace(pose=max(poses, key=lambda pose: np.hypot(*(pose - found.slot[:3])[:2])))
        return fit

    def _by_print(self, scene: Scene, row: int, k: int, fit: Fit) -> Fit:
        """With the pose that the object's print shows, if it shows one."""
        assert scene.segments is not None and self.goal.segments is not None
        pictures = scene.objects[row], scene.segments, self.goal.objects[k], self.goal.segments
        if (pose := printed_pose(*pictures, fit.pose[:2])) is None:
            return fit
        return fit._replace(pose=pose, errors=np.minimum(fit.errors, (1, CONFIG.by_print)))

    def _mismatched(
        self,
        found: Detection,
        row: int,
        k: int,
        fit: Fit,
        rough: PoseError,
        tolerances: np.ndarray,
    ) -> PoseError:
        """The rims differ. If the object is at its goal in all else, it may need another turn."""
        if fit.unmatched >= CONFIG.unmatched[2]:  # such a fit says nothing of the pose, but that it is wrong
            fit = fit._replace(pose=rough.pose)
        if not _is_there(found, fit.pose, tolerances) and rough.symmetry:
            return rough._replace(pose=fit.pose)
        turning, gaps = self._turning.get(row, _Turning()), _gaps(found, self.goal.objects[k])
        (slack, most), order = CONFIG.rough, self.goal.symmetry[k]
        if order and turning.tries >= max(order - 1, 1) and fit.unmatched < min(turning.best + slack, most):
            return PoseError(fit.pose, 1)
        others = np.where(np.abs(_ANGLES - fit.pose[2]) > 0.45, gaps, np.inf)
        if turning.tries < CONFIG.tries and (
            not rough.symmetry or others.min() < gaps.min() + CONFIG.rival * np.ptp(gaps)
        ):
            self._turning[row] = _Turning(
                float(_ANGLES[others.argmin()]), turning.tries + 1, min(turning.best, fit.unmatched)
            )
            return PoseError(np.array([*fit.pose[:2], self._turning[row].left]), 1)
        return PoseError(
            fit.pose, rough.symmetry, None, turning.tries > 0 or fit.unmatched > CONFIG.unmatched[2]
        )

    def _turned_on(self, found: Detection, wanted: Detection, turning: _Turning) -> float:
        """The turn that fits the footprints best, of those near the one that is expected to be left."""
        gaps = _gaps(found, wanted)
        astray = wrap_angle(_ANGLES - turning.left)
        turning.left = float(
            _ANGLES[((gaps - gaps.min()) / (np.ptp(gaps) + 1e-9) + np.square(astray)).argmin()]
        )
        return turning.left

    def _place(self, scene: Scene, row: int, k: int) -> np.ndarray:
        """Where goal k wants an object. A height is the least exact part of a place, so it is left out.

        One that shows whole in both pictures is compared by its middle, and any other by its top. A turn
        shifts the middle, so footprints that depth has placed count for more.
        """
        found, wanted = scene.objects[row], self.goal.objects[k]
        assert scene.segments is not None
        canvas = scene.segments.view.canvas
        if canvas.eye is None or found.top is None or wanted.top is None:
            return wanted.slot[:2].copy()
        sums = cv2.moments(found.mask), cv2.moments(wanted.mask)
        middles = np.array([(each["m10"] / each["m00"], each["m01"] / each["m00"]) for each in sums])
        shown = scene.segments.canvas.to_points(middles, (found.height + wanted.height) / 4)
        tops = canvas.to_points(np.array([found.top, wanted.top]), found.height)
        by_middle, by_top = (there - here for here, there in (shown, tops))
        if found.measured and wanted.measured:
            by_top = wanted.slot[:2] - found.slot[:2] + _unseen_back(found, wanted, canvas)
            by_middle = by_top + CONFIG.middle * (by_middle - by_top)
        crowding = max(
            self._sight(scene, row).silhouette.crowding, self._sight(self.goal, k).silhouette.crowding
        )
        least, most = sorted(each["m00"] for each in sums)
        trust = np.interp(crowding, CONFIG.crowding, (1, 0)) * np.interp(least / most, CONFIG.areas, (0, 1))
        return found.slot[:2] + trust * by_middle + (1 - trust) * by_top

    def _sight(self, scene: Scene, row: int) -> _Sight:
        """Kept for as long as the object's mask is."""
        key, found = (scene is self.goal, row), scene.objects[row]
        assert scene.segments is not None
        if key not in self._sights or self._sights[key].found.mask is not found.mask:
            self._sights[key] = _Sight(found, scene.segments)
        return self._sights[key]


def _unseen_back(found: Detection, wanted: Detection, canvas: Canvas) -> np.ndarray:
    """What to add to the way between two centroids, since a thing that is seen end on hides its length."""
    away, (share, most) = canvas.lean(wanted.slot[:2]), CONFIG.behind
    away /= np.linalg.norm(away) + 1e-9
    now, then = (polygon(each.outline).area for each in (found, wanted))
    width = np.ptp((found if now < then else wanted).outline @ (-away[1], away[0]))
    return away * np.clip(share * (now - then) / (2 * width + 1e-9), -most, most)


def _length(found: Detection) -> float:
    return float(pdist(found.outline).max(initial=0))


def _cut_off(scene: Scene, row: int, length: float) -> np.ndarray:
    """From an object's centroid as it shows to its true one, if a taller object hides some of its length."""
    found, lacking = scene.objects[row], length - _length(scene.objects[row])
    assert scene.segments is not None
    canvas = scene.segments.canvas
    if canvas.eye is None or lacking < CONFIG.cut_off * length or not scene.crowded[row]:
        return np.zeros(2)
    taller = [t.mask for t in scene.objects if t.height > found.height + TALLER and not t.hidden]
    own = found.mask > 0.5
    if not (border := own & grown(sum(taller, 0 * found.mask) > 0.5, 2)).any():
        return np.zeros(2)
    way = canvas.places(border).mean(0) - canvas.places(own).mean(0)
    return np.asarray(way * lacking / 2 / (np.hypot(*way) + 1e-9))


def _is_there(found: Detection, pose: np.ndarray, tolerances: np.ndarray) -> bool:
    """Only then do both pictures show the same sides, so that a difference calls for a wholly other turn."""
    return bool(np.hypot(*(pose - found.slot[:3])[:2]) < tolerances[0] and abs(pose[2]) < tolerances[1])


def _gaps(found: Detection, wanted: Detection) -> np.ndarray:
    """The mean square distance between two outlines, after each of `_ANGLES`."""
    ours, theirs = (as_complex(evenly(each.outline, 64) - each.slot[:2]) for each in (found, wanted))
    apart = np.abs((ours * np.exp(1j * _ANGLES[:, None]).astype(np.complex64))[:, :, None] - theirs)
    return np.square(apart.min(1)).mean(1) + np.square(apart.min(2)).mean(1)
