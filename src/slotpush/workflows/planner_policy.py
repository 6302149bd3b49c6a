"""A planner as a source of pushes. It is apart from the pipeline so that collecting workers need no torch."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from slotpush.core.errors import SlotpushError
from slotpush.planner import Planner
from slotpush.sim.collection.shards import Act, open_table


@dataclass(frozen=True)
class PlannerPolicy:
    """Pushes that a bundle's planner chooses. Training on them fills the holes that its search finds."""

    bundle: Path
    setup: str | None
    name: str = "planner"

    def start(self, goal_image: np.ndarray, seed: int) -> Act:
        planner = Planner(_loaded(self.bundle, self.setup).model, seed)
        try:
            goal = planner.goal_from_image(goal_image)
        except SlotpushError:  # a draft may fail to see a scene
            return lambda _: None
        return lambda image: None if (push := planner.plan(image, goal).push) is None else np.array(push)


@cache
def _loaded(bundle: Path, setup: str | None) -> Planner:
    return Planner.load(bundle, setup=open_table(setup))
