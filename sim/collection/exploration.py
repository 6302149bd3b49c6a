"""Scenes and random pushes for training data. They cover more than the tasks do, on purpose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from slotpush.core.geometry import as_complex, place, rotate
from slotpush.core.setup import KeepOut, Workspace
from slotpush.core.tool import Tool, stroke_frame
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.shapes import SIZE_RANGE, generate_part

STROKE_RANGE = (0.005, 0.15)
RADIUS_RANGE = (0.001, 0.015)
SHORT_TRAVEL = (0.002, 0.025)  # after contact
BEHIND_OTHERS = 0.09  # m that a blocked start moves back, to push through what is in the way
_TRIES = 100


def generated_parts(count: int, rng: np.random.Generator) -> list[Part]:
    """New shapes. Some scenes hold twins or share one colour, which makes them hard to tell apart."""
    low, high = SIZE_RANGE
    sizes = rng.triangular(low, (2 * low + high) / 3, high if count <= 6 else (low + 2 * high) / 3, count)
    parts = [generate_part(rng, size) for size in sizes]
    if rng.random() < 0.25:
        parts = [replace(part, color=parts[0].color) for part in parts]
    if rng.random() < 0.1:
        parts[-1] = parts[0]
    return parts


def scatter(parts: Sequence[Part], workspace: Workspace, rng: np.random.Generator) -> np.ndarray:
    """Poses (K, 3) that do not overlap, from a tight huddle to the whole table."""
    centre, spread = rng.uniform(-0.5, 0.5, 2) * workspace.half, rng.uniform(0.03, 0.2)
    poses: list[np.ndarray] = []
    laid: list[shapely.Polygon] = []
    for part in parts:
        for attempt in range(50 * _TRIES):
            pose = np.array(
                [*rng.normal(centre, spread + 0.002 * min(attempt, _TRIES)), rng.uniform(-np.pi, np.pi)]
            )
            points = place(part.outline, pose)
            footprint = shapely.Polygon(points)
            if workspace.clearance(points).min() > 0.005 and not any(shapely.dwithin(footprint, laid, 0.001)):
                poses.append(pose)
                laid.append(footprint)
                break
        else:
            break
    return np.array(poses)


def first_touched(footprints: np.ndarray, push: np.ndarray, tool: Tool) -> tuple[int, float]:
    """The first object in a stroke's path and the distance to it; -1 and infinity if there is none."""
    near = np.flatnonzero(shapely.intersects(footprints, tool.outline(push, 1)))
    if not len(near):
        return -1, np.inf
    points, owners = shapely.get_coordinates(shapely.segmentize(footprints[near], 0.001), return_index=True)
    seen = stroke_frame(as_complex(points), push[None])[0][0]
    runs = np.where(seen.real > 0, tool.free_run(seen), np.inf)
    return int(near[owners[runs.argmin()]]), max(float(runs.min()), 0.0)


def random_push(
    footprints: np.ndarray,
    tool: Tool,
    workspace: Workspace,
    rng: np.random.Generator,
    short: bool = False,
    central: bool = False,
    walls: Sequence[KeepOut] = (),
) -> np.ndarray | None:
    """A stroke at some object: through its middle or off it, a graze or a miss, or into a neighbour.

    Most go towards the first of the `walls`, whose face must look towards -x, or along it.
    """
    centres, radius = shapely.get_coordinates(shapely.centroid(footprints)), tool.radius
    barred = shapely.union_all([shapely.Polygon(wall.corners) for wall in walls])

    def lands(start: np.ndarray, direction: np.ndarray) -> bool:
        return bool(shapely.dwithin(footprints, tool.outline(np.r_[start, start + direction]), 0.0005).any())

    for _ in range(_TRIES):
        target = rng.integers(len(footprints))
        heading = rng.uniform(-np.pi, np.pi)
        if len(centres) > 1 and rng.random() < 0.15:
            dx, dy = centres[np.linalg.norm(centres - centres[target], axis=1).argsort()[1]] - centres[target]
            heading = np.arctan2(dy, dx) + rng.normal(0, 0.4)
        if walls:
            heading = rng.choice([0, 0, 0.8, -0.8, 1.45, -1.45]) + rng.normal(0, 0.3)
        local = rotate(shapely.get_coordinates(footprints[target]) - centres[target], -heading)
        low, high = local[:, 1].min() - tool.span, local[:, 1].max() + tool.span
        side = (
            rng.normal(0, 0.1 * (high - low))
            if rng.random() < 0.4 or central
            else 1.07 * rng.uniform(low, high)
        )
        # Most strokes begin behind the object; some begin beside its middle, which may be in a hollow.
        back = local[:, 0].min() - radius - 0.002 if rng.random() < 0.8 else rng.uniform(local[:, 0].min(), 0)
        start = centres[target] + rotate(np.array([back, side]), heading)
        direction = rotate(np.array([1.0, 0.0]), heading)
        if lands(start, direction) and lands(start := start - BEHIND_OTHERS * direction, direction):
            continue
        _, free = first_touched(footprints, np.r_[start, start + STROKE_RANGE[1] * direction], tool)
        if np.isfinite(free):
            approach = rng.uniform(0.002, 0.02) if rng.random() < 0.9 else rng.uniform(0.02, 0.07)
            start = start + (free - approach) * direction
            travel = (
                rng.uniform(-0.003, 0.04)
                if rng.random() < 0.4 + 0.3 * bool(walls)
                else rng.uniform(0.01, 0.14)
            )
            length = approach + (rng.uniform(*SHORT_TRAVEL) if short else travel)
        else:
            length = rng.uniform(*STROKE_RANGE)
        push = np.r_[start, end := start + np.clip(length, *STROKE_RANGE) * direction]
        inside = workspace.clearance(start) >= 0 and workspace.clearance(end + 0.03 * direction) > 0.03
        if (
            inside
            and not lands(start, direction)
            and not (walls and barred.intersects(tool.outline(push, 1)))
        ):
            return push
    return None
