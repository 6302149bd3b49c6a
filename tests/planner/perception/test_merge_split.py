"""Crowds that one image does not settle, and a second one does."""

from contextlib import closing

import numpy as np
import pytest

from slotpush.sim.env import TabletopEnv


def apart(plan, poses):
    seen = np.array([(found.x, found.y) for found in plan.objects])
    return np.linalg.norm(seen[:, None] - poses[:, :2], axis=2).min(0).max()


@pytest.mark.parametrize("seed", [2, 4, 7])
def test_a_goal_of_packed_tiles_is_read_as_the_tiles_that_the_table_holds(planner, seed):
    with closing(TabletopEnv("pack")) as env:
        seen, info = env.reset(seed=seed)
    goal = planner.goal_from_image(seen["goal"], 0.004, np.radians(5))
    assert len(planner.plan(seen["image"], goal).objects) == 5
    plan = planner.plan(seen["goal"], goal, executed=False)
    assert plan.status == "reached" and apart(plan, info["goal_poses"]) < 0.002


def test_twins_in_a_row_with_no_seam_are_counted_by_their_area(lay, planner):
    goal = planner.goal_from_image(lay(*[("green_square", x, 0.15, 0) for x in (-0.15, 0, 0.15)]), 0.02, None)
    poses = np.array([(0.0445 * i, -0.1, 0) for i in range(3)])
    plan = planner.plan(lay(*[("green_square", *pose) for pose in poses]), goal)
    assert plan.status == "push" and apart(plan, poses) < 0.004


def test_an_untouched_object_keeps_its_reading_and_one_that_moved_a_millimetre_does_not(lay, planner):
    goal = planner.goal_from_image(lay(("cyan_u", 0.1, 0.1, 0), ("purple_l", -0.1, 0.1, 0)))
    first, second = (
        {
            o.name: o
            for o in planner.plan(lay(("cyan_u", x, -0.1, 0.3), ("purple_l", -0.1, -0.1, 0.3)), goal).objects
        }
        for x in (0.1, 0.101)
    )
    assert second["purple_l"].slot is first["purple_l"].slot
    assert second["cyan_u"].x - first["cyan_u"].x == pytest.approx(0.001, abs=0.0006)
