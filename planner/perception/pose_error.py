"""How far each object is from where the goal's picture shows it.

Footprints give a rough answer from anywhere, and registration a fine one near the goal. An object is
symmetric for as long as it registers: one that does not, at a turn that its footprint allows, is turned on.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import uniform_filter1d

from slotpush.core.geometry import as_complex, wrap_angle
from slotpush.planner.perception.detection import Detection, evenly
from slotpush.planner.perception.registration import Fit, Silhouette, best_turn, intrusions, register
from slotpush.planner.perception.scene import Scene


@dataclass(frozen=True)
class PoseErrorConfig:
    near: tuple[float, float] = (0.05, 0.8)  # metres and radians from the goal, within which rims are alike
    same: float = 0.0013  # m by which two rims miss, on average, if they are one
    # The share of the rims that may lack a counterpart: of a round object, of any other, and at most.
    unmatched: tuple[float, float, float] = (0.03, 0.11, 0.4)
    crowding: tuple[float, float] = (0.08, 0.35)  # of a rim beside others, from which it shows less of itself
    rival: float = 0.25  # another turn is worth trying if the footprints fit within this share of their best
    intruding: float = 0.02  # depth rules out a turn at which this share more of the points is out of place
    gain: float = 0.0002  # m by which a turn must lessen the rims' miss, to show that the object has one
    tries: int = 3


CONFIG = PoseErrorConfig()
_ANGLES = np.arange(-36, 36) * np.pi / 36


class PoseError(NamedTuple):
    pose: np.ndarray  # the x and y to reach, and the turn
    symmetry: int
    errors: np.ndarray | None = None  # expected, in metres and radians, if it was registered
    misread: bool = False  # it is where it should be, and no turn makes it look as it did there


@dataclass
class _Turning:
    """An object that did not register, on its way to another turn."""

    left: float = 0.0
    tries: int = 0


@dataclass
class PoseErrors:
    goal: Scene
    _turning: dict[int, _Turning] = field(default_factory=dict)
    _silhouettes: dict[tuple[bool, int], tuple[np.ndarray, Silhouette]] = field(default_factory=dict)

    def expect(self, turns: np.ndarray) -> None:
        """Each object has probably turned by this much since the last look."""
        for row, turning in self._turning.items():
            turning.left -= float(turns[row])

    def measure(
        self, scene: Scene, row: int, k: int, turn: float, symmetry: int, tolerances: np.ndarray, facing: bool
    ) -> PoseError:
        """Of the object in this row, for goal k. `turn` is the footprints' estimate."""
        found, wanted = scene.objects[row], self.goal.objects[k]
        assert scene.segments is not None
        if row in self._turning:
            turn, symmetry = self._turned_on(found, wanted, self._turning[row]), 1
        rough = PoseError(np.array([*self._place(scene, row, k), turn]), symmetry)
        # With no calibration, walls lean by an unknown amount, so a silhouette does not turn rigidly.
        if found.hidden or scene.segments.canvas.eye is None:
            return rough
        if np.hypot(*(rough.pose - found.slot[:3])[:2]) > CONFIG.near[0]:
            return rough
        rims = self._silhouette(scene, row), self._silhouette(self.goal, k)
        by_depth = found.measured and wanted.measured and np.isfinite(tolerances[1]) and not facing
        if by_depth and (deep := _turn_by_depth(rims, turn)) is not None:
            return PoseError(np.append(rough.pose[:2], deep), 1)
        better, gain = (
            best_turn(*rims) if abs(turn) < CONFIG.near[1] and np.isfinite(tolerances[1]) else (0, 0)
        )
        if turned := gain > CONFIG.gain:
            turn, symmetry = better, 1
            rough = PoseError(np.append(rough.pose[:2], turn), 1)
        if not symmetry and (moved := register(*rims, 0.0, turns=False)).unmatched <= CONFIG.unmatched[0]:
            return PoseError(moved.pose, 0, moved.errors)
        # It may be more symmetric than its footprint seems, and then it registers as it stands.
        starts = [turn] if abs(turn) < CONFIG.near[1] else []
        starts += [0.0] if abs(turn) > 0.1 and not (facing or turned) else []
        fit = min((register(*rims, start) for start in starts), key=lambda fit: fit.miss, default=None)
        if fit is None or (abs(turn) >= CONFIG.near[1] and fit.miss > CONFIG.same):
            return rough
        if fit.unmatched <= CONFIG.unmatched[1]:
            if row in self._turning:
                self._turning[row].left = float(fit.pose[2])
            return PoseError(fit.pose, symmetry or 1, fit.errors)
        if np.isinf(tolerances[1]):  # it may face any way and show other sides, so both estimates must agree
            poses = [rough.pose, *([fit.pose] if fit.unmatched < CONFIG.unmatched[2] else [])]
            return rough._replace(pose=max(poses, key=lambda pose: np.hypot(*(pose - found.slot[:3])[:2])))
        return self._mismatched(found, wanted, row, fit, rough, tolerances)

    def _mismatched(
        self,
        found: Detection,
        wanted: Detection,
        row: int,
        fit: Fit,
        rough: PoseError,
        tolerances: np.ndarray,
    ) -> PoseError:
        """The rims differ. If the object is at its goal in all else, it may need another turn."""
        there = (
            np.hypot(*(fit.pose - found.slot[:3])[:2]) < 2 * tolerances[0]
            and abs(fit.pose[2]) < 2 * tolerances[1]
        )
        if not there and rough.symmetry:
            return rough._replace(pose=fit.pose) if fit.unmatched < CONFIG.unmatched[2] else rough
        turning, gaps = self._turning.get(row, _Turning()), _gaps(found, wanted)
        others = np.where(np.abs(_ANGLES - fit.pose[2]) > 0.45, gaps, np.inf)
        if turning.tries < CONFIG.tries and (
            not rough.symmetry or others.min() < gaps.min() + CONFIG.rival * np.ptp(gaps)
        ):
            self._turning[row] = _Turning(float(_ANGLES[others.argmin()]), turning.tries + 1)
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

        One that shows whole in both pictures is compared by its middle, and any other by its top.
        """
        found, wanted = scene.objects[row], self.goal.objects[k]
        assert scene.segments is not None
        canvas = scene.segments.view.canvas
        if canvas.eye is None or found.top is None or wanted.top is None:
            return wanted.slot[:2]
        sums = cv2.moments(found.mask), cv2.moments(wanted.mask)
        middles = np.array([(each["m10"] / each["m00"], each["m01"] / each["m00"]) for each in sums])
        shown = scene.segments.canvas.to_points(middles, (found.height + wanted.height) / 4)
        tops = canvas.to_points(np.array([found.top, wanted.top]), found.height)
        by_middle, by_top = (there - here for here, there in (shown, tops))
        if found.measured and wanted.measured:
            by_top = wanted.slot[:2] - found.slot[:2]
        crowding = max(self._silhouette(scene, row).crowding, self._silhouette(self.goal, k).crowding)
        trust = np.interp(crowding, CONFIG.crowding, (1, 0))
        return found.slot[:2] + trust * by_middle + (1 - trust) * by_top

    def _silhouette(self, scene: Scene, row: int) -> Silhouette:
        """Kept for as long as the object's mask is."""
        key, found = (scene is self.goal, row), scene.objects[row]
        assert scene.segments is not None
        if key not in self._silhouettes or self._silhouettes[key][0] is not found.mask:
            self._silhouettes[key] = found.mask, Silhouette(found, scene.segments)
        return self._silhouettes[key][1]


def _turn_by_depth(rims: tuple[Silhouette, Silhouette], turn: float) -> float | None:
    """A better turn, if depth rules out both this one and none, as for a handle that shows before its mug."""
    shares = intrusions(*rims, register(*rims, 0.0, turns=False).pose[:2], np.append(_ANGLES, turn))
    slack = max(CONFIG.intruding, CONFIG.rival * np.ptp(shares))  # a box fits either way round, more or less
    if min(shares[-1], shares[len(_ANGLES) // 2]) < shares.min() + slack:
        return None
    smooth = uniform_filter1d(shares[:-1], 3, mode="wrap")
    return float(_ANGLES[(smooth + slack * np.abs(wrap_angle(_ANGLES - turn)) / np.pi).argmin()])


def _gaps(found: Detection, wanted: Detection) -> np.ndarray:
    """The mean square distance between two outlines, after each of `_ANGLES`."""
    ours, theirs = (as_complex(evenly(each.outline, 64) - each.slot[:2]) for each in (found, wanted))
    apart = np.abs((ours * np.exp(1j * _ANGLES[:, None]).astype(np.complex64))[:, :, None] - theirs)
    return np.square(apart.min(1)).mean(1) + np.square(apart.min(2)).mean(1)
