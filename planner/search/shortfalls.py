"""Where a push falls short, and the tool ends inside the outline, that side is not where it is seen.

The next stroke to that side then ends as much deeper. A hidden side is a guess, and is often off in this way.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from slotpush.core.geometry import as_complex, depth_in
from slotpush.core.tool import Tool
from slotpush.planner.perception.scene import Scene

_ROUND = np.exp(0.5j * np.pi * np.arange(4))


@dataclass(frozen=True)
class ShortfallConfig:
    """Lengths are in metres."""

    noise: float = 0.001  # of an outline, which is not made up for
    step: float = 0.006  # the most that one push adds, since an object may be fixed
    most: float = 0.018
    tail: float = 0.015  # of a stroke; an object may swing over the rest once the tool has passed
    same: float = 0.025  # between the ends of two strokes to one side


class _Side(NamedTuple):
    end: complex  # of the stroke that showed it
    inwards: complex
    depth: float


@dataclass
class Shortfalls:
    config: ShortfallConfig = ShortfallConfig()
    _sides: list[_Side] = field(default_factory=list)

    def record(self, push: np.ndarray, tool: Tool, scene: Scene, short: float) -> None:
        """A push that was made, the look after it, and the metres by which its object fell `short`."""
        config, (start, end) = self.config, as_complex(push.reshape(2, 2))
        back = np.exp(1j * np.angle(start - end)) * np.linspace(0, config.tail, 6)
        tips = (as_complex(tool.rods(push)[:, 2:]) + back[:, None]).ravel()
        near = np.abs(as_complex(scene.poses)[:, None] - tips).min(1) < scene.radii + tool.radius
        outlines = [scene.objects[k].outline for k in np.flatnonzero(near & ~scene.each("hidden"))]
        side = _Side(end, (end - start) / abs(end - start), 0.0)
        most = min(abs(self.follow_through(push)) + min(short, config.step), config.most)
        for outline in outlines:
            depths = depth_in(outline, tips) + tool.radius - config.noise
            if (depth := min(float(depths.max()), most)) > side.depth:
                slope = depth_in(outline, tips[depths.argmax()] + config.step * _ROUND) @ _ROUND
                side = _Side(end, np.exp(1j * np.angle(slope)), depth)
        self._sides.append(side)

    def follow_through(self, push: np.ndarray) -> complex:
        """By how much, as x + iy, to move the end of this stroke."""
        start, end = as_complex(push.reshape(2, 2))
        for side in reversed(self._sides):
            # A stroke that leads away from a side is meant for another.
            if abs(side.end - end) < self.config.same and abs(np.angle((end - start) / side.inwards)) < 2:
                return side.depth * side.inwards
        return 0j
