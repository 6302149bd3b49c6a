"""Equivariance error on the tabletop: how much a prediction changes when the objects are swapped.

Each object of a test scene gives way to another library object of its shape, in the same pose. That one has
another colour, and perhaps another height. Both scenes go from their images through the whole model.
"""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
import tyro

from slotpush.planner import Planner
from slotpush.sim.collection.exploration import random_push
from slotpush.sim.env import TabletopEnv
from slotpush.sim.objects.part import Part
from slotpush.world_model.equivariance import equivariance_error, likelihood

SPREAD = 0.01  # m; the `pose` task's tolerance
MOVED = 0.001


def same_shape(a: Part, b: Part) -> bool:
    return a is not b and a.outline.shape == b.outline.shape and np.allclose(a.outline, b.outline, atol=1e-5)


def main(bundle: Path | None = None, scenes: int = 500, seed: int = 1_000_000) -> None:
    model, rows = Planner.load(bundle).model, []
    with closing(TabletopEnv("pose", "test")) as env:
        table = env.table
        for number in range(seed, seed + scenes):
            poses, rng = env.reset(seed=number)[1]["poses"], np.random.default_rng(number)
            parts = table.physics.parts
            others = [rng.choice([p for p in env.library if same_shape(p, part)] or [part]) for part in parts]
            push = random_push(table.footprints(), table.tool, env.setup.workspace, rng)
            predictions = []
            for scene in (others, parts):
                table.reset(scene, poses)
                slots = model.encode(table.frame())
                order = np.linalg.norm(poses[:, None, :2] - slots[:, :2], axis=2).argmin(1)
                predictions.append(model.predict(slots, push)[order, :3])
            table.push(push)
            after = table.physics.poses()
            moved = np.linalg.norm(after[:, :2] - poses[:, :2], axis=1) > MOVED
            turns = np.array([part.symmetry > 0 for part in parts])
            rows += list(np.column_stack([*predictions, after[:, :2], turns])[moved])
    swapped, original, outcome, turns = torch.tensor(np.array(rows)).split([3, 3, 2, 1], 1)
    change = swapped - original
    result = {
        "moved_objects": len(rows),
        "change_mm": 1000 * change[:, :2].norm(dim=1).mean().item(),
        "change_deg": change[turns[:, 0] > 0, 2].abs().rad2deg().mean().item(),
        "error_mm": 1000 * (original[:, :2] - outcome).norm(dim=1).mean().item(),
        "equivariance_error": equivariance_error(
            *(likelihood(poses[:, :2], outcome, SPREAD) for poses in (original, swapped))
        ),
    }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    tyro.cli(main)
