"""Training samples a second: the tuned path against plain eager float32, on whatever device is found.

Both run the product's own step, data reading and augmentation included. The plain path has no bfloat16,
compiler, loader processes or fused optimiser. Without --data the frames are drawn here, so that no
simulator is needed.
"""

import json
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal
from unittest import mock

import cv2
import numpy as np
import torch
import tyro

from slotpush import SlotpushError
from slotpush.core.formats.dataset import NO_ID, find_shards, shard_path, write_shard
from slotpush.core.formats.stills import RING_POINTS
from slotpush.core.schedule import Schedule
from slotpush.core.setup import Workspace, wall_bounds
from slotpush.workflows.presets import PRESETS
from slotpush.world_model import precision
from slotpush.world_model.data.frames import Frames
from slotpush.world_model.data.slot_cache import SlotStream, cache_shard
from slotpush.world_model.data.still_batches import CROPS
from slotpush.world_model.data.still_sources import FrameStills
from slotpush.world_model.dynamics import DynamicsConfig
from slotpush.world_model.encoder.glimpse import GlimpseConfig
from slotpush.world_model.encoder.segmenter import CONFIG
from slotpush.world_model.model import ModelConfig, WorldModel
from slotpush.world_model.training.codes import step_losses
from slotpush.world_model.training.devices import Tuning, choose_device
from slotpush.world_model.training.dynamics import DynamicsLosses
from slotpush.world_model.training.encoder import EncoderLosses
from slotpush.world_model.training.trainer import Descent, Losses

SIDE = 256
CPU = torch.device("cpu")
CHECKED_STEPS, AGREEMENT = 8, 0.1
LIBRARY_SIZE = 30


