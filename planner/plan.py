"""The planner's answer."""

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from slotpush.core.errors import require
from slotpush.core.geometry import Push
from slotpush.planner.waypoints import Waypoint, level_stroke, lifted_stroke

if TYPE_CHECKING:
    from slotpush.core.encoding.inputs import View
    from slotpush.core.setup import Setup
    from slotpush.planner.drawing import Picture
    from slotpush.planner.perception.scene import Scene, SeenObject


class Code(str, Enum):
    """Why a plan has its status. Programs may rely on these names."""

    PUSH = "push"
    REACHED = "reached"
    NO_PROGRESS = "no_progress"
    NO_SAFE_PUSH = "no_safe_push"
    UNREACHABLE_GOAL = "unreachable_goal"
    OBJECT_ROLLS = "object_rolls"
    EMPTY_TABLE = "empty_table"
    COUNT_CHANGED = "count_changed"
    OBJECTS_DIFFER = "objects_differ"
    TOO_MANY_OBJECTS = "too_many_objects"
    AMBIGUOUS_OBJECT = "ambiguous_object"
    STALE_FRAME = "stale_frame"
    BLANK_FRAME = "blank_frame"
    WASHED_OUT = "washed_out"
    UNFAMILIAR_FRAME = "unfamiliar_frame"
    OCCLUDED = "occluded"
    NON_FINITE = "non_finite"
    UNSAFE_PUSH = "unsafe_push"
    CAMERA_MOVED = "camera_moved"

    def __str__(self) -> str:
        return self.value


_STUCK = (Code.NO_PROGRESS, Code.NO_SAFE_PUSH, Code.UNREACHABLE_GOAL, Code.OBJECT_ROLLS)


class Grasp(NamedTuple):
    """Where an open gripper may come down, in the table frame. The jaws close along `yaw`."""

    x: float
    y: float
    yaw: float


@dataclass(frozen=True)
class Plan:
    """The arrays have one row for each of `objects`. A refusal has none."""

    code: Code
    reason: str
    push: Push | None = None
    # Metres and radians from each object to its goal; 0 where the goal does not care.
    errors: np.ndarray | None = field(default=None, compare=False, repr=False)
    # The x, y and turn that the model expects of each object after the push.
    predicted: np.ndarray | None = field(default=None, compare=False, repr=False)
    objects: "tuple[SeenObject, ...]" = field(default=(), compare=False, repr=False)
    # The height at which the tip clears all that is on the table; never below the setup's.
    travel_height: float | None = field(default=None, compare=False, repr=False)
    grasp: Grasp | None = None  # for the first Graspable of a goal, once that goal is reached
    _setup: "Setup | None" = field(default=None, compare=False, repr=False)
    _picture: "Picture | None" = field(default=None, compare=False, repr=False)

    @property
    def status(self) -> str:
        """`push`, `reached`, `stuck` or `refused`."""
        if self.code in (Code.PUSH, Code.REACHED):
            return self.code.value
        return "stuck" if self.code in _STUCK else "refused"

    @cached_property
    def waypoints(self) -> tuple[Waypoint, ...]:
        """The tip's path for the push, in the robot's frame, or in the table's until the robot is located."""
        setup, picture = self._setup, self._picture
        if self.push is None:
            return ()
        require(setup and picture, "Only a plan that a planner made has waypoints.")
        assert setup and picture and picture.scene and self.predicted is not None
        if setup.pusher.lifts:
            return lifted_stroke(self.push, setup, self.travel_height or setup.pusher.travel_height)
        return level_stroke(self.push, setup, picture.scene, self.predicted, picture.regions)

    def draw(self) -> np.ndarray:
        """An RGB picture of the objects, their goals and the push, or of the pixels that caused a refusal."""
        from slotpush.planner.drawing import captioned

        require(self._picture, "Only a plan that a planner made can be drawn.")
        assert self._picture is not None
        return captioned(self._picture.draw(self.push, self.predicted), f"{self.code}: {self.reason}")

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "code": self.code.value,
            "reason": self.reason,
            "push": None if self.push is None else list(self.push),
            "grasp": None if self.grasp is None else self.grasp._asdict(),
            "objects": [
                {"name": o.name, "x": o.x, "y": o.y, "yaw": o.yaw, "height": o.height} for o in self.objects
            ],
            "travel_height": self.travel_height,
            "errors": None if self.errors is None else self.errors.tolist(),
            "predicted": None if self.predicted is None else self.predicted.tolist(),
        }


class Refusal(Exception):
    """Raised where a frame turns out to be unusable; `Planner.plan` returns it as a plan."""

    def __init__(
        self, code: Code, reason: str, pixels: np.ndarray | None = None, scene: "Scene | None" = None
    ) -> None:
        """`pixels` are the segmenter's that caused it, and `scene` is what was seen."""
        super().__init__(reason)
        self.code, self.pixels, self.scene = code, pixels, scene
        self.view: View | None = None

    @classmethod
    def empty_table(cls, scene: "Scene") -> "Refusal":
        reason = "The image shows an empty table: no objects were found in it."
        if any(thing.is_object for thing in scene.obstacles):
            reason += " What lies in a pile, in a keep-out region or past the edge is not pushed."
        return cls(Code.EMPTY_TABLE, reason, scene=scene)
