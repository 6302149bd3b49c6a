"""Training for real, on the fixtures' tiny data set and model."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from slotpush import SlotpushError
from slotpush.cli.main import main
from slotpush.core.schedule import Schedule, TrainConfig
from slotpush.core.setup import Workspace
from slotpush.world_model.data.frames import Frames
from slotpush.world_model.encoder.flat import has_fast_bf16
from slotpush.world_model.model import WorldModel
from slotpush.world_model.training import slots as train_slots
from slotpush.world_model.training import trainer
from slotpush.world_model.training.checkpoint import load_checkpoint
from slotpush.world_model.training.stages import train

FIXTURES = Path(__file__).parents[2] / "fixtures" / "v1"
DATA, BUNDLE = FIXTURES / "dataset", FIXTURES / "bundle"
CONFIG = TrainConfig(Schedule(7, 4, 2e-3, checkpoint_every=4), Schedule(7, 8, 3e-3, checkpoint_every=4))
# The second keeps torch from asking a name server about 127.0.0.1.
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "RES_OPTIONS": "attempts:0"}


def flags(out, steps):
    counts = ["--slot-steps", str(steps), "--dynamics-steps", str(steps), "--preset", "debug"]
    return [
        "train",
        "--data",
        str(DATA),
        "--init",
        str(BUNDLE),
        "--device",
        "cpu",
        *counts,
        "--out",
        str(out),
    ]


def trained(out, config=CONFIG, data=DATA):
    return train([data], out, config, "cpu", BUNDLE, workers=1).read_bytes()


def test_crashes_in_each_part_change_no_bit_and_a_changed_config_is_refused(tmp_path, monkeypatch):
    crashes, step = [2, 5, 6], trainer.Descent.step  # two while slots train, and one in the dynamics

    def crashing(descent, number):
        slots = descent.schedule is CONFIG.slots
        if crashes and number == crashes[0] and slots == (len(crashes) > 1):
            raise MemoryError(crashes.pop(0))
        return step(descent, number)

    unbroken = trained(tmp_path / "unbroken")
    monkeypatch.setattr(trainer.Descent, "step", crashing)
    for _ in range(3):
        with pytest.raises(MemoryError):
            trained(tmp_path / "broken")
    with pytest.raises(SlotpushError, match="steps was 7, now 9"):
        trained(tmp_path / "broken", TrainConfig(CONFIG.slots.lasting(9), CONFIG.dynamics))
    assert trained(tmp_path / "broken") == unbroken != (BUNDLE / "weights.safetensors").read_bytes()


def test_sigterm_makes_both_workers_save_first(tmp_path):
    command = [sys.executable, "-m", "slotpush", *flags(tmp_path, 100_000)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wanted = min(2, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 2)
        while process.poll() is None and len(list(tmp_path.glob("tensorboard/*"))) < wanted:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        errors = process.communicate(timeout=100)[1]
    assert process.returncode == 143 and "Traceback" not in errors, errors
    steps = [load_checkpoint(path)[1]["step"] for path in tmp_path.glob("*.safetensors")]
    assert len(steps) == wanted and all(step % 500 for step in steps)


def test_two_torchrun_processes_match_one_with_the_same_total_batch(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    result = subprocess.run(
        [sys.executable, "-m", *torchrun, "-m", "slotpush", *flags(tmp_path / "two", 13), "--json"],
        env=os.environ | LOOPBACK,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == {"checkpoint": str(tmp_path / "two" / "weights.safetensors")}
    assert main([*flags(tmp_path / "one", 13), "--workers", "1"]) == 0
    start = load_checkpoint(BUNDLE / "weights.safetensors")[0]
    for part in ("slots", "dynamics"):
        one, two = (load_checkpoint(tmp_path / name / f"{part}.safetensors")[0] for name in ("one", "two"))
        keys = [key for key in one if key.startswith("model/")]
        moved = torch.cat([(one[key] - start[key.replace("model/", f"{part}.")]).flatten() for key in keys])
        apart = torch.cat([(one[key] - two[key]).flatten() for key in keys])
        print(
            f"{part}: weights differ by {apart.abs().max():.1e} at most, and moved by {moved.abs().max():.1e}"
        )
        rounding = 0.03 if part == "slots" and has_fast_bf16(torch.device("cpu")) else 1e-3
        assert apart.norm() < rounding * moved.norm()


def test_collapsed_slots_stop_the_run_with_a_picture(tmp_path, monkeypatch, first_release):
    monkeypatch.setattr(train_slots, "COLLAPSE_AFTER", 6)
    ruinous = Schedule(12, 4, learning_rate=3.0, checkpoint_every=6)
    with pytest.raises(SlotpushError, match=r"the slots collapsed: after (6|12) steps they find 0%"):
        trained(tmp_path / "ruined", TrainConfig(ruinous, None))
    assert (tmp_path / "ruined" / "masks.png").exists()
    assert not (tmp_path / "ruined" / "weights.safetensors").exists()
    frames = Frames(tuple(sorted(DATA.glob("*.h5"))), Workspace(), "masks")
    train_slots.train_slots(
        WorldModel.load(first_release)[0].slots, frames, Schedule(6, 4, 1e-5), tmp_path, 0
    )
    assert (tmp_path / "slots.safetensors").exists()


def test_damaged_or_unfinished_data_is_named_before_anything_is_written(tmp_path):
    data = shutil.copytree(DATA, tmp_path / "data")
    shard = data / "shard-00002.h5"
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.raises(SlotpushError, match=r"shard-00002.h5 is damaged"):
        trained(tmp_path / "out", data=data)
    shard.unlink()
    with pytest.raises(SlotpushError, match="holds 3 shards, not 4"):
        trained(tmp_path / "out", data=data)
    assert not (tmp_path / "out").exists()
