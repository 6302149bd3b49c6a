"""A goal as the planner holds it: an image's scene, or any mix of the kinds in `goals/`."""

from collections.abc import Iterable
from dataclasses import dataclass

from slotpush.core.errors import require, require_choice
from slotpush.core.setup import KeepOut
from slotpush.planner.goals.arguments import listed
from slotpush.planner.goals.condition import Condition
from slotpush.planner.goals.graspable import Graspable
from slotpush.planner.goals.inside import Inside
from slotpush.planner.goals.own import Own, OwnGoal
from slotpush.planner.goals.target import ANGLE_TOLERANCE, POSITION_TOLERANCE, Target, check_tolerances
from slotpush.planner.perception.scene import Scene

OTHERS = ("free", "fixed")

GoalPart = Target | Inside | Graspable | OwnGoal


@dataclass(frozen=True, eq=False)
class Goal:
    """Made by one of the `Planner.goal_from_...` methods. It holds a scene, or targets and conditions."""

    scene: Scene | None = None
    targets: tuple[Target, ...] = ()
    others: str = "free"
    keep_out: tuple[KeepOut, ...] = ()
    # For the objects of `scene`, or for fixed others.
    position_tolerance: float = POSITION_TOLERANCE
    angle_tolerance: float | None = ANGLE_TOLERANCE
    facing: bool = False  # prints must face as in `scene`
    conditions: tuple[Condition, ...] = ()

    def __post_init__(self) -> None:
        require(
            self.scene is not None or self.targets or self.conditions, "A goal needs at least one target."
        )
        require_choice("value of `others`", self.others, OTHERS)
        check_tolerances(self.position_tolerance, self.angle_tolerance)

    @classmethod
    def of(cls, parts: Iterable[GoalPart], others: str, keep_out: tuple[KeepOut, ...]) -> "Goal":
        parts = listed(parts, "`targets`")
        rest = [part for part in parts if not isinstance(part, Target)]
        return cls(
            targets=tuple(part for part in parts if isinstance(part, Target)),
            conditions=tuple(part if isinstance(part, Inside | Graspable) else Own(part) for part in rest),
            others=others,
            keep_out=keep_out,
        )

    @property
    def names(self) -> list[str]:
        """Those by which it speaks of objects."""
        subjects = [which for condition in self.conditions for which in condition.subjects or ()]
        return [which for which in (*(t.object for t in self.targets), *subjects) if isinstance(which, str)]
