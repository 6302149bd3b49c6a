"""The tasks that go beyond moving plain objects apart."""

from contextlib import closing
from itertools import combinations
from typing import get_args

import numpy as np
import pytest
import shapely

from slotpush import SlotpushError
from slotpush.cli.options import TaskName
from slotpush.core.geometry import place
from slotpush.core.setup import Setup, Workspace
from slotpush.sim.env import TabletopEnv
from slotpush.sim.table import footprints
from slotpush.sim.tasks import TASKS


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


def test_free_is_a_pile_of_6_to_11_that_hems_in_an_object_which_the_gripper_fits():
    counts, concave, gripper = set(), 0, TASKS["free"].gripper
    for info, parts in scenes("free", obs_type="state"):
        shapes = footprints(parts, info["poses"])
        gaps = shapely.distance(shapes[:, None], shapes) + np.eye(len(shapes))
        assert gaps.min() > 0 and gaps.min(1).max() <= 0.001
        assert not info["is_success"] and gripper.shortfall(shapes[:1], info["poses"][0]) == 0
        counts.add(len(parts))
        concave += sum(shape.convex_hull.area > 1.05 * shape.area for shape in shapes)
    assert len(counts) > 2 and counts <= set(range(6, 12)) and concave > 8


def test_a_grasp_is_clear_only_over_the_object_and_beside_its_neighbours():
    shapes, gripper = shapely.box([-0.02, 0.04], -0.02, [0.02, 0.08], 0.02), TASKS["free"].gripper
    grasps = (0, 0, np.pi / 2), (0, 0, 0), (-0.01, 0, np.pi / 2)
    assert [gripper.is_clear(shapes, np.zeros(3), grasp) for grasp in grasps] == [True, False, False]


def test_a_state_is_the_truth_of_the_same_scene_and_the_dense_reward_is_its_distance():
    with closing(TabletopEnv("place", obs_type="state", reward="dense", render_mode="rgb_array")) as env:
        state, info = env.reset(seed=1)
        with closing(TabletopEnv("place")) as pictured:
            np.testing.assert_array_equal(pictured.reset(seed=1)[0]["image"], env.render())
        assert state in env.observation_space
        np.testing.assert_allclose(state["goal_poses"], info["goal_poses"], atol=1e-6)
        drawn = shapely.polygons(place(state["outlines"], state["poses"]))
        assert shapely.hausdorff_distance(drawn, env.table.footprints()).max() < 0.005
        distance, idle = np.linalg.norm((info["poses"] - info["goal_poses"])[:, :2], axis=1), [0.3] * 4
        assert env.step(idle)[1] == pytest.approx(-distance.mean(), abs=2e-5)
        env.table.physics.set_poses(info["goal_poses"])
        assert env.step(idle)[1] == pytest.approx(1, abs=2e-5)
        assert not env.reset(seed=0, options={"objects": ["cyan_u"]})[0]["outlines"][1:].any()


def test_the_commands_offer_every_task():
    assert set(get_args(TaskName)) == set(TASKS)
