"""Collect, train, export and evaluate, in one folder. Every stage resumes."""

from contextlib import ExitStack
from dataclasses import asdict, replace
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
from slotpush.workflows.planner_policy import PlannerPolicy
from slotpush.workflows.presets import PRESETS, SOURCES
from slotpush.world_model.training.codes import train_codes
from slotpush.world_model.training.devices import choose_device
from slotpush.world_model.training.distributed import joined
from slotpush.world_model.training.encoder import train_encoder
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

    `init` is a finished model that takes the place of the preset's rounds.
    Under torchrun every rank trains, and the first does the other stages.
    """
    require_choice("preset", preset, PRESETS)
    recipe = PRESETS[preset]
    require(
        init is None or recipe.solids, f"--init goes with the presets shipped and gpu, not with {preset}."
    )
    rounds = () if init else recipe.rounds
    configs = [TrainConfig(part.slots, part.dynamics, supervision, seed) for part in rounds]
    plain = not recipe.solids and not any(
        "look" in SOURCES[source] for part in rounds for source in part.pushes
    )
    require(
        plain or supervision == "masks",
        f"The {preset} preset varies the table, so it needs --supervision masks.",
    )
    check_engine(workers, ray)
    chosen = choose_device(device)
    trial = Trial("place", library=library, setup=setup, bundle=str(out.resolve() / "bundle"))
    trial.make_env().close()
    settings = {"seed": seed, "supervision": supervision, "library": library, "setup": setup}
    record = {"preset": preset, **settings, "rounds": list(map(asdict, rounds)), "episodes": recipe.episodes}

    split = "train" if library is None else "all"
    data: list[Path] = []
    first = 0
    weights = init and locate(init)
    bundle: Path | None = None
    with joined(chosen) as ranks, ExitStack() as lock:
        ranks.first(lambda: bool(lock.enter_context(claim_folder(out, "pipeline", record))))
        for number, (part, config) in enumerate(zip(rounds, configs, strict=True), 1):
            first = len(data) if part.afresh else first
            for source, pushes in part.pushes.items():
                wanted = CollectConfig(
                    pushes, split, 100 * seed + len(data), library=library, setup=setup, **SOURCES[source]
                )
                data.append(out / "data" / f"{source}-{number}")
                policy = PlannerPolicy(bundle, setup) if bundle and source == "planned" else None
                ranks.first(collect, wanted, data[-1], workers, policy, ray)
            folder = out / f"train-{number}"
            weights = train(data[first:], folder, config, device, weights, out / "cache", workers)
            bundle = out / ("bundle" if number == len(rounds) and not recipe.solids else f"draft-{number}")
            ranks.first(export, weights, bundle)
        if solids := recipe.solids:
            assert weights is not None
            stills, histories = out / "data" / "stills", out / "data" / "histories"
            ranks.first(collect_stills, StillsConfig(solids.stills, seed, library), stills, workers, ray)
            ranks.first(
                collect_histories, HistoriesConfig(solids.histories, seed, library), histories, workers, ray
            )
            encoder, everyday = (replace(config, seed=seed) for config in (solids.encoder, solids.everyday))
            weights = train_encoder(stills, weights, out / "encoder", encoder, device, workers)
            weights = train_codes(histories, weights, out / "codes", solids.codes, seed, LONGEST, device)
            ranks.first(export, weights, out / "bundle")
            weights = train_encoder(stills, weights, out / "encoder-everyday", everyday, device, workers)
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
