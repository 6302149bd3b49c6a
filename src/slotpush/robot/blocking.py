"""The loop, for a camera and an arm whose calls block."""

import math
import threading
import time
import warnings
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from slotpush.core.errors import require
from slotpush.core.formats.recording import Recorder
from slotpush.planner import Code, Goal, Plan, Planner
from slotpush.robot.freshness import FreshFrames
from slotpush.robot.interfaces import Arm, Camera, Frame, Unreachable
from slotpush.robot.loop import Halt, Look, Result, rearrange
from slotpush.robot.watchdog import TIMEOUT, Watchdog

PATIENCE = 15.0  # s
RETRY = 0.1  # s between looks while a refusal lasts

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """`run`'s arguments of the same names."""

    max_pushes: int
    dry_run: bool
    record: Path | str | None
    patience: float
    timeout: float

    def __post_init__(self) -> None:
        require(self.max_pushes >= 0, f"max_pushes must be zero or more, not {self.max_pushes}.")
        require(self.patience >= 0, f"patience must be zero or more seconds, not {self.patience}.")
        require(self.timeout > 0, f"timeout must be above zero seconds, not {self.timeout}.")


@dataclass(frozen=True)
class Hooks:
    """How a command takes part in a run."""

    on_plan: Callable[[Plan], None] | None = None
    on_look: Callable[[Frame, Plan], None] | None = None  # hears of every frame that is planned on
    # The planner's last answer, if it still holds for the run's first frame.
    proposal: Callable[[Frame], Plan | None] | None = None
    cancel: threading.Event | None = None


def run(
    planner: Planner,
    goal: Goal,
    camera: Camera,
    arm: Arm | None,
    max_pushes: int = 100,
    dry_run: bool = False,
    *,
    record: Path | str | None = None,
    patience: float = PATIENCE,
    timeout: float = TIMEOUT,
    on_plan: Callable[[Plan], None] | None = None,
) -> Result:
    """Park, look and push until the planner has no push to make. docs/api.md describes every argument.

    `arm.stop` is called before any exception leaves, and when a call outlasts `timeout` seconds.
    """
    options = Options(max_pushes, dry_run, record, patience, timeout)
    return play(planner, goal, camera, arm, options, Hooks(on_plan))


def play(
    planner: Planner, goal: Goal, camera: Camera, arm: Arm | None, options: Options, hooks: Hooks
) -> Result:
    """`run`, for the commands."""
    require(hasattr(camera, "read"), f"The camera, a {type(camera).__name__}, has no `read` method.")
    for method in () if options.dry_run and arm is None else ("follow", "park", "stop"):
        require(hasattr(arm, method), f"The arm, a {type(arm).__name__}, has no `{method}` method.")
    with Watchdog(arm, options.timeout, hooks.cancel) as watchdog:
        require(isinstance(goal, Goal), "The goal must come from one of the planner's goal_from_... methods.")
        setup = planner.setup
        recorder = None if options.record is None or options.dry_run else Recorder(options.record, setup)
        if not options.dry_run:
            watchdog.park()
        frames = FreshFrames(partial(read_frame, camera, watchdog), setup)
        cell = _Cell(planner, goal, frames, watchdog, options.patience, hooks)
        own = planner.reachable
        planner.reachable = own or getattr(arm, "reachable", None)
        result = None
        try:
            result = finish(rearrange(cell, setup, options.max_pushes, options.dry_run, recorder))
            return result
        finally:
            planner.reachable = own
            # What ended this run may be mended before the next. One that is only out of pushes is resumed.
            if result is None or not isinstance(result.code, Halt):
                planner.try_again()


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that blocks where another would suspend, so it needs no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise AssertionError("A blocking coroutine suspended.")


def read_frame(camera: Camera, watchdog: Watchdog) -> Frame:
    with watchdog.timing("The camera's `read`"):
        frame = camera.read()
    require(
        isinstance(frame, Frame),
        f"The camera's `read` gave a {type(frame).__name__}. Return slotpush.robot.Frame(image).",
    )
    return frame


def extras(frame: Frame) -> dict[str, Any]:
    """The planner's keywords for what the frame holds beside its image."""
    return {key: value for key in ("depth", "masks") if (value := getattr(frame, key)) is not None}


@dataclass
class _Cell:
    planner: Planner
    goal: Goal
    frames: FreshFrames
    watchdog: Watchdog
    patience: float
    hooks: Hooks
    _executed: bool = False  # a push that this goal was given before this run may never have been made
    _deadline: float = 0.0
    _confirming: bool = False  # the last frame that could be trusted showed the goal

    async def look(self) -> Look:
        look = self._look()
        self._deadline = time.monotonic() + self.patience
        return look

    async def look_again(self) -> Look | None:
        if time.monotonic() >= self._deadline:
            return None
        time.sleep(RETRY)
        return self._look()

    async def push(self, plan: Plan) -> bool:
        self._executed = True
        if not plan.waypoints:  # a tip that cannot rise has no way to this stroke
            return False
        try:
            self.watchdog.follow(plan.waypoints)
        except Unreachable:
            return False
        self.watchdog.park()
        self.frames.arm_moved()
        return True

    def report(self, plan: Plan) -> None:
        if self.hooks.on_plan:
            self.hooks.on_plan(plan)

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=1)

    def _look(self) -> Look:
        sight = self.frames.take(self._confirming)
        frame, fault = sight.frame, self.frames.fault(sight)
        with self.watchdog.timing("The planner"):
            plan = self._plan(frame, fault)
        if plan.errors is not None:
            self._confirming = plan.code == Code.REACHED
        if self.hooks.on_look:
            self.hooks.on_look(frame, plan)
        return Look(frame.image, plan)

    def _plan(self, frame: Frame, fault: str | None) -> Plan:
        proposal, self.hooks = self.hooks.proposal, replace(self.hooks, proposal=None)
        plan = partial(self.planner.plan, frame.image, self.goal, self._executed, **extras(frame))
        if fault:
            return replace(plan(age=math.inf), reason=fault)  # the planner learns nothing from this frame
        answer = (proposal(frame) if proposal else None) or plan()
        if answer.status == "stuck" and not self._executed:  # on the strength of pushes before this run
            self.planner.try_again()
            return plan()
        return answer
