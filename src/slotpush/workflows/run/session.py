"""A run with the safeguards of a first one: a dry run, a hover, and a question before any push."""

import sys
from dataclasses import replace
from functools import partial
from typing import Any

from slotpush.core.errors import SlotpushError, require
from slotpush.core.setup import Setup
from slotpush.planner import Goal, Plan, Planner
from slotpush.robot import Camera, Result, Unreachable, open_arm, open_camera
from slotpush.robot.blocking import Hooks, Options, finish, play
from slotpush.robot.hover import Path as TipPath
from slotpush.robot.hover import corner_paths, hover
from slotpush.robot.watchdog import Watchdog
from slotpush.workflows.run.closing import opened
from slotpush.workflows.run.report import Report


def run_setup(planner: Planner, goal: Goal, options: Options, hovers: bool, report: Report) -> dict[str, Any]:
    """The report is written however the run ends."""
    with opened(open_camera(report.inputs.setup), "camera") as camera, report:
        result = _run(planner, goal, camera, options, hovers, report)
        report.add(result.plan)
        report.end(result.status, result.reason)
    return {
        "status": result.status,
        "code": result.code.value,
        "reason": result.reason,
        "pushes": result.pushes,
        "errors": None if result.errors is None else result.errors.tolist(),
        "waypoints": [list(waypoint) for waypoint in result.plan.waypoints],
        "blade_yaw": next((waypoint.yaw for waypoint in result.plan.waypoints), None),
        "report": str(report.page),
        "repeat": report.repeat,
    }


def hover_corners(watchdog: Watchdog, setup: Setup, height: float | None) -> str:
    """Take the tip over each corner, and say which it reached. Too few are an error."""
    height = height or setup.pusher.travel_height

    async def move(corner: str, path: TipPath) -> bool:
        say(f"Hovering over the {corner} corner, {height * 1000:.0f} mm above the table.")
        try:
            watchdog.follow(path)
        except Unreachable:
            return False
        watchdog.park()
        return True

    enough, reason = finish(hover(corner_paths(setup, height), move))
    require(enough, f"{reason} Check the calibration, or make the workspace smaller.")
    return reason


def check_hover(setup: Setup) -> None:
    require(
        setup.pusher.lifts,
        "A tip that cannot rise cannot hover. Check the calibration by hand, and give --skip-hover.",
    )


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def _run(
    planner: Planner, goal: Goal, camera: Camera, options: Options, hovers: bool, report: Report
) -> Result:
    setup = planner.setup
    go = partial(play, planner, goal, camera, hooks=Hooks(partial(_show, report), report.saw))
    if options.dry_run:
        return go(None, options)  # connecting to an arm may already move it
    if hovers:
        check_hover(setup)
    with opened(open_arm(report.inputs.setup), "arm") as arm:
        if setup.calibration is None or setup.calibration.table_pose is None:
            say("The setup does not say where the robot is, so the waypoints are in the table's frame.")
        if hovers:
            # This parks, and finds how high the tip must travel.
            first = go(arm, replace(options, max_pushes=0, record=None))
            if first.plan.push is None:
                return first
            with Watchdog(arm, options.timeout) as watchdog:
                reason = hover_corners(watchdog, setup, first.plan.travel_height)
            _confirm(reason)
        return go(arm, options)


def _confirm(reason: str) -> None:
    say(f"{reason}\nWas the tip over each of them? Type y to push: ", end="")
    if not (answer := sys.stdin.readline()):
        raise SlotpushError("Nobody confirmed the hover. Once you have seen a good one, give --skip-hover.")
    require(
        answer.strip().lower() in ("y", "yes"),
        "Nothing was pushed. If the tip missed the corners, calibrate again.",
    )


def _show(report: Report, plan: Plan) -> None:
    report.add(plan)
    if plan.errors is None:
        say(f"Waiting: {plan.reason}")
    else:
        say(f"Push {report.pushes}: {plan.reason} The worst is {plan.errors[:, 0].max() * 1000:.0f} mm off.")
