"""What the search asks of a transition, and the learned one's answer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from slotpush.core.tool import Tool
from slotpush.planner.model import Model
from slotpush.planner.perception.scene import Scene

# Poses (C, K, 3) and pushes (C, 4) -> the poses after the push, and the metres (C, K) that each may be off.
Dynamics = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def learned_dynamics(
    model: Model, scene: Scene, codes: np.ndarray | None = None, tool: Tool | None = None
) -> Dynamics:
    slots, rollout = scene.slots[None], replace(model.rollout(), tool=tool or model.setup.pusher.tool)
    given = slots, scene.radii[None], model.known(slots, None if codes is None else codes[None])
    return lambda poses, pushes: rollout(*given, poses, pushes)[:2]
