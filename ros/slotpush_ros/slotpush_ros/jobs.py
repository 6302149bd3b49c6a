"""The two things that a user can ask of the planner node: to hover, and to rearrange."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from slotpush.core.errors import SlotpushError
from slotpush.core.formats.recording import Recorder
from slotpush.planner import Code, Goal, Plan, Planner, Push, SeenObject
from slotpush.planner.plan import Refusal
from slotpush_msgs.action import Hover, Rearrange
from slotpush_ros import goals, waypoints
from slotpush_ros.camera import Camera
from slotpush_ros.display import Display
from slotpush_ros.robot import Robot
from slotpush_ros.settings import Settings
from slotpush_ros.stops import PASSING, End, Stop

ENOUGH_CORNERS = 2  # they show an error of position or of angle; the far ones may be out of reach


@dataclass
class Cell:
    """All that configuring the node makes."""

    planner: Planner
    camera: Camera
    robot: Robot
    display: Display
    recorder: Recorder | None
    hovered: tuple[float, ...] | None = None  # the tool's orientation in the last good hover


class Job:
    """One goal. `run` ends only by raising `Stop`, whose code says whether it went well."""

    action: Any

    def __init__(
        self,
        cell: Cell,
        handle: Any,
        settings: Callable[[], Settings],
        tick: Callable[[], Awaitable[None]],
        log: Any,
    ) -> None:
        self.cell, self.handle, self._settings, self._tick, self._log = cell, handle, settings, tick, log
        self.setup, self.result = cell.planner.model.setup, self.action.Result()
        self.interruption: Stop | None = None
        self._tool_rpy = tuple(settings().tool_rpy)
        # A goal that began as a dry run stays one.
        self.dry, self._start, self._began = settings().dry_run, cell.camera.now(), time.monotonic()

    async def run(self) -> NoReturn:
        raise NotImplementedError

    async def pause(self) -> None:
        await self._tick()
        self._check(self._settings())

    def _check(self, settings: Settings) -> None:
        if self.interruption is not None:
            raise self.interruption
        if self.handle.is_cancel_requested:
            raise Stop(End.CANCELED, "The goal was canceled.")
        if settings.dry_run and not self.dry:
            raise Stop(End.DEACTIVATED, "dry_run was turned on during the goal.")
        if self.cell.camera.now() - self._start > self.handle.request.timeout:
            raise Stop(End.TIMEOUT, f"The goal's timeout of {self.handle.request.timeout:g} s is over.")

    async def _move(self, path: waypoints.Waypoints) -> bool:
        await self.pause()  # a cancel that came during the search counts before anything is sent
        return await self.cell.robot.move(path, self.setup.pusher.tool_frame or "", self.pause)


class HoverJob(Job):
    action = Hover

    async def run(self) -> NoReturn:
        paths = waypoints.for_hover(self.setup, self._tool_rpy)
        self.cell.display.intend(list(paths.values()))
        self.cell.display.mark()
        if self.dry:
            listed = "; ".join(map(str, paths.values()))
            raise Stop(End.DRY_RUN, f"Nothing moved, because dry_run is true. The tip would go {listed}.")
        waypoints.require_robot(self.setup)
        self.cell.hovered, reached = None, []
        await self.cell.robot.wait(self.pause)
        for corner, path in paths.items():
            self.handle.publish_feedback(Hover.Feedback(reason=f"To the {corner} corner, {path}."))
            if await self._move(path):
                reached.append(corner)
        missed = ", ".join(corner for corner in waypoints.CORNERS if corner not in reached)
        reason = f"The tip hovered over {len(reached)} of the 4 corners."
        reason += f" Out of reach or in a keep-out region: {missed}." * bool(missed)
        if len(reached) < ENOUGH_CORNERS:
            raise Stop(End.UNREACHABLE, f"{reason} Check the calibration's frame and tool_rpy.")
        self.cell.hovered = self._tool_rpy
        raise Stop(End.HOVERED, reason)


class RearrangeJob(Job):
    action = Rearrange
    _goal: Goal | None = None
    _unrecorded: tuple[np.ndarray, Push] | None = None  # the last push, and the table before it

    async def run(self) -> NoReturn:
        cell, request = self.cell, self.handle.request
        cell.display.intend()
        if not goals.needs_objects(request):
            self._goal = goals.to_goal(request, cell.planner)
        if not self.dry:
            waypoints.require_robot(self.setup)
            if self._settings().require_hover and cell.hovered != self._tool_rpy:
                raise Stop(End.HOVER_FIRST, "Before the first push, send a goal to the node's hover action.")
            await cell.robot.wait(self.pause)
        refused, earlier = 0, cell.robot.strokes
        while True:
            plan, image, path = await self._look()
            if plan.push is None or path is None:
                note = f" The last {refused} were out of the robot's reach." * bool(refused)
                raise Stop(plan.code, plan.reason + note * (plan.code == Code.NO_PROGRESS))
            if self.dry:
                raise Stop(End.DRY_RUN, f"Nothing moved, because dry_run is true. The push would go {path}.")
            if self.result.pushes >= request.max_pushes:
                raise Stop(End.BUDGET_SPENT, f"The {request.max_pushes} pushes are spent. {plan.reason}")
            self._report(plan)
            try:
                made = await self._move(path)
            finally:
                self.result.pushes = cell.robot.strokes - earlier
            refused, self._unrecorded = (0, (image, plan.push)) if made else (refused + 1, None)

    def _check(self, settings: Settings) -> None:
        super()._check(settings)
        camera, limit = self.cell.camera, settings.camera_timeout
        if time.monotonic() - max(camera.heard, self._began) > limit:
            raise Stop(End.CAMERA_SILENT, f"No new frame came on {camera.topic} for {limit:g} s.")

    async def _look(self) -> tuple[Plan, np.ndarray, waypoints.Waypoints | None]:
        """Plan on a frame taken after this moment, waiting out the refusals that may pass."""
        camera, settings = self.cell.camera, self._settings()
        after, refusal = camera.now() + settings.settle_time, None
        deadline = time.monotonic() + settings.settle_time + self.setup.max_frame_age + settings.patience
        while time.monotonic() < deadline:
            await self.pause()
            if (frame := camera.gate.take(after)) is None:
                continue
            image = camera.top_down(frame)
            plan, objects = self._plan(image, frame.age(camera.now()))
            path = plan.push and waypoints.for_push(plan.push, self.setup, self._tool_rpy)
            self.cell.display.intend([path] if path else [], plan)
            seen = self.cell.display.show(image, objects, frame.message.header.stamp, plan.code.value)
            if plan.errors is not None:
                self.result.seen = seen
                self.result.position_errors, self.result.angle_errors = plan.errors.T.tolist()
                self._record(image)
            if plan.code not in PASSING:
                return plan, image, path
            if plan.code != Code.STALE_FRAME:
                self._unrecorded = None  # something other than the push may have moved the objects
            if refusal is None or refusal.code != plan.code:
                self._report(plan)
            refusal = plan
        raise Stop(refusal.code, refusal.reason) if refusal else self._no_frame()

    def _plan(self, image: np.ndarray, age: float) -> tuple[Plan, list[SeenObject]]:
        planner, request = self.cell.planner, self.handle.request
        try:
            goal = self._goal or goals.to_goal(request, planner, planner.observe(image))
        except Refusal as refusal:  # a hand may hide the object that a target points at
            return Plan(refusal.code, str(refusal)), []
        # A push that was out of reach counts as executed too. The planner then sees that it moved nothing,
        # and starts no stroke there again.
        plan = planner.plan(image, goal, executed=True, age=age)
        if plan.status == "refused":
            return plan, [] if plan.code == Code.NON_FINITE else planner.observe(image)
        self._goal = goal  # objects are picked from the first frame that can be trusted
        return plan, list(plan.objects)

    def _no_frame(self) -> Stop:
        camera = self.cell.camera
        if camera.gate.newest is None:
            return Stop(End.CAMERA_SILENT, f"No frame came on {camera.topic}.")
        return Stop(
            Code.STALE_FRAME,
            f"No frame was taken since the goal began or the last push ended. The newest is "
            f"{camera.gate.newest.age(camera.now()):.1f} s old. Check use_sim_time; and if the camera has a "
            "clock of its own, set use_stamps to false.",
        )

    def _record(self, after: np.ndarray) -> None:
        pending, self._unrecorded = self._unrecorded, None
        if self.cell.recorder is not None and pending is not None:
            try:
                self.cell.recorder.add(pending[0], after, pending[1])
            except (SlotpushError, OSError) as error:
                self._log.error(f"The push was not recorded: {error}")

    def _report(self, plan: Plan) -> None:
        so_far = {key: getattr(self.result, key) for key in ("pushes", "position_errors", "angle_errors")}
        self.handle.publish_feedback(Rearrange.Feedback(code=plan.code.value, reason=plan.reason, **so_far))
