"""Data sets -> a trained tabletop model."""

import hashlib
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import torch

from slotpush import __version__
from slotpush.core.encoding.slot_layout import SlotLayout
from slotpush.core.errors import require
from slotpush.core.formats.dataset import find_shards
from slotpush.core.formats.files import claim_folder, require_claimed, sha256
from slotpush.core.jobs.parallel import check_engine, parallel_map
from slotpush.core.schedule import TrainConfig
from slotpush.core.setup import Workspace
from slotpush.world_model.data.frames import Frames
from slotpush.world_model.data.slot_cache import SlotStream, cache_shard
from slotpush.world_model.model import MODEL_FILE, ModelConfig, WorldModel
from slotpush.world_model.training.devices import Tuning, choose_device
from slotpush.world_model.training.distributed import Ranks, joined
from slotpush.world_model.training.dynamics import train_dynamics
from slotpush.world_model.training.parts import assemble, at_most_threads, side_by_side
from slotpush.world_model.training.slots import train_slots

MAX_CACHE_WORKERS = 16  # every one imports torch, which takes a few hundred MB
# Of the slot encoder's frames, whatever the sizes of the data sets: a plain table is soon learned.
LOOK_SHARES = {"plain": 0.25, "oblique": 0.2, "randomized": 0.55}


@dataclass(frozen=True)
class _Run:
    config: TrainConfig
    frames: Frames
    names: tuple[str, ...]
    out: Path
    caches: tuple[Path, ...]  # one for each shard
    init: Path | None
    device: torch.device
    ranks: Ranks


def train(
    data: Sequence[Path],
    out: Path,
    config: TrainConfig,
    device: str = "auto",
    init: Path | None = None,
    cache: Path | None = None,
    workers: int | None = None,
) -> Path:
    """Train, or resume, in the folder `out`, and return the finished weights. Every torchrun rank calls it.

    `init` is a model to start from. `cache` keeps the data's slots, and later runs may reuse it.
    """
    check_engine(workers)
    require(init or (config.slots and config.dynamics), "A part with zero steps needs weights: give --init.")
    chosen = choose_device(device)
    with joined(chosen) as ranks, ExitStack() as lock:
        shards, about = _read_data(data, ranks)
        names = tuple(entry["name"] for entry in about["library"])
        frames = Frames(shards, Workspace(**about["workspace"]), config.supervision, about.pop("weights"))
        caches = tuple(
            (cache or out / "cache") / f"{config.supervision}-{digest[:20]}.safetensors"
            for digest in about.pop("digests")
        )
        run = _Run(config, frames, names, out, caches, init, chosen, ranks)
        model, earlier = _first_model(run)
        record = {**asdict(config), "data": about.pop("data"), "init": earlier}
        ranks.first(lambda: bool(lock.enter_context(claim_folder(out, "train", record))))
        ranks.each(lambda: require_claimed(out))
        if not ranks.first((out / MODEL_FILE).exists):
            parts = [part for part in ("slots", "dynamics") if getattr(config, part)]
            if model.config.glimpse and config.slots:
                warnings.warn(
                    f"The encoder of {init} learns from stills, not from pushes, so it is kept.", stacklevel=2
                )
                parts.remove("slots")
            side_by_side(_train_part, run, parts, workers)
            provenance = {"slotpush": __version__, "torch": torch.__version__, "device": chosen.type}
            ranks.first(assemble, model, parts, out, about | {"provenance": provenance | record})
    return out / MODEL_FILE


def _read_data(folders: Sequence[Path], ranks: Ranks) -> tuple[tuple[Path, ...], dict[str, Any]]:
    require(folders, "Give at least one data set with --data.")
    sets = ranks.first(lambda: [find_shards(folder) for folder in folders])
    first = sets[0][1]
    for folder, (_, about) in zip(folders, sets, strict=True):
        require(
            about["split"] in ("train", "all"),
            f"{folder} holds the `{about['split']}` split, which is for testing. Collect with --split train.",
        )
        for key in ("library", "workspace"):
            require(about[key] == first[key], f"{folder} has another {key} than {folders[0]}.")
    spans = {key: [bound for _, about in sets for bound in about["ranges"][key]] for key in first["ranges"]}
    looks = [_look(about["config"]) for paths, about in sets for _ in paths]
    weights = [LOOK_SHARES[look] / looks.count(look) for look in looks]
    shards = tuple(path for paths, _ in sets for path in paths)
    hashed = ranks.each(lambda: {shards[i]: sha256(shards[i]) for i in ranks.share(len(shards))})
    digests = {path: digest for part in hashed for path, digest in part.items()}
    return shards, {
        "weights": tuple(weight / sum(weights) for weight in weights),
        "digests": [digests[path] for path in shards],
        "library": first["library"],
        "workspace": first["workspace"],
        "ranges": {key: [min(bounds), max(bounds)] for key, bounds in spans.items()},
        "data": [
            about["config"]
            | {"sha256": hashlib.sha256("".join(digests[p] for p in paths).encode()).hexdigest()}
            for paths, about in sets
        ],
    }


def _look(config: dict[str, Any]) -> str:
    return "oblique" if config["look"] == "plain" and config.get("hardware") else config["look"]


def _first_model(run: _Run) -> tuple[WorldModel, dict[str, Any] | None]:
    """The weights before training, and where they came from."""
    torch.manual_seed(run.config.seed)
    if run.init is None:
        return WorldModel(ModelConfig(len(run.names), run.frames.span)), None
    model, about = WorldModel.load(run.init)
    same = (
        tuple(entry["name"] for entry in about["library"]) == run.names
        and model.config.span == run.frames.span
    )
    require(same, f"{run.init} was trained on another library or workspace than this data.")
    return model, about["provenance"]


def _train_part(job: tuple[_Run, str, int]) -> None:
    run, part, cpus = job
    config, ranks, model = run.config, run.ranks, _first_model(run)[0].to(run.device)
    cv2.setNumThreads(1)
    with at_most_threads(cpus):
        if part == "slots" and config.slots:
            tuning = Tuning.best(run.device, cpus)
            train_slots(model.slots, run.frames, config.slots, run.out, config.seed, ranks, tuning)
        elif config.dynamics:
            sources = list(dict(zip(run.caches, run.frames.shards, strict=True)).items())
            mine = [sources[i] for i in ranks.share(len(sources))]
            jobs = [
                (run.frames, shard, model.config.layout, path) for path, shard in mine if not path.exists()
            ]
            ranks.each(
                lambda: list(parallel_map(_cache, jobs, min(MAX_CACHE_WORKERS, cpus), "cache", "shard"))
            )
            stream = SlotStream(run.caches, config.seed, run.device, ranks)
            train_dynamics(model.dynamics, stream, run.names, config.dynamics, run.out, config.seed)


def _cache(job: tuple[Frames, Path, SlotLayout, Path]) -> None:
    cv2.setNumThreads(1)
    with at_most_threads(1):  # so that the rounding is the same for any number of workers
        cache_shard(*job)
