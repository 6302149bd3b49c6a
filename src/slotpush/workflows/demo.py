"""One episode as a GIF."""

from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import imageio.v3 as imageio
import numpy as np
from tqdm import tqdm

from slotpush.core.errors import require
from slotpush.core.formats.files import written_aside
from slotpush.planner import Planner
from slotpush.planner.drawing import Picture, captioned
from slotpush.workflows.evaluate.episodes import Step, Trial, play, summary

PANEL = 300  # pixels
FRAME_MS = 700
LAST_FRAME_MS = 2500


def demo(trial: Trial, seed: int, out: Path | None, gui: bool) -> dict[str, Any]:
    """With no `out`, the GIF takes the first free name in the current folder."""
    require(seed >= 0, f"The seed must be zero or more, not {seed}.")
    names = (Path("demo.gif" if n == 1 else f"demo-{n}.gif") for n in count(1))
    out = out or next(name for name in names if not name.exists())
    require(out.suffix.lower() == ".gif", f"--out must name a .gif file, not {out}.")
    require(not out.exists(), f"{out} already exists. Nothing was changed. Choose another --out.")
    with closing(trial.make_env("human" if gui else None)) as env:
        planner = trial.make_planner(env)
        steps = list(tqdm(play(trial, env, planner, seed), "demo", unit=" looks"))
    frames = [_frame(step, number, planner) for number, step in enumerate(steps)]
    durations = [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS]
    with written_aside(out) as aside:
        aside.write_bytes(imageio.imwrite("<bytes>", frames, extension=".gif", duration=durations, loop=0))
    result = summary(steps, seed, env.task.angle_tolerance is not None)
    return {"gif": str(out), "split": env.split, "success": result["outcome"] == "success", **result}


def _frame(step: Step, number: int, planner: Planner) -> np.ndarray:
    plan, setup = step.plan, planner.setup
    picture = plan._picture if plan else Picture(setup, setup.regions)
    chosen = picture.draw(plan and plan.push, plan and plan.predicted, PANEL)
    scale = len(chosen) / len(step.image)
    scene, goal = (
        cv2.resize(image, (round(scale * image.shape[1]), len(chosen)), interpolation=cv2.INTER_AREA)
        for image in (step.image, step.goal_image)
    )
    panels = {
        f"Scene after {number} push{'es' * (number != 1)}": scene,
        "Goal": goal,
        (step.outcome or "Footprints, goals and push").capitalize()[: chosen.shape[1] // 8]: chosen,
    }
    return np.hstack([captioned(image, text) for text, image in panels.items()])
