"""The planner as a lifecycle node."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.recording import Recorder
from slotpush.planner import Planner
from slotpush.robot.blocking import extras
from slotpush_ros import diagnostics, parameters, spinning
from slotpush_ros.camera import READERS, Camera
from slotpush_ros.display import Display
from slotpush_ros.jobs import ArrangeJob, Cell, HoverJob, Job, RearrangeJob
from slotpush_ros.robot import Robot
from slotpush_ros.settings import Settings
from slotpush_ros.stops import SUCCESSES, End, Stop


class PlannerNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__("slotpush")
        parameters.declare(self, Settings)
        self.problem = ""
        self.job: Job | None = None
        self._cell: Cell | None = None
        self._last: Stop | None = None
        self._active, self._tick = False, spinning.Ticker(self)
        for name, kind in (("~/rearrange", RearrangeJob), ("~/arrange", ArrangeJob), ("~/hover", HoverJob)):
            ActionServer(
                self,
                kind.action,
                name,
                self._execute,
                goal_callback=self._consider,
                handle_accepted_callback=partial(self._begin, kind),
                cancel_callback=lambda _: CancelResponse.ACCEPT,
            )
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(1.0, self._each_second, clock=spinning.STEADY)

    def settings(self) -> Settings:
        return parameters.read(self, Settings)

    def interrupt(self, reason: str) -> None:
        self._active = False
        if self.job is not None:
            self.job.interruption = Stop(End.DEACTIVATED, reason)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        settings = self.settings()
        setup, library, record = (
            Path(text).expanduser() if text else None
            for text in (settings.setup, settings.library, settings.record)
        )
        try:
            planner = Planner.load(
                os.path.expanduser(settings.bundle) or None,  # noqa: PTH111  (a name must stay text)
                seed=settings.seed,
                setup=setup,
                library=library,
                time_limit=settings.time_limit,
                threads=settings.threads,
            )
            table = planner.model.setup
            require(
                table.pusher.lifts, "The push action lifts the tip. For `lifts: false`, use `slotpush run`."
            )
            recorder = Recorder(record, table) if record else None
        except (SlotpushError, OSError) as error:
            self.problem = str(error)
            self.get_logger().error(self.problem)
            return TransitionCallbackReturn.FAILURE
        layers = ["depth"] * settings.use_depth + ["masks"] * settings.use_masks
        for name in READERS.keys() - layers:
            if (topic := self.resolve_topic_name(name)) != self.resolve_topic_name(name, only_expand=True):
                self.get_logger().warning(f"{topic} is not used, because use_{name} is false.")
        robot, camera = (
            Robot(self, settings.push_action, self._tick),
            Camera(self, table, settings.compressed, layers),
        )
        self._cell, self._last, self.problem = (
            Cell(planner, camera, robot, Display(self, table), recorder),
            None,
            "",
        )
        return super().on_configure(state)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._active = True
        mode = (
            "This is a dry run: nothing will move" if self.settings().dry_run else "Goals will move the robot"
        )
        self.get_logger().info(f"Ready. {mode}.")
        return super().on_activate(state)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.interrupt("The node was deactivated.")
        return super().on_deactivate(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self.job is not None:
            self.get_logger().warning("The robot is still being stopped. Try again when the goal has ended.")
            return TransitionCallbackReturn.FAILURE
        if self._cell is not None:
            for part in (self._cell.camera, self._cell.robot, self._cell.display):
                part.close()
        self._cell, self.problem = None, ""
        return super().on_cleanup(state)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.interrupt("The node was shut down.")
        return super().on_shutdown(state)

    def _consider(self, _: Any) -> GoalResponse:
        if self._active and self.job is None:
            return GoalResponse.ACCEPT
        why = "another goal is running" if self._active else "the node is not active"
        self.get_logger().warning(f"Rejected a goal, because {why}.")
        return GoalResponse.REJECT

    def _begin(self, kind: type[Job], handle: Any) -> None:
        assert self._cell is not None
        self.job = kind(self._cell, handle, self.settings, self._tick, self.get_logger())
        handle.execute()

    async def _execute(self, handle: Any) -> Any:
        job = self.job
        assert job is not None
        try:
            require(handle.request.timeout > 0, "The goal's timeout must be above zero seconds.")
            await job.run()
        except Stop as stop:
            self._last = stop
        except (SlotpushError, OSError) as error:
            self._last = Stop(End.BAD_INPUT, str(error))
        finally:
            self.job = None
        code, job.result.code, job.result.reason = self._last.code, self._last.code.value, self._last.reason
        self.get_logger().info(f"{job.result.code}: {job.result.reason}")
        if code != End.DRY_RUN:
            job.cell.display.intend()
        if code == End.CANCELED:
            handle.canceled()
        elif code in SUCCESSES:
            handle.succeed()
        else:
            handle.abort()
        return job.result

    def _each_second(self) -> None:
        settings, cell = self.settings(), self._cell
        if cell is not None:
            self.problem = ""
            if self._active and self.job is None and settings.preview:
                self._preview(cell)
        state = "busy" if self.job else "idle" if self._active else "inactive" if cell else "unconfigured"
        lines = diagnostics.statuses(self.get_name(), cell, settings, state, self._last, self.problem)
        message = DiagnosticArray(status=lines)
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)

    def _preview(self, cell: Cell) -> None:
        if (frame := cell.camera.gate.take(after=-float("inf"))) is not None:
            try:
                seen = cell.camera.decode(frame)
                objects = cell.planner.observe(seen.image, **extras(seen))
                cell.display.show(seen.image, objects, frame.message.header.stamp, "idle")
            except SlotpushError as error:
                self.problem = str(error)
                self.get_logger().error(self.problem, throttle_duration_sec=10)


def _serve(interrupted: Callable[[], bool]) -> None:
    node = PlannerNode()
    if node.settings().autostart:
        configured = node.trigger_configure() == TransitionCallbackReturn.SUCCESS
        require(configured, node.problem or "The node could not be configured.")
        node.trigger_activate()
    spinning.spin_until(node, interrupted)
    node.interrupt("The node was shut down.")
    spinning.spin_until(node, lambda: node.job is None)


def main() -> None:
    spinning.run(_serve)
