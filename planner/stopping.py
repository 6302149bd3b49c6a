"""Whether a look ends the work on a goal."""

from collections.abc import Sequence

import numpy as np

from slotpush.planner.assignment import Assignment
from slotpush.planner.goals import feasibility
from slotpush.planner.goals.condition import Look, Verdict
from slotpush.planner.history import History
from slotpush.planner.perception.verification import verify
from slotpush.planner.plan import Code, Plan, Refusal
from slotpush.planner.search.sight import Sight


def stop(look: Look, assignment: Assignment, verdicts: Sequence[Verdict], history: History) -> Plan | None:
    """`reached`, a goal that cannot be met, or None to go on. A look that cannot tell is refused."""
    scene, lacking = look.scene, any(verdict.lacking for verdict in verdicts)
    unmet, hidden = ~assignment.met(scene.poses), scene.each("hidden")
    watched = np.isfinite(assignment.tolerances[:, 0])
    watched[[row for verdict in verdicts for row in verdict.witnesses]] = True
    doubtful = hidden & scene.each("disturbed") & watched
    if not (lacking or (unmet | doubtful).any()):
        if assignment.misread is not None and assignment.misread.any():
            found = scene.objects[assignment.misread.argmax()]
            reason = "The object at ({:.3f}, {:.3f}) is at its goal, but its turn cannot be confirmed. "
            reason += "It does not look as it did there, or the goal's picture hides its handle."
            raise Refusal(Code.OBJECTS_DIFFER, reason.format(*found.slot), found.mask > 0.5)
        assert history.tracker is not None
        free = history.goal.others == "free" and history.tracker.follows_all
        verify(scene, history.tracker, look.setup.workspace, free)
        history.start_afresh()
        reason = "The goal is met." if verdicts else "Every object is within tolerance of its goal."
        return Plan(Code.REACHED, reason, grasp=next((v.grasp for v in verdicts if v.grasp), None))
    if not (((unmet | lacking) & ~hidden) | Sight(scene, assignment, unmet | doubtful).hiders).any():
        x, y, _ = scene.poses[(unmet | doubtful).argmax()]
        raise Refusal(
            Code.OCCLUDED, f"The object at ({x:.3f}, {y:.3f}) is hidden, and may not be at its goal."
        )
    reasons = [verdict.impossible for verdict in verdicts]
    if not history.begun:
        reasons.append(feasibility.obstacle(look, assignment, history.goal.scene is not None))
    return next((Plan(Code.UNREACHABLE_GOAL, reason) for reason in reasons if reason), None)
