"""How far a stroke may go before it drives the tool into an object that a wall holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slotpush.core.geometry import as_complex
from slotpush.core.setup import Fixture
from slotpush.core.tool import Tool, stroke_frame
from slotpush.planner.perception.detection import evenly
from slotpush.planner.perception.scene import Scene

POINTS = 96
PRESS = 0.001  # m by which the tool may go on, so that an object ends flush although its outline errs
# Friction can lock an object between the tool and a wall. That takes a point of it within this slope of the
# line from the tool straight to the wall, and a side at the tool that faces the wall by at least this cosine.
CONE, FACING = 0.4, 0.3
SWELL = (0.015, 0.25)  # m of travel, past which an object may turn, and need this share of the rest as room
PIVOT = 0.85  # of the way to flush, that one stroke may turn an object about a corner at the wall
CORNER = 0.005  # m by which a corner may stick out of an outline, which rounds it
BERTH = 0.012  # m from a wall, within which an object is not pushed by another, nor pushed into


@dataclass(frozen=True)
class Jamming:
    scene: Scene
    tool: Tool
    walls: Sequence[Fixture]

    @cached_property
    def _outlines(self) -> np.ndarray:
        """(K, POINTS) as x + iy. A slot's own points leave gaps, through which a side could go unseen."""
        return as_complex(
            np.array([evenly(one.outline, POINTS) - one.slot[:2] for one in self.scene.objects])
        )

    def longest(self, poses: np.ndarray, pushes: np.ndarray, swell: float = SWELL[1]) -> np.ndarray:
        """(C,): the most that each stroke's length may be, from `poses` (C, K, 3).

        An object may close its gap to the wall, or turn about a corner until a side is flush.
        """
        longest, radii = np.full(len(pushes), np.inf), self.scene.radii
        if not self.walls:
            return longest
        places, length = stroke_frame(as_complex(poses), pushes)
        rows, ks = np.nonzero(self.tool.gaps(places, length) < radii + CORNER)
        each, headings = (
            np.arange(len(rows)),
            as_complex(pushes[:, 2:] - pushes[:, :2])[rows] / length[rows, 0],
        )
        shapes = self._outlines[ks] * np.exp(1j * poses[rows, ks, 2:])
        centres = as_complex(poses)[rows]
        seen = shapes / headings[:, None] + places[rows, ks, None]
        runs = self._runs(seen, 0)
        if swell:  # a stroke that only just passes an object may strike it
            passing = np.isinf(runs).all(1)
            runs[passing] = self._runs(seen[passing], CORNER)
        run, first = runs.min(1, initial=np.inf), runs.argmin(1)
        points = (shapes + centres[each, ks, None]).astype(np.complex64)
        # A blade's face is square to the stroke, and a rod presses from its centre.
        side = np.arcsin(np.clip(seen[each, first].imag / self.tool.radius, -1, 1)) * (not self.tool.width)
        for wall in self.walls:
            low, high = wall.corners[[0, 2]]
            normals = as_complex(np.clip(poses[rows, ks, :2], low, high) - poses[rows, ks, :2]) + 1e-9
            normals /= np.abs(normals)
            ahead = (points - points[each, first, None]) / normals[:, None]
            gaps = wall.distance(points.view(np.float32).reshape(*points.shape, 2))
            aside = np.abs(ahead.imag) - self.tool.width / 2
            within = np.abs(np.diff(shapes)).max(1, keepdims=True, initial=0) * 0.6
            gap = np.where(aside <= np.maximum(CONE * ahead.real, within), gaps, np.inf).min(1)
            # If it turns about a corner that cannot lock, all of that side meets the wall at once.
            pivots = (gaps.min(1) < np.minimum(gap - CORNER / 2, BERTH)) & bool(swell)
            straight = np.where(aside <= within, gaps, np.inf).min(1)
            # What stands between the object and the wall takes up that room.
            offsets = (centres - centres[each, ks, None]) / normals[:, None]
            between = (offsets.real > 0.4 * np.abs(offsets.imag)) & (
                wall.distance(poses[rows]) < gap[:, None] + radii
            )
            pairs, others = np.nonzero(between & (np.abs(offsets.imag) < 0.85 * (radii + radii[ks, None])))
            turns = np.exp(1j * poses[rows[pairs], others, 2]) / normals[pairs]
            depths = np.ptp((self._outlines[others] * turns[:, None]).real, axis=1)
            taken = np.bincount(pairs, depths, len(rows))
            gap = np.maximum(gap - taken, 0)
            towards = (headings / normals).real
            pressing = (headings * np.exp(1j * side) / normals).real
            # A rod that passes a corner is a wedge, and closes the gap faster than it nears the wall.
            wedging = np.minimum(np.cos(side) / np.maximum(pressing, FACING), 1)
            towards = np.where(facing := pressing > FACING, np.maximum(towards, wedging), towards)
            nearing = towards > 0.05
            towards, growth = np.maximum(towards, 0.05), 2 * radii[ks] - ahead.real.max(1)
            travel = np.where(facing, (gap + PRESS) / towards, np.inf)
            if swell:  # on a long way the object may turn, and show the tool and the wall other sides
                gap = np.where(towards > CONE, np.minimum(gap, gaps.min(1)), gap)
                unturned = np.maximum((gap + swell * SWELL[0]) / (towards + swell), (gap - growth) / towards)
                travel = np.minimum(travel, np.maximum(unturned, SWELL[0]))
            travel = np.maximum(travel, PIVOT * straight / towards * (pivots & facing & (taken == 0)))
            np.minimum.at(longest, rows[nearing], (run + travel)[nearing])
        return longest

    def _runs(self, points: np.ndarray, margin: float) -> np.ndarray:
        return np.where(points.real > 0, self.tool.free_run(points, margin), np.inf)

    def wedges(
        self, before: np.ndarray, pushes: np.ndarray, after: np.ndarray, errors: np.ndarray
    ) -> np.ndarray:
        """Which strokes may push one object into another by a wall. Such a row locks in too many ways."""
        wedges, radii = np.zeros(len(pushes), bool), self.scene.radii
        moved, places = (before != after).any(2), as_complex(after)
        ahead = stroke_frame(places, pushes)[0].real
        for wall in self.walls:
            nearing = wall.distance(pushes[:, 2:]) < wall.distance(pushes[:, :2]) - PRESS
            rows, ks = np.nonzero((wall.distance(after) < radii + BERTH + errors) & nearing[:, None])
            room = 0.85 * (radii + radii[ks, None]) + 2 * errors[rows]
            behind = moved[rows] & (ahead[rows] < ahead[rows, ks, None])
            wedges[rows[(behind & (np.abs(places[rows] - places[rows, ks, None]) < room)).any(1)]] = True
        return wedges
