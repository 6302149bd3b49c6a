"""A goal file as a simulated episode: its objects start anywhere, and the truth is held to its targets."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from slotpush.core.errors import require
from slotpush.core.geometry import pose_errors
from slotpush.planner import Goal
from slotpush.sim.env import Observation, TabletopEnv

Info = dict[str, Any]


def reset_for_goal(
    env: TabletopEnv, goal: Goal, seed: int
) -> tuple[Observation, Info, Callable[[Info], bool]]:
    """The first observation and info, and the test of a later info against the goal's own tolerances."""
    require(
        not goal.conditions and all(isinstance(target.object, str) for target in goal.targets),
        "The goal file of a simulated episode must hold only `targets` with named objects.",
    )
    names = np.array([str(target.object) for target in goal.targets])
    poses = np.array([(target.x, target.y, target.yaw or 0.0) for target in goal.targets])
    position = np.array([target.position_tolerance for target in goal.targets])
    angle = np.array([np.inf if target.yaw is None else target.angle_tolerance for target in goal.targets])

    def solved(info: Info) -> bool:
        distance, turn = pose_errors(info["poses"][:, None], poses, info["symmetry"][:, None])
        fits = (distance <= position) & (turn <= angle) & (names[:, None] == names)
        return bool(fits[linear_sum_assignment(fits, maximize=True)].all())

    options = {"objects": names.tolist(), "goal_poses": poses, "keep_out": goal.keep_out}
    return *env.reset(seed=seed, options=options), solved
