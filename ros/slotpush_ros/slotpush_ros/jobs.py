"""The things that a user can ask of the planner node: to hover, and to rearrange.

Their logic is `slotpush.robot`'s. Here it meets topics, actions and parameters.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from slotpush.core.formats.recording import Recorder
from slotpush.planner import Code, Goal, Plan, Planner, SeenObject
from slotpush.planner.plan import Refusal
from slotpush.planner.waypoints import table_pose
from slotpush.robot import Frame
from slotpush.robot.blocking import extras
from slotpush.robot.hover import Path, corner_paths, hover
from slotpush.robot.loop import Halt, Look, rearrange
from slotpush_msgs.action import Arrange, Hover, Rearrange
from slotpush_ros import goals, messages, waypoints
from slotpush_ros.camera import Camera
from slotpush_ros.display import Display
from slotpush_ros.robot import Robot
from slotpush_ros.settings import Settings
from slotpush_ros.stops import End, Stop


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

    def _poses(self, path: Path) -> waypoints.Waypoints:
        return waypoints.for_action(path, self.setup, self._tool_rpy)

    async def _move(self, path: Path) -> bool:
        await self.pause()  # a cancel that came during the search counts before anything is sent
        return await self.cell.robot.move(self._poses(path), self.setup.pusher.tool_frame or "", self.pause)


class HoverJob(Job):
    action = Hover

    async def run(self) -> NoReturn:
        paths = corner_paths(self.setup, self.setup.pusher.travel_height)
        poses = [self._poses(path) for path in paths.values()]
        self.cell.display.intend(poses)
        self.cell.display.mark()
        if self.dry:
            listed = "; ".join(map(str, poses))
            raise Stop(End.DRY_RUN, f"Nothing moved, because dry_run is true. The tip would go {listed}.")
        waypoints.require_robot(self.setup)
        self.cell.hovered = None
        await self.cell.robot.wait(self.pause)
        enough, reason = await hover(paths, self._visit)
        if not enough:
            raise Stop(End.UNREACHABLE, f"{reason} Check the calibration's frame and tool_rpy.")
        self.cell.hovered = self._tool_rpy
        raise Stop(End.HOVERED, reason)

    async def _visit(self, corner: str, path: Path) -> bool:
        self.handle.publish_feedback(Hover.Feedback(reason=f"To the {corner} corner, {self._poses(path)}."))
        return await self._move(path)


class RearrangeJob(Job):
    """The loop's `Cell`."""

    action: Any = Rearrange
    _goal: Goal | None = None

    async def run(self) -> NoReturn:
        cell, request = self.cell, self.handle.request
        cell.display.intend()
        if not goals.needs_objects(request):
            self._goal = goals.to_goal(request, cell.planner, self._settings().facing)
        if not self.dry:
            waypoints.require_robot(self.setup)
            if self._settings().require_hover and cell.hovered != self._tool_rpy:
                raise Stop(End.HOVER_FIRST, "Before the first push, send a goal to the node's hover action.")
            await cell.robot.wait(self.pause)
        result = await rearrange(self, self.setup, request.max_pushes, self.dry, cell.recorder)
        self.conclude(result.plan)
        if result.code == Halt.DRY_RUN:
            path = self._poses(result.plan.waypoints)
            raise Stop(End.DRY_RUN, f"Nothing moved, because dry_run is true. The push would go {path}.")
        raise Stop(End.BUDGET_SPENT if isinstance(result.code, Halt) else result.code, result.reason)

    def conclude(self, plan: Plan) -> None:
        """Add to the result what only the last plan says."""

    async def look(self) -> Look:
        settings = self._settings()
        self._after = self.cell.camera.now() + settings.settle_time
        self._deadline = (
            time.monotonic() + settings.settle_time + self.setup.max_frame_age + settings.patience
        )
        if (look := await self.look_again()) is None:
            raise self._no_frame()
        return look

    async def look_again(self) -> Look | None:
        camera, display = self.cell.camera, self.cell.display
        while time.monotonic() < self._deadline:
            await self.pause()
            if (taken := camera.gate.take(self._after, camera.now())) is None:
                continue
            frame = camera.decode(taken)
            plan, objects = self._plan(frame, taken.age(camera.now()))
            display.intend([self._poses(plan.waypoints)] if plan.push else [], plan)
            seen = display.show(frame.image, objects, taken.message.header.stamp, plan.code.value)
            if plan.errors is not None:
                self.result.seen = seen
                self.result.position_errors, self.result.angle_errors = plan.errors.T.tolist()
            return Look(frame.image, plan)
        return None

    async def push(self, plan: Plan) -> bool:
        earlier = self.cell.robot.strokes
        try:
            return await self._move(plan.waypoints)
        finally:
            self.result.pushes += self.cell.robot.strokes - earlier

    def report(self, plan: Plan) -> None:
        so_far = {key: getattr(self.result, key) for key in ("pushes", "position_errors", "angle_errors")}
        self.handle.publish_feedback(self.action.Feedback(code=plan.code.value, reason=plan.reason, **so_far))

    def warn(self, message: str) -> None:
        self._log.error(message)

    def _check(self, settings: Settings) -> None:
        super()._check(settings)
        camera, limit = self.cell.camera, settings.camera_timeout
        if time.monotonic() - max(camera.heard, self._began) > limit:
            raise Stop(End.CAMERA_SILENT, f"No new frame came on {camera.topic} for {limit:g} s.")

    def _plan(self, frame: Frame, age: float) -> tuple[Plan, list[SeenObject]]:
        planner, request = self.cell.planner, self.handle.request
        observe = partial(planner.observe, frame.image, **extras(frame))
        try:
            goal = self._goal or goals.to_goal(request, planner, self._settings().facing, observe())
        except Refusal as refusal:  # a hand may hide the object that a target points at
            return Plan(refusal.code, str(refusal)), []
        plan = planner.plan(frame.image, goal, age=age, **extras(frame))
        if plan.status == "refused":
            return plan, [] if plan.code == Code.NON_FINITE else observe()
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


class ArrangeJob(RearrangeJob):
    """A new field would change Rearrange's type and cut off its clients, so newer goals have this action."""

    action = Arrange

    def conclude(self, plan: Plan) -> None:
        if plan.grasp is not None:
            self.result.grasp = [messages.pose_on(table_pose(self.setup), *plan.grasp)]
