"""The cost of a training step against the library size, for K slots and for N.

The models take turns on one batch, so that a busy machine slows them alike. Weights are untrained.
"""

import tempfile
from pathlib import Path
from statistics import median

import cv2
import numpy as np
import torch
import tyro

from slotpush.sim.grid.episodes import collect
from slotpush.sim.grid.scenes import split_scenes
from slotpush.sim.grid.world import GridWorld
from slotpush.workflows.reproduce.data import encode_training
from slotpush.workflows.reproduce.protocol import BATCH_SIZE, Protocol
from slotpush.world_model.grid.models import GridModel
from slotpush.world_model.grid.training import step_cost

MODELS = ("slotpush", "exact")
# Timed steps in each turn. One step of `exact` at N = 100 takes seconds.
REPEATS = {"slotpush": 15, "exact": 1}


def main(library_size: tuple[int, ...] = (10, 30, 100), turns: int = 3, seed: int = 0) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    protocol, rng = Protocol(seed=seed), np.random.default_rng(seed)
    batches = {}
    for size in library_size:
        world = GridWorld(library_size=size)
        episodes = collect(world, split_scenes(world, rng).seen, BATCH_SIZE, 2, rng)
        with tempfile.TemporaryDirectory() as folder:
            batches[size] = encode_training(world, episodes, protocol, Path(folder))[1].draw(BATCH_SIZE, rng)

    costs: dict[tuple[int, str], list[dict[str, float]]] = {}
    for _ in range(turns):
        for size, batch in batches.items():
            for name in MODELS:
                model = GridModel(name, size, protocol.scene_size, protocol.width)
                costs.setdefault((size, name), []).append(step_cost(model, batch, REPEATS[name]))

    print("| N | Model | Transition and loss (CPU ms) | Whole step (CPU ms) | Peak memory (MB) |")
    print("|---|---|---|---|---|")
    for (size, name), measured in costs.items():
        figures = (median(cost[key] for cost in measured) for key in ("transition_ms", "step_ms", "peak_mb"))
        print(f"| {size} | {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


if __name__ == "__main__":
    tyro.cli(main)
