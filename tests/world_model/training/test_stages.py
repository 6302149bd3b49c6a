"""Training for real, on the fixtures' tiny data set and model."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from slotpush import SlotpushError
from slotpush.cli.main import main
from slotpush.core.schedule import Schedule, TrainConfig
from slotpush.world_model.model import WorldModel
from slotpush.world_model.training import encoder, trainer
from slotpush.world_model.training.checkpoint import load_checkpoint
from slotpush.world_model.training.stages import train

FIXTURES = Path(__file__).parents[2] / "fixtures" / "v1"
DATA, BUNDLE = FIXTURES / "dataset", FIXTURES / "bundle"
CONFIG = TrainConfig(*(Schedule(4, size, 2e-3, checkpoint_every=2) for size in (1, 12, 8)))
# The second keeps torch from asking a name server about 127.0.0.1.
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "RES_OPTIONS": "attempts:0"}


def flags(out, slot_steps, steps):
    counts = ["--slot-steps", str(slot_steps), "--dynamics-steps", str(steps), "--preset", "debug"]
    return [
        "train",
        "--data",
        str(DATA),
        "--device",
        "cpu",
        *counts,
        "--out",
        str(out),
    ]


def trained(out, config=CONFIG, data=DATA):
    return train([data], out, config, "cpu", workers=1).read_bytes()


def test_crashes_in_each_part_change_no_bit_and_a_changed_config_is_refused(tmp_path, monkeypatch):
    crashes, step = [(CONFIG.glimpse, 3), (CONFIG.slots, 1), (CONFIG.dynamics, 3)], trainer.Descent.step

    def crashing(descent, number):
        if crashes and (descent.schedule, number) == crashes[0]:
            raise MemoryError(crashes.pop(0))
        return step(descent, number)

    unbroken = trained(tmp_path / "unbroken")
    monkeypatch.setattr(trainer.Descent, "step", crashing)
    for _ in range(3):
        with pytest.raises(MemoryError):
            trained(tmp_path / "broken")
    with pytest.raises(SlotpushError, match="steps was 4, now 9"):
        trained(tmp_path / "broken", replace(CONFIG, slots=CONFIG.slots.lasting(9)))
    assert trained(tmp_path / "broken") == unbroken


def test_sigterm_makes_both_workers_save_first(tmp_path):
    command = [sys.executable, "-m", "slotpush", *flags(tmp_path, 100_000, 100_000)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wanted = min(2, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 2)
        while process.poll() is None and len(list(tmp_path.glob("tensorboard/*"))) < wanted:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        errors = process.communicate(timeout=100)[1]
    assert process.returncode == 143 and "Traceback" not in errors, errors
    steps = [load_checkpoint(path)[1]["step"] for path in tmp_path.glob("*.safetensors")]
    assert len(steps) == wanted and all(step % 250 for step in steps)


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
        [sys.executable, "-m", *torchrun, "-m", "slotpush", *flags(tmp_path / "two", 1, 13), "--json"],
        env=os.environ | LOOPBACK,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == {"checkpoint": str(tmp_path / "two" / "weights.safetensors")}
    assert main([*flags(tmp_path / "one", 1, 13), "--workers", "1"]) == 0
    one, two = (load_checkpoint(tmp_path / name / "dynamics.safetensors")[0] for name in ("one", "two"))
    one, two = ({key: t for key, t in run.items() if key.startswith("model/")} for run in (one, two))
    torch.testing.assert_close(one, two, atol=2e-4, rtol=0)  # a step moves a weight by 3e-3


def test_collapsed_slots_stop_the_run_with_a_picture(tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "COLLAPSE_AFTER", 2)
    monkeypatch.setattr(encoder, "COLLAPSE_BELOW", 0.5)
    with pytest.raises(
        SlotpushError, match=r"the slots collapsed: after 2 steps they overlap the objects by \d+%"
    ):
        trained(tmp_path, replace(CONFIG, glimpse=CONFIG.glimpse.lasting(1)))
    assert (tmp_path / "masks.png").exists() and not (tmp_path / "weights.safetensors").exists()


def test_an_old_model_goes_on_learning_pushes_and_keeps_its_encoder(tmp_path):
    with pytest.warns(UserWarning, match="is kept"):
        weights = train([DATA], tmp_path, CONFIG, "cpu", BUNDLE, workers=1)
    old, new = (WorldModel.load(path)[0].state_dict() for path in (BUNDLE, weights))
    assert {name.partition(".")[0] for name in old if not torch.equal(old[name], new[name])} == {"dynamics"}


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
