"""A camera and an arm of your own. These two stand in front of the simulator; yours call your drivers.

python examples/own_arm.py
"""

from itertools import pairwise

import gymnasium as gym
import numpy as np

import slotpush.sim  # noqa: F401
from slotpush.planner import Planner
from slotpush.robot import Frame, run

env = gym.make("slotpush/Tabletop-v0", task="rearrange")
obs, info = env.reset(seed=0)


class Camera:
    def read(self):
        return Frame(obs["image"])


class Arm:
    def follow(self, waypoints):
        """Only the part of the path that runs low over the table touches anything."""
        for a, b in pairwise(waypoints):
            if max(a.z, b.z) < 0.02:
                obs.update(env.step(np.array([a.x, a.y, b.x, b.y]))[0])

    def park(self):
        """The simulator's rod never shows."""

    def stop(self):
        print("stopped")


planner = Planner.load()
result = run(planner, planner.goal_from_image(obs["goal"], 0.02, None), Camera(), Arm())
print(f"{result.status} after {result.pushes} pushes")
