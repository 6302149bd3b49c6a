"""A Rearrange or Arrange request as the planner's goal. It needs no ROS."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slotpush.core.camera.messages import to_rgb
from slotpush.core.errors import require
from slotpush.core.setup import MAX_OBJECTS, Setup
from slotpush.planner import Code, Goal, Graspable, Inside, Planner, SeenObject, Target
from slotpush.planner.plan import Refusal
from slotpush.robot import Frame
from slotpush.robot.blocking import extras
from slotpush.workflows.run.snapshot import read_snapshot
from slotpush_ros.waypoints import onto_table


def needs_objects(request: Any) -> bool:
    """Whether the goal picks an object by where it lies."""
    targets, regions, grasps = _parts(request)
    picks = [
        *targets,
        *(which for region in regions for which in region.objects),
        *(g.object for g in grasps),
    ]
    return any(not pick.name for pick in picks)


def to_goal(request: Any, planner: Planner, facing: bool, objects: Sequence[SeenObject] = ()) -> Goal:
    has_image = bool(request.goal_image.width or len(request.goal_image.data))
    targets, regions, grasps = _parts(request)
    count = len(targets) + len(regions) + len(grasps)
    require(
        has_image + bool(request.goal_file) + bool(count) == 1,
        "Give exactly one of goal_image, goal_file and targets, with which inside and graspable count as "
        "one.",
    )
    require(count <= MAX_OBJECTS, f"A goal has at most {MAX_OBJECTS} targets.")
    if count:
        read = _Reader(request, planner.setup, objects)
        parts = [*map(read.target, targets), *map(read.inside, regions), *map(read.graspable, grasps)]
        return planner.goal_from_targets(parts, "fixed" if request.keep_others else "free")
    path = Path(request.goal_file).expanduser()
    if path.suffix.lower() in (".yaml", ".yml"):
        return planner.goal_from_file(path)
    frame = Frame(to_rgb(request.goal_image)) if has_image else read_snapshot(path)
    tolerances = request.position_tolerance, request.angle_tolerance or None
    return planner.goal_from_image(frame.image, *tolerances, facing=facing, **extras(frame))


def _parts(request: Any) -> tuple[Sequence[Any], Sequence[Any], Sequence[Any]]:
    return request.targets, getattr(request, "inside", ()), getattr(request, "graspable", ())


@dataclass(frozen=True)
class _Reader:
    request: Any
    setup: Setup
    objects: Sequence[SeenObject]

    def target(self, target: Any) -> Target:
        request, chosen = self.request, self._pick(target.name, target.from_x, target.from_y)
        x, y, yaw = onto_table(self.setup, request.frame_id, target.x, target.y, target.yaw)
        if target.use_yaw and request.angle_tolerance:
            return Target(chosen, x, y, yaw, request.position_tolerance, request.angle_tolerance)
        return Target(chosen, x, y, None, request.position_tolerance)

    def inside(self, inside: Any) -> Inside:
        require(len(inside.x) == len(inside.y), "A region needs as many values of x as of y.")
        corners = [self._place(x, y) for x, y in zip(inside.x, inside.y, strict=True)]
        return Inside([self._pick(which.name, which.x, which.y) for which in inside.objects] or None, corners)

    def graspable(self, graspable: Any) -> Graspable:
        which, finger = graspable.object, (graspable.finger_width, graspable.finger_thickness)
        return Graspable(self._pick(which.name, which.x, which.y), opening=graspable.opening, finger=finger)

    def _place(self, x: float, y: float) -> tuple[float, float]:
        return onto_table(self.setup, self.request.frame_id, x, y)[:2]

    def _pick(self, name: str, x: float, y: float) -> str | SeenObject:
        if name:
            return name
        place = self._place(x, y)
        there = [seen for seen in self.objects if math.dist((seen.x, seen.y), place) <= seen.radius]
        if not there:
            raise Refusal(
                Code.OBJECTS_DIFFER, f"The goal gives no name, and no object lies at ({x:g}, {y:g})."
            )
        return min(there, key=lambda seen: math.dist((seen.x, seen.y), place))
