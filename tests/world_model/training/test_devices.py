import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from benchmarks.train import drawn_histories
from slotpush import SlotpushError
from slotpush.core.schedule import Schedule, TrainConfig
from slotpush.core.setup import Workspace
from slotpush.planner.bundles import SHIPPED
from slotpush.world_model.data.frames import Frames
from slotpush.world_model.data.slot_cache import SlotStream, cache_shard
from slotpush.world_model.data.still_sources import FrameStills
from slotpush.world_model.layers import UNet
from slotpush.world_model.model import WorldModel
from slotpush.world_model.training.codes import step_losses
from slotpush.world_model.training.devices import Tuning, choose_device
from slotpush.world_model.training.dynamics import DynamicsLosses
from slotpush.world_model.training.encoder import EncoderLosses
from slotpush.world_model.training.stages import train
from slotpush.world_model.training.trainer import Descent

ROOT = Path(__file__).parents[3]
DATA, BUNDLE = ROOT / "tests/fixtures/v1/dataset", ROOT / "tests/fixtures/v1/bundle"
FRAMES, SCHEDULE = Frames(tuple(sorted(DATA.glob("*.h5"))), Workspace(), "masks"), Schedule(60, 2, 1e-3)
with_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that sees no GPU")
each_part = pytest.mark.parametrize("part", ["slots", "glimpse", "dynamics", "codes"])


def objective(part, tuning, folder, device="cpu"):
    model = WorldModel.load(SHIPPED["compact"] if part != "dynamics" else BUNDLE)[0].to(device)
    if part == "codes":
        shards = [drawn_histories(folder, objects) for objects in (3, 8)]
        return torch.nn.ModuleList([model.dynamics, model.codes]), step_losses(
            model, shards, 8, tuning=tuning
        )
    if part != "dynamics":
        network = getattr(model, part)
        return network, EncoderLosses(network, FrameStills(FRAMES), SCHEDULE, 0, tuning)
    cache_shard(FRAMES, FRAMES.shards[0], model.config.layout, folder / "cache")
    stream = SlotStream([folder / "cache"], 0, torch.device(device))
    return model.dynamics, DynamicsLosses(model.dynamics, stream, 8, tuning)


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Makes `nvidia-smi` print a line."""

    def install(line):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{line}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


@without_gpu
def test_with_no_gpu_auto_takes_the_cpu_and_cuda_is_refused(driver):
    assert choose_device("auto").type == "cpu"
    driver("No devices found.")
    assert choose_device("auto").type == "cpu"
    with pytest.raises(SlotpushError, match="no GPU is visible"):
        choose_device("cuda")


@without_gpu
def test_auto_stops_at_a_gpu_that_this_torch_cannot_use(driver, monkeypatch):
    driver("GPU 0: NVIDIA L4 (UUID: GPU-0)")
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(SlotpushError, match=r"has a GPU \(GPU 0: NVIDIA L4\), but .* built without CUDA"):
        choose_device("auto")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    with pytest.raises(SlotpushError, match=r"cannot use cuda:0: \w"):
        choose_device("auto")
    assert choose_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device("auto").type == "cpu"


@each_part
def test_a_steps_loss_compiles_once_to_one_graph_with_the_same_gradients(part, tmp_path, monkeypatch):
    """One graph also means that nothing in it reads a value back from the device."""
    monkeypatch.setattr("slotpush.world_model.precision.has_fast_bf16", lambda _: False)  # it rounds coarsely
    torch.compiler.reset()
    counter, gradients = CompileCounterWithBackend("aot_eager"), []
    for tuning in (Tuning(), Tuning(counter)):
        model, losses = objective(part, tuning, tmp_path)
        for step in range(2):
            sum(losses(step, np.random.default_rng(step)).values()).backward()
        gradients.append([weights.grad for weights in model.parameters()])
    assert counter.frame_count == 1
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-2)


def test_a_compiler_that_fails_is_named_with_the_way_around_it():
    def broken(*_):
        raise RuntimeError("no C compiler")

    layer = torch.nn.Linear(2, 1)
    loss = Tuning(broken).compile(lambda x: {"loss": layer(x).sum()}, layer)
    with pytest.raises(SlotpushError, match=r"no C compiler.*TORCH_COMPILE_DISABLE=1"):
        loss(torch.ones(2))


def test_a_compiler_that_loses_a_gradient_is_not_used():
    def forgetful(graph, _):
        return lambda *inputs: [0 * out + out.detach() for out in graph(*inputs)]

    layer = torch.nn.Linear(2, 1)
    loss = Tuning(forgetful).compile(lambda x: {"loss": layer(x).sum()}, layer)
    with pytest.warns(UserWarning, match="wrong gradients"):
        loss(torch.ones(2))["loss"].backward()
    assert layer.weight.grad.tolist() == [[1, 1]]


def test_inductor_keeps_the_gradient_of_a_coarse_level_in_bfloat16():
    network, images = UNet((4, 8), 1).to(memory_format=torch.channels_last), torch.randn(2, 3, 16, 16)

    def loss(images):
        with torch.autocast("cpu", torch.bfloat16):
            return network(images).float().square().mean()

    plain, compiled = (
        torch.autograd.grad(way(images), network.narrow[0].weight)[0].flatten()
        for way in (loss, torch.compile(loss))
    )
    assert torch.cosine_similarity(plain, compiled, 0) > 0.99


def test_the_benchmark_needs_no_simulator():
    script = "import runpy, sys; sys.modules['pybullet'] = None; "
    script += "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    flags = ["--json", "--device", "cpu", "--preset", "debug", "--steps", "1"]
    result = json.loads(
        subprocess.check_output([sys.executable, "-c", script, ROOT / "benchmarks/train.py", *flags])
    )
    for part in ("slots", "glimpse", "dynamics", "codes"):
        plain, tuned = (result[part][path]["samples_per_cpu_second"] for path in ("eager_float32", "tuned"))
        assert result[part]["speedup"] == pytest.approx(tuned / plain)


@with_gpu
@each_part
def test_on_cuda_the_tuned_step_never_waits_and_learns_as_the_plain_one(part, tmp_path):
    totals = []
    for tuning in (Tuning(), Tuning("inductor", loaders=2)):
        model, losses = objective(part, tuning, tmp_path, "cuda")
        descent = Descent(model, losses, SCHEDULE, 0)
        try:
            for step in range(30):
                torch.cuda.set_sync_debug_mode("error" if step >= 24 and tuning.backend else "default")
                terms = descent.step(step)
        finally:
            torch.cuda.set_sync_debug_mode("default")
            getattr(losses, "close", lambda: None)()
        totals.append(sum(terms.values()).item())
    assert totals[1] == pytest.approx(totals[0], rel=0.05)


@with_gpu
def test_a_model_trained_on_cuda_loads_on_the_cpu(tmp_path):
    model, about = WorldModel.load(train([DATA], tmp_path, TrainConfig(*[SCHEDULE] * 3), "cuda"))
    assert about["provenance"]["device"] == "cuda"
    assert all(weights.is_cpu and weights.isfinite().all() for weights in model.parameters())
