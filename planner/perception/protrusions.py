"""The turn that a small part shows, such as the handle of a mug.

A round body fits its goal's silhouette at any turn, and outweighs its handle in a registration. So this asks
which turns the two pictures rule out. At the true one, each ray along either rim passes through the other
silhouette at some height, and no point of either depth lies where the other saw nothing. That holds for
any shape, so no footprint is needed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from slotpush.core.geometry import rotate, wrap_angle
from slotpush.planner.perception.detection import Detection
from slotpush.planner.perception.registration import ASKEW
from slotpush.planner.perception.segments import Segments, grown, sampled


@dataclass(frozen=True)
class ProtrusionConfig:
    """Areas are in square metres, of what one picture shows and the other rules out."""

    # Metres that a rim misses by anyway; and that of a symmetric thing, whose ends are never quite alike.
    slack: tuple[float, float] = (0.0008, 0.003)
    low: float = 0.06  # m; above this height, a rim may miss by more for standing askew
    most: float = 0.006  # m; no miss counts for more
    above: float = 0.012  # m by which a point of depth must stand over the other picture's surface
    contrast: float = 25.0  # grey levels by which the colours must bear a miss out
    unconfirmed: float = 0.2  # the weight of a miss that they do not
    printed: float = 0.07  # the share of an object's inside that differs, from which it has a print
    evidence: tuple[float, float] = (1.5e-5, 1e-4)  # against a turn; and where a print may mislead the mask
    firm: tuple[float, float] = (6e-5, 2.5e-4)  # the same, from which it is no mere flaw of a mask
    least: float = 0.06  # radians; a registration measures a finer turn better
    prior: float = 3e-5  # that it takes to depart from the footprints' turn by a radian


CONFIG = ProtrusionConfig()
_TURNS = np.radians(np.r_[-180:-48:6, -48:48:3, 48:180:6])
_PAD, _LEVELS = 10, 7  # the segmenter's pixels round a mask; and the heights at which a ray is tried
_CROSS, _BLOCK = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), np.ones((3, 3), np.uint8)


class Told(NamedTuple):
    turn: float
    span: float  # the range of turns that is left open
    firm: bool


class Closeup:
    """One object, at the view's full resolution."""

    def __init__(self, found: Detection, segments: Segments) -> None:
        view = segments.view
        self.canvas, self.centre, self.height = view.canvas, found.slot[:2].astype(float), found.height
        mask = np.maximum(found.mask / found.mask.max(), _faint_parts(found, segments))
        *corner, width, height = cv2.boundingRect((mask > 0.3).view(np.uint8))
        self._corner, size = 2 * (np.array(corner) - _PAD), (2 * (width + 2 * _PAD), 2 * (height + 2 * _PAD))

        def cut(picture: np.ndarray, scale: int, mode: int = cv2.INTER_NEAREST) -> np.ndarray:
            matrix = np.column_stack([np.eye(2), self._corner - (scale - 1) / 2]) / scale
            return cv2.warpAffine(
                picture, matrix, size, None, mode | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
            )

        self.image = cut(view.image, 1).astype(np.float32)
        self.mask = cut(mask, 2, cv2.INTER_LINEAR)
        self.others = cut(grown(segments.others(found.mask), 1).view(np.uint8), 2)  # may hide any part of it
        inside = cv2.resize(self.mask, None, fx=2, fy=2) > 0.5
        possible = (inside | (cv2.resize(self.others, None, fx=2, fy=2) > 0)).view(np.uint8)
        outer, inner = (cv2.distanceTransform(side, cv2.DIST_L2, 5) for side in (1 - possible, possible))
        self._distance = cv2.GaussianBlur(outer - inner, (0, 0), 0.8) * (self.canvas.pitch / 2)
        rings = cv2.findContours(inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        rim = np.vstack(rings)[:, 0].astype(int)
        step = max(3, len(rim) // 200)
        rim = rim[::step]
        self.rim = (rim[self.others[rim[:, 1] // 2, rim[:, 0] // 2] == 0] - 0.5) / 2 + self._corner
        self.spacing = np.full(len(self.rim), step * self.canvas.pitch / 2)
        self.cloud, self.cell, self._surface = np.zeros((0, 3)), 0.0, None
        if view.height_map is not None and found.measured:
            heights = cut(view.height_map, 1)
            pixels = np.argwhere((self.mask > 0.7) & np.isfinite(heights) & (self.others == 0))
            pixels = pixels[:: (step := len(pixels) // 1000 + 1)]
            z = heights[tuple(pixels.T)]
            self.cloud = np.column_stack([self.canvas.to_points(pixels[:, ::-1] + self._corner, z), z])
            self.cell = step * self.canvas.pitch**2
            self._surface = cv2.dilate(np.nan_to_num(heights, nan=9), _BLOCK)

    def read(self, picture: np.ndarray, places: np.ndarray, heights: np.ndarray | float) -> np.ndarray:
        """One of this closeup's pictures, at places (..., N, 2) of the table and these heights."""
        scale = len(picture) // len(self.mask)
        return sampled(picture, (self.canvas.to_pixels(places, heights) - self._corner + 0.5) * scale - 0.5)

    def places(self, height: float) -> np.ndarray:
        """Where each pixel's ray is at this height."""
        return self.canvas.to_points(
            np.indices(self.mask.shape)[::-1].transpose(1, 2, 0) + self._corner, height
        )

    def outside(self, places: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """The metres by which points show outside the silhouette."""
        return self.read(self._distance, places, heights)

    def ruled_out(self, places: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """How many of the points (C, N, 2) lie where the depth saw nothing."""
        if self._surface is None or not len(heights):
            return np.zeros(len(places))
        return np.asarray((heights > self.read(self._surface, places, heights) + CONFIG.above).sum(1))


def _faint_parts(found: Detection, segments: Segments) -> np.ndarray:
    """The pixels of a key or a wire that sticks out of an object, but shows too faintly for its mask."""
    own = found.mask > 0.5 * found.mask.max()
    if segments.faint is None:
        return np.zeros_like(own)
    faint = segments.faint & ~grown(segments.others(found.mask), 2)
    regions = np.asarray(cv2.connectedComponents(faint.view(np.uint8))[1], int)
    joined = faint & np.isin(regions, regions[own])
    return np.asarray(joined & grown(joined & ~grown(own, 2), 2))


def telling_turn(
    now: Closeup, goal: Closeup, pose: np.ndarray, guess: float, symmetric: bool, blind: bool
) -> Told | None:
    """A turn that the pictures allow, if they rule out this pose's.

    Where the goal's picture hides the part, many turns fit. The footprints' `guess` picks one of them, unless
    it is `blind`. Then this is the middle one.
    """
    if not (len(now.rim) and len(goal.rim)):
        return None
    poses = _placed(now, goal, pose[:2], np.array([pose[2], 0.0]), 4)
    confirmed, printed = _changes(now, goal, poses[1, :2] - now.centre)
    evidence = CONFIG.evidence[printed]
    slack = max(CONFIG.slack[bool(symmetric)], ASKEW * (goal.height - CONFIG.low))
    weights = np.stack([confirmed, np.where(confirmed, 1, CONFIG.unconfirmed)])
    (against,), (in_all,) = _areas(now, goal, poses[:1], weights, slack)
    if against < evidence:
        return None
    sure, all_told = _areas(now, goal, _placed(now, goal, poses[1, :2], _TURNS, 2), weights, slack)
    best = (all_told + CONFIG.prior * np.abs(wrap_angle(_TURNS - guess))).argmin()
    plain = (
        abs(_TURNS[best] - pose[2]) > CONFIG.least
        and sure[best] < min(against - evidence, against / 2)
        and all_told[best] < in_all
    )
    firm = bool(against > CONFIG.firm[printed])
    if not (plain and blind):
        return Told(float(_TURNS[best]), 0.0, firm) if plain else None
    worse = np.roll(all_told > all_told[best] + evidence / 2, -best)
    last, first = np.roll(_TURNS, -best)[[worse.argmax() - 1, -worse[::-1].argmax()]]
    span = float((last - first) % (2 * np.pi))
    return Told(float(wrap_angle(first + span / 2)), span, firm)


def _changes(now: Closeup, goal: Closeup, shift: np.ndarray) -> tuple[np.ndarray, bool]:
    """With one picture slid onto the other: which points of both rims differ, and whether the insides do."""
    middle = (now.height + goal.height) / 4
    places = now.places(middle) + shift
    image, mask, others = (goal.read(each, places, middle) for each in (goal.image, goal.mask, goal.others))
    steps = [
        np.abs(a - a.clip(cv2.erode(b, _CROSS), cv2.dilate(b, _CROSS)))
        for a, b in ((now.image, image), (image, now.image))
    ]
    changed = np.maximum.reduce(cv2.split(np.maximum(*steps))) > CONFIG.contrast
    inside = np.minimum(now.mask, mask) > 0.6
    edge = ~inside & grown(np.maximum(now.mask, mask) > 0.3, 2) & (now.others + others == 0)
    parts = cv2.morphologyEx((changed & edge).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    rims = np.vstack([now.canvas.to_points(now.rim, middle), goal.canvas.to_points(goal.rim, middle) - shift])
    confirmed = now.read(grown(parts > 0, 2).view(np.uint8), rims, middle) > 0
    return confirmed, bool((changed & inside).sum() > CONFIG.printed * inside.sum())


def _placed(now: Closeup, goal: Closeup, start: np.ndarray, turns: np.ndarray, rounds: int) -> np.ndarray:
    """Poses (C, 3): for each turn, the place at which the rims stick out least."""
    poses, steps = np.column_stack([np.tile(start, (len(turns), 1)), turns]), 0.001 * np.eye(3)
    for _ in range(rounds):
        here, *beside = np.split(
            _misses(now, goal, np.vstack([poses, poses + steps[0], poses + steps[1]])), 3
        )
        slopes = (np.stack(beside, 1) - here[:, None]) / 0.001
        weighted = slopes * ((here > -0.0003) / (1 + np.square(here / 0.002)))[:, None]
        normal = weighted @ slopes.swapaxes(1, 2) + np.eye(2)
        poses[:, :2] -= np.linalg.solve(normal, weighted @ here.clip(0)[..., None])[..., 0]
    return poses


def _misses(now: Closeup, goal: Closeup, poses: np.ndarray) -> np.ndarray:
    """For poses (C, 3): how far the ray of each point of both rims passes outside the other silhouette."""
    heights = np.linspace(0, max(now.height, goal.height), _LEVELS)[:, None]
    places, turns = poses[:, None, None, :2], poses[:, None, 2:]
    there = rotate(now.canvas.to_points(now.rim, heights) - now.centre, turns) + places
    here = rotate(goal.canvas.to_points(goal.rim, heights) - places, -turns) + now.centre
    return np.hstack([goal.outside(there, heights).min(1), now.outside(here, heights).min(1)])


def _areas(now: Closeup, goal: Closeup, poses: np.ndarray, weights: np.ndarray, slack: float) -> np.ndarray:
    """(W, C): what tells against each pose, for each set of `weights` of the rims' points."""
    places, turns = poses[:, None, :2], poses[:, 2:]
    rims = (_misses(now, goal, poses) - slack).clip(0, CONFIG.most) * np.r_[now.spacing, goal.spacing]
    there = goal.ruled_out(rotate(now.cloud[:, :2] - now.centre, turns) + places, now.cloud[:, 2])
    here = now.ruled_out(rotate(goal.cloud[:, :2] - places, -turns) + now.centre, goal.cloud[:, 2])
    return np.asarray(weights @ rims.T + now.cell * there + goal.cell * here)
