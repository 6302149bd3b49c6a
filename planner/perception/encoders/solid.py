"""The encoder of a version 2 bundle: a segmenter, and then a glimpse of each slot that
gives its footprint.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import cv2
import numpy as np
from scipy.special import expit

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import HEIGHT_SCALE, HEIGHTS, STRIDE, View, Window
from slotpush.core.encoding.slot_layout import SIZE, SlotLayout
from slotpush.core.geometry import rotate
from slotpush.core.setup import Setup
from slotpush.planner.bundles import Graph
from slotpush.planner.perception import walls
from slotpush.planner.perception.depth import check_registration
from slotpush.planner.perception.detection import CONFIDENT, Detection, overlap, trace
from slotpush.planner.perception.encoders.grouping import Grouping
from slotpush.planner.perception.encoders.interface import NEIGHBOURS, Segments, bodies, finite, touch


@dataclass(frozen=True)
class SolidConfig:
    margin: float = 0.03  # m of table that a calibrated view shows round the workspace
    # An object this many metres tall at the edge leans out of the workspace, but not out of the view.
    headroom: float = 0.13
    most_lean: float = 0.2  # m; the cap on that, for a low camera
    glimpses: int = 3  # at most, until a window fits its footprint
    least_lean: float = 0.45  # at this lean, parallax and the network's guess say as much of a height
    gain: float = 1.3  # the footprint is hedged towards the top, so their distance understates the rise
    settled: float = 0.13  # the share of a window by which the next may differ from it
    sharp: float = 0.0015  # m; a reading that is off by less is kept while its pixels stay
    same: tuple[int, float] = (9, 0.05)  # within so many grey levels, and its mask within this share
    overlap: float = 0.3  # two footprints that share this much of the smaller are one object
    collision: float = 0.06  # and from this much, they are if one footprint accounts for both masks
    doubtful: float = 0.085  # a slot with more blur than this may be a part of its neighbour
    surer: float = 0.85  # it is, if the two together have no more than this share of their blur
    # A part of a mask that its footprint leaves over is another object from this share.
    unexplained: float = 0.15


class SolidEncoder:
    config = SolidConfig()

    def __init__(
        self, graphs: Mapping[str, Graph], manifest: Mapping[str, Any], layout: SlotLayout, setup: Setup
    ) -> None:
        self._graphs, self._group = graphs, Grouping()
        finest, coarsest = manifest["image"]["pitch"]
        self._pitch = float(np.clip(2 * setup.workspace.half.max() / 256, finest, coarsest))
        self.canvas = self._canvas(setup)

    def _canvas(self, setup: Setup) -> Canvas:
        """With a calibration it is turned so that objects lean upwards, and has room for them to."""
        if setup.calibration is None:
            return Canvas(self._shape(2 * setup.workspace.half), self._pitch)
        x, y, z = setup.calibration.camera_position.tolist()
        turn, config = np.pi / 2 * round(np.arctan2(x, -y) / (np.pi / 2)), self.config
        corners = setup.workspace.corners
        lean = ((corners - (x, y)) * config.headroom / (z - config.headroom)).clip(
            -config.most_lean, config.most_lean
        )
        shown = rotate(np.vstack([corners + np.sign(corners) * config.margin, corners + lean]), -turn)
        right, up = rotate((shown.min(0) + shown.max(0)) / 2, turn).tolist()
        return Canvas(
            self._shape(np.ptp(shown, axis=0) - config.margin), self._pitch, (right, up), turn, 0.0, (x, y, z)
        )

    def _shape(self, size: np.ndarray) -> tuple[int, int]:
        columns, rows = (np.ceil(size / self._pitch / (2 * STRIDE) - 1e-6).astype(int) * 2 * STRIDE).tolist()
        return rows, columns

    def canvas_about(self, radius: float) -> Canvas:
        return Canvas(self._shape(np.full(2, 2 * radius + 0.06)), self._pitch)

    def at_height(self, found: Detection, height: float) -> Detection:
        """A top is seen more exactly than a height, so a height that is known places the object better."""
        if found.top is None or not np.isfinite(height):
            return found
        slot = np.r_[self.canvas.to_points(found.top, height), found.slot[2:]].astype(np.float32)
        return replace(found, slot=slot, outline=found.outline + (slot - found.slot)[:2], height=height)

    def segment(self, view: View, careful: bool = False) -> Segments:
        geometry = view.geometry()
        maps = [self._maps(view.image, geometry)]
        if careful:
            maps.append(self._mirrored_maps(view.image, geometry, 1))
        if careful and view.canvas.eye is None:
            maps.append(self._mirrored_maps(view.image, geometry, 0))
        coverage, right, down, foreign, unsafe, heights, scatter = np.mean(maps, 0)
        masks = self._group(expit(coverage), np.stack([right, down]), np.exp(scatter.clip(max=3)))
        return Segments(
            view, masks, expit(foreign), expit(unsafe), heights * (2 * HEIGHT_SCALE * view.canvas.pitch)
        )

    def _maps(self, image: np.ndarray, geometry: np.ndarray) -> np.ndarray:
        features = self._graphs["backbone"](image[None]) if "backbone" in self._graphs else []
        halved = cv2.resize(image, None, fx=0.5, fy=0.5)[None]
        if geometry[4].any():
            by_color = self._graphs["encoder"](
                halved, geometry[None] * (np.arange(len(geometry)) < 3)[:, None, None], *features
            )[0][0]
            heights = np.where(geometry[4], geometry[3], np.nan) * (2 * HEIGHT_SCALE * self._pitch)
            check_registration(heights, np.maximum(by_color[0], by_color[3]) > 0, 2 * self._pitch)
        return finite(self._graphs["encoder"](halved, geometry[None], *features))[0][0]

    def _mirrored_maps(self, image: np.ndarray, geometry: np.ndarray, axis: int) -> np.ndarray:
        geometry = np.flip(geometry, axis + 1).copy()
        geometry[1 - axis] *= -1
        maps = np.flip(self._maps(np.flip(image, axis).copy(), geometry), axis + 1)
        maps[2 - axis] *= -1
        return maps

    def detect(self, segments: Segments, careful: bool = False) -> list[Detection]:
        found = self._parted(
            self._joined(self.describe(segments, careful), segments, careful), segments, careful
        )
        found.sort(key=lambda thing: thing.blur - thing.confidence)
        return [
            d
            for i, d in enumerate(found)
            if all(overlap(better, d) < self.config.overlap for better in found[:i])
        ]

    def _joined(self, found: list[Detection], segments: Segments, careful: bool) -> list[Detection]:
        """Slots that touch are one object if they claim one footprint, or if together
        they make a surer one.
        """
        config, pairs, tried = self.config, list(combinations(found, 2)), 0
        while pairs and tried < 2 * len(found):
            a, b = pairs.pop()
            if a not in found or b not in found or not touch(a, b):
                continue
            shared = overlap(a, b)
            same, collide = shared > config.overlap, shared > config.collision
            piece = not (a.is_object and b.is_object)
            if not (collide or piece or max(a.blur, b.blur) > config.doubtful):
                continue
            (whole,), tried = self._glimpse(segments, [a.mask + b.mask], careful), tried + 1
            covered = self._beyond(whole, segments).sum() < config.unexplained * min(
                a.mask.sum(), b.mask.sum()
            )
            if same or (covered and whole.is_object and (collide or self._is_surer(whole, a, b))):
                found = [thing for thing in found if thing not in (a, b)]
                pairs += [(thing, whole) for thing in found]
                found.append(whole)
        return found

    def _is_surer(self, whole: Detection, *parts: Detection) -> bool:
        config, (base, upper) = self.config, sorted(parts, key=lambda part: part.blur)
        if whole.blur < config.surer * (base.blur * upper.blur) ** 0.5:
            return True
        if not (base.is_object and upper.is_object):
            return whole.blur < max([config.doubtful, *(part.blur for part in parts if part.is_object)])
        # The upper part of a tall thing passes for a blurred object behind it.
        same_footprint = min(overlap(whole, base), base.slot[SIZE] / whole.slot[SIZE]) > config.surer
        return bool(same_footprint and whole.blur < upper.blur and whole.height > base.height)

    def _parted(self, found: list[Detection], segments: Segments, careful: bool) -> list[Detection]:
        """What a slot's footprint does not account for gets a slot of its own."""
        kept = []
        for thing in found:
            beyond, least, parts = (
                self._beyond(thing, segments),
                self.config.unexplained * thing.mask.sum(),
                [],
            )
            parted = thing.is_object and least < beyond.sum() < thing.mask.sum() - least
            if parted and (rest := [body for body in bodies(beyond) if body.sum() > least]):
                parts = self._glimpse(segments, [thing.mask - sum(rest), *rest], careful)
            kept += parts if parts and all(part.confidence > CONFIDENT for part in parts) else [thing]
        return kept

    def _beyond(self, found: Detection, segments: Segments) -> np.ndarray:
        return found.mask * (1 - cv2.dilate(found.silhouette(segments.canvas).view(np.uint8), NEIGHBOURS))

    def _height(self, guessed: float, window: Window, offset: np.ndarray, lean: np.ndarray) -> float:
        """The network's guess, mixed with what parallax says: a top that lies past its
        footprint is higher.
        """
        doubt = self.config.least_lean**2
        rise = ((guessed - window.height) * doubt - self.config.gain * offset @ lean) / (doubt + lean @ lean)
        return float(np.clip(window.height + rise, *HEIGHTS))

    def describe(self, segments: Segments, careful: bool = False) -> list[Detection]:
        return self._glimpse(segments, segments.masks, careful)

    def _unchanged(self, segments: Segments, mask: np.ndarray) -> Detection | None:
        """A sharp reading of the same mask, on the same pixels. A push leaves most objects so."""
        config, peak = self.config, np.unravel_index(mask.argmax(), mask.shape)
        old = next((old for old in segments.earlier if old.mask[peak] > 0.5), None)
        if old is None or old.picture is None or old.error > config.sharp or old.confidence <= CONFIDENT:
            return None
        left, top, width, height = cv2.boundingRect((mask + old.mask > 0.1).view(np.uint8))
        near = np.s_[
            2 * max(top - 1, 0) : 2 * (top + height + 1), 2 * max(left - 1, 0) : 2 * (left + width + 1)
        ]
        now, then = (cv2.blur(picture[near], (2, 2)) for picture in (segments.view.image, old.picture))
        same = (
            cv2.absdiff(now, then).max() <= config.same[0]
            and np.abs(mask - old.mask).sum() < config.same[1] * mask.sum()
        )
        return replace(old, mask=mask, hidden=False, disturbed=False) if same else None

    def _glimpse(self, segments: Segments, masks: Sequence[np.ndarray], careful: bool) -> list[Detection]:
        """Glimpse each mask, and again about the footprint and at the height that this gives."""
        view, everything = segments.view, np.maximum(segments.coverage, segments.foreign)
        oblique = view.canvas.eye is not None
        found = {row: kept for row, mask in enumerate(masks) if (kept := self._unchanged(segments, mask))}
        windows = {
            row: Window.guessed(mask, float((mask * segments.heights).sum() / mask.sum()), segments.canvas)
            for row, mask in enumerate(masks)
            if row not in found
        }
        for attempt in range(self.config.glimpses):
            if not windows:
                break
            glimpses = np.stack(
                [w.glimpse(view, masks[row], (everything - masks[row]).clip(0)) for row, w in windows.items()]
            )
            places = np.array([(w.x, w.y, w.turn, w.half, w.height) for w in windows.values()], np.float32)
            # The graph pools a window's glimpses, of which the second is mirrored.
            both = careful or (oblique and attempt > 0)
            glimpses = np.stack([glimpses, glimpses[..., ::-1]], 1) if both else glimpses[:, None]
            outputs = finite(self._graphs["glimpse"](glimpses, places))
            for (row, window), read in zip(list(windows.items()), zip(*outputs, strict=True), strict=True):
                slot, footprint, offset, height, error, pattern, identity, confidence, descriptor = read
                outline = trace(footprint, window.canvas) + offset
                height = self._height(float(height), window, offset, view.canvas.lean(slot[:2]))
                # Both halves of the encoder must believe in it.
                shown = np.sort(segments.coverage[masks[row] >= 0.5 * masks[row].max()])
                belief = shown[3 * len(shown) // 4]
                confidence = float(confidence * belief) * bool(footprint.max() > 0.5)
                found[row] = Detection(
                    slot,
                    identity,
                    outline,
                    masks[row],
                    float(height),
                    float(error),
                    confidence,
                    descriptor,
                    pattern[0] + 1j * pattern[1],
                    walls.hues(view, masks[row], outline - offset, window.height) if oblique else None,
                    view.canvas.to_pixels(slot[:2] - offset, window.height),
                    view.image,
                )
                windows[row] = better = Window.around(outline, float(height), view.canvas)
                lean = np.linalg.norm(view.canvas.lean(slot[:2])) * (better.height - window.height)
                change = np.abs(
                    [better.x - window.x, better.y - window.y, better.half - window.half, 2 * lean]
                ).max()
                if confidence < 0.05 or (
                    change < self.config.settled * window.half and (attempt or not oblique)
                ):
                    del windows[row]
        return [found[row] for row in range(len(masks))]
