from contextlib import closing

import numpy as np
import pytest
import shapely

from slotpush.core.library.surface import all_triangles
from slotpush.core.setup import Setup
from slotpush.sim.env import TabletopEnv
from slotpush.sim.objects import prints
from slotpush.sim.objects.everyday import everyday_parts
from slotpush.sim.objects.shapes import MAX_CORNERS, generate_waisted
from slotpush.sim.objects.solids import Loft, generate_solid, rectangle
from slotpush.sim.table import Table


def test_the_everyday_split_has_the_stated_sizes_and_photographs_of_its_own():
    for part in everyday_parts():
        assert (
            0.03 <= 2 * shapely.minimum_bounding_radius(part.polygon) <= 0.2 and 0.01 <= part.height <= 0.12
        )
    assert not {*prints.TEST_PHOTOS} & {*prints.TRAINING_PHOTOS, *prints.TRAINING_MATERIALS}


@pytest.mark.parametrize("seed", range(40))
def test_a_generated_solid_stands_on_the_table_within_its_footprint(seed):
    part = generate_solid(np.random.default_rng(seed), 0.09)
    points = all_triangles(part.surface).reshape(-1, 3)
    assert (points[:, 2].min(), points[:, 2].max()) == pytest.approx((0, part.height), abs=1e-6)
    assert shapely.distance(part.polygon, shapely.points(points[:, :2])).max() < 0.002


@pytest.mark.parametrize("seed", range(20))
def test_a_waisted_shape_has_fewer_corners_than_the_curved_novel_ones(seed):
    part = generate_waisted(np.random.default_rng(seed), 0.08)
    assert len(part.outline) <= MAX_CORNERS and part.polygon.area < part.polygon.convex_hull.area


def test_every_everyday_object_follows_a_straight_push_and_stays_upright():
    with closing(Table(Setup())) as table:
        for part in everyday_parts():
            table.reset([part], np.zeros((1, 3)))
            assert table.push(np.array([0, part.outline[:, 1].min() - 0.01, 0, 0.03]))
            assert table.physics.poses()[0, 1] > 0.02 and not table.physics.toppled().any(), part.name


def test_a_solid_that_is_pushed_high_up_topples_and_ends_the_episode():
    texture = prints.draw_print(np.random.default_rng(0))
    funnel = Loft(rectangle(0.08, 0.08), 0.09, ((0.25, 0), (1, 1))).part("funnel", texture)
    with closing(TabletopEnv("place", objects=1)) as env:
        env.reset(seed=0)
        env.table.reset([funnel], np.zeros((1, 3)))
        *_, terminated, _, info = env.step(np.array([-0.06, 0, 0.06, 0]))
    assert terminated and info["toppled"].tolist() == [True]
