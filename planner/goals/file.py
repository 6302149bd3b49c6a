"""Goal files. docs/formats.md describes them."""

import math
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import yaml
from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter, ValidationError, model_validator

from slotpush.core.camera.calibration import TABLE_FRAME
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import stamp, written_aside
from slotpush.core.formats.schema import (
    Coordinate,
    Number,
    Pair,
    Section,
    entry_place,
    length,
    located,
    one_of,
    read_file,
    within,
)
from slotpush.core.setup import MAX_OBJECTS, KeepOut, Rectangles, Setup
from slotpush.planner.goal import OTHERS, Goal
from slotpush.planner.goals.arguments import At, Which
from slotpush.planner.goals.graspable import Graspable
from slotpush.planner.goals.inside import Inside
from slotpush.planner.goals.target import (
    ANGLE_TOLERANCE,
    ANGLE_TOLERANCES,
    POSITION_TOLERANCE,
    POSITION_TOLERANCES,
    Target,
)
from slotpush.planner.perception.scene import SeenObject


class _Frame:
    """Takes what an entry gives in the table's frame, or in the robot's, to the table's."""

    def __init__(self, name: str, setup: Setup) -> None:
        self._axes, self._origin = np.eye(2), np.zeros(2)
        if name == TABLE_FRAME:
            return
        table = setup.calibration and setup.calibration.table_pose
        if not table or name != table.parent:
            known = f" and `{table.parent}`" if table else ", because no calibration locates a robot"
            raise SlotpushError(f"the frame `{name}` is unknown. The setup has `{TABLE_FRAME}`{known}.")
        self._axes, self._origin = table.rotation.as_matrix()[:2, :2], np.array(table.xyz[:2])
        require(
            abs(np.linalg.det(self._axes)) >= 0.9,
            f"the table is not level in `{name}`. Use the frame `{TABLE_FRAME}`.",
        )

    def point(self, *xy: float) -> tuple[float, float]:
        x, y = np.linalg.solve(self._axes, xy - self._origin).tolist()
        return x, y

    def yaw(self, yaw: float) -> float:
        x, y = np.linalg.solve(self._axes, (math.cos(yaw), math.sin(yaw)))
        return math.atan2(y, x)

    def object(self, which: str | At) -> str | At:
        return At(*self.point(which.x, which.y)) if isinstance(which, At) else which


def _name_or_place(value: Any) -> str | At:
    if isinstance(value, str):
        return value.strip()
    try:
        return At(*TypeAdapter(Pair).validate_python(value))
    except ValidationError:
        raise SlotpushError("must give an object's name, or its place as [x, y] in metres.") from None


def _not_blank(content: Any) -> Any:
    """A blank would otherwise count as left out, and so as every object on the table."""
    blank = isinstance(content, dict) and content.get("objects", "given") in ("", "~", "null", [])
    require(not blank, "`objects` is empty. List some, or remove the key to mean every object.")
    return content


_Object = Annotated[str | At, PlainValidator(_name_or_place)]
_Distance = Annotated[Number, within(*POSITION_TOLERANCES, "metres")]
_Angle = Annotated[Number, within(*ANGLE_TOLERANCES, "radians")]


class _Entry(Section):
    frame: str = TABLE_FRAME


class _Target(_Entry):
    object: _Object
    x: Coordinate
    y: Coordinate
    yaw: Annotated[Number, within(-6.3, 6.3, "radians")] | None = None
    position_tolerance: _Distance | None = None
    angle_tolerance: _Angle | None = None

    def goal(self, frame: _Frame, file: "_GoalFile") -> Target:
        # The yaw of an object that is known by its place is a turn, which is the same in every level frame.
        as_given = self.frame == TABLE_FRAME or isinstance(self.object, At)
        return Target(
            frame.object(self.object),
            *frame.point(self.x, self.y),
            self.yaw if self.yaw is None or as_given else frame.yaw(self.yaw),
            self.position_tolerance or file.position_tolerance,
            self.angle_tolerance or file.angle_tolerance,
        )


class _Inside(_Entry):
    objects: tuple[_Object, ...] | None = None
    polygon: tuple[Pair, ...]

    def goal(self, frame: _Frame, file: "_GoalFile") -> Inside:
        objects = None if self.objects is None else map(frame.object, self.objects)
        return Inside(objects, [frame.point(*corner) for corner in self.polygon])


