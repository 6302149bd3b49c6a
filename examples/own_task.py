"""A task of your own, played with the learned transition and then with another in its place.

python examples/own_task.py
"""

import gymnasium as gym
import numpy as np

from slotpush.planner import Planner
from slotpush.sim.tasks import TASKS, Task

TASKS["turn"] = Task(objects=2, movers=1, position_tolerance=0.01, angle_tolerance=np.radians(10), pushes=10)


def nothing_moves(objects, pusher_radius):
    """The simplest transition. It shows what the proposals and the vetoes achieve alone."""
    return lambda poses, pushes: poses


env = gym.make("slotpush/Tabletop-v0", task="turn")
task = env.unwrapped.task
for name, dynamics in ("learned", None), ("no motion", nothing_moves):
    planner, solved = Planner.load(dynamics=dynamics), 0
    for seed in range(3):
        (obs, info), spent = env.reset(seed=seed), False
        goal = planner.goal_from_image(obs["goal"], task.position_tolerance, task.angle_tolerance)
        while (plan := planner.plan(obs["image"], goal)).status == "push" and not spent:
            obs, _, _, spent, info = env.step(np.asarray(plan.push))
        solved += plan.status == "reached" and info["is_success"]
    print(f"{name}: {solved} of 3 solved")
