"""The main thread behind the page: it keeps the picture live, and carries out one order at a time."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from slotpush.core.errors import SlotpushError, require
from slotpush.planner import Goal, Plan, Planner
from slotpush.robot import Arm, Camera, Frame, open_arm, open_camera
from slotpush.robot.blocking import Hooks, Options, play, read_frame
from slotpush.robot.watchdog import Cancelled, Watchdog
from slotpush.workflows.run.closing import opened
from slotpush.workflows.run.report import Report
from slotpush.workflows.run.session import check_hover, hover_corners, say
from slotpush.workflows.view.orders import Button, Order
from slotpush.workflows.view.server import Exchange, Press, serve
from slotpush.workflows.view.sight import Sight, backdrop
from slotpush.workflows.view.sketch import Sketch

REFRESH = 0.2  # s between frames while the arm rests
HINT = "Drag an object to where it should go."


def view_setup(
    planner: Planner, goal: Goal | None, options: Options, hovers: bool, report: Report, host: str, port: int
) -> dict[str, Any]:
    """Serve the page until Ctrl-C, and give the last run's outcome."""
    if hovers and not options.dry_run:
        check_hover(planner.setup)
    exchange = Exchange()
    with (
        opened(open_camera(report.inputs.setup), "camera") as camera,
        serve(exchange, host, port) as address,
        report,
        ExitStack() as drivers,
    ):
        session = Session(planner, goal, camera, drivers, options, hovers, report, exchange)
        try:
            session.refresh()
            say(f"Open {address} in a browser. Ctrl-C ends the session.")
            while True:
                session.obey(exchange.next_order(REFRESH))
        except KeyboardInterrupt:
            if session.moving:
                raise
        report.end(*session.outcome)
    status, reason = session.outcome
    return {"status": status, "reason": reason, "pushes": session.pushes, "report": str(report.page)}


