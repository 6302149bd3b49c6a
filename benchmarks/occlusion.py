"""`rearrange` under a rendered arm that stays over the table, and hides an object in a quarter of the looks.

python -m benchmarks.occlusion --episodes 50
"""

import json
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import tyro
from tqdm import trange

from slotpush.core.camera.canvas import Canvas
from slotpush.planner import Planner
from slotpush.sim.env import TabletopEnv
from slotpush.sim.objects.limbs import draw_arm
from slotpush.sim.rendering.studio import Lighting, Studio, shade
from slotpush.sim.rendering.top_down import CAMERA_HEIGHT

REFUSALS = 5  # in a row, after which an episode has failed


def with_arm(image: np.ndarray, tip: tuple[float, float], seed: int = 3) -> np.ndarray:
    """A top-down image of the default table, under an arm that reaches from the right to this point."""
    canvas = Canvas(image.shape[:2], 0.6 / len(image), eye=(0.0, 0.0, CAMERA_HEIGHT))
    arm = draw_arm(np.array([0, 0, 0.15]), 0, np.random.default_rng(seed))
    light = Lighting(np.array([[0, 0, 1.0]]), np.zeros(1), np.zeros(1), walls=0.6)
    with tempfile.TemporaryDirectory() as scratch, closing(Studio([arm], Path(scratch))) as studio:
        studio.place(np.array([[*tip, 0]]))
        return shade(
            studio, canvas, studio.render(canvas), image.astype(np.float32), light, np.zeros((1, 2))
        ).astype(np.uint8)


def episode(env: TabletopEnv, planner: Planner, seed: int) -> str:
    (seen, info), rng = env.reset(seed=seed), np.random.default_rng(seed)
    goal, refused, spent = planner.goal_from_image(seen["goal"], env.task.position_tolerance, None), 0, False
    while refused < REFUSALS:
        over = info["poses"][rng.integers(len(info["poses"])), :2] - (0.08, 0)
        tip = over if rng.random() < 0.25 else (0.27, rng.uniform(-0.25, 0.25))
        plan = planner.plan(with_arm(seen["image"], tuple(tip), seed), goal)
        refused = refused + 1 if plan.status == "refused" else 0
        if plan.status == "reached":
            return "success" if info["is_success"] else "false claim"
        if plan.status == "stuck" or (plan.push and spent):
            return "stuck or out of pushes"
        if plan.push:
            seen, _, _, spent, info = env.step(np.asarray(plan.push))
            if info["landed"]:
                return "landed"
    return f"refused: {plan.code}"


def main(episodes: int = 50, seed: int = 1_000_000, bundle: str | None = None) -> None:
    planner = Planner.load(bundle)
    with closing(TabletopEnv("rearrange")) as env:
        print(json.dumps(Counter(episode(env, planner, seed + number) for number in trange(episodes))))


if __name__ == "__main__":
    tyro.cli(main)
