"""The tasks that go beyond moving plain objects apart."""

from contextlib import closing
from itertools import combinations

import numpy as np
import pytest
import shapely

from slotpush import SlotpushError
from slotpush.core.setup import Setup, Workspace
from slotpush.sim.env import TabletopEnv
from slotpush.sim.table import footprints


def scenes(task, **keywords):
    with closing(TabletopEnv(task, **keywords)) as env:
        for seed in range(8):
            yield env.reset(seed=seed)[1], env.table.physics.parts


def test_loaded_is_pose_with_a_weight_in_each_object():
    for (info, parts), (plain, bare) in zip(scenes("loaded"), scenes("pose"), strict=True):
        np.testing.assert_allclose(info["poses"], plain["poses"], atol=1e-9)
        for part, empty in zip(parts, bare, strict=True):
            weight = 1.5 * np.array(part.centre_of_mass)
            edge = shapely.LineString([0 * weight, 100 * weight]).intersection(part.polygon.exterior)
            reach = np.hypot(*weight) / np.hypot(*shapely.get_coordinates(edge).T).max()
            assert part.mass == pytest.approx(3 * empty.mass) and 0.3 <= reach <= 0.7


def test_pack_makes_one_block_of_rectangles_and_l_shapes_with_gaps_of_2_mm():
    for info, parts in scenes("pack"):
        shapes = footprints(parts, info["goal_poses"])
        block = shapely.union_all(shapely.buffer(shapes, 0.00101, join_style="mitre"))
        assert len(parts) == 5 and {6} <= {len(part.outline) for part in parts} <= {4, 6}
        assert min(a.distance(b) for a, b in combinations(shapes, 2)) == pytest.approx(0.002)
        assert block.area == pytest.approx(block.oriented_envelope.area)


def test_sort_has_three_groups_of_eight_small_twins_and_eight_start_far_from_theirs():
    for info, parts in scenes("sort"):
        names, goals = np.array(info["objects"]), info["goal_poses"][:, :2]
        same = names[:, None] == names
        nearest = np.where(same, np.linalg.norm(info["poses"][:, None, :2] - goals, axis=2), 9).min(1)
        neighbours = (np.linalg.norm(goals[:, None] - goals, axis=2) + 9 * np.eye(24)).argmin(1)
        assert (same.sum(1) == 8).all() and (nearest >= 0.1).sum() >= 8 and (names[neighbours] == names).all()
        assert all(0.025 <= 2 * part.radius <= 0.035 for part in parts)


def test_a_task_with_its_own_objects_takes_no_others():
    with pytest.raises(SlotpushError, match="brings its own objects"):
        TabletopEnv("pack", split="novel")


@pytest.mark.parametrize("look", ["plain", "randomized"])
def test_a_large_table_can_keep_its_resolution(look):
    with closing(TabletopEnv(setup=Setup(Workspace(1.5, 0.75)), resolution=640, look=look)) as env:
        seen, _ = env.reset(seed=0)
        assert seen["image"].shape == (320, 640, 3) and seen in env.observation_space
