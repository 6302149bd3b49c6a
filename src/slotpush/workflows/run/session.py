"""A run with the safeguards of a first one: a dry run, a hover, and a question before any push."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from slotpush.core.errors import SlotpushError, require
from slotpush.core.setup import Setup
from slotpush.planner import Goal, Plan, Planner
from slotpush.robot import Arm, Camera, Result, Unreachable, open_arm, open_camera, run
from slotpush.robot.blocking import finish
from slotpush.robot.hover import Path as TipPath
from slotpush.robot.hover import corner_paths, hover
from slotpush.robot.watchdog import Watchdog
from slotpush.workflows.run.report import Report


@dataclass(frozen=True)
class Options:
    move: bool
    hover: bool
    max_pushes: int
    record: Path | None
    patience: float
    timeout: float


def run_setup(setup_file: Path, planner: Planner, goal: Goal, options: Options, out: Path) -> dict[str, Any]:
    """The report is written however the run ends."""
    report = Report(out)
    with open_camera(setup_file) as camera:
        try:
            result = _run(setup_file, planner, goal, camera, options, partial(_show, report))
        except BaseException as error:
            interrupted = isinstance(error, KeyboardInterrupt | SystemExit)
            report.write("interrupted" if interrupted else "failed", str(error))
            raise
    report.add(result.plan)
    report.write(result.status, result.reason)
    return {
        "status": result.status,
        "code": result.code.value,
        "reason": result.reason,
        "pushes": result.pushes,
        "errors": None if result.errors is None else result.errors.tolist(),
        "waypoints": [list(waypoint) for waypoint in result.plan.waypoints],
        "report": str(report.page),
    }


def _run(
    setup_file: Path,
    planner: Planner,
    goal: Goal,
    camera: Camera,
    options: Options,
    on_plan: Callable[[Plan], None],
) -> Result:
    play = partial(run, planner, goal, camera, patience=options.patience, timeout=options.timeout)
    if not options.move:
        return play(None, dry_run=True, on_plan=on_plan)  # connecting to an arm may already move it
    setup = planner.setup
    require(
        setup.pusher.lifts or not options.hover,
        "A tip that cannot rise cannot hover. Check the calibration by hand, and give --skip-hover.",
    )
    with open_arm(setup_file) as arm:
        if setup.calibration is None or setup.calibration.table_pose is None:
            _say("The setup does not say where the robot is, so the waypoints are in the table's frame.")
        if options.hover:
            first = play(arm, max_pushes=0, on_plan=on_plan)  # parks, and finds how high the tip must travel
            if first.plan.push is None:
                return first
            _hover(arm, setup, first.plan.travel_height or setup.pusher.travel_height, options.timeout)
        return play(arm, options.max_pushes, record=options.record, on_plan=on_plan)


def _hover(arm: Arm, setup: Setup, height: float, timeout: float) -> None:
    async def move(corner: str, path: TipPath) -> bool:
        _say(f"Hovering over the {corner} corner, {height * 1000:.0f} mm above the table.")
        try:
            watchdog.follow(path)
        except Unreachable:
            return False
        watchdog.park()
        return True

    with Watchdog(arm, timeout) as watchdog:
        enough, reason = finish(hover(corner_paths(setup, height), move))
        require(enough, f"{reason} Check the calibration, or make the workspace smaller.")
    _say(f"{reason}\nWas the tip over each of them? Type y to push: ", end="")
    if not (answer := sys.stdin.readline()):
        raise SlotpushError("Nobody confirmed the hover. Once you have seen a good one, give --skip-hover.")
    require(
        answer.strip().lower() in ("y", "yes"),
        "Nothing was pushed. If the tip missed the corners, calibrate again.",
    )


def _show(report: Report, plan: Plan) -> None:
    report.add(plan)
    if plan.errors is None:
        _say(f"Waiting: {plan.reason}")
    else:
        _say(f"Push {report.pushes}: {plan.reason} The worst is {plan.errors[:, 0].max() * 1000:.0f} mm off.")


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)
