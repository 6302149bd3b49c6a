"""Look, plan, push and look again. `run` and the ROS node both play this loop.

It is a coroutine so that a ROS node can serve its topics while the loop waits for a frame or a push.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Protocol

import numpy as np

from slotpush.core.formats.recording import Recorder
from slotpush.core.setup import Setup
from slotpush.planner import Code, Plan
from slotpush.robot.strokes import Strokes

# Refusals that a later frame may not repeat, such as those of a hand, a flash or a late frame.
PASSING = (
    Code.STALE_FRAME,
    Code.BLANK_FRAME,
    Code.WASHED_OUT,
    Code.UNFAMILIAR_FRAME,
    Code.OCCLUDED,
    Code.EMPTY_TABLE,
    Code.COUNT_CHANGED,
    Code.OBJECTS_DIFFER,
    Code.TOO_MANY_OBJECTS,
)


class Halt(str, Enum):
    """Why the loop ended although the planner had a push to make."""

    OUT_OF_PUSHES = "out_of_pushes"
    DRY_RUN = "dry_run"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Result:
    code: Code | Halt
    reason: str
    pushes: int
    # Metres and radians from each object to its goal, in the last frame that could be trusted.
    errors: np.ndarray | None = field(compare=False, repr=False)
    plan: Plan = field(compare=False, repr=False)  # the last one

    @property
    def status(self) -> str:
        """A plan's status, `out_of_pushes` or `dry_run`."""
        return self.code.value if isinstance(self.code, Halt) else self.plan.status


class Look(NamedTuple):
    image: np.ndarray
    plan: Plan


class Cell(Protocol):
    """A camera, a planner with its goal, and an arm. An exception from any method ends the loop."""

    async def look(self) -> Look:
        """Plan on a frame that is taken from now on."""

    async def look_again(self) -> Look | None:
        """The same after a refusal. None once patience has run out, counted from `look`."""

    async def push(self, plan: Plan) -> bool:
        """Make the push and leave the view. False if it is out of reach, and nothing moved."""

    def report(self, plan: Plan) -> None:
        """Hears of each push before it is made, and of each refusal that the loop begins to wait out."""

    def warn(self, message: str) -> None: ...


async def rearrange(
    cell: Cell, setup: Setup, max_pushes: int, dry_run: bool, recorder: Recorder | None
) -> Result:
    """`reached` counts once two looks in a row have said so."""
    strokes = Strokes(setup, recorder, cell.warn)
    pushes, out_of_reach, errors, claimed = 0, 0, None, False
    while True:
        image, plan = await _settled_look(cell, strokes)
        errors = errors if plan.errors is None else plan.errors
        if plan.code == Code.REACHED and not claimed:
            claimed = True
            continue
        claimed, plan = False, strokes.judged(plan)
        if plan.push is None:
            blamed = out_of_reach > 0 and plan.code == Code.NO_PROGRESS
            note = f" The last {out_of_reach} were out of the robot's reach." * blamed
            return Result(plan.code, plan.reason + note, pushes, errors, plan)
        if dry_run:
            return Result(Halt.DRY_RUN, f"Nothing moved in this dry run. {plan.reason}", pushes, errors, plan)
        if pushes >= max_pushes:
            reason = f"The {max_pushes} pushes are spent. {plan.reason}"
            return Result(Halt.OUT_OF_PUSHES, reason, pushes, errors, plan)
        cell.report(plan)
        strokes.begin(image, plan)
        if await cell.push(plan):
            pushes, out_of_reach = pushes + 1, 0
        else:
            # The planner will see that this push moved nothing, and start no stroke there again.
            out_of_reach += 1
            strokes.forget()


async def _settled_look(cell: Cell, strokes: Strokes) -> Look:
    """The first look that is no passing refusal, or the last refusal."""
    look, reported = await cell.look(), None
    while look.plan.code in PASSING:
        if look.plan.code != Code.STALE_FRAME:
            strokes.forget()  # something other than the push may have moved the objects
        if look.plan.code != reported:
            cell.report(look.plan)
            reported = look.plan.code
        if (again := await cell.look_again()) is None:
            break
        look = again
    if look.plan.errors is not None:
        strokes.finish(*look)
    return look
