import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.planner import Planner, Target


class Arm:
    """Its quick check allows all, and its exact one only the strokes that end left of `limit`."""

    def __init__(self, limit):
        self.limit, self.shown, self.checked = limit, [], []

    def __call__(self, pushes):
        return np.ones(len(pushes), bool)

    def among(self, prisms, travel_height):
        self.shown.append((prisms, travel_height))
        return self

    def confirms(self, push):
        self.checked.append(push)
        return push[2] < self.limit


@pytest.fixture
def plan_with(lay, planner):
    def plan_with(reachable):
        own = Planner(planner.model, reachable=reachable)
        return own.plan(
            lay(("green_square", 0, 0, 0)), own.goal_from_targets([Target("green_square", 0.12, 0)])
        )

    return plan_with


def test_an_arm_is_shown_the_table_and_its_exact_check_has_the_last_word(plan_with):
    plan = plan_with(arm := Arm(0.075))
    [([(outline, height)], travel_height)] = arm.shown
    assert np.ptp(outline, axis=0) == pytest.approx(0.044, abs=0.003) and 0 < height < travel_height
    assert arm.checked[0][2] > 0.075 > plan.push.x1 and tuple(arm.checked[-1]) == plan.push


def test_an_arm_that_confirms_nothing_gets_no_push(plan_with):
    assert plan_with(arm := Arm(-1)).code == "no_safe_push" and len(arm.checked) <= 12


@pytest.mark.parametrize("wrong", [lambda p: np.ones((len(p), 2), bool), lambda p: None, lambda p: p[:, 0]])
def test_a_misshapen_answer_is_named(plan_with, wrong):
    with pytest.raises(SlotpushError, match="`reachable` must return"):
        plan_with(wrong)
