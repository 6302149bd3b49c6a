"""One episode as a GIF."""

from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import numpy as np
from tqdm import tqdm

from slotpush.core.errors import require
from slotpush.core.formats.files import written_aside
from slotpush.planner import Planner
from slotpush.planner.perception.scene import Scene
from slotpush.workflows import drawing
from slotpush.workflows.evaluate.episodes import Step, Trial, play, summary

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
    model, plan = planner.model, step.plan
    scene = getattr(plan, "_scene", None) or Scene.see(model, step.image)
    chosen = step.image
    if plan is not None and plan.predicted is not None:
        chosen = drawing.with_prediction(chosen, scene, plan.predicted, model.setup)
    panels = {
        f"Scene after {number} push{'es' * (number != 1)}": step.image,
        "Goal": step.goal_image,
        "Slots": drawing.slot_picture(scene, step.image.shape, model.setup, model.span),
        (step.outcome or "Push and predicted outcome").capitalize(): drawing.with_push(
            chosen, getattr(plan, "push", None), model.setup
        ),
    }
    return np.hstack([drawing.captioned(image, text) for text, image in panels.items()])
