import numpy as np
import pytest

from slotpush.core.tool import Tool
from slotpush.planner import Target
from slotpush.planner.search.shortfalls import Shortfalls

ROD = Tool(0.008)


@pytest.fixture
def scene(lay, planner):
    return planner.goal_from_image(lay(("green_square", 0, 0, 0))).scene


def side(scene):
    return float(scene.objects[0].outline.max())


@pytest.mark.parametrize(("inside", "deeper"), [(-0.01, 0), (0, 0), (0.005, 0.004)])
def test_a_stroke_goes_on_by_what_the_last_ended_inside_the_outline(scene, inside, deeper):
    shortfalls, push = Shortfalls(), np.array([-0.08, 0, inside - side(scene) - ROD.radius, 0])
    shortfalls.record(push, ROD, scene, 0.02)
    assert shortfalls.follow_through(push) == pytest.approx(deeper, abs=0.001)


def test_a_push_that_did_what_was_predicted_changes_nothing_though_the_outline_errs(scene):
    shortfalls, push = Shortfalls(), np.array([-0.08, 0, -side(scene), 0])
    shortfalls.record(push, ROD, scene, 0.0)
    assert shortfalls.follow_through(push) == 0


def test_a_stroke_along_a_side_that_is_not_there_turns_inwards_and_no_other_changes(scene):
    shortfalls, push = Shortfalls(), np.array([-0.08, side(scene), 0, side(scene)])
    shortfalls.record(push, ROD, scene, 0.02)
    assert shortfalls.follow_through(push) == pytest.approx(-0.006j, abs=0.001)
    assert shortfalls.follow_through(-push) == 0


def test_a_fixed_object_is_pressed_only_a_little_more_each_time(scene):
    shortfalls, push, depths = Shortfalls(), np.array([-0.08, 0, -0.002, 0]), []
    for _ in range(5):
        shortfalls.record(push, ROD, scene, 0.02)
        depths.append(abs(shortfalls.follow_through(push)))
    assert depths == pytest.approx([0.006, 0.012, 0.018, 0.018, 0.018])


def test_an_arm_that_stops_short_of_each_stroke_still_finishes(env, lay, planner):
    lay(("green_square", 0, 0, 0))
    goal = planner.goal_from_targets([Target("green_square", 0.012, 0, position_tolerance=0.004)])
    for _ in range(6):
        if (plan := planner.plan(env.table.frame(), goal)).status != "push":
            break
        start, end = np.reshape(plan.push, (2, 2))
        env.table.push(np.r_[start, end - 0.012 * (end - start) / np.linalg.norm(end - start)])
    assert plan.status == "reached" and abs(env.table.physics.poses()[0, 0] - 0.012) < 0.004
