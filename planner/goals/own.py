"""A goal that a user wrote. What its two methods return is checked, and a mistake names the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from slotpush.core.errors import require
from slotpush.planner.goals.condition import Look, Verdict
from slotpush.planner.goals.cost import Cost
from slotpush.planner.perception.scene import SeenObject
from slotpush.planner.search.extensions import own_cost


class OwnGoal(Protocol):
    def met(self, objects: Sequence[SeenObject]) -> bool: ...

    def cost(self, objects: Sequence[SeenObject]) -> Cost: ...


@dataclass(frozen=True)
class Own:
    goal: OwnGoal
    subjects = None

    def __post_init__(self) -> None:
        require(
            not isinstance(self.goal, type)
            and all(callable(getattr(self.goal, method, None)) for method in ("met", "cost")),
            f"{self.goal!r:.60} is not a goal. Give a Target(object, x, y), an Inside, a Graspable, or an "
            "object of your own with the methods `met` and `cost`.",
        )

    def judge(self, look: Look, rows: Sequence[int]) -> Verdict:
        name, met = type(self.goal).__name__, self.goal.met(look.objects)
        require(isinstance(met, bool | np.bool_), f"`{name}.met` must return True or False, not {met!r:.60}.")
        return Verdict(own_cost(self.goal.cost, look.objects), None if met else f"`{name}` is not met", rows)
