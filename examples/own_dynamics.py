"""Dynamics of your own: whatever the pusher meets goes along with it, and does not turn.

python examples/own_dynamics.py
"""

import gymnasium as gym
import numpy as np

import slotpush.sim  # noqa: F401
from slotpush.planner import Planner


def carried_along(objects, pusher_radius):
    outlines = np.array([seen.outline @ [1, 1j] for seen in objects])  # (K, P), as complex numbers

    def step(poses, pushes):
        start, end = (pushes.reshape(-1, 2, 2) @ [1, 1j]).T[..., None]
        heading = (end - start) / np.abs(end - start)
        points = outlines * np.exp(1j * poses[..., 2:]) + (poses[..., :2] @ [1, 1j])[..., None]
        ahead = (points - start[..., None]) / heading[..., None]
        free = np.where((ahead.real > 0) & (np.abs(ahead.imag) < pusher_radius), ahead.real, np.inf).min(2)
        # Only a push through an object's middle carries it.
        central = np.abs(((poses[..., :2] @ [1, 1j] - start) / heading).imag) < 0.005
        shift = np.maximum(np.abs(end - start) + pusher_radius - free, 0) * heading * central
        return poses + np.stack([shift.real, shift.imag, 0 * shift.real], 2)

    return step


env = gym.make("slotpush/Tabletop-v0", task="place")
obs, info = env.reset(seed=0)
planner, pushes = Planner.load(dynamics=carried_along), 0
goal = planner.goal_from_image(obs["goal"], 0.02, None)
while (plan := planner.plan(obs["image"], goal)).status == "push":
    obs, *_, info = env.step(np.asarray(plan.push))
    pushes += 1
print(f"{plan.status} after {pushes} pushes")
