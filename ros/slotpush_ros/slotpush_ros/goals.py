"""A Rearrange request as the planner's goal. It needs no ROS."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from slotpush.core.camera.messages import to_rgb
from slotpush.core.errors import require
from slotpush.core.setup import MAX_OBJECTS
from slotpush.planner import Code, Goal, Planner, SeenObject, Target
from slotpush.planner.plan import Refusal
from slotpush.robot import Frame
from slotpush.robot.blocking import extras
from slotpush.workflows.run.snapshot import read_snapshot
from slotpush_ros.waypoints import onto_table


def needs_objects(request: Any) -> bool:
    """Whether a target picks its object by where it lies."""
    return any(not target.name for target in request.targets)


def to_goal(request: Any, planner: Planner, facing: bool, objects: Sequence[SeenObject] = ()) -> Goal:
    has_image = bool(request.goal_image.width or len(request.goal_image.data))
    require(
        has_image + bool(request.goal_file) + bool(request.targets) == 1,
        "Give exactly one of goal_image, goal_file and targets.",
    )
    require(len(request.targets) <= MAX_OBJECTS, f"A goal has at most {MAX_OBJECTS} targets.")
    if request.targets:
        targets = [_target(target, request, planner, objects) for target in request.targets]
        return planner.goal_from_targets(targets, "fixed" if request.keep_others else "free")
    path = Path(request.goal_file).expanduser()
    if path.suffix.lower() in (".yaml", ".yml"):
        return planner.goal_from_file(path)
    frame = Frame(to_rgb(request.goal_image)) if has_image else read_snapshot(path)
    tolerances = request.position_tolerance, request.angle_tolerance or None
    return planner.goal_from_image(frame.image, *tolerances, facing=facing, **extras(frame))


def _target(target: Any, request: Any, planner: Planner, objects: Sequence[SeenObject]) -> Target:
    setup = planner.model.setup
    x, y, yaw = onto_table(setup, request.frame_id, target.x, target.y, target.yaw)
    chosen: str | SeenObject = target.name
    if not chosen:
        place = onto_table(setup, request.frame_id, target.from_x, target.from_y)[:2]
        there = [seen for seen in objects if math.dist((seen.x, seen.y), place) <= seen.radius]
        if not there:
            where = f"({target.from_x:g}, {target.from_y:g})"
            raise Refusal(Code.OBJECTS_DIFFER, f"A target has no name, and no object lies at {where}.")
        chosen = min(there, key=lambda seen: math.dist((seen.x, seen.y), place))
    if target.use_yaw and request.angle_tolerance:
        return Target(chosen, x, y, yaw, request.position_tolerance, request.angle_tolerance)
    return Target(chosen, x, y, None, request.position_tolerance)
