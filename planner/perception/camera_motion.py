"""Notice a bumped camera from the table's own grain, which then shifts as a whole.

Light, objects and their shadows change the picture in other ways. Where the table has no grain, the objects
that were left alone show it.
"""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from scipy import fft

from slotpush.planner.perception.scene import Scene
from slotpush.planner.perception.segments import Segments
from slotpush.planner.perception.tracking import Tracker
from slotpush.planner.plan import Code, Refusal


@dataclass(frozen=True)
class MotionConfig:
    """Lengths are in the canvas's pixels."""

    tiles: int = 3  # along each side
    least_tiles: int = 4  # must agree on a motion
    least_shift: float = 2.0
    distinct: float = 5.5  # a tile's best match counts from this many deviations above its others
    agreement: float = 2.0
    common: tuple[float, float] = (0.006, 0.05)  # metres by which objects may all seem to shift
    same_area: float = 0.12  # a mask that changes by more than this share has traded pixels with a neighbour


class CameraWatch:
    """It remembers the table as the first frame showed it."""

    def __init__(self, calibrated: bool) -> None:
        self._calibrated = calibrated
        self._grain: Grain | None = None

    def check_grain(self, segments: Segments, tracker: Tracker) -> None:
        """Against the first frame that was planned on and, at a goal's first look, against its image."""
        grain, goal = Grain(segments), tracker.known.segments if tracker.last is None else None
        if tracker.last is None and not self._calibrated:
            self._grain = None  # with no calibration to outlive it, each goal may come with another camera
        shift, since = grain.shift_from(self._grain) if self._grain else None, "the first frame"
        if shift is None and (tracker.last is None or self._grain is None):
            self._grain = grain
        if not shift and goal is not None:
            shift, since = grain.shift_from(Grain(goal)), "the goal image"
        if shift:
            raise _moved(shift, since, segments.coverage + segments.foreign < 0.5)

    def check_objects(self, scene: Scene, tracker: Tracker) -> None:
        assert scene.segments is not None
        if self._calibrated and tracker.expected and (shift := common_shift(scene, tracker.expected)):
            raise _moved(shift, "the last frame", scene.segments.coverage > 0.5)


def _moved(shift: float, since: str, pixels: np.ndarray) -> Refusal:
    return Refusal(
        Code.CAMERA_MOVED,
        f"The camera or the table has moved: the picture has shifted by {1000 * shift:.0f} mm since "
        f"{since}. Calibrate again, load the planner anew, and take a new goal image.",
        pixels,
    )


class Grain:
    """The fine texture of the bare table, as a spectrum for each tile."""

    config = MotionConfig()

    def __init__(self, segments: Segments) -> None:
        view, count = segments.view, self.config.tiles
        grey = cv2.cvtColor(view.image, cv2.COLOR_RGB2GRAY).astype(np.float32)
        fine = cv2.blur(grey, (2, 2)) - cv2.blur(grey, (8, 8))
        covered = cv2.resize(np.maximum(segments.coverage, segments.foreign), grey.shape[::-1]) > 0.2
        covered |= False if view.unseen is None else view.unseen
        fine[cv2.dilate(covered.view(np.uint8), np.ones((13, 13), np.uint8)) > 0] = 0
        self._pitch, self._shape = view.canvas.pitch, tuple(_fast_size(n // count) for n in grey.shape)
        self._spectra = None
        if np.count_nonzero(fine[::4, ::4]) > 0.05 * fine[::4, ::4].size:
            # Clipped, or the edge of one shadow would outweigh all the grain.
            limit = 2 * np.abs(fine[::4, ::4]).mean()
            tiles = fine[: count * self._shape[0], : count * self._shape[1]].clip(-limit, limit)
            self._spectra = fft.rfft2(tiles.reshape(count, self._shape[0], count, -1).swapaxes(1, 2)).reshape(
                count**2, self._shape[0], -1
            )

    def shift_from(self, earlier: "Grain") -> float | None:
        """Metres by which the table seems to have moved; None if the two pictures do not tell."""
        if self._spectra is None or earlier._spectra is None or self._shape != earlier._shape:
            return None
        config, sides = self.config, np.array(self._shape)
        product = self._spectra * earlier._spectra.conj()
        # Half whitened, which keeps a regular pattern from matching at every period.
        match = fft.irfft2(product / np.sqrt(np.abs(product) + 1e-6), self._shape).reshape(len(product), -1)
        peaks, noise = match.max(1), config.distinct * match.std(1)
        rows, columns = (
            (np.stack(np.unravel_index(match.argmax(1), self._shape), 1) + sides // 2) % sides - sides // 2
        ).T
        shifts = columns + 1j * rows
        still = (peaks > noise) & ((np.abs(shifts) < config.least_shift) | (match[:, 0] > 0.7 * peaks))
        moved = np.flatnonzero((peaks > noise) & ~still)
        places = moved % config.tiles * sides[1] + 1j * (moved // config.tiles) * sides[0]
        for a, b in combinations(range(len(moved)), 2):
            twist = (shifts[moved[b]] - shifts[moved[a]]) / (places[b] - places[a])
            agreed = (
                np.abs(shifts[moved[a]] + twist * (places - places[a]) - shifts[moved]) <= config.agreement
            )
            if agreed.sum() >= max(config.least_tiles, still.sum() + 1):
                return float(np.abs(shifts[moved[agreed]]).mean() * self._pitch)
        return 0.0 if still.sum() >= 2 else None


def _fast_size(most: int) -> int:
    """Of a tile's side. Its spectrum takes a third of the time of an awkward size's."""
    return next(size for size in range(most, 0, -1) if cv2.getOptimalDFTSize(size) == size)


def common_shift(scene: Scene, expected: Scene) -> float:
    """Metres by which all objects that no push reached have shifted alike, if two or more have; else 0."""
    assert scene.segments is not None
    pairs = [
        (now, then)
        for now, then in zip(scene.objects, expected.objects, strict=False)
        if not (now.hidden or then.hidden or then.disturbed)
        and abs(now.mask.sum() / then.mask.sum() - 1) < Grain.config.same_area
    ]
    if len(pairs) < 2:
        return 0.0
    sums = [[cv2.moments(found.mask) for found in pair] for pair in pairs]
    centres = np.array([[(m["m10"] + 1j * m["m01"]) / m["m00"] for m in pair] for pair in sums])
    shifts, (least, most) = (centres[:, 0] - centres[:, 1]) * scene.segments.canvas.pitch, Grain.config.common
    size = float(abs(shifts.mean()))
    return size if least < size < most and np.abs(shifts - shifts.mean()).max() < 0.25 * size else 0.0
