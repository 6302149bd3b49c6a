"""Which objects a stroke could knock over, as far as footprints and heights show it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from slotpush.core.geometry import as_complex, beside
from slotpush.core.tool import Tool
from slotpush.planner.perception.scene import Scene

_SIDES = np.exp(1j * np.pi * np.arange(60) / 60).astype(np.complex64)


@dataclass(frozen=True)
class ToppleConfig:
    slender: float = 4.0  # an object may tip if it is this many times as tall as its lever: half its width
    # Another object may tip it from this many times, and this height, as a bowl's rim does a cup.
    top_heavy: tuple[float, float] = (2.0, 0.05)
    # A stroke is square to its thin side if the lever along the stroke is within this many times the least;
    # and lengthwise if it is this far from square.
    slant: tuple[float, float] = (1.45, np.radians(76))
    # A packet is this many times as long as it is thick. Its belly ends, and its corners begin, at these
    # shares of the way from its middle to an end.
    packet: tuple[float, float, float] = (2.1, 0.33, 0.85)
    long: float = 0.1  # m; where a longer stroke leaves its object is unsure
    berth: float = 4.0  # times its outline's expected error, by which such a stroke passes a slender object
    harmless: float = 0.015  # m that any stroke may go on after it touches
    # A bent object is this many times as long as it is thick, its middle lies this many thicknesses off the
    # line between its ends, and it is at least this many thicknesses tall.
    bent: tuple[float, float, float] = (4.5, 0.5, 0.4)
    least_length: float = 0.1  # m
    # It rolls under a stroke within this angle of its bulge, and this share of its length of its middle.
    rolling: tuple[float, float] = (np.radians(70), 0.2)


@dataclass(frozen=True)
class Toppling:
    scene: Scene
    known: Scene | None = None  # the same objects as they first showed
    config: ToppleConfig = ToppleConfig()

    @cached_property
    def slender(self) -> np.ndarray:
        """(K,): which objects a push may tip. No other object may bump them, since it could at any height."""
        slender = self.scene.each("height") > self.config.slender * self._thinnest
        if self._first:  # a later look may understate a height
            slender[: len(self._first.scene)] |= self._first.slender
        return slender

    @cached_property
    def _first(self) -> "Toppling | None":
        return Toppling(self.known) if self.known else None

    @cached_property
    def top_heavy(self) -> np.ndarray:
        """(K,): which objects another may tip, or roll over."""
        ratio, least = self.config.top_heavy
        tall = self.scene.each("height") > np.maximum(ratio * self._levers.min(1), least)
        return np.asarray(tall | np.isin(np.arange(len(tall)), [k for k, *_ in self._bent]))

    def tips(self, poses: np.ndarray, pushes: np.ndarray, tool: Tool) -> np.ndarray:
        """Which strokes (C, 4) push a slender object at a slant to its thin side, or a packet where it tips.

        Pushed square on, it leans until its base meets the upright rod, and then slides. Pushed lengthwise it
        does not lean. In between, it leans and also slips along the rod, which twists it over a corner.
        A packet's face may bulge, and its corners may be blunt. The rod then meets it high up, and never
        reaches its base. Between those it turns, and so is at a slant once it has gone as far as it is thick.
        """
        tips, harmless, (square, lengthwise) = (
            np.zeros(len(pushes), bool),
            self.config.harmless,
            self.config.slant,
        )
        for k in np.flatnonzero(self.slender):
            start, along = as_complex(pushes), as_complex(pushes[:, 2:] - pushes[:, :2])
            back, turn = np.exp(-1j * np.angle(along)), np.exp(1j * poses[:, k, 2])
            shape = as_complex(self.scene.outlines[k]) * (turn * back)[:, None]
            centre = (as_complex(poses[:, k]) - start) * back
            points = shape + centre[:, None]
            ahead = np.where((np.abs(points.imag) < tool.span) & (points.real > 0), points.real, np.inf)
            depth, lever = np.abs(along) + tool.radius - ahead.min(1), self._thinnest[k]
            thin = _SIDES[self._levers[k].argmin()] * turn * back
            slanted = np.ptp(shape.real, axis=1) / 2 > square * lever
            most, (aspect, belly, corner) = np.where(slanted, harmless, np.inf), self.config.packet
            if self._levers[k].max() > aspect * lever:
                aside = np.abs((shape / thin[:, None]).imag)
                met = aside[np.arange(len(aside)), ahead.argmin(1)] / aside.max(1)
                most = np.select([met < belly, met > corner, slanted], [0, harmless, lever], 2 * lever)
            tips |= (depth > most) & (np.abs(thin.real) > np.cos(lengthwise))
        return tips

    def rams(self, poses: np.ndarray, pushes: np.ndarray, aimed: np.ndarray, tool: Tool) -> np.ndarray:
        """Which long strokes (C, 4) would drive their object into a slender one, if it stayed on the tip."""
        along, rams = as_complex(pushes[:, 2:] - pushes[:, :2]), np.zeros(len(pushes), bool)
        width = self._levers.mean(1)[aimed]
        carried = as_complex(pushes[:, 2:]) + np.exp(1j * np.angle(along)) * (tool.radius + width)
        halfway = (carried + as_complex(poses[np.arange(len(poses)), aimed])) / 2
        for k in np.flatnonzero(self.slender):
            points = as_complex(self.scene.outlines[k]) * np.exp(1j * poses[:, k, 2:])
            gaps = beside(
                points + (as_complex(poses[:, k]) - halfway)[:, None], (carried - halfway)[:, None]
            ).min(1)
            rams |= (gaps < width + self.config.berth * self.scene.objects[k].error) & (aimed != k)
        return rams & (np.abs(along) > self.config.long)

    @cached_property
    def _levers(self) -> np.ndarray:
        """(K, sides): half of each footprint's width in each direction."""
        return np.ptp((as_complex(self.scene.outlines)[..., None] / _SIDES).real, axis=1) / 2

    @cached_property
    def _thinnest(self) -> np.ndarray:
        """(K,): the least levers. A slender object that a push has left rocking seems thicker than it is."""
        levers = self._levers.min(1)
        if self._first:
            rows = np.flatnonzero(self._first.slender)
            levers[rows] = np.minimum(levers[rows], self._first._thinnest[rows])
        return np.asarray(levers)

    def rolls(self, poses: np.ndarray, pushes: np.ndarray) -> np.ndarray:
        """Which strokes (C, 4) push a bent object, such as a banana, from inside its bend.

        If its underside is round, it rests on an arc, and its weight lies close to that arc's middle.
        """
        rolls, (angle, share) = np.zeros(len(pushes), bool), self.config.rolling
        for k, bulge, length in self._bent:
            start, along = as_complex(pushes), as_complex(pushes[:, 2:] - pushes[:, :2])
            outwards = np.abs(np.angle(along / (bulge * np.exp(1j * poses[:, k, 2])))) < angle
            rolls |= outwards & (beside(as_complex(poses[:, k]) - start, along) < share * length)
        return rolls

    @cached_property
    def _bent(self) -> list[tuple[int, complex, float]]:
        """Each such object's row, the direction of its bulge, and its length."""
        (least_aspect, least_sag, least_height), bent = self.config.bent, []
        for k, (found, points) in enumerate(
            zip(self.scene.objects, as_complex(self.scene.outlines), strict=True)
        ):
            axis = np.exp(0.5j * np.angle(np.square(points).sum()))
            along, across = (points / axis).real, (points / axis).imag
            length = float(np.ptp(along))
            if length < self.config.least_length:
                continue
            thickness = cv2.contourArea(found.outline.astype(np.float32)) / length
            sag = -np.polyfit(along / length, across, 2)[0] / 4
            if (
                length > least_aspect * thickness
                and min(abs(sag) / least_sag, found.height / least_height) > thickness
            ):
                bent.append((k, complex(1j * axis * np.sign(sag)), length))
        return bent
