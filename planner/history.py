"""What the planner remembers while it works on one goal, so that it can tell when it is stuck."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from slotpush.core.geometry import Push, as_complex
from slotpush.planner.assignment import GoalSlots
from slotpush.planner.goal import Goal
from slotpush.planner.goals.condition import Look, Verdict
from slotpush.planner.perception.scene import Scene
from slotpush.planner.perception.tracking import Tracker
from slotpush.planner.plan import Code, Plan
from slotpush.planner.search.agenda import Agenda, Stage
from slotpush.planner.search.choice import WarmStart
from slotpush.planner.search.dents import Dents
from slotpush.planner.search.responses import Responses
from slotpush.planner.search.sweep import Sweep


@dataclass(frozen=True)
class Patience:
    progress: float = 0.002  # m of cost below the best so far
    fruitless: int = 16  # pushes without progress
    settling: int = 5  # such pushes, after which the margins inside the tolerances shrink
    returns: int = 3  # to one stage of the work
    idle: int = 8  # pushes in a row that moved nothing
    still: float = 0.001  # m; about what a noisy camera makes of an object at rest
    missed: float = 0.05  # or this share of a long stroke
    meant: float = 0.3  # but no more than this share of the predicted motion, which may be tiny


@dataclass
class LastPush:
    push: Push
    before: Scene
    predicted: np.ndarray  # the poses after it
    instructive: bool = True  # until the memory has had its outcome, or was told to forget


@dataclass
class History:
    goal: Goal
    rng: np.random.Generator
    patience: Patience = field(default_factory=Patience)
    tracker: Tracker | None = None
    goal_slots: GoalSlots | None = None
    agenda: Agenda | None = None
    stage: tuple[Stage, int] = ((0, None), 0)
    stages_begun: Counter[tuple[Stage, int]] = field(default_factory=Counter)
    best_cost: float = np.inf
    fruitless: int = 0
    warm_start: WarmStart = field(default_factory=WarmStart)
    last: LastPush | None = None
    codes: np.ndarray | None = None  # of the last look's objects
    failed_starts: list[tuple[float, float]] = field(default_factory=list)
    responses: Responses = field(default_factory=Responses)
    dents: Dents = field(default_factory=Dents)
    sweep: Sweep = field(default_factory=Sweep)
    begun: bool = False  # a push has been planned, so the targets were found to be possible

    def judge(self, look: Look) -> list[Verdict]:
        """What each of the goal's conditions makes of this look."""
        assert self.goal_slots is not None
        pairs = zip(self.goal.conditions, self.goal_slots.subjects_in(look.scene), strict=True)
        return [condition.judge(look, rows) for condition, rows in pairs]

    def enter(self, step: Stage) -> None:
        """Each stage of the work has its own cost. Going back to one again and again is no progress.

        A new one begins, too, when an object proves to need another turn than it was given.
        """
        pictured = self.goal_slots and self.goal_slots.pictured
        if (stage := (step, pictured.second_thoughts if pictured else 0)) != self.stage:
            self.stage, self.best_cost = stage, -np.inf
            self.stages_begun[stage] += 1
            self.fruitless *= self.stages_begun[stage] > self.patience.returns

    def record(self, look: Look, cost: float, executed: bool) -> None:
        scene = look.scene
        if self.last is not None and executed:
            seen = scene.poses.copy()
            for row, (found, expected) in enumerate(zip(scene.objects, self.last.predicted, strict=False)):
                seen[row] = expected if found.hidden else seen[row]  # its place is a guess, and shows nothing
            followed = len(self.tracker.known) if self.tracker else None
            self.responses.record(self.last.push, self.last.before.poses, self.last.predicted, seen, followed)
        if self.tracker and self.tracker.interfered:
            self.start_afresh()
        if self.last is not None and executed:
            push, before, predicted = self.last.push, self.last.before, self.last.predicted
            shift = np.linalg.norm(scene.poses[:, None] - before.poses, axis=2).min(1).max()
            still = max(
                self.patience.still, self.patience.missed * np.hypot(push.x1 - push.x0, push.y1 - push.y0)
            )
            meant = np.abs(as_complex(predicted - before.poses)).max()
            still = min(still, self.patience.meant * meant)
            self.dents.record(np.array(push), look.setup.pusher.tool, scene, meant - shift, shift < still)
            self.failed_starts = [*self.failed_starts, push[:2]] if shift < still else []
            self.fruitless += 1
        if self.best_cost == -np.inf:
            self.best_cost = cost
        if cost < self.best_cost - self.patience.progress:
            self.best_cost, self.fruitless = cost, 0
        self.last = None

    def stuck(self, look: Look, left: str) -> Plan | None:
        """The plan to give up with, if it is time to. `left` says what is still undone."""
        poses, idle = look.scene.poses, len(self.failed_starts)
        if (row := self.responses.rolling(poses)) is not None:
            reason = f"A push sent {look.name(row)} far past the stroke's end, so it rolls. Take it away."
            return Plan(Code.OBJECT_ROLLS, reason)
        if (row := self.responses.immovable(poses)) is not None:
            reason = f"{self.responses.config.most} pushes did not move {look.name(row)}, and {left}."
            return Plan(Code.NO_PROGRESS, f"{reason} Is it fixed to the table, or is the tip missing it?")
        if self.fruitless >= self.patience.fruitless or idle >= self.patience.idle:
            reason = f"The last {max(self.fruitless, idle)} pushes made no progress, and {left}."
            return Plan(Code.NO_PROGRESS, reason)
        return None

    def start_afresh(self) -> None:
        """The goal is reached, or someone has moved things: what was tried before no longer counts."""
        self.best_cost, self.last, self.failed_starts, self.dents = np.inf, None, [], Dents()

    def unbind(self) -> None:
        """The goal's picture has been read anew, so all that was known by an object's row is void."""
        self.try_again()
        self.goal_slots, self.agenda, self.warm_start = None, None, WarmStart()

    def try_again(self) -> None:
        """Whatever made the planner give up may have been mended."""
        self.start_afresh()
        self.fruitless, self.stages_begun, self.responses = 0, Counter(), Responses()
