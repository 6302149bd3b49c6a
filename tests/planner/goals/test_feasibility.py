import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.planner import KeepOut, Planner, Target

A, B = "green_square", "cyan_u"  # the square is 44 mm across
TABLE = (A, -0.15, 0.1, 0), (A, -0.15, -0.1, 0.5), (B, -0.15, 0, 0)


@pytest.mark.parametrize(
    ("targets", "keep_out", "cause"),
    [
        ([Target(A, 0.5, 0)], [], "outside the workspace"),
        ([Target(A, 0.299, 0)], [], "edge"),
        ([Target(B, 0, -0.297, 1)], [], "edge"),
        ([Target(A, 0.1, 0), Target(A, 0.1, 0)], [], "overlap"),
        ([Target(A, 0.1, 0), Target(A, 0.11, 0)], [], "overlap"),
        ([Target(A, 0.1, 0, 0, 0.002), Target(A, 0.135, 0, 0, 0.002)], [], "overlap"),
        ([Target(A, 0.1, 0), Target(B, 0.1, 0)], [], "overlap"),
        ([Target(A, 0.1, 0)], [KeepOut(0.05, -0.05, 0.15, 0.05)], "keep-out"),
        ([Target(A, 0.1, 0)], [KeepOut(0.105, -0.05, 0.15, 0.05)], "part of green_square"),
        ([Target(A, 0.15, 0)], [KeepOut(-0.02, -0.3, 0.02, 0.3)], "no way through"),
        ([Target(A, 0.15, 0)], [KeepOut(0, -0.3, 0.02, 0), KeepOut(0, 0.03, 0.02, 0.3)], "no way through"),
    ],
)
def test_targets_that_cannot_be_met_are_refused_before_any_push(lay, planner, targets, keep_out, cause):
    plan = planner.plan(lay(*TABLE), planner.goal_from_targets(targets, keep_out=keep_out))
    assert (plan.status, plan.code) == ("stuck", "unreachable_goal") and cause in plan.reason


def test_a_target_on_an_object_that_is_fixed_is_refused(lay, planner):
    image = lay(*TABLE)
    codes = [
        planner.plan(image, planner.goal_from_targets([Target(B, -0.15, 0.1)], o)).code
        for o in ("fixed", "free")
    ]
    assert codes == ["unreachable_goal", "push"]


@pytest.mark.parametrize(
    ("targets", "keep_out"),
    [
        ([Target(A, 0.1, 0, 0, 0.002), Target(A, 0.144, 0, 0, 0.002)], []),
        ([Target(A, 0.1, 0, None, 0.05), Target(A, 0.1, 0, None, 0.05)], []),
        ([Target(A, 0.1, 0), Target(A, 0.1, 0, None, 0.08)], []),
        ([Target(A, 0.275, 0)], []),
        ([Target(A, 0.1, 0)], [KeepOut(0.125, -0.05, 0.15, 0.05)]),
        ([Target(A, 0.15, 0)], [KeepOut(0, -0.3, 0.02, 0), KeepOut(0, 0.12, 0.02, 0.3)]),
    ],
)
def test_targets_that_are_only_tight_are_tried(lay, planner, work, targets, keep_out):
    lay(*TABLE)
    plans, _ = work(planner, planner.goal_from_targets(targets, keep_out=keep_out), 3)
    assert plans[0].status == "push" and plans[-1].status in ("push", "reached")


def test_targets_that_overlap_by_less_than_their_tolerances_are_tried(lay, planner, work):
    lay(*TABLE)
    goal = planner.goal_from_targets([Target(A, 0, 0, None, 0.015), Target(A, 0.025, 0, None, 0.015)])
    assert work(planner, goal, 12)[0][0].status == "push"


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda planner: planner.goal_from_targets([(A, 0, 0)]), "Target"),
        (lambda planner: planner.goal_from_targets(Target(A, 0, 0)), "brackets"),
        (lambda planner: Target(A, "0.1", 0), "`x` must be a number"),
        (lambda planner: Target(A, 0, None), "`y` must be a number"),
        (lambda planner: Target(A, np.zeros(2), 0), "`x` must be a number"),
        (lambda planner: Target(A, 0, 0, position_tolerance="1 cm"), "tolerance must be a number"),
        (lambda planner: Planner(planner.model, seed="0"), "seed"),
        (lambda planner: Planner(planner.model, time_limit="1"), "time_limit"),
        (lambda planner: Planner(planner.model, reachable=[True]), "function"),
    ],
)
def test_a_wrong_type_is_named(planner, mistake, cause):
    with pytest.raises(SlotpushError, match=cause):
        mistake(planner)


@pytest.mark.parametrize(
    ("keep_out", "cause"),
    [
        ([KeepOut(50, 50, 150, 150)], "millimetres"),
        ([KeepOut(-5, -5, 5, 5)], "millimetres"),
        ([KeepOut(0.45, -0.05, 0.55, 0.05)], "robot's frame"),
        ([(0, 0, 0.1, 0.1)], "KeepOut"),
        (KeepOut(0, 0, 0.1, 0.1), "brackets"),
    ],
)
def test_a_keep_out_region_that_would_guard_nothing_is_an_error(lay, planner, keep_out, cause):
    with pytest.raises(SlotpushError, match=cause):
        planner.goal_from_targets([Target(A, 0, 0)], keep_out=keep_out)
    with pytest.raises(SlotpushError, match=cause):
        planner.goal_from_image(lay(TABLE[0]), keep_out=keep_out)
