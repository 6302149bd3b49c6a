"""Collect, train, export and evaluate, in one folder. Every stage resumes."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from slotpush.core.errors import require, require_choice
from slotpush.core.formats.files import claim_folder, read_json
from slotpush.core.jobs.parallel import check_engine
from slotpush.core.schedule import TrainConfig
from slotpush.export.bundle import export
from slotpush.planner.bundles import locate
from slotpush.sim.collection.histories import LONGEST, HistoriesConfig, collect_histories
from slotpush.sim.collection.shards import CollectConfig, collect
from slotpush.sim.collection.stills import StillsConfig, collect_stills
from slotpush.workflows.evaluate.episodes import Trial
from slotpush.workflows.evaluate.scoring import RESULTS_FILE, evaluate
from slotpush.workflows.presets import PRESETS
from slotpush.world_model.training.codes import train_codes
from slotpush.world_model.training.devices import choose_device
from slotpush.world_model.training.distributed import joined
from slotpush.world_model.training.stages import train

EVALUATION_SEED = 1_000_000


def pipeline(
    preset: str,
    seed: int,
    out: Path,
    supervision: str = "masks",
    device: str = "auto",
    library: str | None = None,
    setup: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    init: Path | None = None,
) -> dict[str, Any]:
    """Leave the trained model in `out/bundle`, and return its evaluation.

    `init` is a finished model to start from, whose transition takes the place of the preset's pushes.
    Under torchrun every rank trains, and the first does the other stages.
    """
    require_choice("preset", preset, PRESETS)
    recipe, labelled = PRESETS[preset], supervision == "masks"
    config = TrainConfig(recipe.slots, recipe.glimpse, None if init else recipe.dynamics, supervision, seed)
    require(
        labelled or not (init or recipe.everyday),
        f"The {preset} preset and --init learn from labels, so they need --supervision masks.",
    )
    check_engine(workers, ray)
    chosen = choose_device(device)
    trial = Trial("place", library=library, setup=setup, bundle=str(out.resolve() / "bundle"))
    trial.make_env().close()
    settings = {"seed": seed, "supervision": supervision, "library": library, "setup": setup}
    record = {"preset": preset, **settings, "recipe": asdict(recipe)}
    split, data = "train" if library is None else "all", [] if init else [out / "data" / "pushes"]
    stills, histories = out / "data" / "stills" if labelled else None, out / "data" / "histories"
    with joined(chosen) as ranks, ExitStack() as lock:
        ranks.first(lambda: bool(lock.enter_context(claim_folder(out, "pipeline", record))))
        if stills:
            ranks.first(collect_stills, StillsConfig(recipe.stills, seed, library), stills, workers, ray)
        if data:
            pushes = CollectConfig(recipe.pushes, split, 100 * seed, library=library, setup=setup)
            ranks.first(collect, pushes, data[0], workers, ray)
        weights = train(data, out / "train", config, device, init and locate(init), workers, stills)
        if labelled:
            ranks.first(
                collect_histories, HistoriesConfig(recipe.histories, seed, library), histories, workers, ray
            )
            weights = train_codes(histories, weights, out / "codes", recipe.codes, seed, LONGEST, device)
        ranks.first(export, weights, out / "bundle")
        if recipe.everyday:
            config = TrainConfig(
                recipe.everyday, seed=seed, backbone=True, most_stills=recipe.everyday_stills
            )
            weights = train([], out / "encoder-everyday", config, device, weights, workers, stills)
            ranks.first(export, weights, out / "everyday")
        results = ranks.first(_evaluation, trial, recipe.episodes, out / "evaluation", workers, ray)
    return {"preset": preset, **settings, "bundle": str(out / "bundle"), "evaluation": results}


def _evaluation(
    trial: Trial, episodes: int, out: Path, workers: int | None, ray: str | None
) -> dict[str, Any]:
    if not (out / RESULTS_FILE).exists():
        evaluate(trial, episodes, EVALUATION_SEED, out, workers, ray)
    results = read_json(out / RESULTS_FILE)
    del results["per_episode"]
    return results
