"""What to work on now. A goal may have to be reached in stages, each with its own cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from slotpush.core.geometry import as_complex
from slotpush.planner.assignment import Assignment
from slotpush.planner.goals.condition import Look
from slotpush.planner.goals.cost import Cost
from slotpush.planner.perception.scene import Scene
from slotpush.planner.search.aims import aimed
from slotpush.planner.search.assembly import Assembly
from slotpush.planner.search.costs import built_in_costs, total
from slotpush.planner.search.sight import Sight
from slotpush.planner.search.traffic import Traffic

Stage = tuple[int, int | None]  # of the assembly; and the object that is going round a keep-out region

# Pushes without progress, after which blockers no longer come first and what half hides an object moves
# aside, a way round is chosen anew, and part of an assembly is taken apart.
UNBLOCK, REROUTE, DISMANTLE = 3, 5, 9
PUSHED = 0.04  # m; the reading of a half hidden object may shift by less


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
        self._sought: dict[int, complex | None] = {}  # rows, and where each first showed again

    def objective(
        self, look: Look, assignment: Assignment, more: Sequence[Cost], open_ended: bool, fruitless: int
    ) -> Objective:
        """`more` are costs beside the targets', and `open_ended` says that one of them is an unmet goal's."""
        scene, regions, free = look.scene, look.regions, np.isinf(assignment.tolerances[:, 0])
        assignment, stage = self.assembly.aims(scene, assignment, fruitless >= DISMANTLE)
        if passage := self._traffic.passage(scene, assignment, fruitless >= REROUTE):
            assignment, more = passage.assignment, [*more, passage.cost]
        unmet, hidden = ~assignment.met(scene.poses), scene.each("hidden")
        sought = self._still_sought(scene, unmet, hidden | (fruitless >= UNBLOCK))
        sight = Sight(scene, assignment, hidden & scene.each("disturbed") | sought)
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

    def _still_sought(self, scene: Scene, unmet: np.ndarray, anew: np.ndarray) -> np.ndarray:
        """(K,): what had to be brought into view stays so until it has been pushed.

        Or else whatever hid it would go straight back to its own goal, and hide it again.
        """
        sought: dict[int, complex | None] = {}
        places = as_complex(scene.poses)
        for row in np.flatnonzero(unmet).tolist():
            if scene.objects[row].hidden:
                sought[row] = None
            elif anew[row] or row in self._sought:
                first = self._sought.get(row) or places[row]
                sought |= {row: first} if anew[row] or abs(places[row] - first) < PUSHED else {}
        self._sought = sought
        return np.isin(np.arange(len(scene)), list(sought))