def drawn_shard(folder: Path, pushes: int = 40) -> Path:
    """Five triangles on a plain table. Each push slides the first to the right."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(pushes):
        centres = np.stack([rng.uniform(40, 200, 5), rng.permutation(5) * 45 + 38], 1)
        angles = rng.uniform(0, 1, (5, 3)) + np.arange(3) * 2.1
        corners = centres[:, None] + 18 * np.stack([np.cos(angles), np.sin(angles)], 2)
        colors = np.vstack([(220, 212, 200), rng.integers(20, 170, (5, 3))]).astype(np.uint8)
        x, y = (centres[0] / SIDE - 0.5) * (0.6, -0.6)
        for has_push in (True, False):
            mask = np.zeros((SIDE, SIDE), np.uint8)
            for label, triangle in enumerate(corners, 1):
                cv2.fillPoly(mask, [triangle.astype(np.int32)], label)
            push = {"push": np.float32([x - 0.06, y, x, y]), "pusher_radius": np.float32(0.008)}
            aimed = np.int16(rng.integers(LIBRARY_SIZE) if has_push else NO_ID)
            rows.append(
                {"image": colors[mask], "truth/mask": mask, "has_push": has_push, "aimed_id": aimed, **push}
            )
            corners[0, :, 0] += 12
    write_shard(shard_path(folder, 0), rows, {})
    return shard_path(folder, 0)


def drawn_histories(folder: Path, objects: int) -> Path:
    """Squares in a row. Each push slides the first to the right."""
    rng, rows = np.random.default_rng(0), []
    ring = np.resize(np.float32([(1, 1), (-1, 1), (-1, -1), (1, -1)]) * 0.02, (RING_POINTS, 2))
    for _ in range(8):
        poses, lengths = np.zeros((16, 13, objects, 3), np.float32), rng.uniform(0.01, 0.1, 16)
        poses[..., 1], poses[:, :, 0, 0] = 0.05 * np.arange(objects), np.outer(lengths, np.arange(13) / 12)
        truth = {
            "poses": poses[:, 0],
            "poses_between": poses[:, 1:-1],
            "next_poses": poses[:, -1],
            "overruns": np.zeros(16, np.float32),
            "footprints": np.tile(ring[:5].repeat([1, 1, 1, 1, RING_POINTS - 4], 0), (objects, 1, 1)),
            "centres_of_mass": np.zeros((objects, 2), np.float32),
            "colors": rng.integers(255, size=(objects, 3)),
            "symmetry": np.full(objects, 4),
        }
        pushes = np.float32(np.outer(lengths, (0, 0, 1, 0)) - (0.028, 0, 0.028, 0))
        tool = {"pusher_radius": np.float32(0.008), "pusher_width": np.float32(0), "walls": wall_bounds(())}
        rows.append({"pushes": pushes, **tool, **{f"truth/{key}": value for key, value in truth.items()}})
    write_shard(path := folder / f"histories-{objects}.h5", rows, {}, "histories")
    return path


def rates(descent: Descent, warm_up: int, device: torch.device) -> dict[str, float]:
    """The warm-up steps, which compile and record graphs, are timed apart."""
    losses: list[torch.Tensor] = []

    def timed(steps: range) -> tuple[float, float]:
        wall, cpu = time.perf_counter(), time.process_time()
        for step in steps:
            losses.append(sum(descent.step(step).values()).detach())
        if device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - wall, time.process_time() - cpu

    steps = range(warm_up, descent.schedule.steps)
    started, (wall, cpu) = timed(range(warm_up))[0], timed(steps)
    samples = descent.schedule.batch_size * len(steps)
    return {
        "loss": float(torch.stack(losses).mean()),
        "samples_per_second": samples / wall,
        "samples_per_cpu_second": samples / cpu,
        "cpu_ms_per_step": 1000 * cpu / len(steps),
        "warm_up_seconds": started,
    }


def measure(
    part: str,
    schedule: Schedule,
    frames: Frames,
    cache: Path,
    tuning: Tuning | None,
    warm_up: int,
    device: torch.device,
) -> dict[str, float]:
    """`tuning=None` is the plain path."""
    torch.manual_seed(0)
    config = ModelConfig(LIBRARY_SIZE, frames.span, slots=CONFIG, glimpse=GlimpseConfig(), facing=True)
    model = WorldModel(replace(config, dynamics=DynamicsConfig(codes=True))).to(device)
    network = torch.nn.ModuleList([model.dynamics, model.codes]) if part == "codes" else getattr(model, part)
    losses: Losses
    with ExitStack() as stack:
        if tuning is None:
            # The product has no switch for this, as nobody else has a reason to turn bfloat16 off.
            stack.enter_context(mock.patch.object(precision, "has_fast_bf16", lambda _: False))
            torch.backends.cudnn.benchmark = False
        if part == "codes":
            shards = sorted(cache.parent.glob("histories-*.h5"))
            losses = step_losses(model, shards, schedule.batch_size, tuning=tuning or Tuning())
        elif part != "dynamics":
            given = getattr(model, part), FrameStills(frames), schedule, 0, tuning or Tuning()
            losses = stack.enter_context(closing(EncoderLosses(*given)))
        else:
            stream = SlotStream([cache], 0, device)
            losses = DynamicsLosses(model.dynamics, stream, schedule.batch_size, tuning or Tuning())
        descent = Descent(network, losses, schedule, 0, fused=tuning is not None, muon=part != "dynamics")
        return rates(descent, warm_up, device)


def main(
    device: Literal["auto", "cpu", "cuda"] = "auto",
    preset: Literal["debug", "cpu", "gpu"] | None = None,
    steps: int | None = None,
    data: Path | None = None,
    compile: bool = False,
    as_json: Annotated[bool, tyro.conf.arg(name="json")] = False,
) -> None:
    """Compare the tuned training step with plain eager float32.

    Args:
        device: auto takes CUDA where there is one.
        preset: Gives the batch sizes. By default gpu on CUDA, and otherwise cpu.
        steps: Timed steps of each part and path. By default 300 on CUDA, and otherwise 60.
        data: A data set, in place of drawn frames.
        compile: Use torch.compile on a CPU too.
        as_json: Print one JSON object.
    """
    chosen = choose_device(device)
    cuda = chosen.type == "cuda"
    cv2.setNumThreads(1)
    tuned = replace(Tuning.best(chosen), backend="inductor") if compile else Tuning.best(chosen)
    # Long enough for every shape to be recorded, and for the loaders' head start to be used up.
    warm_up = (10 if cuda else 1) * len(CROPS)
    preset = preset or ("gpu" if cuda else "cpu")
    result = {
        "device": torch.cuda.get_device_name(chosen) if cuda else "cpu",
        "torch": torch.__version__,
        "threads": torch.get_num_threads(),
        "preset": preset,
        "tuning": {**vars(tuned), "bfloat16": precision.has_fast_bf16(chosen)},
    }
    lines = [", ".join(f"{key}: {value}" for key, value in result.items())]
    with tempfile.TemporaryDirectory() as name:
        if data is None:
            frames = Frames((drawn_shard(Path(name)),), Workspace(), "masks")
        else:
            shards, about = find_shards(data)
            frames = Frames(tuple(shards), Workspace(**about["workspace"]), "masks")
        cache = Path(name, "slots.safetensors")
        cache_shard(frames, frames.shards[0], ModelConfig(LIBRARY_SIZE).layout, cache)
        for objects in (1, 8):
            drawn_histories(Path(name), objects)
        for part in ("slots", "glimpse", "dynamics", "codes"):
            schedule = getattr(PRESETS[preset], part).lasting(warm_up + (steps or (300 if cuda else 60)))
            plain, fast = (measure(part, schedule, frames, cache, t, warm_up, chosen) for t in (None, tuned))
            # Other programs lengthen a CPU run's wall time, and a GPU's work shows in no CPU time.
            key = "samples_per_second" if cuda or tuned.loaders else "samples_per_cpu_second"
            result[part] = {"eager_float32": plain, "tuned": fast, "speedup": fast[key] / plain[key]}
            if cuda:  # the same weights and data, with other noise. The CPU takes only a few small steps
                short = replace(schedule, steps=CHECKED_STEPS, batch_size=min(schedule.batch_size, 48))
                here, there = (
                    measure(part, short, frames, cache, t, 1, d)["loss"]
                    for t, d in ((tuned, chosen), (None, CPU))
                )
                result[part] |= {"loss_over_cpu": here / there, "agrees": abs(here / there - 1) < AGREEMENT}
            lines.append(
                f"{part}: {plain[key]:,.0f} plain and {fast[key]:,.0f} tuned {key.replace('_', ' ')}, "
                f"{fast[key] / plain[key]:.2f} times"
            )
    print(json.dumps(result) if as_json else "\n".join(lines))


if __name__ == "__main__":
    try:
        tyro.cli(main, config=(tyro.conf.FlagCreatePairsOff,))
    except SlotpushError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
