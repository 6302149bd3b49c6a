"""A cost of your own: prefer pushes that leave nothing near a lamp's glare at the table's centre.

A cost sees predictions, which a long push can miss by some centimetres. For a hard limit, use `keep_out`.

python examples/own_cost.py
"""

import gymnasium as gym
import numpy as np

import slotpush.sim  # noqa: F401
from slotpush.planner import Planner, Target

GLARE = 0.06  # m from the centre


def away_from_the_centre(objects):
    room = GLARE + np.array([seen.radius for seen in objects])
    return lambda poses: 5 * np.maximum(room - np.linalg.norm(poses[..., :2], axis=2), 0).sum(1)


env = gym.make("slotpush/Tabletop-v0")
for costs in ([], [away_from_the_centre]):
    obs, _ = env.reset(seed=0, options={"objects": ["green_square"], "goal_poses": [[0.2, 0.2, 0]]})
    planner, nearest = Planner.load(costs=costs), np.inf
    (seen,) = planner.observe(obs["image"])
    goal = planner.goal_from_targets([Target(seen, -seen.x, -seen.y)])
    while (plan := planner.plan(obs["image"], goal)).status == "push":
        nearest = min(nearest, np.linalg.norm(plan.predicted[0, :2]))
        obs, *_ = env.step(np.asarray(plan.push))
    print(f"With {len(costs)} more costs: {plan.status}, aiming no nearer the centre than {nearest:.3f} m")
