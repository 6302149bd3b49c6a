"""The goal that a person draws on the page."""

import math
from collections import deque
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from slotpush.core.errors import SlotpushError, require
from slotpush.planner import Goal, Graspable, Inside, KeepOut, Planner, Target
from slotpush.planner.goals.file import write_goal
from slotpush.workflows.view.orders import Bar, Free, Gather, Place, Point
from slotpush.workflows.view.sight import Sight

UNDO_DEPTH = 50
SAME_PLACE = 0.001  # m


class Sketch:
    """Each edit makes a new `Goal`. A goal picture is replaced by the first edit of an object."""

    def __init__(self, planner: Planner, goal: Goal | None) -> None:
        self._planner, self.goal, self.keep_out = planner, goal, goal.keep_out if goal else ()
        self._earlier: deque[tuple[Goal | None, tuple[KeepOut, ...]]] = deque(maxlen=UNDO_DEPTH)

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    @property
    def can_save(self) -> bool:
        return self.goal is not None and self.goal.scene is None

    def edit(self, order: Place | Gather | Bar | Free, sight: Sight) -> None:
        drawn = self.goal if self.can_save else None
        parts: list[Any] = [*drawn.targets, *drawn.conditions] if drawn else []
        match order:
            case Bar():
                region = _rectangle(order.corners)
                region.check_on(self._planner.setup.workspace)
                keep_out = (*self.keep_out, region)
                self._become(self.goal and replace(self.goal, keep_out=keep_out), keep_out)
                return
            case Place():
                parts = _with_target(parts, order, sight)
            case Gather():
                chosen = [sight.objects[_row_at(place, sight)] for place in order.at]
                # A region for all objects takes the place of every other.
                parts = [p for p in parts if not isinstance(p, Inside) or (chosen and p.objects is not None)]
                parts.append(Inside(chosen or None, _rectangle(order.corners).corners.tolist()))
            case Free():
                seen = sight.objects[_row_at(order.at, sight)]
                parts = [part for part in parts if not isinstance(part, Graspable)]
                parts.append(Graspable(seen, opening=order.opening, finger=order.finger))
        others = drawn.others if drawn else "free"
        self._become(self._planner.goal_from_targets(parts, others, keep_out=self.keep_out), self.keep_out)

    def undo(self) -> None:
        if self._earlier:
            self.goal, self.keep_out = self._earlier.pop()

    def clear(self) -> None:
        self._become(None, ())

    def save(self, folder: Path) -> Path:
        """As goal.yaml, or under the next name that is free."""
        require(self.goal, "There is no goal to save. Drag an object first.")
        assert self.goal is not None
        names = chain(["goal.yaml"], (f"goal-{number}.yaml" for number in count(2)))
        path = next(folder / name for name in names if not (folder / name).exists())
        write_goal(path, self.goal)
        return path

    def _become(self, goal: Goal | None, keep_out: tuple[KeepOut, ...]) -> None:
        self._earlier.append((self.goal, self.keep_out))
        self.goal, self.keep_out = goal, keep_out


def _with_target(parts: list[Any], order: Place, sight: Sight) -> list[Any]:
    row = _row_at(order.at, sight)
    seen, wanted, turn = sight.objects[row], sight.goal_of(row), order.turn
    if wanted is not None:
        for old in (part for part in parts if isinstance(part, Target)):
            if math.dist((old.x, old.y), wanted[:2]) < SAME_PLACE:
                turn = float(wanted[2]) if turn is None and old.yaw is not None else turn
                parts = [part for part in parts if part is not old]
                break
    return [*parts, Target(seen, *order.to, None if turn is None else seen.yaw + turn, order.tolerance)]


def _row_at(place: Point, sight: Sight) -> int:
    gaps = [math.dist(place, (seen.x, seen.y)) / seen.radius for seen in sight.objects]
    if min(gaps, default=math.inf) > 1:
        raise SlotpushError("That object is no longer there. Try again.")
    return int(np.argmin(gaps))


def _rectangle(corners: tuple[Point, Point]) -> KeepOut:
    return KeepOut(*np.sort(corners, axis=0).ravel().tolist())
