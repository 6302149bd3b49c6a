import signal
from itertools import count

import pytest
import torch

from slotpush.core.schedule import EncoderConfig, Schedule
from slotpush.sim.collection.stills import StillsConfig, collect_stills
from slotpush.world_model.model import WorldModel
from slotpush.world_model.training import encoder
from slotpush.world_model.training.muon import Muon

QUICK = EncoderConfig(Schedule(3, 1, 1e-3), Schedule(3, 8, 1e-3))


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    collect_stills(StillsConfig(4), folder := tmp_path_factory.mktemp("stills"), 1)
    return folder


def test_a_flat_model_that_is_grown_sees_what_it_saw(first_release):
    flat, (grown, _) = WorldModel.load(first_release)[0], encoder._first_model(first_release, QUICK)
    images, geometry = torch.rand(1, 3, 32, 32), torch.rand(1, 5, 32, 32)
    torch.testing.assert_close(
        grown.slots.maps(images, geometry)[:, :4], flat.slots._outputs(images), atol=1e-4, rtol=1e-4
    )


def test_both_parts_train_and_an_interrupted_run_gives_the_same_weights(stills, tmp_path, monkeypatch):
    from slotpush.planner.bundles import SHIPPED

    first, calls, relight = SHIPPED["compact"], count(1), encoder.relight
    whole = encoder.train_encoder(stills, first, tmp_path / "whole", QUICK, "cpu", 1)
    old, new = (WorldModel.load(path)[0].state_dict() for path in (first, whole))
    assert {name.partition(".")[0] for name in old if not torch.equal(old[name], new[name])} == {
        "slots",
        "glimpse",
    }

    def interrupting(*arguments):
        if next(calls) == 2:
            signal.raise_signal(signal.SIGINT)
        return relight(*arguments)

    monkeypatch.setattr(encoder, "relight", interrupting)
    with pytest.raises(KeyboardInterrupt):
        encoder.train_encoder(stills, first, tmp_path / "broken", QUICK, "cpu", 1)
    assert (
        encoder.train_encoder(stills, first, tmp_path / "broken", QUICK, "cpu", 1).read_bytes()
        == whole.read_bytes()
    )


def test_the_backbone_is_added_and_only_its_adapter_is_kept(stills, first_release, tmp_path):
    config = EncoderConfig(QUICK.slots, None, backbone=True)
    weights = encoder.train_encoder(stills, first_release, tmp_path, config, "cpu", 1)
    model = WorldModel.load(weights)[0]
    assert model.config.backbone == "facebook/dinov2-small" and model.slots.adapter[-1].weight.any()
    assert weights.stat().st_size < 5e6


def test_muon_fits_a_badly_scaled_problem():
    torch.manual_seed(0)
    inputs, layer, truth = (
        torch.randn(256, 32) * torch.logspace(-2, 0, 32),
        torch.nn.Linear(32, 32),
        torch.randn(32, 32) / 6,
    )
    optimiser = Muon(layer.parameters(), 0.0)
    for step in range(300):
        optimiser.zero_grad()
        (layer(inputs) - inputs @ truth.T).square().mean().backward()
        optimiser.param_groups[0]["lr"] = 0.05 * (1 - step / 300)
        optimiser.step()
    assert (layer.weight - truth).abs().mean() < 0.01
