"""Pushes and stills -> a trained tabletop model."""

import hashlib
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import torch

from slotpush import __version__
from slotpush.core.encoding.backbone import SAM
from slotpush.core.encoding.slot_layout import SlotLayout
from slotpush.core.errors import require
from slotpush.core.formats.dataset import find_shards
from slotpush.core.formats.files import RUN_FILE, claim_folder, read_json, require_claimed, sha256
from slotpush.core.formats.stills import SHARD_STILLS
from slotpush.core.jobs.parallel import check_engine, parallel_map
from slotpush.core.schedule import TrainConfig
from slotpush.core.setup import Workspace
from slotpush.world_model.data.feature_cache import cache_features
from slotpush.world_model.data.frames import Frames
from slotpush.world_model.data.slot_cache import SlotStream, cache_shard
from slotpush.world_model.data.still_sources import DrawnStills, FrameStills, Stills
from slotpush.world_model.encoder.glimpse import GLIMPSE_CONFIG
from slotpush.world_model.encoder.segmenter import CONFIG
from slotpush.world_model.layers import Residual
from slotpush.world_model.model import MODEL_FILE, ModelConfig, WorldModel
from slotpush.world_model.training.devices import Tuning, choose_device
from slotpush.world_model.training.distributed import Ranks, joined
from slotpush.world_model.training.dynamics import train_dynamics
from slotpush.world_model.training.encoder import train_encoder
from slotpush.world_model.training.parts import assemble, at_most_threads, side_by_side

MAX_CACHE_WORKERS = 16  # every one imports torch, which takes a few hundred MB


@dataclass(frozen=True)
class _Pushes:
    frames: Frames
    names: tuple[str, ...]
    caches: tuple[Path, ...]  # one for each shard


@dataclass(frozen=True)
class _Run:
    config: TrainConfig
    pushes: _Pushes | None
    stills: Stills | None
    out: Path
    init: Path | None
    device: torch.device
    ranks: Ranks


def train(
    data: Sequence[Path],
    out: Path,
    config: TrainConfig,
    device: str = "auto",
    init: Path | None = None,
    workers: int | None = None,
    stills: Path | None = None,
    cache: Path | None = None,
) -> Path:
    """Train, or resume, in the folder `out`, and return the finished weights. Every torchrun rank calls it.

    The transition learns from the `data` sets' pushes. The encoder learns from `stills` or, in a new model,
    from those pushes' frames. `init` is a model to start from. Later runs may reuse the `cache` of slots.
    """
    check_engine(workers)
    require(init or len(config.parts) == 3, "A part with zero steps needs weights: give --init.")
    if init and not stills and (config.slots or config.glimpse):
        warnings.warn(f"The encoder of {init} is kept. To train it too, give --stills.", stacklevel=2)
        config = replace(config, slots=None, glimpse=None)
    require(data or not config.dynamics, "Give at least one data set with --data.")
    chosen = choose_device(device)
    with joined(chosen) as ranks, ExitStack() as lock:
        pushes, about = _read_data(data, config, cache or out / "cache", ranks) if data else (None, {})
        source = _read_stills(stills, config) if stills else FrameStills(pushes.frames) if pushes else None
        run = _Run(config, pushes, source, out, init, chosen, ranks)
        model, earlier = _first_model(run)
        record = {
            **asdict(config),
            "data": about.pop("data", []),
            "stills": stills and read_json(stills / RUN_FILE)["config"],
            "weights": init and sha256(init / MODEL_FILE if init.is_dir() else init),
        }
        ranks.first(lambda: bool(lock.enter_context(claim_folder(out, "train", record))))
        ranks.each(lambda: require_claimed(out))
        if not ranks.first((out / MODEL_FILE).exists):
            if stills and isinstance(source, DrawnStills) and config.slots and model.config.backbone:
                caches = ranks.first(cache_features, source.shards, stills / "cache", workers)
                run = replace(run, stills=replace(source, caches=caches))
            side_by_side(_train_part, run, config.parts, workers)
            made = {"slotpush": __version__, "torch": torch.__version__, "device": chosen.type}
            about = earlier | about | {"provenance": made | record | {"init": earlier.get("provenance")}}
            ranks.first(assemble, model, config.parts, out, about)
    return out / MODEL_FILE


