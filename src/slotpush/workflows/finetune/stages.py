"""Adapt a bundle to a user's objects or robot, in one folder. Every stage resumes."""

import copy
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from slotpush import __version__
from slotpush.core.errors import require
from slotpush.core.formats.bundle import read_manifest
from slotpush.core.formats.files import claim_folder, read_json, sha256, stamp, write_json
from slotpush.core.jobs.parallel import check_engine
from slotpush.core.setup import Setup
from slotpush.export.bundle import export
from slotpush.planner.bundles import locate
from slotpush.workflows.finetune.real import LogSource, RecordingSource
from slotpush.workflows.finetune.simulated import LibrarySource, familiar_pushes
from slotpush.workflows.finetune.source import Effort, Source, score
from slotpush.world_model.data.slot_cache import Batch
from slotpush.world_model.model import MODEL_FILE, WorldModel
from slotpush.world_model.training.adaptation import adapt_dynamics, save_samples

RESULTS_FILE = "results.json"


@dataclass(frozen=True)
class FinetuneConfig:
    """With neither a log nor a recording, the library's objects are pushed in simulation."""

    library: Path | None = None
    setup: Path | None = None
    log: Path | None = None
    recording: Path | None = None
    pusher_radius: float | None = None  # a log's, in place of the setup's
    bundle: Path | None = None
    seed: int = 0
    effort: Effort = Effort()  # noqa: RUF009

    def __post_init__(self) -> None:
        require(
            self.library or self.setup or self.log or self.recording,
            "There is nothing to learn from. Give --library, --log or --recording.",
        )
        require(
            not (self.log and self.recording),
            "Give --log or --recording, not both. Chain two runs with --bundle.",
        )
        require(
            self.log or self.pusher_radius is None,
            "--pusher-radius goes with --log. For a library, put the radius in --setup.",
        )
        require(
            not self.log or self.setup or self.pusher_radius is not None,
            "A log does not say how thick the pusher was. Give --pusher-radius in metres, or --setup.",
        )
        require(self.seed >= 0, f"The seed must be zero or more, not {self.seed}.")


def finetune(config: FinetuneConfig, out: Path, workers: int | None = None) -> dict[str, Any]:
    """Leave the new bundle in `out/bundle`, and return the held-out errors before and after."""
    results = tune(config, out, workers)
    export(out / MODEL_FILE, out / "bundle")
    if any(
        results["after"][key] > results["before"][key] for key in ("position_error_mm", "angle_error_deg")
    ):
        warnings.warn("A held-out error grew. Keep the first bundle, or give more pushes.", stacklevel=2)
    return {**results, "bundle": str(out / "bundle")}


def tune(config: FinetuneConfig, out: Path, workers: int | None = None) -> dict[str, Any]:
    """All but the export: leave the weights and the results in `out`."""
    check_engine(workers)
    bundle, effort, seed = locate(config.bundle), config.effort, config.seed
    read_manifest(bundle)
    first, about = WorldModel.load(bundle)
    source = _source(config, bundle, about, workers)
    record = {**source.record, "weights": sha256(bundle / MODEL_FILE), "seed": seed, **asdict(effort)}
    with claim_folder(out, "finetune", record):
        if (out / RESULTS_FILE).exists() and (out / MODEL_FILE).exists():
            return read_json(out / RESULTS_FILE)
        model = copy.deepcopy(first)
        pushes = source.prepare(model, out)
        familiar = familiar_pushes(effort, seed, about, out, workers)
        own = _stored(out / "cache" / "own.safetensors", lambda: source.samples(model))
        anchors = _stored(out / "cache" / "familiar.safetensors", lambda: familiar.samples(model))
        steps = min(effort.dynamics.steps, round(effort.steps_per_push * pushes))
        adapt_dynamics(model.dynamics, own, anchors, replace(effort.dynamics, steps=steps), out, seed)

        models = {"before": first, "after": model}
        results = {
            **stamp("finetune"),
            "source": source.record["source"],
            "pushes": pushes,
            **{when: source.errors(it) for when, it in models.items()},
            **source.baselines(),
            "other_objects": {when: score(familiar.cases(it), it) for when, it in models.items()},
        }
        model.save(out / MODEL_FILE, _about(about, source, record))
        write_json(out / RESULTS_FILE, results)
    return results


def _source(config: FinetuneConfig, bundle: Path, about: dict[str, Any], workers: int | None) -> Source:
    if config.recording:
        if config.library or config.setup:
            warnings.warn(
                "A recording describes itself, so --library and --setup are not used.", stacklevel=3
            )
        return RecordingSource(config.recording, bundle, config.seed)
    if config.log:
        radius = Setup.load(config.setup, calibrated=False).pusher.radius
        radius = radius if config.pusher_radius is None else config.pusher_radius
        return LogSource(config.log, config.library, radius, bundle, config.seed)
    return LibrarySource(config.library, config.setup, bundle, about, config.effort, config.seed, workers)


def _stored(path: Path, make: Callable[[], Iterator[Batch]]) -> Path:
    if not path.exists():
        samples = list(make())
        require(samples, "The model sees none of the objects twice. They must stand out from the table.")
        save_samples(path, samples)
    return path


def _about(about: dict[str, Any], source: Source, record: dict[str, Any]) -> dict[str, Any]:
    """The bundle keeps its library, whose identity keys are untouched. A user's parts need no keys."""
    ranges = {key: [*bounds, *source.ranges.get(key, ())] for key, bounds in about["ranges"].items()}
    return about | {
        "ranges": {key: [round(min(values), 4), round(max(values), 4)] for key, values in ranges.items()},
        "provenance": {"slotpush": __version__, "finetune": record, "init": about["provenance"]},
    }
