"""Stills -> a model's encoder for solid objects: the segmenter and the glimpse encoder, side by side."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from slotpush import __version__
from slotpush.core.encoding.backbone import NAME
from slotpush.core.encoding.inputs import PLANE_CHANNELS
from slotpush.core.errors import require
from slotpush.core.formats.files import RUN_FILE, claim_folder, read_json, require_claimed, sha256
from slotpush.core.jobs.parallel import check_engine
from slotpush.core.schedule import EncoderConfig
from slotpush.world_model.data.augment import LIGHTS, relight
from slotpush.world_model.data.feature_cache import cache_features
from slotpush.world_model.data.frames import shrink
from slotpush.world_model.data.slot_batches import Prefetcher
from slotpush.world_model.data.still_batches import CropBatches, GlimpseBatches
from slotpush.world_model.encoder.glimpse import GlimpseConfig
from slotpush.world_model.encoder.segmenter import CONFIG
from slotpush.world_model.model import MODEL_FILE, WorldModel
from slotpush.world_model.training.devices import Terms, Tuning, choose_device, normal_source, upload
from slotpush.world_model.training.distributed import Ranks, joined
from slotpush.world_model.training.parts import assemble, at_most_threads, side_by_side
from slotpush.world_model.training.trainer import fit

FEATURE_DROPOUT = 1.0  # a channel is dropped where normal noise exceeds this: one in six


@dataclass(frozen=True)
class _Run:
    config: EncoderConfig
    shards: tuple[Path, ...]
    caches: tuple[Path, ...]
    init: Path
    out: Path
    device: torch.device
    ranks: Ranks


def train_encoder(
    stills: Path,
    init: Path,
    out: Path,
    config: EncoderConfig,
    device: str = "auto",
    workers: int | None = None,
) -> Path:
    """Train, or resume, in the folder `out`, and return the finished weights. Every torchrun rank calls it.

    `init` is a finished model, whose transition is kept.
    """
    check_engine(workers)
    chosen, shards = choose_device(device), tuple(sorted(stills.glob("*.h5")))[: config.shards]
    require(shards, f"{stills} holds no stills.")
    model, about = _first_model(init, config)
    weights = init / MODEL_FILE if init.is_dir() else init
    record = {**asdict(config), "stills": read_json(stills / RUN_FILE)["config"], "weights": sha256(weights)}
    with joined(chosen) as ranks, ExitStack() as lock:
        ranks.first(lambda: bool(lock.enter_context(claim_folder(out, "encoder", record))))
        ranks.each(lambda: require_claimed(out))
        if not ranks.first((out / MODEL_FILE).exists):
            pretrained = model.config.backbone is not None
            caches = ranks.first(cache_features, shards, stills / "cache", workers) if pretrained else ()
            parts = [part for part in ("slots", "glimpse") if getattr(config, part)]
            side_by_side(_train_part, _Run(config, shards, caches, init, out, chosen, ranks), parts, workers)
            made = {"slotpush": __version__, "torch": torch.__version__, "device": chosen.type}
            about["provenance"] = made | {"encoder": record, "init": about["provenance"]}
            ranks.first(assemble, model, parts, out, about)
    return out / MODEL_FILE


def _first_model(init: Path, config: EncoderConfig) -> tuple[WorldModel, dict[str, Any]]:
    """The model at `init`, grown to see solids. What it gains starts at zero, so it keeps what it knows."""
    first, about = WorldModel.load(init)
    backbone = NAME if config.backbone else first.config.backbone
    torch.manual_seed(config.seed)
    model = WorldModel(
        replace(
            first.config, slots=CONFIG, glimpse=first.config.glimpse or GlimpseConfig(), backbone=backbone
        )
    )
    net = model.slots.backbone
    with torch.no_grad():
        if first.config.glimpse is None:
            level = len(first.config.slots.widths) - 1
            torch.nn.init.dirac_(net.get_parameter(f"merge.{level}.weight"))
            for name in (
                "stem.weight",
                "head.weight",
                f"narrow.{level}.weight",
                f"narrow.{level}.bias",
                f"merge.{level}.bias",
            ):
                net.get_parameter(name).zero_()
    model.inherit(first)
    return model, about


def _train_part(job: tuple[_Run, str, int]) -> None:
    run, part, cpus = job
    model, schedule, seed = (
        _first_model(run.init, run.config)[0].to(run.device),
        getattr(run.config, part),
        run.config.seed,
    )
    cv2.setNumThreads(1)
    tuning = Tuning.best(run.device, cpus)

    def segmenter_loss(
        noise: Sequence[Tensor],
        images: Tensor,
        geometry: Tensor,
        labels: Tensor,
        heights: Tensor,
        *cached: Tensor,
    ) -> Terms:
        features = cached[0].float() * (noise[2] < FEATURE_DROPOUT) if cached else None
        return model.slots.supervised_loss(
            relight(shrink(images), noise[0], noise[1]), geometry, features, labels, heights
        )

    def glimpse_loss(noise: Sequence[Tensor], glimpses: Tensor, footprints: Tensor, truth: Tensor) -> Terms:
        # Two views of an object are in one light, give or take.
        lights = noise[0][::2].repeat_interleave(2, 0) + 0.35 * noise[0]
        planes = list(glimpses.split([3, PLANE_CHANNELS - 3, 3, glimpses.shape[1] - PLANE_CHANNELS - 3], 1))
        planes[0], planes[2] = (relight(plane, lights, noise[1]) for plane in planes[::2])
        return model.glimpse.loss(torch.cat(planes, 1), footprints, truth)

    compiled = tuning.compile(segmenter_loss if part == "slots" else glimpse_loss, run.device)
    arguments = run.shards, schedule, seed, run.ranks
    batches = CropBatches(*arguments, run.caches) if part == "slots" else GlimpseBatches(*arguments)

    def losses(step: int, rng: np.random.Generator) -> Terms:
        batch, normal = (
            [upload(tensor, run.device) for tensor in loader.get(step)],
            normal_source(rng, run.device),
        )
        count, side = len(batch[0]), batch[1].shape[-1]
        noise = [
            normal(count, LIGHTS),
            normal(count, 3, side, side),
            *(normal(*f.shape[:2], 1, 1) for f in batch[4:]),
        ]
        return compiled(noise, *batch)

    with (
        at_most_threads(cpus),
        closing(Prefetcher(batches, tuning.loaders, run.device.type == "cuda")) as loader,
    ):
        network = getattr(model, part).to(memory_format=torch.channels_last)
        fit(network, losses, schedule, folder=run.out, name=part, seed=seed, ranks=run.ranks, muon=True)
