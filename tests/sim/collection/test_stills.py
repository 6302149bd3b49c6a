import numpy as np
import pytest

from slotpush.core.formats.dataset import open_shard
from slotpush.core.formats.stills import HEIGHT_UNIT, StillShard
from slotpush.planner.perception.detection import prism
from slotpush.sim.collection.stills import StillsConfig, collect_stills, draw_pair


@pytest.mark.parametrize("seed", range(4))
def test_what_shows_of_an_object_stands_on_its_footprint_and_is_no_taller(seed):
    for still in draw_pair(np.random.default_rng(seed)):
        for label, (footprint, height) in enumerate(zip(still.footprints, still.heights, strict=True), 1):
            shown = still.labels == label
            assert (shown & ~prism(footprint, height, still.camera)).sum() <= 0.05 * shown.sum() + 3
            assert still.height_map[shown].max(initial=0) * HEIGHT_UNIT <= height + 0.002


def test_a_shard_gives_back_the_stills_that_its_seed_draws(tmp_path):
    collect_stills(StillsConfig(2, seed=5), tmp_path, 1)
    with open_shard(tmp_path / "shard-00000.h5", "stills") as file:
        shard = StillShard(file)
        for row, drawn in enumerate(draw_pair(np.random.default_rng([5, 0, 0]))):
            assert np.array_equal(shard[row].image, drawn.image) and shard[row].calibrated == drawn.calibrated
            np.testing.assert_allclose(shard[row].footprints, drawn.footprints, atol=1e-6)
            assert shard[row].camera.eye == pytest.approx(drawn.camera.eye)
