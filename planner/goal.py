"""Goals as users give them: an image, targets in Python, or a goal file."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slotpush.core.camera.calibration import TABLE_FRAME
from slotpush.core.errors import require, require_choice
from slotpush.core.formats.fields import Fields
from slotpush.core.setup import MAX_OBJECTS, KeepOut, Setup, read_keep_out
from slotpush.core.transform import Transform
from slotpush.planner.perception.scene import Scene, SeenObject

POSITION_TOLERANCE = 0.01
ANGLE_TOLERANCE = 0.17
POSITION_TOLERANCES = (0.001, 0.5)
ANGLE_TOLERANCES = (0.01, math.pi)
OTHERS = ("free", "fixed")


def check_tolerances(position: float, angle: float | None) -> None:
    for name, value, (low, high), unit in (
        ("position", position, POSITION_TOLERANCES, "metres"),
        ("angle", ANGLE_TOLERANCE if angle is None else angle, ANGLE_TOLERANCES, "radians"),
    ):
        require(
            low <= value <= high, f"The {name} tolerance is {value}; it must be {low} to {high:.3g} {unit}."
        )


@dataclass(frozen=True)
class Target:
    """Where one object should go. `object` is a library name, or an entry from `Planner.observe`."""

    object: str | SeenObject
    x: float
    y: float
    yaw: float | None = None  # None: any angle will do
    position_tolerance: float = POSITION_TOLERANCE
    angle_tolerance: float = ANGLE_TOLERANCE

    def __post_init__(self) -> None:
        require(
            isinstance(self.object, str | SeenObject),
            "A target's object is a name or an entry from observe().",
        )
        require(
            all(map(math.isfinite, (self.x, self.y, self.yaw or 0))),
            f"{self} holds a number that is not finite.",
        )
        check_tolerances(self.position_tolerance, self.angle_tolerance)


@dataclass(frozen=True, eq=False)
class Goal:
    """Made by one of the `Planner.goal_from_...` methods. It holds either a scene or targets."""

    scene: Scene | None = None
    targets: tuple[Target, ...] = ()
    others: str = "free"
    keep_out: tuple[KeepOut, ...] = ()
    # For the objects of `scene`, or for fixed others.
    position_tolerance: float = POSITION_TOLERANCE
    angle_tolerance: float | None = ANGLE_TOLERANCE
    facing: bool = False  # prints must face as in `scene`

    def __post_init__(self) -> None:
        require(self.scene is not None or self.targets, "A goal needs at least one target.")
        require_choice("value of `others`", self.others, OTHERS)
        check_tolerances(self.position_tolerance, self.angle_tolerance)


def read_goal(path: Path, setup: Setup) -> Goal:
    """Targets may be in the frame of the setup's robot. The goal holds them in the table frame."""
    table_pose = setup.calibration and setup.calibration.table_pose
    tolerances = ("position_tolerance", "angle_tolerance")
    fields = Fields.read(path, "goal", ("targets", "others", "keep_out", *tolerances))
    position, angle = _tolerances(fields, POSITION_TOLERANCE, ANGLE_TOLERANCE)
    targets = []
    for entry in fields.entries(
        "targets", ("object", "frame", "x", "y", "yaw", *tolerances), MAX_OBJECTS, "object"
    ):
        x, y = (entry.number(axis, -2, 2, "metres") for axis in "xy")
        yaw = entry.number("yaw", -6.3, 6.3, "radians") if "yaw" in entry else None
        frame = entry.text("frame", TABLE_FRAME)
        if frame != TABLE_FRAME:
            if not table_pose or frame != table_pose.parent:
                known = (
                    f" and `{table_pose.parent}`"
                    if table_pose
                    else ", because no calibration locates a robot"
                )
                entry.fail(f"the frame `{frame}` is unknown. The setup has `{TABLE_FRAME}`{known}.")
            x, y, yaw = _onto_table(entry, table_pose, x, y, yaw)
        targets.append(Target(entry.text("object"), x, y, yaw, *_tolerances(entry, position, angle)))
    if not targets:
        fields.fail("there are no `targets`.")
    return Goal(
        None, tuple(targets), fields.choice("others", OTHERS, "free"), read_keep_out(fields), position, angle
    )


def _tolerances(fields: Fields, position: float, angle: float) -> tuple[float, float]:
    return (
        fields.number("position_tolerance", *POSITION_TOLERANCES, "metres", position),
        fields.number("angle_tolerance", *ANGLE_TOLERANCES, "radians", angle),
    )


def _onto_table(
    entry: Fields, table_pose: Transform, x: float, y: float, yaw: float | None
) -> tuple[float, float, float | None]:
    """The pose on the table that has this x, y and yaw in the robot's frame."""
    axes = table_pose.rotation.as_matrix()[:2, :2]
    if abs(np.linalg.det(axes)) < 0.9:
        entry.fail(f"the table is not level in `{table_pose.parent}`. Use the frame `{TABLE_FRAME}`.")
    place = np.linalg.solve(axes, np.subtract((x, y), table_pose.xyz[:2]))
    along = np.linalg.solve(axes, (math.cos(yaw or 0), math.sin(yaw or 0)))
    return float(place[0]), float(place[1]), None if yaw is None else math.atan2(along[1], along[0])