class _Graspable(_Entry):
    object: _Object
    opening: Number
    finger: Annotated[tuple[Number, ...], length(2)]

    def goal(self, frame: _Frame, file: "_GoalFile") -> Graspable:
        width, thickness = self.finger
        return Graspable(frame.object(self.object), opening=self.opening, finger=(width, thickness))


class _GoalFile(Section):
    targets: tuple[_Target, ...] = Field((), max_length=MAX_OBJECTS)
    inside: tuple[Annotated[_Inside, BeforeValidator(_not_blank)], ...] = Field((), max_length=MAX_OBJECTS)
    graspable: tuple[_Graspable, ...] = Field((), max_length=MAX_OBJECTS)
    others: Annotated[str, one_of(OTHERS)] = "free"
    keep_out: Rectangles = ()
    position_tolerance: _Distance = POSITION_TOLERANCE
    angle_tolerance: _Angle = ANGLE_TOLERANCE

    @model_validator(mode="after")
    def _asks_something(self) -> "_GoalFile":
        require(
            self.targets or self.inside or self.graspable, "there are no `targets`, `inside` or `graspable`."
        )
        return self


def read_goal(path: Path, setup: Setup) -> Goal:
    """Entries may be in the frame of the setup's robot. The goal holds them in the table frame."""
    file, parts = read_file(_GoalFile, path, "goal"), []
    for key in ("targets", "inside", "graspable"):
        for index, entry in enumerate(getattr(file, key)):
            with located(entry_place(path, key, index, getattr(entry, "object", None))):
                parts.append(entry.goal(_Frame(entry.frame, setup), file))
    return Goal(
        None,
        tuple(parts[: len(file.targets)]),
        file.others,
        tuple(KeepOut(*region.bounds) for region in file.keep_out),
        file.position_tolerance,
        file.angle_tolerance,
        conditions=tuple(parts[len(file.targets) :]),
    )


def goal_content(goal: Goal) -> dict[str, Any]:
    """What a file of this goal holds, in the table frame."""
    require(
        goal.scene is None and all(isinstance(one, Inside | Graspable) for one in goal.conditions),
        "Only a goal of Target, Inside and Graspable can be saved as a goal file.",
    )
    content = {
        "targets": list(map(_target_content, goal.targets)),
        "inside": [
            ({} if one.objects is None else {"objects": list(map(_written, one.objects))})
            | {"polygon": _numbers(one.polygon)}
            for one in goal.conditions
            if isinstance(one, Inside)
        ],
        "graspable": [
            {"object": _written(one.object), "opening": _numbers(one.opening), "finger": _numbers(one.finger)}
            for one in goal.conditions
            if isinstance(one, Graspable)
        ],
    }
    regions = [dict(zip("xy", _numbers(region.corners[[0, 2]].T), strict=True)) for region in goal.keep_out]
    return {key: entries for key, entries in content.items() if entries} | {
        "others": goal.others,
        "keep_out": regions,
        "position_tolerance": goal.position_tolerance,
        "angle_tolerance": goal.angle_tolerance,
    }


def write_goal(path: Path, goal: Goal) -> None:
    text = yaml.safe_dump(stamp("goal") | goal_content(goal), sort_keys=False, default_flow_style=None)
    with written_aside(path) as aside:
        aside.write_text(text, encoding="utf-8")


def _target_content(target: Target) -> dict[str, Any]:
    """A seen object goes by its name if it has one, so that the file serves from any start."""
    which = target.object.name or target.object if isinstance(target.object, SeenObject) else target.object
    numbers = {
        key: getattr(target, key) for key in ("x", "y", "yaw", "position_tolerance", "angle_tolerance")
    }
    if target.yaw is not None:
        numbers["yaw"] = math.remainder(target.yaw, math.tau)
    return {"object": _written(which)} | {key: _numbers(n) for key, n in numbers.items() if n is not None}


def _written(which: Which) -> Any:
    return which if isinstance(which, str) else _numbers([which.x, which.y])


def _numbers(values: Any) -> Any:
    return np.asarray(values, float).round(6).tolist()
