"""The planner's answer."""

from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, Any

import numpy as np

from slotpush.core.geometry import Push

if TYPE_CHECKING:
    from slotpush.planner.perception.scene import Scene, SeenObject


class Code(str, Enum):
    """Why a plan has its status. Programs may rely on these names."""

    PUSH = "push"
    REACHED = "reached"
    NO_PROGRESS = "no_progress"
    NO_SAFE_PUSH = "no_safe_push"
    UNREACHABLE_GOAL = "unreachable_goal"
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

    def __str__(self) -> str:
        return self.value


_STUCK = (Code.NO_PROGRESS, Code.NO_SAFE_PUSH, Code.UNREACHABLE_GOAL)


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
    _scene: "Scene | None" = field(default=None, compare=False, repr=False)  # for pictures

    @property
    def status(self) -> str:
        """`push`, `reached`, `stuck` or `refused`."""
        if self.code in (Code.PUSH, Code.REACHED):
            return self.code.value
        return "stuck" if self.code in _STUCK else "refused"

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "code": self.code.value,
            "reason": self.reason,
            "push": None if self.push is None else list(self.push),
            "objects": [{"name": o.name, "x": o.x, "y": o.y, "yaw": o.yaw} for o in self.objects],
            "errors": None if self.errors is None else self.errors.tolist(),
            "predicted": None if self.predicted is None else self.predicted.tolist(),
        }


class Refusal(Exception):
    """Raised where a frame turns out to be unusable; `Planner.plan` returns it as a plan."""

    def __init__(self, code: Code, reason: str) -> None:
        super().__init__(reason)
        self.code = code
