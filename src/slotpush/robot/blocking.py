"""The loop, for a camera and an arm whose calls block."""

import time
import warnings
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from slotpush.core.errors import require
from slotpush.core.formats.recording import Recorder
from slotpush.planner import Goal, Plan, Planner
from slotpush.robot.interfaces import Arm, Camera, Frame, Unreachable
from slotpush.robot.loop import Look, Result, rearrange
from slotpush.robot.watchdog import TIMEOUT, Watchdog

PATIENCE = 15.0  # s
RETRY = 0.1  # s between looks while a refusal lasts

T = TypeVar("T")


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
    require(hasattr(camera, "read"), f"The camera, a {type(camera).__name__}, has no `read` method.")
    for method in () if dry_run and arm is None else ("follow", "park", "stop"):
        require(hasattr(arm, method), f"The arm, a {type(arm).__name__}, has no `{method}` method.")
    with Watchdog(arm, timeout) as watchdog:
        require(isinstance(goal, Goal), "The goal must come from one of the planner's goal_from_... methods.")
        require(max_pushes >= 0, f"max_pushes must be zero or more, not {max_pushes}.")
        require(patience >= 0, f"patience must be zero or more seconds, not {patience}.")
        require(timeout > 0, f"timeout must be above zero seconds, not {timeout}.")
        setup = planner.setup
        recorder = None if record is None or dry_run else Recorder(record, setup)
        cell = _Cell(planner, goal, camera, watchdog, patience, on_plan)
        if not dry_run:
            watchdog.park()
        own = planner.reachable
        planner.reachable = own or getattr(arm, "reachable", None)
        try:
            return finish(rearrange(cell, setup, max_pushes, dry_run, recorder))
        finally:
            planner.reachable = own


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
    camera: Camera
    watchdog: Watchdog
    patience: float
    on_plan: Callable[[Plan], None] | None
    _executed: bool = False  # a push that this goal was given before this run may never have been made
    _deadline: float = 0.0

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
        return True

    def report(self, plan: Plan) -> None:
        if self.on_plan is not None:
            self.on_plan(plan)

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=1)

    def _look(self) -> Look:
        frame = read_frame(self.camera, self.watchdog)
        with self.watchdog.timing("The planner"):
            return Look(
                frame.image, self.planner.plan(frame.image, self.goal, self._executed, **extras(frame))
            )
