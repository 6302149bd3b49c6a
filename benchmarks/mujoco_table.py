"""Rearrange objects on a table in MuJoCo, from a tilted camera's frames and a picture of the goal.

python -m benchmarks.mujoco_table --objects packages --task pose --depth --json

An episode is solved if the planner says `reached` within the budget, and MuJoCo's poses agree. It ends
unsolved at a refusal, a toppled object, or a rod that comes down on one. It needs the [sim] and [arm] extras,
and OSMesa (Debian's libosmesa6) or another MUJOCO_GL.
"""

from collections import Counter
from contextlib import closing
from json import dumps
from typing import Literal

import cv2
import numpy as np
import tyro
from tqdm import trange

from benchmarks.mujoco_world import Item, World, block, package
from slotpush import SlotpushError
from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.geometry import pose_errors
from slotpush.core.setup import Setup
from slotpush.core.workspace import Workspace
from slotpush.planner import Planner
from slotpush.sim.rendering.cameras import aim, miscalibrated

LENS = Intrinsics(640, 480, 700.0, 700.0, 319.5, 239.5)
DISTANCE, TILTS = 1.05, np.radians([25, 35])  # of the camera, from the table's centre and from vertical
TOLERANCES = {"position": (0.02, None), "pose": (0.01, np.radians(10))}
COUNTS = (3, 5)
PUSHES_PER_OBJECT = 15
GAP, BORDER = 0.03, 0.04  # m, between the objects' bounding circles, and from those to the workspace's edge


def scatter(items: list[Item], rng: np.random.Generator) -> np.ndarray:
    radii = np.array([item.radius for item in items])
    while True:
        places = rng.uniform(-1, 1, (len(items), 2)) * (Workspace().half - BORDER - radii[:, None])
        gaps = np.linalg.norm(places[:, None] - places, axis=2) - radii[:, None] - radii
        if gaps[np.triu_indices(len(items), 1)].min() >= GAP:
            return np.c_[places, rng.uniform(-np.pi, np.pi, len(items))]


def play(objects: str, task: str, with_depth: bool, bundle: str, seed: int) -> tuple[str, int]:
    """How one episode ended, and its pushes. A seed gives the same scene with and without depth."""
    rng = np.random.default_rng(seed)
    count, hue = rng.integers(*COUNTS, endpoint=True), rng.random()
    items = [(package if objects == "packages" else block)(hue + n / count, rng) for n in range(count)]
    start, wanted = scatter(items, rng), scatter(items, rng)
    camera = Calibration(LENS, aim(rng.uniform(*TILTS), rng.integers(4) * np.pi / 2, DISTANCE))
    setup, (position, angle) = Setup(calibration=miscalibrated(camera, rng)), TOLERANCES[task]
    planner = Planner.load(bundle, setup=setup)
    with closing(World(items, camera, setup.pusher, rng)) as world:
        world.arrange(wanted)
        image, depth = world.look(with_depth)
        try:
            goal = planner.goal_from_image(image, position, angle, depth=depth)
        except SlotpushError:
            return "goal_refused", 0
        world.arrange(start)
        for pushes in range(PUSHES_PER_OBJECT * count + 1):
            image, depth = world.look(with_depth)
            plan = planner.plan(image, goal, depth=depth)
            if plan.status == "reached":
                distances, angles = pose_errors(world.poses, wanted, [item.symmetry for item in items])
                met = distances.max() <= position and angles.max() <= (angle or np.inf)
                return "solved" if met else "false_claim", pushes
            if plan.push is None:
                return plan.code.value, pushes
            if not world.push(plan.push):
                return "landing", pushes
            if world.toppled:
                return "toppled", pushes
    return "out_of_pushes", pushes


def main(
    objects: Literal["packages", "blocks"] = "packages",
    task: Literal["position", "pose"] = "position",
    depth: bool = False,
    bundle: str = "everyday",
    episodes: int = 100,
    seed: int = 0,
    json: bool = False,
) -> None:
    """`packages` are printed boxes and cans. `position` is to 20 mm, and `pose` to 10 mm and 10 degrees."""
    cv2.setNumThreads(1)
    ends = {seed + n: play(objects, task, depth, bundle, seed + n) for n in trange(episodes, disable=None)}
    pushes = [pushes for end, pushes in ends.values() if end == "solved"]
    failed = {number: end for number, (end, _) in ends.items() if end != "solved"}
    figures = {
        "solved": len(pushes),
        "episodes": episodes,
        "pushes": round(float(np.mean(pushes)), 1) if pushes else None,
        "failures": dict(Counter(failed.values())),
        "failed_seeds": list(failed),
    }
    print(dumps(figures) if json else "\n".join(f"{key}: {value}" for key, value in figures.items()))


if __name__ == "__main__":
    tyro.cli(main)
