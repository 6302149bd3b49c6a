from dataclasses import replace

import numpy as np
import pytest
import shapely

from slotpush import SlotpushError
from slotpush.planner import Inside, KeepOut, Target

BIN = [(0.02, -0.1), (0.22, -0.1), (0.22, 0.1), (0.02, 0.1)]
WALL = KeepOut(-0.02, -0.12, 0.02, 0.12)


def test_objects_are_gathered_and_a_name_stands_for_all_twins(env, lay, planner, work):
    lay(("green_square", -0.15, 0.15, 0), ("green_square", -0.1, -0.1, 1), ("cyan_u", -0.2, 0, 0))
    plans, _ = work(planner, planner.goal_from_targets([Inside(["green_square", "cyan_u"], BIN)]), 12)
    assert plans[-1].status == "reached" and plans[-1].grasp is None
    assert shapely.contains(shapely.Polygon(BIN), env.table.footprints()).all()
    assert plans[0].errors[:, 0].min() > 0.1 and not plans[-1].errors.any()


def test_a_straggler_counts_for_more_than_one_of_a_group():
    alone, *group, inside = Inside(None, BIN)._weights(
        np.array([-0.2 + 0.2j, -0.2, -0.17, -0.2 - 0.03j, 0.1])
    )
    assert alone > 2 * max(group) and inside == 1


def test_objects_go_round_a_keep_out_region_to_get_inside(env, lay, planner, work):
    lay(("green_square", -0.17, 0, 0))
    goal = planner.goal_from_targets([Inside(None, np.add(BIN, (0.05, 0)))], keep_out=[WALL])
    plans, poses = work(planner, goal, 12)
    assert plans[-1].status == "reached" and WALL.distance(poses).min() > 0.022


def test_it_mixes_with_targets_and_fixed_others(env, lay, planner, work):
    image = lay(("green_square", -0.1, 0, 0), ("green_square", -0.1, 0.2, 0), ("cyan_u", 0.1, -0.2, 0))
    low, high = sorted((one for one in planner.observe(image) if one.symmetry == 4), key=lambda one: one.y)
    goal = planner.goal_from_targets([Inside([low], BIN), Target(high, -0.15, 0.05)], "fixed")
    plans, poses = work(planner, goal, 15)
    assert plans[-1].status == "reached" and shapely.Polygon(BIN).contains(env.table.footprints()[0])
    assert np.abs(poses[-1, 1:, :2] - [(-0.15, 0.05), (0.1, -0.2)]).max() < 0.01


def test_it_is_met_only_when_the_whole_footprint_is_inside(env, lay, planner):
    notched = [*BIN[:2], (0.22, -0.002), (0.12, 0), (0.22, 0.002), *BIN[2:]]
    for x, met in (0.04, False), (0.042, False), (0.05, True), (0.09, True), (0.105, False):
        image = lay(("green_square", x, 0, 0))  # 44 mm across
        plan = planner.plan(image, planner.goal_from_targets([Inside(planner.observe(image), notched)]))
        assert plan.status == ("reached" if met else "push")


@pytest.mark.parametrize(
    ("polygon", "keep_out", "cause"),
    [
        (np.add(BIN, (0.5, 0)), [], "outside the workspace"),
        (BIN, [KeepOut(0, -0.1, 0.3, 0.1)], "keep-out"),
        (np.multiply(BIN, 0.1), [], "cm²"),
        (np.multiply(BIN, (1, 0.15)), [], "too small for green_square"),
    ],
)
def test_a_region_that_cannot_hold_them_is_refused_before_any_push(lay, planner, polygon, keep_out, cause):
    goal = planner.goal_from_targets([Inside(["green_square"], polygon)], keep_out=keep_out)
    plan = planner.plan(lay(("green_square", -0.1, 0, 0)), goal)
    assert plan.code == "unreachable_goal" and cause in plan.reason


@pytest.mark.parametrize(
    ("objects", "polygon", "cause"),
    [
        ("cyan_u", BIN, "brackets"),
        ([], BIN, "at least one"),
        (["cyan_u"], BIN[:2], "corners"),
        (["cyan_u"], [0, 0, 0.1, 0.1], "corners"),
        (["cyan_u"], "bin", "corners"),
        (["cyan_u"], np.multiply(BIN, 1000), "millimetres"),
        (["cyan_u"], [BIN[i] for i in (0, 2, 1, 3)], "crosses itself"),
    ],
)
def test_a_mistake_is_named(objects, polygon, cause):
    with pytest.raises(SlotpushError, match=cause):
        Inside(objects, polygon)


def test_an_entry_that_shows_two_pieces_stands_for_both(lay, planner):
    image = lay(("green_square", 0.12, -0.05, 0), ("red_disc", -0.05, 0, 0), ("cyan_u", 0.12, 0.04, 0))
    disc, *others = sorted(planner.observe(image), key=lambda seen: seen.x)
    first = others[0]._detection
    both = replace(others[0], _detection=replace(first, mask=first.mask + disc._detection.mask))
    assert planner.plan(image, planner.goal_from_targets([Inside(others, BIN)])).status == "reached"
    assert planner.plan(image, planner.goal_from_targets([Inside([both, others[1]], BIN)])).status == "push"
