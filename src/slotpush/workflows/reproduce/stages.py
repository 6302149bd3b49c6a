"""Reproduce the paper: train and score each model at each library size, and report."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from slotpush.core.errors import require, require_choice
from slotpush.core.formats.files import claim_folder, read_json, write_json, written_aside
from slotpush.sim.grid.drawing import CELL, render
from slotpush.sim.grid.scenes import count_scenes
from slotpush.sim.grid.world import GridWorld
from slotpush.workflows.reproduce.data import Benchmark, prepare
from slotpush.workflows.reproduce.protocol import Protocol
from slotpush.workflows.reproduce.report import Row, draw_binding, draw_scaling, table
from slotpush.workflows.reproduce.scores import BASELINES, rank_scenes, score_model
from slotpush.world_model.grid.models import RECIPES, GridModel
from slotpush.world_model.grid.training import step_cost, train, train_slot_attention

TIMED_STEPS = 9
MAX_EXACT_LIBRARY = 200  # a step of `exact` holds about 3 GB here, and that grows as N^2
HOWM_NOTE = "howm uses slotpush's label-free slots, in place of the paper's plain Slot Attention."


def reproduce(
    protocol: Protocol, library_sizes: Sequence[int], models: Sequence[str], folder: Path
) -> dict[str, list[Row]]:
    """Return the rows asked for, as `results` and `baselines`.

    Finished rows are kept and an interrupted training resumes. A later call may add models and library
    sizes; the table and the figures in `folder` cover all that it holds.
    """
    require(library_sizes, "No library size was given. Give at least one, as in --library-size 10.")
    require(models, f"No model was given. Choose from: {', '.join(RECIPES)}.")
    for name in models:
        require_choice("model", name, RECIPES)
    worlds = [GridWorld(protocol.env, size, protocol.scene_size) for size in sorted(set(library_sizes))]
    for world in worlds:
        count_scenes(world, protocol.train_scenes, protocol.test_scenes)
    require(
        not any(RECIPES[name].library_rows for name in models) or max(library_sizes) <= MAX_EXACT_LIBRARY,
        f"The memory of `exact` and `c-swm` grows as N^2, so they take N up to {MAX_EXACT_LIBRARY}, not "
        f"{max(library_sizes)}. Lower --library-size, or leave them out, as in --models slotpush howm.",
    )
    claim_folder(folder, "reproduce", asdict(protocol))

    for world in worlds:
        _complete(world, [*BASELINES, *dict.fromkeys(models)], protocol, folder / f"n{world.library_size}")

    paths = (path for name in (*RECIPES, *BASELINES) for path in folder.glob(f"n*/{name}.json"))
    rows = sorted(map(read_json, paths), key=lambda row: row["library_size"])
    with written_aside(folder / "table.md") as aside:
        aside.write_text(table(rows) + "\n", encoding="utf-8")
    draw_scaling(rows, f"{protocol.env}, K = {protocol.scene_size}", folder / "scaling.png")
    asked = [row for row in rows if row["library_size"] in library_sizes]
    return {
        "results": [row for row in asked if row["model"] in models],
        "baselines": [row for row in asked if row["model"] in BASELINES],
    }


def _complete(world: GridWorld, names: Sequence[str], protocol: Protocol, folder: Path) -> None:
    missing = [name for name in names if not (folder / f"{name}.json").exists()]
    if not missing:
        return
    benchmark = prepare(world, protocol, folder)
    sizes = f"N = {world.library_size}, K = {world.scene_size}"
    notes = [] if benchmark.unseen else [f"At {sizes} nothing is unseen: scores are on training scenes."]
    for name in missing:
        if name in BASELINES:
            scores = rank_scenes(BASELINES[name], benchmark)
        else:
            scores = _train_and_score(name, benchmark, protocol, folder)
        row = {
            "model": name,
            "library_size": world.library_size,
            "unseen_scenes": len(benchmark.unseen),
            **scores,
            "notes": [*notes, HOWM_NOTE] if name in ("howm", "howm-pinv") else notes,
        }
        write_json(folder / f"{name}.json", row)


def _train_and_score(name: str, benchmark: Benchmark, protocol: Protocol, folder: Path) -> Row:
    world = benchmark.world
    torch.manual_seed(protocol.seed)
    model = GridModel(name, world.library_size, world.scene_size, protocol.width, benchmark.draw)
    seconds = benchmark.slot_seconds if model.recipe.extraction and model.recipe.encoder == "votes" else 0
    if model.recipe.encoder == "slot attention":
        seconds = train_slot_attention(
            model.slot_attention,
            benchmark.training,
            benchmark.draw,
            protocol.slot_attention_schedule,
            folder,
            protocol.seed,
        )
        model.slot_attention.requires_grad_(False).zero_grad()
    seconds += train(model, benchmark.training, protocol.schedule, folder, name, protocol.seed)
    model.eval()
    if model.binds_centroids:
        _draw_binding(model, benchmark, name, folder / f"binding-{name}.png")
    batch = benchmark.training.draw(protocol.schedule.batch_size, np.random.default_rng(protocol.seed))
    return {
        **score_model(model, benchmark),
        "train_seconds": seconds,
        **step_cost(model, batch, TIMED_STEPS),
    }


@torch.no_grad()
def _draw_binding(model: GridModel, benchmark: Benchmark, name: str, path: Path) -> None:
    trial, world = benchmark.tested[0], benchmark.world
    ids, frame = trial.episodes.ids[:1], trial.start[:1]
    image = render(world, ids, trial.episodes.cells[:1, 0])[0]
    slots = frame.position[0].numpy() * CELL + (len(image) - 1) / 2
    scene = "an unseen" if benchmark.unseen else "a training"
    title = f"{name} on {scene} scene of {world.game}, N = {world.library_size}"
    draw_binding(image, slots, ids[0].tolist(), model.binding(frame)[0].numpy(), title, path)
