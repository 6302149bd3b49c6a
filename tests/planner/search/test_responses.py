import numpy as np
import pytest

from slotpush.core.geometry import Push, rotate
from slotpush.planner import Target
from slotpush.planner.search.responses import Responses

TARGETS = [Target("green_square", 0.1, 0.1), Target("cyan_u", 0.15, -0.1)]


@pytest.fixture
def goal(lay, planner):
    lay(("green_square", -0.15, 0.1, 0), ("cyan_u", -0.15, -0.1, 0))
    return planner.goal_from_targets(TARGETS)


def test_a_glued_object_is_only_probed_and_then_named_until_it_is_tried_again(env, planner, goal, work):
    physics, depths = env.table.physics, []
    while (plan := planner.plan(env.table.frame(), goal)).status == "push":
        before = physics.poses()
        env.table.push(np.array(plan.push))
        depths.append(np.hypot(*(physics.poses() - before)[0, :2]))
        physics.set_poses([before[0], physics.poses()[1]])
    assert plan.code == "no_progress" and "did not move green_square" in plan.reason
    assert np.sum(np.array(depths) > 0.002) == 8 and np.sum(np.array(depths) > 0.035) == 2
    assert planner.plan(env.table.frame(), goal).status == "stuck"
    planner.try_again()
    assert work(planner, goal, 12)[0][-1].status == "reached"


@pytest.mark.parametrize(("onward", "code"), [(0.01, "push"), (0.1, "object_rolls"), (-0.1, "push")])
def test_an_object_that_goes_on_after_the_stroke_stops_the_work(env, lay, planner, onward, code):
    image, goal = (
        lay(("green_square", -0.1, 0, 0)),
        planner.goal_from_targets([Target("green_square", -0.04, 0)]),
    )
    plan = planner.plan(image, goal)
    image = lay(("green_square", x := plan.predicted[0, 0] + onward + 0.01, 0, 0))
    plans = [planner.plan(image, goal) for _ in range(2)]
    assert [each.code for each in plans] == [code] * 2
    start, end = np.reshape(plans[-1].push or plan.push, (2, 2))
    # Square to the last stroke, and not on along it, as if it had rolled again.
    aside = lay(
        ("green_square", *np.add((x, 0), rotate(0.12 * (end - start) / np.hypot(*(end - start)), 1.57)), 0)
    )
    assert planner.plan(aside, goal).status == "push"


@pytest.mark.parametrize(("other_moved", "rolling"), [(0.0, 0), (0.01, 0), (0.1, None)])
def test_a_table_that_was_rearranged_by_hand_shows_no_roll(other_moved, rolling):
    responses, before = Responses(), np.array([[0.0, 0, 0], [0, 0.2, 0]])
    predicted = before + np.array([[0.02, 0, 0], [0, 0, 0]])
    seen = before + np.array([[0.15, 0, 0], [other_moved, 0, 0]])
    responses.record(Push(-0.04, 0, 0, 0), before, predicted, seen)
    assert responses.rolling(seen) == rolling


def test_pieces_that_are_not_followed_one_by_one_show_no_roll():
    responses, before = Responses(), np.array([[0.0, 0, 0]])
    seen = np.array([[0.15, 0, 0]])
    responses.record(Push(-0.04, 0, 0, 0), before, np.array([[0.02, 0, 0]]), seen, followed=0)
    assert responses.rolling(seen) is None
