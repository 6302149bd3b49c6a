"""The tool feels what the camera only guesses. Where it has been, the object is not.

If a push falls short and ends inside an outline, as it often does on a hidden side, that side is dented. The
model predicts with the dented outline. Where the tool may land still goes by the outline that is seen.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import shapely

from slotpush.core.geometry import as_complex, depth_in
from slotpush.core.tool import Tool
from slotpush.planner.perception.detection import Detection, polygon
from slotpush.planner.perception.scene import Scene


@dataclass(frozen=True)
class DentConfig:
    """Lengths are in metres."""

    noise: float = 0.001  # of an outline, which is not made up for
    beyond: float = 0.003  # the guess at how far a tool that missed was from the side
    # The most that one push adds, since an object may be fixed, and that all do. A flat bottle that faces
    # the camera passes for a round one, so an unsure outline gets these times its expected error instead.
    most: tuple[float, float] = (0.008, 0.02)
    per_error: tuple[float, float] = (6.0, 16.0)
    tail: float = 0.015  # of a stroke; an object may swing over the rest once the tool has passed
    same: float = 0.02  # between two places of one object, or of one dent
    radius: float = 0.05  # of a dent's curve. A side is seldom off in one spot alone
    stray: float = 0.003  # by which a dented point may lie outside the footprint
    core: float = 0.005  # a dent leads towards what lies this much deeper in the object than the tool


class _Dent(NamedTuple):
    owner: complex  # where its object stood
    bottom: complex  # from there
    inwards: complex
    limit: float  # by which it may move the outline


@dataclass
class Dents:
    config: DentConfig = DentConfig()
    _dents: list[_Dent] = field(default_factory=list)

    def record(self, push: np.ndarray, tool: Tool, scene: Scene, short: float, missed: bool = False) -> None:
        """A push that was made, the look after it, and the metres by which its object fell `short`.

        If it `missed` altogether, the side lies somewhere beyond the tool, and a guess at that is added.
        """
        config, (start, end), places = self.config, as_complex(push.reshape(2, 2)), as_complex(scene.poses)
        back = np.exp(1j * np.angle(start - end)) * np.linspace(0, config.tail, 6)
        tips = (as_complex(tool.rods(push)[:, 2:]) + back[:, None]).ravel()
        gaps = {dent: np.abs(dent.owner + dent.bottom - tips).min() for dent in self._dents}
        before = max((dent.limit for dent, gap in gaps.items() if gap < config.radius), default=0)
        self._dents = [dent for dent, gap in gaps.items() if missed or gap >= config.same]
        reach = tool.radius + (config.beyond if missed else -config.noise)
        near = np.abs(places[:, None] - tips).min(1) < scene.radii + reach
        for k in np.flatnonzero(near & ~scene.each("hidden")):
            step, most = np.maximum(config.most, np.multiply(config.per_error, scene.objects[k].error))
            limit = min(before + min(short + config.beyond * missed, step), most)
            if limit > config.noise and (depths := depth_in(scene.objects[k].outline, tips)).max() > -reach:
                tip = tips[depths.argmax()]
                inwards = _towards_core(scene.objects[k], tip, max(depths.max(), 0) + config.core)
                self._dents.append(_Dent(places[k], tip + reach * inwards - places[k], inwards, limit))

    def felt(self, scene: Scene) -> Scene:
        """The scene with the dents in its slots' outlines."""
        places, shifts = as_complex(scene.poses), np.zeros(scene.outlines.shape[:2], np.complex64)
        for owner, bottom, inwards, limit in self._dents:
            if abs(places[k := np.abs(places - owner).argmin()] - owner) < self.config.same:
                points = as_complex(scene.outlines[k])
                ways = (bottom - points - shifts[k]) / inwards
                depths = ways.real - np.square(ways.imag) / (2 * self.config.radius)
                deeper = shifts[k] + depths.clip(0, (limit - np.abs(shifts[k])).clip(0)) * inwards
                # One arm of a U is not dented into the slot, for what was felt of the other.
                inside = depth_in(scene.objects[k].outline, places[k] + points + deeper) > -self.config.stray
                shifts[k] = np.where(inside, deeper, shifts[k])
        if not shifts.any():
            return scene
        slots = scene.slots.copy()
        slots[:, scene.layout.outline] += np.hstack([shifts.real, shifts.imag])
        return scene.of(replace(found, slot=slot) for found, slot in zip(scene.objects, slots, strict=True))


def _towards_core(found: Detection, tip: complex, depth: float) -> complex:
    """The direction to the nearest place that lies so deep in a footprint; or, with none, to its centroid."""
    core = polygon(found.outline).buffer(-depth)
    way = shapely.get_coordinates(shapely.shortest_line(shapely.Point(tip.real, tip.imag), core))
    return complex(np.exp(1j * np.angle(as_complex(way[1] if len(way) else found.slot) - tip)))
