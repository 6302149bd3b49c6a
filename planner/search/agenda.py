"""What to work on now. A goal may have to be reached in stages, each with its own cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from slotpush.planner.assignment import Assignment
from slotpush.planner.goals.condition import Look
from slotpush.planner.goals.cost import Cost
from slotpush.planner.search.aims import aimed
from slotpush.planner.search.assembly import Assembly
from slotpush.planner.search.costs import built_in_costs, total
from slotpush.planner.search.sight import Sight
from slotpush.planner.search.traffic import Traffic

Stage = tuple[int, int | None]  # of the assembly; and the object that is going round a keep-out region

# Pushes without progress, after which blockers no longer come first and what half hides an object moves
# aside, a way round is chosen anew, and part of an assembly is taken apart.
UNBLOCK, REROUTE, DISMANTLE = 3, 5, 9


@dataclass(frozen=True)
class Objective:
    stage: Stage
    cost: Cost
    aims: Assignment  # where the proposals push each object
    unmet: np.ndarray  # (K,): the objects to try first
    free: np.ndarray  # (K,): those that have no target, whatever `aims` gives them
    open_ended: bool  # an unmet goal has no pose to push towards


class Agenda:
    """For one goal."""

    def __init__(self, look: Look, assignment: Assignment) -> None:
        self.assembly = Assembly(look.scene, assignment, look.setup)
        self._traffic = Traffic(look.regions, look.setup.workspace)

    def objective(
        self, look: Look, assignment: Assignment, more: Sequence[Cost], open_ended: bool, fruitless: int
    ) -> Objective:
        """`more` are costs beside the targets', and `open_ended` says that one of them is an unmet goal's."""
        scene, regions, free = look.scene, look.regions, np.isinf(assignment.tolerances[:, 0])
        assignment, stage = self.assembly.aims(scene, assignment, fruitless >= DISMANTLE)
        if passage := self._traffic.passage(scene, assignment, fruitless >= REROUTE):
            assignment, more = passage.assignment, [*more, passage.cost]
        unmet, hidden = ~assignment.met(scene.poses), scene.each("hidden")
        sight = Sight(
            scene, assignment, hidden & scene.each("disturbed") | unmet & (hidden | (fruitless >= UNBLOCK))
        )
        own = built_in_costs(assignment, scene.poses, scene.radii, regions, look.setup)
        cost = total([*own, sight, *more])
        if not fruitless and (first := unmet & ~hidden & ~sight.waiting).any():
            unmet = first
        if (hiders := sight.hiders).any():  # their own goals do not say where they would be out of the way
            freed = replace(assignment, tolerances=np.where(hiders[:, None], np.inf, assignment.tolerances))
            poses = np.where(
                hiders[:, None], aimed(freed, scene.poses, cost, regions)[0].poses, assignment.poses
            )
            assignment, unmet = replace(assignment, poses=poses), unmet | hiders
        if open_ended or passage:
            assignment, helps = aimed(assignment, scene.poses, cost, regions)
            helps &= ~hidden
            unmet |= helps if helps.any() else True
            if passage and (helps & passage.blockers).any() and fruitless < UNBLOCK:
                unmet = helps & passage.blockers
        return Objective((stage, passage.row if passage else None), cost, assignment, unmet, free, open_ended)