class Session:
    def __init__(
        self,
        planner: Planner,
        goal: Goal | None,
        camera: Camera,
        drivers: ExitStack,
        options: Options,
        hovers: bool,
        report: Report,
        exchange: Exchange,
    ) -> None:
        """The arm is opened at the first press, and left to `drivers` to close. Connecting may move it."""
        self._planner, self._camera, self._drivers, self._options = planner, camera, drivers, options
        self._report, self._exchange, self._sketch = report, exchange, Sketch(planner, goal)
        self._given, self._inputs = goal, report.inputs
        self._hover = "needed" if hovers else "done"  # and between those, "asking"
        self._arm: Arm | None = None
        self._sight: Sight | None = None
        self._scene: dict[str, Any] = {}
        self._notice = ""
        self.moving, self.pushes, self.outcome = False, 0, ("dry_run", "Nothing moved.")

    def obey(self, order: Order | Press | None) -> None:
        goal = self._sketch.goal
        if order is not None:
            self._notice = ""
        if isinstance(order, Press):
            self._move(order)
        elif order is not None:
            try:
                self._edit(order)
            except (SlotpushError, OSError) as error:
                self._notice = str(error)
        self.refresh(anew=self._sketch.goal is not goal)

    def refresh(self, anew: bool = False) -> None:
        """It plans again only when the table or the goal has changed, so the push on show holds still."""
        with Watchdog(None, self._options.timeout) as watchdog:
            frame = read_frame(self._camera, watchdog)
        sight = self._sight
        if anew or sight is None or sight.refused or not sight.looks_like(frame):
            try:
                sight = Sight.take(self._planner, self._sketch.goal, frame)
            except SlotpushError as error:
                if not anew:
                    raise
                self._sketch.undo()  # the planner cannot work on what was drawn
                self._notice, sight = str(error), Sight.take(self._planner, self._sketch.goal, frame)
        self.show(sight, frame)

    def _edit(self, order: Order) -> None:
        assert self._sight is not None
        if not isinstance(order, Button):
            self._sketch.edit(order, self._sight)
        elif order.kind == "undo":
            self._sketch.undo()
        elif order.kind == "clear":
            self._sketch.clear()
        elif order.kind == "save":
            self._notice = f"Saved the goal as {self._sketch.save(self._inputs.setup.parent)}."
        elif self._hover == "asking" and order.kind == "confirm":
            self._hover = "done"
        elif self._hover == "asking":
            self._hover, self._notice = "needed", "If the tip missed the corners, calibrate again."

    def _move(self, press: Press) -> None:
        """However it ends, the arm has been stopped, and waits where it is for the next press."""
        self.moving = True
        self._publish()
        try:
            require(not self._options.dry_run, "Nothing moves without --move.")
            if press.kind == "hover":
                self._check_corners(press)
            else:
                self._push(press)
        except Cancelled:
            self._notice = "Stopped. The arm stays where it is until the next press."
            self.outcome = "stopped", "Stop was pressed, or the page was lost."
        except Exception as error:
            self._notice = str(error) or repr(error)
            self.outcome = "failed", self._notice
        self._report.end(*self.outcome)
        say(": ".join(self.outcome))
        self.moving = False
        self._exchange.finish_press()

    def _check_corners(self, press: Press) -> None:
        with Watchdog(self._open_arm(press), self._options.timeout, press.cancel) as watchdog:
            watchdog.park()
            frame = read_frame(self._camera, watchdog)
            self.show(sight := Sight.take(self._planner, self._sketch.goal, frame), frame)
            require(sight.plan, "Set a goal first.")
            assert sight.plan is not None
            require(not sight.refused, sight.plan.reason)
            self._notice = hover_corners(watchdog, self._planner.setup, sight.plan.travel_height)
        self._hover, self.outcome = "asking", ("hovered", self._notice)

    def _push(self, press: Press) -> None:
        goal, report = self._sketch.goal, self._report
        require(goal, f"There is no goal. {HINT}")
        require(self._hover == "done", "Before the first push, check the corners.")
        assert goal is not None
        arm = self._open_arm(press)
        report.inputs = self._inputs
        if goal is not self._given and self._sketch.can_save:
            drawn = self._sketch.save(report.page.parent)
            report.inputs = replace(self._inputs, goal=drawn, facing=False, others="refused")
        options = replace(self._options, max_pushes=1) if press.kind == "step" else self._options
        result = play(self._planner, goal, self._camera, arm, options, self._hooks(press))
        self.outcome = result.status, result.reason
        if result.plan.push is None:
            report.add(result.plan)
            assert self._sight is not None
            self._sight = replace(self._sight, plan=result.plan)  # the loop may know more than the planner
        elif press.kind == "run":
            self._notice = result.reason

    def _hooks(self, press: Press) -> Hooks:
        shown = self._sight

        def on_look(frame: Frame, plan: Plan) -> None:
            self._report.saw(frame, plan)
            self.show(Sight.of_plan(self._planner.setup, frame, plan), frame)

        def on_plan(plan: Plan) -> None:
            self._report.add(plan)
            self.pushes += plan.push is not None

        def proposal(frame: Frame) -> Plan | None:
            return shown.push_for(self._planner, frame) if shown else None

        return Hooks(on_plan, on_look, proposal, press.cancel)

    def _open_arm(self, press: Press) -> Arm:
        if press.cancel.is_set():
            raise Cancelled
        if self._arm is None:
            self._arm = self._drivers.enter_context(opened(open_arm(self._inputs.setup), "arm"))
            self._planner.reachable = getattr(self._arm, "reachable", None)
            if self._planner.reachable is not None and self._sight is not None:
                self._sight = None  # its push was planned without the arm's reach
        return self._arm

    def show(self, sight: Sight, frame: Frame) -> None:
        shapes = self._scene["shapes"] if sight is self._sight else sight.shapes()
        self._sight, self._scene = sight, {"shapes": shapes, "backdrop": backdrop(frame, self._planner.setup)}
        self._publish()

    def _publish(self) -> None:
        setup, sketch, plan = self._planner.setup, self._sketch, self._sight and self._sight.plan
        self._exchange.publish(
            {
                **self._scene,
                "workspace": [setup.workspace.width, setup.workspace.height],
                "pusher": vars(setup.pusher.tool),
                "keep_out": [region.corners.tolist() for region in (*setup.regions, *sketch.keep_out)],
                "status": plan.status if plan else "no goal",
                "code": plan.code.value if plan else "",
                "reason": plan.reason if plan else HINT,
                "notice": self._notice,
                "pushes": self.pushes,
                "moving": self.moving,
                "hover": self._hover,
                "may_move": not self._options.dry_run,
                "has_goal": sketch.goal is not None,
                "can_undo": sketch.can_undo,
                "can_save": sketch.can_save,
            }
        )
