"""What the planner remembers while it works on one goal, so that it can tell when it is stuck."""

from dataclasses import dataclass, field

import numpy as np

from slotpush.core.geometry import Push
from slotpush.planner.assignment import GoalSlots
from slotpush.planner.goal import Goal
from slotpush.planner.perception.scene import Scene
from slotpush.planner.search.choice import WarmStart

PROGRESS = 0.002  # m of cost below the best so far
PATIENCE = 16  # pushes without progress
IDLE_PATIENCE = 8  # pushes in a row that moved nothing
STILL = 0.001  # m; about what a noisy camera makes of an object at rest


@dataclass
class History:
    goal: Goal
    rng: np.random.Generator
    goal_slots: GoalSlots | None = None
    best_cost: float = np.inf
    fruitless: int = 0
    warm_start: WarmStart = field(default_factory=WarmStart)
    last: tuple[Push, Scene] | None = None
    failed_starts: list[tuple[float, float]] = field(default_factory=list)

    def record(self, scene: Scene, cost: float, executed: bool) -> None:
        if self.last is not None and executed:
            push, before = self.last
            shift = np.linalg.norm(scene.poses[:, None] - before.poses, axis=2).min(1).max()
            self.failed_starts = [*self.failed_starts, push[:2]] if shift < STILL else []
            self.fruitless += 1
        if cost < self.best_cost - PROGRESS:
            self.best_cost, self.fruitless = cost, 0
        self.last = None

    def wasted(self) -> int:
        """How many pushes have led nowhere, once that is enough to give up; else 0."""
        idle = len(self.failed_starts)
        return max(self.fruitless, idle) if self.fruitless >= PATIENCE or idle >= IDLE_PATIENCE else 0

    def finish(self) -> None:
        """The goal is reached. If something then disturbs it, the work starts afresh."""
        self.best_cost, self.last, self.failed_starts = np.inf, None, []
