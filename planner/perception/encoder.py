"""A bundle's encoder: a segmenter, and then a glimpse of each slot that gives its footprint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.special import expit

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import HEIGHT_SCALE, HEIGHTS, SIDE, View, Window
from slotpush.core.encoding.slot_layout import SlotLayout
from slotpush.core.setup import Setup
from slotpush.planner.bundles import Graph
from slotpush.planner.perception.depth import check_registration, measured_height, solid_points
from slotpush.planner.perception.detection import Detection, evenly, palette, polygon, trace
from slotpush.planner.perception.hazards import raised_above
from slotpush.planner.perception.occlusion import rejoined
from slotpush.planner.perception.segments import LEAST_AREA, Segments, finite, grown
from slotpush.planner.perception.slots import Grouping
from slotpush.planner.perception.views import framing, whole_shape


@dataclass(frozen=True)
class GlimpseConfig:
    glimpses: int = 3  # at most, until a window fits its footprint
    settled: tuple[float, float] = (0.25, 0.13)  # the share by which the next may differ: at first, and later
    least_lean: float = 0.45  # at this lean, parallax and the network's guess say as much of a height
    gain: float = 1.3  # the footprint is hedged towards the top, so their distance understates the rise
    typical: float = 0.001  # square metres that show. The odds of an object are scaled by its share of that
    odds: tuple[float, float] = (0.25, 3.0)  # within these bounds
    # A glimpse may take a black thing for a shadow. Once the segmenter's own odds pass these, they count
    # with this power, and up to this factor.
    solid: tuple[float, float, float] = (32.0, 1.5, 12.0)
    standing: float = 1.5  # times the depth's noise floor, from which a height earns the upper bound
    possible: float = 0.25  # a place that is this likely to be part of a footprint is not landed on


TOP_DOWN_PIXELS = 352  # from above, only the pixels part a thin object from its neighbour: no wall shows
THIN = 0.024  # m
LEVELS = np.array([0.5, 0.35, 0.65, 0.2, 0.8, 0.05, 0.95])  # of its object's height, at which a part may be
BEYOND = 0.004  # m; a point of depth that is nearer a footprint may be its side's, and noisy
# How likely a seam must be to keep two slots apart: from above, from an angle, and with depth. From above, a
# T or a cross looks like bars that touch. The last is the most that it need be when the count is known.
SEAMS = {False: (0.6, 0.45, 0.55, 0.35), True: (0.3, 0.62, 0.7, 0.42)}  # without the backbone, and with it
SURER = 0.25  # and this much more, if that leaves too many objects
# A seam in a pile is a close call, on which the mirror image errs in other places. From this many pixels of
# seam, both are read.
PILED_SEAMS = 150
PILES = (3, 3, 5)  # slots that touch, from which they are taken to be a pile. Depth shows the seams of a few


class SlotEncoder:
    config = GlimpseConfig()

    def __init__(self, graphs: Mapping[str, Graph], manifest: Mapping[str, Any], setup: Setup) -> None:
        self._graphs, self._layout = graphs, SlotLayout(**manifest["slot"]["layout"])
        pixels = TOP_DOWN_PIXELS if setup.calibration is None else 256
        self._pitch = float(np.clip(2 * setup.workspace.half.max() / pixels, *manifest["image"]["pitch"]))
        self.canvas = self._canvas(setup)
        # A second glimpse gains about 0.3 mm, which is worth its time only beside a backbone's.
        self._hasty = setup.calibration is not None and "backbone" not in graphs

    def _canvas(self, setup: Setup) -> Canvas:
        """The backbone takes one size of picture, and sees best when the workspace fills it."""
        canvas, size = framing(setup)
        if "backbone" in self._graphs:
            return replace(canvas, shape=(SIDE, SIDE), pitch=max(float(size.max()) / SIDE, 0.00125))
        pitch = max(float(size.max()) / SIDE, self._pitch)
        return replace(canvas, shape=whole_shape(size / pitch), pitch=pitch)

    def canvas_about(self, radius: float) -> Canvas:
        return Canvas(whole_shape(np.full(2, 2 * radius + 0.06) / self._pitch), self._pitch)

    def at_height(self, found: Detection, height: float) -> Detection:
        """A top is seen more exactly than a height, so a height that is known places the object better."""
        if found.top is None or not np.isfinite(height):
            return found
        slot = np.r_[self.canvas.to_points(found.top, height), found.slot[2:]].astype(np.float32)
        return replace(found, slot=slot, outline=found.outline + (slot - found.slot)[:2], height=height)

    def segment(self, view: View, check_depth: bool = False, count: int | None = None) -> Segments:
        features = self._features(view.image)
        if check_depth and view.height_map is not None:
            by_color = self._maps(view.image, replace(view, height_map=None).geometry(), features)
            check_registration(view, np.maximum(by_color[0], by_color[3]) > 0)
        maps = self._maps(view.image, view.geometry(), features)
        if ((maps[0] > 0) & (maps[7] > 0)).sum() > PILED_SEAMS:
            maps = (maps + self._mirrored_maps(view)) / 2
        coverage, foreign, unsafe, seams = expit(maps[[0, 3, 4, 7]])
        parts = _mere_parts(foreign, coverage, view)
        coverage, foreign = np.minimum(coverage + foreign * parts, 1), foreign * ~parts
        shown = 0 if view.canvas.eye is None else 1 if view.height_map is None else 2
        seam, counted = SEAMS[bool(features)][shown], SEAMS[bool(features)][-1]
        group = Grouping(seam=min(seam, counted) if count else seam, pile=PILES[shown])
        masks = group(coverage, maps[1:3], np.exp(maps[6].clip(max=3)), seams)
        heights = maps[5] * (2 * HEIGHT_SCALE * view.canvas.pitch)
        faint = coverage > group.faint
        masks = rejoined(masks, view)
        return Segments(view, masks, foreign, unsafe, heights, seams, seam + SURER, faint, maps[1:3])

    def _features(self, image: np.ndarray) -> list[np.ndarray]:
        return self._graphs["backbone"](image[None]) if "backbone" in self._graphs else []

    def _maps(self, image: np.ndarray, geometry: np.ndarray, features: list[np.ndarray]) -> np.ndarray:
        return np.asarray(finite(self._graphs["encoder"](image[None], geometry[None], *features))[0][0])

    def _mirrored_maps(self, view: View) -> np.ndarray:
        """Of the view's mirror image, and mirrored back. The lean and the votes change their sign along x."""
        image, geometry = view.image[:, ::-1].copy(), view.geometry()[..., ::-1].copy()
        geometry[0] *= -1
        maps = self._maps(image, geometry, self._features(image))[..., ::-1]
        maps[1] *= -1
        return maps

    def describe(self, segments: Segments, masks: Sequence[np.ndarray]) -> list[Detection]:
        """Glimpse each mask, and again about the footprint and at the height that this gives."""
        view, everything = segments.view, np.maximum(segments.coverage, segments.foreign)
        clouds = [solid_points(view, mask, (everything - mask).clip(0)) for mask in masks]
        measured = [measured_height(view, mask) for mask in masks]
        windows = {
            row: Window.guessed(
                mask, height or float((mask * segments.heights).sum() / mask.sum()), segments.canvas
            )
            for row, (mask, height) in enumerate(zip(masks, measured, strict=True))
        }
        views = [_set_off(segments, mask) for mask in masks]
        found: dict[int, Detection] = {}
        omitted = [np.zeros((0, 2)) for _ in masks]
        for attempt in range(self.config.glimpses):
            if not windows:
                break
            glimpses = np.stack(
                [w.glimpse(views[k], masks[k], (everything - masks[k]).clip(0)) for k, w in windows.items()]
            )
            places = np.array([(w.x, w.y, w.turn, w.half, w.height) for w in windows.values()], np.float32)
            # The graph pools a window's glimpses, of which the second is mirrored.
            glimpses = np.stack([glimpses, glimpses[..., ::-1]], 1) if attempt else glimpses[:, None]
            certain = np.stack([window.marked(omitted[row]) for row, window in windows.items()])
            certain *= view.canvas.eye is not None  # or such a part may be a wall that shows beside the top
            outputs = finite(self._graphs["glimpse"](glimpses, places, certain))
            for (row, window), read in zip(list(windows.items()), zip(*outputs, strict=True), strict=True):
                thing = self._detection(segments, masks[row], window, measured[row], read)
                # The network is apt to leave out a handle or a prong, which the frame plainly shows.
                parts = _thin_parts(thing, segments), _parts_beyond(thing, clouds[row])
                omitted[row] = np.vstack([omitted[row], *parts])
                shown = np.vstack([clouds[row], omitted[row]])
                found[row] = replace(thing, extent=np.vstack([thing.extent, shown]))
                windows[row] = better = Window.around(
                    np.vstack([thing.outline, shown]), thing.height, view.canvas
                )
                lean = np.linalg.norm(view.canvas.lean(thing.slot[:2])) * (better.height - window.height)
                change = better.x - window.x, better.y - window.y, better.half - window.half, 2 * lean
                enough = attempt or (self._hasty and not len(omitted[row]))
                settled = np.abs(change).max() < self.config.settled[bool(attempt)] * window.half
                if thing.confidence < 0.05 or (enough and settled):
                    del windows[row]
        return [
            replace(
                found[row],
                palette=palette(view.image, mask),
                confidence=min(found[row].confidence, segments.solidity(mask)),
            )
            for row, mask in enumerate(masks)
        ]

    def _detection(
        self,
        segments: Segments,
        mask: np.ndarray,
        window: Window,
        measured: float | None,
        read: Sequence[Any],
    ) -> Detection:
        slot, shape, offset, guess, error, pattern, identity, real, descriptor, footprint, ceiling = read
        canvas, doubt = segments.view.canvas, self.config.least_lean**2
        # The network's guess is mixed with what parallax says: a top that lies past its footprint is higher.
        lean = canvas.lean(slot[:2])
        rise = ((guess - window.height) * doubt - self.config.gain * offset @ lean) / (doubt + lean @ lean)
        height = measured or float(np.clip(window.height + rise, *HEIGHTS))
        # Both halves of the encoder must believe in it.
        solid, belief = np.quantile(mask[mask >= 0.5 * mask.max()], (0.5, 0.75))
        confidence = float(real * belief) * bool(shape.max() > 0.5)
        # Marks on a table are mostly small, and none stands up in the depth.
        odds = np.clip(mask.sum() * segments.canvas.pitch**2 / self.config.typical, *self.config.odds)
        if measured and (heights := segments.view.height_map) is not None:
            odds = self.config.odds[1] if measured > self.config.standing * raised_above(heights) else odds
        odds *= 0.6 if canvas.eye is None else 2  # only from an angle do walls tell a thing from a stain
        even, power, most = self.config.solid
        odds *= np.clip((solid / max(1 - solid, 1e-4) / even) ** power, 1, most)
        confidence = float(odds * confidence / (1 + (odds - 1) * confidence))
        outline, points = trace(shape, window.canvas) + offset, slot[self._layout.outline]
        if np.abs(points).max() > 3 * window.half:  # the shape is too thin for the slot's own grid
            points[:] = (evenly(outline, self._layout.points) - slot[:2]).T.ravel()
        return Detection(
            slot,
            identity,
            outline,
            mask,
            height,
            float(error),
            confidence,
            ceiling=measured or max(float(ceiling), height),
            measured=measured is not None,
            extent=window.canvas.places(footprint > self.config.possible),
            descriptor=descriptor,
            pattern=pattern[0] + 1j * pattern[1],
            top=canvas.to_pixels(slot[:2] - offset, window.height),
        )


