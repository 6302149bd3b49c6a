import math
import resource
import signal

import pytest
import torch

from slotpush import SlotpushError
from slotpush.core.schedule import Schedule
from slotpush.world_model.training.checkpoint import load_checkpoint
from slotpush.world_model.training.trainer import fit

SCHEDULE = Schedule(30, 8, 0.01, checkpoint_every=10)


def run(folder, during=lambda step, loss: loss, width=3, device="cpu"):
    torch.manual_seed(0)
    model = torch.nn.Linear(width, 1).to(device)

    def losses(step, rng):
        inputs = torch.from_numpy(rng.standard_normal((8, width), "float32")).to(device)
        return {"error": during(step, (model(inputs) - 1).square().mean())}

    fit(model, losses, SCHEDULE, folder=folder, name="line", seed=0)


def saved(folder):
    tensors, fields = load_checkpoint(folder / "line.safetensors")
    return {key: tensor.tolist() for key, tensor in tensors.items()}, fields["step"]


def at(when, action):
    return lambda step, loss: action(loss) if step == when else loss


def crash(_):
    raise MemoryError


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_and_the_run_resumes_exactly(tmp_path, number):
    earlier = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path / "a", at(13, lambda loss: signal.raise_signal(number) or loss))
    finally:
        signal.signal(number, earlier)
    assert saved(tmp_path / "a")[1] == 14
    run(tmp_path / "a")
    run(tmp_path / "b")
    assert saved(tmp_path / "a") == saved(tmp_path / "b")


@pytest.mark.parametrize(
    ("when", "spoil", "cause"),
    [
        (12, lambda loss: loss * math.nan, "loss `error` is nan"),
        (19, lambda loss: loss + (loss * 0).sqrt(), "weights hold nan"),  # only its gradient is not finite
    ],
)
def test_nan_stops_the_run_and_never_reaches_a_checkpoint(tmp_path, when, spoil, cause):
    with pytest.raises(SlotpushError, match=cause):
        run(tmp_path / "a", at(when, spoil))
    assert saved(tmp_path / "a")[1] == 10
    run(tmp_path / "a")
    run(tmp_path / "b")
    assert saved(tmp_path / "a") == saved(tmp_path / "b")


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    fill = at(15, lambda loss: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1])) or loss)
    with pytest.raises(SlotpushError, match="The disk is full"):
        try:
            run(tmp_path, fill, width=10_000)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved(tmp_path)[1] == 10


def test_a_truncated_or_foreign_checkpoint_is_named(tmp_path):
    run(tmp_path)
    with pytest.raises(SlotpushError, match="not a checkpoint of this model"):
        run(tmp_path, width=4)
    path = tmp_path / "line.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(SlotpushError, match=r"line.safetensors is damaged.*delete it"):
        run(tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_a_checkpoint_moves_between_devices(tmp_path, first, second):
    with pytest.raises(MemoryError):
        run(tmp_path / "a", at(15, crash), device=first)
    run(tmp_path / "a", device=second)
    run(tmp_path / "b")
    moved, stayed = (load_checkpoint(tmp_path / name / "line.safetensors")[0] for name in "ab")
    torch.testing.assert_close(moved, stayed, atol=1e-4, rtol=1e-3)
