"""An object's pose error, from laying its silhouette on its own in the goal's picture.

Two footprints that were guessed apart each have their own errors. Near the goal both pictures show the same
sides of the object, so one rim can be moved onto the other, and what is unknown of the shape cancels.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.geometry import as_complex, depth_in, rotate
from slotpush.planner.perception.detection import Detection
from slotpush.planner.perception.segments import Segments, grown, sampled


@dataclass(frozen=True)
class RegistrationConfig:
    """Lengths are in metres, across the line of sight."""

    points: int = 120  # of a rim, at most
    rounds: int = 6  # at most
    settled: tuple[float, float] = (1e-4, 2e-3)  # a step that ends them; and in radians
    noise: float = 0.001  # of a point of a rim. One that misses by much more counts for little
    independent: float = 24.0  # a rim's points err together, and are worth this many
    crowded: float = 0.1  # the weight of a point beside something else, which may hide the true rim
    prior: tuple[float, float] = (0.008, 0.3)  # how far off the footprints' estimate may be; and in radians
    gap: float = 0.004  # a point that misses by more than this is on a part that the other picture lacks


CONFIG = RegistrationConfig()
ASKEW = 0.04  # the share of its height by which a symmetric thing's top may shift when it is turned round
_FINE, _PAD = 4, 12  # a rim is traced at this many times a mask's resolution, with these pixels round it


class Fit(NamedTuple):
    pose: np.ndarray  # the x and y that the object's centroid must take, and its turn
    errors: np.ndarray  # how far off that is expected to be, in metres and in radians
    unmatched: float  # the share of the rims that have no counterpart
    miss: float  # metres between the rims, on average


class Silhouette:
    """Far from its goal, an object needs only `crowding`, so the rest is worked out when it is asked for."""

    def __init__(self, found: Detection, segments: Segments) -> None:
        self.canvas, self.centre = segments.canvas, found.slot[:2].astype(float)
        left, top, width, height = cv2.boundingRect((found.mask > 0.3 * found.mask.max()).view(np.uint8))
        box, self._corner = (
            np.s_[top : top + height + 2 * _PAD, left : left + width + 2 * _PAD],
            (left - _PAD, top - _PAD),
        )
        mask = np.pad(found.mask, _PAD)[box]
        inside = (cv2.resize(mask, None, fx=_FINE, fy=_FINE) > 0.5 * mask.max()).view(np.uint8)
        others = np.pad(segments.others(found.mask), _PAD, constant_values=True)[box]
        self._crowded = grown(others, 2).astype(np.float32)
        rim = np.vstack(cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])[:, 0]
        pixels = (rim[:: len(rim) // CONFIG.points + 1] + 0.5) / _FINE - 0.5 + self._corner
        self._found, self._inside, self._pixels, self.measured = found, inside, pixels, found.measured
        self.free = sampled(self._crowded, pixels - self._corner) < 0.5
        self.crowding = 1 - float(self.free.mean())

    @cached_property
    def heights(self) -> np.ndarray:
        return _heights(self._found, self._pixels, self.canvas)

    @cached_property
    def points(self) -> np.ndarray:
        return self.canvas.to_points(self._pixels, self.heights) - self.centre

    @cached_property
    def offsets(self) -> np.ndarray:
        return self.read(self._pixels)[0]

    @cached_property
    def _distance(self) -> np.ndarray:
        sides = 1 - self._inside, self._inside
        outer, inner = (cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in sides)
        return cv2.blur(outer - inner, (3, 3)) * (self.canvas.pitch / _FINE)

    def read(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At pixels (..., 2): the distance outside the rim, and whether nothing else shows near."""
        local = pixels - self._corner
        return sampled(self._distance, (local + 0.5) * _FINE - 0.5), sampled(self._crowded, local) < 0.5


def _heights(found: Detection, pixels: np.ndarray, canvas: Canvas) -> np.ndarray:
    """Where each pixel's ray grazes the prism on the object's footprint."""
    if canvas.eye is None:
        return np.zeros(len(pixels))
    levels = np.linspace(0, found.height, 13)
    apart = np.maximum(-depth_in(found.outline, as_complex(canvas.to_points(pixels[:, None], levels))), 0)
    weights = np.exp((apart.min(1, keepdims=True) - apart) / CONFIG.noise)
    return weights @ levels / weights.sum(1)


def register(now: Silhouette, goal: Silhouette, turn: float, turns: bool = True) -> Fit:
    """Gauss-Newton on both rims at once, from the footprints' estimate of the place and this `turn`.

    Unless it `turns`, only the place is fitted.
    """
    first = pose = np.array([*goal.centre, turn])
    steps, prior = np.diag([0.001, 0.001, 0.02]), np.diag(1 / np.square(np.repeat(CONFIG.prior, (2, 1))))
    prior[2, 2] *= 1 if turns else 1e9
    for round_ in range(CONFIG.rounds):
        misses, free = _misses(now, goal, pose + np.vstack([np.zeros(3), steps, -steps]))
        slopes = (misses[1:4] - misses[4:]) / (2 * steps.diagonal()[:, None])
        scale = CONFIG.noise * max(4 - round_, 1.5)
        weights = np.where(free[0], 1, CONFIG.crowded) / (1 + np.square(misses[0] / scale))
        weights *= CONFIG.independent / len(weights) / CONFIG.noise**2
        information = (slopes * weights) @ slopes.T + prior
        step = np.linalg.solve(information, slopes @ (weights * misses[0]) + prior @ (pose - first))
        pose, misses, free = pose - step, misses[0] - step @ slopes, free[0]
        if round_ > 1 and (np.abs(step) < np.repeat(CONFIG.settled, (2, 1))).all():
            break
    else:
        (misses,), (free,) = _misses(now, goal, pose[None])
    variances = np.linalg.inv(information).diagonal()
    # Without depth a flat bottle can pass for a round one, so what does not turn gets no allowance.
    gap = max(CONFIG.gap, ASKEW * goal.heights.max() * (turns or now.measured))
    unmatched = (np.abs(misses[free]) > gap).sum() / len(free)
    miss = float(
        np.average(np.minimum(np.abs(misses), CONFIG.gap), weights=np.where(free, 1, CONFIG.crowded))
    )
    return Fit(pose, np.sqrt([variances[:2].sum(), variances[2]]), float(unmatched), miss)


def _misses(now: Silhouette, goal: Silhouette, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For poses (C, 3): how far each point of both rims lies from the other rim, and whether it is free."""
    places, turns = poses[:, None, :2], poses[:, 2:]
    there = goal.canvas.to_pixels(rotate(now.points, turns) + places, now.heights)
    here = now.canvas.to_pixels(rotate(goal.points + goal.centre - places, -turns) + now.centre, goal.heights)
    (ahead, clear), (back, also) = goal.read(there), now.read(here)
    return np.hstack([ahead - now.offsets, back - goal.offsets]), np.hstack(
        [clear & now.free, also & goal.free]
    )