def _set_off(segments: Segments, mask: np.ndarray) -> View:
    """The view, in which whatever was cut off a mask has another colour.

    Two objects that were read as one show no seam, and a glimpse of either would be of both.
    """
    view = segments.view
    own = mask > 0.5
    rest = sum((whole for whole in segments.masks if whole[own].any()), -mask)
    if rest.clip(0).sum() < LEAST_AREA:
        return view
    other = cv2.resize(cv2.GaussianBlur(rest.clip(0) - mask, (0, 0), 0.7), None, fx=2, fy=2) > 0.1
    return replace(view, image=np.where(other[..., None], view.image + np.uint8(128), view.image))


def _mere_parts(foreign: np.ndarray, coverage: np.ndarray, view: View) -> np.ndarray:
    """An arm comes in from outside. What looks like one, and is the lesser part of an object, is not."""
    if foreign.max() < 0.3:
        return np.zeros(foreign.shape, bool)
    rim = np.pad(np.zeros(np.subtract(foreign.shape, 4), bool), 2, constant_values=True)
    rim |= False if view.unseen is None else grown(view.unseen[::2, ::2].copy(), 2)
    count, found = cv2.connectedComponents((foreign + coverage > 0.3).view(np.uint8))
    regions = np.asarray(found, int)
    odd, plain, outer = (
        np.bincount(regions.ravel(), m.ravel(), count) for m in (foreign, coverage, foreign * rim)
    )
    return ((odd < 1.5 * plain) & (outer < 1))[regions] & (regions > 0)