def _read_stills(folder: Path, config: TrainConfig) -> DrawnStills:
    require(
        config.supervision == "masks", "Stills are the simulator's labels, so they need --supervision masks."
    )
    shards = tuple(sorted(folder.glob("*.h5")))
    require(
        shards and (folder / RUN_FILE).is_file(),
        f"{folder} holds no stills. Make them with `slotpush collect --stills`.",
    )
    return DrawnStills(shards[: config.most_stills and -(-config.most_stills // SHARD_STILLS)])


def _read_data(
    folders: Sequence[Path], config: TrainConfig, cache: Path, ranks: Ranks
) -> tuple[_Pushes, dict[str, Any]]:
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
    shards = tuple(path for paths, _ in sets for path in paths)
    hashed = ranks.each(lambda: {shards[i]: sha256(shards[i]) for i in ranks.share(len(shards))})
    digests = {path: digest for part in hashed for path, digest in part.items()}
    pushes = _Pushes(
        Frames(shards, Workspace(**first["workspace"]), config.supervision),
        tuple(entry["name"] for entry in first["library"]),
        tuple(cache / f"{config.supervision}-{digests[path][:20]}.safetensors" for path in shards),
    )
    return pushes, {
        "library": first["library"],
        "workspace": first["workspace"],
        "ranges": {key: [min(bounds), max(bounds)] for key, bounds in spans.items()},
        "data": [
            about["config"]
            | {"sha256": hashlib.sha256("".join(digests[p] for p in paths).encode()).hexdigest()}
            for paths, about in sets
        ],
    }


def _first_model(run: _Run) -> tuple[WorldModel, dict[str, Any]]:
    """The weights before training, and what their checkpoint says of them."""
    torch.manual_seed(run.config.seed)
    encoder: dict[str, Any] = {"slots": CONFIG, "glimpse": GLIMPSE_CONFIG, "facing": True}
    if run.init is None:
        assert run.pushes is not None
        return WorldModel(ModelConfig(len(run.pushes.names), run.pushes.frames.span, **encoder)), {}
    first, about = WorldModel.load(run.init)
    if run.pushes:
        names = tuple(entry["name"] for entry in about["library"])
        same = names == run.pushes.names and first.config.span == run.pushes.frames.span
        require(same, f"{run.init} was trained on another library or workspace than this data.")
    if run.config.parts == ["dynamics"] or (first.config.facing and not run.config.backbone):
        return first, about
    model = WorldModel(replace(first.config, **encoder, backbone=SAM.name if run.config.backbone else None))
    if first.config.glimpse is None:
        model.inherit(first, ("dynamics.",))
        return model, about
    with torch.no_grad():  # what the encoder gains starts at zero, so that it keeps what it knows
        for layer in (model.slots.backbone.stem, model.slots.backbone.head, model.glimpse.net.stem):
            layer.weight.zero_()
        for block in model.modules():
            if isinstance(block, Residual):
                block.get_parameter("2.bias").zero_()
    model.inherit(first)
    return model, about


def _train_part(job: tuple[_Run, str, int]) -> None:
    run, part, cpus = job
    config, ranks, model = run.config, run.ranks, _first_model(run)[0].to(run.device)
    cv2.setNumThreads(1)
    with at_most_threads(cpus):
        if part != "dynamics":
            assert run.stills is not None
            tuning = Tuning.best(run.device, cpus)
            train_encoder(
                getattr(model, part), run.stills, getattr(config, part), run.out, config.seed, tuning, ranks
            )
            return
        assert run.pushes is not None and config.dynamics is not None
        frames, caches = run.pushes.frames, run.pushes.caches
        sources = list(dict(zip(caches, frames.shards, strict=True)).items())
        mine = [sources[i] for i in ranks.share(len(sources))]
        jobs = [(frames, shard, model.config.layout, path) for path, shard in mine if not path.exists()]
        ranks.each(lambda: list(parallel_map(_cache, jobs, min(MAX_CACHE_WORKERS, cpus), "cache", "shard")))
        stream = SlotStream(caches, config.seed, run.device, ranks)
        train_dynamics(model.dynamics, stream, run.pushes.names, config.dynamics, run.out, config.seed)


def _cache(job: tuple[Frames, Path, SlotLayout, Path]) -> None:
    cv2.setNumThreads(1)
    with at_most_threads(1):  # so that the rounding is the same for any number of workers
        cache_shard(*job)
