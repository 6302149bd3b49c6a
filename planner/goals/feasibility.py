"""Targets that no pushing could meet, so that they are refused before anything moves.

Each test gives a target the benefit of its tolerances, and of the error in its outline.
"""

from functools import cache
from itertools import combinations

import numpy as np
import shapely

from slotpush.core.geometry import place, wrap_angle
from slotpush.planner.assignment import Assignment
from slotpush.planner.goals.condition import Look
from slotpush.planner.search.sampler import SamplerConfig

SLACK = 0.001  # m by which two outlines may seem to overlap where the objects only touch
EDGE_ERROR = 0.004  # m; about the least that the search adds to an object's room at the edge
_SHIFTS = np.r_[0, np.exp(2j * np.pi * np.arange(12) / 12)].view(float).reshape(-1, 2)
_TURNS = np.linspace(-1, 1, 25)


def obstacle(look: Look, wanted: Assignment, pictured: bool) -> str | None:
    """Why the targets cannot all be met, as a sentence. A picture shows that its objects fit together."""
    scene, workspace, goals = look.scene, look.setup.workspace, wanted.poses
    unmet = ~wanted.met(scene.poses)

    def goal(k: int) -> str:
        return f"The goal at ({goals[k, 0]:.3f}, {goals[k, 1]:.3f})"

    @cache
    def placings(k: int) -> np.ndarray:
        return _placings(look, wanted, k)

    for k in np.flatnonzero(unmet).tolist():
        room = workspace.clearance(goals[k])
        if min([room, *(region.distance(goals[k]) for region in look.regions)]) < 0:
            return f"{goal(k)} lies outside the workspace or in a keep-out region."
        least = SamplerConfig.edge_room * scene.radii[k] + EDGE_ERROR
        if room + wanted.tolerances[k, 0] < min(least, workspace.clearance(scene.poses[k]) - SLACK):
            return (
                f"{goal(k)} is so near the workspace's edge that {look.name(k)} could be pushed over it. "
                f"Move the goal {least - room:.3f} m inwards."
            )
        if look.regions and not pictured and shapely.intersects(placings(k), look.barred).all():
            return f"{goal(k)} would leave part of {look.name(k)} in a keep-out region."
        if look.regions and _walled_off(look, k, goals[k], wanted.tolerances[k, 0]):
            return f"{goal(k)} lies behind keep-out regions that leave {look.name(k)} no way through."
    bound = np.flatnonzero(np.isfinite(wanted.tolerances[:, 0]) & (not pictured)).tolist()
    for a, b in combinations(bound, 2):
        near = np.hypot(*(goals[a] - goals[b])[:2]) < scene.radii[a] + scene.radii[b]
        if (
            near
            and unmet[[a, b]].any()
            and all(shapely.intersects(one, placings(b)).all() for one in placings(a))
        ):
            return f"{goal(a)} and {goal(b).lower()} are too close: their objects would overlap."
    return None


def _placings(look: Look, wanted: Assignment, k: int) -> np.ndarray:
    """Object k's footprint at a spread of the poses that would meet its target."""
    (distance, angle), order = wanted.tolerances[k], wanted.symmetry[k]
    core = look.footprints[k].buffer(-SLACK - look.scene.objects[k].error).simplify(SLACK / 2)
    turns = np.unique(wrap_angle(_TURNS * min(angle, np.pi / max(order, 1)), order).round(1))
    offsets = [(x, y, turn) for x, y in _SHIFTS * distance for turn in turns]
    centre = look.scene.poses[k, :2]
    shapes = np.array(
        [
            shapely.transform(core, lambda points, pose=pose: place(points - centre, pose))
            for pose in wanted.poses[k] + offsets
        ]
    )
    shapely.prepare(shapes)
    return shapes


def _walled_off(look: Look, k: int, goal: np.ndarray, tolerance: float) -> bool:
    """Whether not even the widest disc within object k could get from where it is to its goal."""
    circle = shapely.maximum_inscribed_circle(look.footprints[k], SLACK)
    table = shapely.Polygon(look.setup.workspace.corners)
    parts = shapely.get_parts(table - look.barred.buffer(max(circle.length - SLACK, 0)))
    here, there = (shapely.distance(parts, shapely.Point(point)) for point in (circle.coords[0], goal[:2]))
    return len(parts) > 1 and there[here.argmin()] > there.min() + tolerance
