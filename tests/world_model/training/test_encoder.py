from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from torch.nn import functional as F

from slotpush.core.schedule import Schedule, TrainConfig
from slotpush.planner.bundles import SHIPPED
from slotpush.sim.collection.stills import StillsConfig, collect_stills
from slotpush.world_model.data.still_batches import GlimpseBatches
from slotpush.world_model.data.still_sources import DrawnStills
from slotpush.world_model.encoder.segmenter import CONFIG, DETAIL_GAIN, Segmenter
from slotpush.world_model.model import WorldModel
from slotpush.world_model.training.muon import Muon
from slotpush.world_model.training.stages import train

STEPS = Schedule(2, 1, 1e-3)


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    collect_stills(StillsConfig(2), folder := tmp_path_factory.mktemp("stills"), 1)
    return folder


def test_the_backbone_is_added_and_only_its_adapters_are_kept(stills, tmp_path):
    weights = train([], tmp_path, TrainConfig(STEPS, backbone=True), "cpu", SHIPPED["compact"], 1, stills)
    model = WorldModel.load(weights)[0]
    assert model.config.backbone == "facebook/sam2.1-hiera-tiny"
    assert all(adapter[-1].weight.any() for adapter in model.slots.adapters) and weights.stat().st_size < 6e6


def test_a_version_2_encoder_that_is_grown_sees_what_it_saw(stills, second_release, tmp_path):
    still = Schedule(1, 1, 1e-12)
    grown = WorldModel.load(train([], tmp_path, TrainConfig(still), "cpu", second_release, 1, stills))[0]
    old, given = WorldModel.load(second_release)[0], [torch.rand(1, planes, 32, 32) for planes in (3, 4, 5)]
    torch.testing.assert_close(grown.slots.maps(*given)[:, :7], old.slots.maps(*given), atol=1e-3, rtol=1e-3)
    assert grown.config.facing and not old.config.facing


def test_a_halved_image_keeps_each_pixels_brightness():
    image = torch.randint(256, (1, 8, 6, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    colors, detail = Segmenter(CONFIG, False).halve(image)
    full = image.permute(0, 3, 1, 2) / 255
    torch.testing.assert_close(colors, F.avg_pool2d(full, 2))
    grey = F.pixel_shuffle(colors.mean(1, keepdim=True) + detail / DETAIL_GAIN, 2)
    torch.testing.assert_close(grey, full.mean(1, keepdim=True))


def test_open_shards_keep_no_pictures_in_memory(stills):
    DrawnStills((path := next(stills.glob("*.h5")),)).pair(np.random.default_rng(0))
    with h5py.File(path) as file:  # which shares the settings of the one that is open
        assert file.id.get_access_plist().get_cache()[2] == 0


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_stored_stills_give_glimpses_whose_masks_lie_on_their_footprints(version):
    source = DrawnStills((Path(__file__).parents[2] / "fixtures" / version / "stills.h5",))
    glimpses, footprints, truth = GlimpseBatches(source, Schedule(1, 24, 1.0), 0)[0]
    shown, real = glimpses[:, 3].maximum(glimpses[:, 10]), truth[:, 2] > 0
    assert (shown * footprints[:, 0])[real].sum() > 0.6 * footprints[real, 0].sum()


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