def _parts_beyond(found: Detection, cloud: np.ndarray) -> np.ndarray:
    """The places (N, 2) of depth that lie well outside a footprint, and those that join them to it."""
    beyond = (
        cloud[~shapely.contains_xy(polygon(found.outline).buffer(BEYOND), cloud)] if len(cloud) else cloud
    )
    if len(beyond) < 4:
        return np.zeros((0, 2))
    return np.asarray(cloud[KDTree(beyond).query(cloud)[0] < 2 * BEYOND])


def _thin_parts(found: Detection, segments: Segments) -> np.ndarray:
    """The places (N, 2) of thin parts that show beyond the footprint's prism.

    They are taken to be halfway up, or as near to that as joins them to the footprint. A sliver along a
    neighbour is that neighbour's own edge.
    """
    canvas = segments.canvas
    mask, side = found.mask > 0.5, round(THIN / canvas.pitch) | 1
    body = cv2.morphologyEx(
        mask.view(np.uint8), cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    )
    thin = mask & ~body.view(bool) & ~grown(segments.others(found.mask), 2)
    beyond = thin & ~grown(found.silhouette(canvas), 2)
    if beyond.sum() < 3:
        return np.zeros((0, 2))
    rows, columns = np.nonzero(thin & grown(beyond, side // 2))
    pixels = np.stack([columns, rows], 1)[:, None] + [
        (-0.25, -0.25),
        (-0.25, 0.25),
        (0.25, -0.25),
        (0.25, 0.25),
    ]
    places = np.stack([canvas.to_points(pixels.reshape(-1, 2), level * found.height) for level in LEVELS])
    gaps = shapely.distance(shapely.multipoints(places[:, ::4]), polygon(found.outline))
    return np.asarray(places[gaps.clip(BEYOND).argmin()])
