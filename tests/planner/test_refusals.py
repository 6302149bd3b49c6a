from contextlib import closing

import cv2
import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.planner import Code, Planner, Target
from slotpush.sim.env import TabletopEnv
from slotpush.sim.physics import TABLE_COLOR

TWO = (("purple_l", -0.15, -0.1, 0), ("cyan_u", 0.15, -0.1, 1))
GOAL = (("purple_l", 0.1, 0.1, 0), ("cyan_u", -0.1, 0.1, 1))


def with_arm(image):
    image = image.copy()
    cv2.line(image, (128, -20), (120, 110), (205, 150, 120), 34)
    for x in (100, 112, 124, 136):
        cv2.line(image, (x + 3, 110), (x, 150), (205, 150, 120), 8)
    return image


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (np.zeros_like, Code.BLANK_FRAME),
        (lambda image: np.full_like(image, 255), Code.BLANK_FRAME),
        (lambda image: cv2.multiply(image, (6.0,) * 3), Code.WASHED_OUT),
        (
            lambda image: np.random.default_rng(0).integers(0, 256, image.shape, np.uint8),
            Code.UNFAMILIAR_FRAME,
        ),
        (lambda image: np.full_like(image, TABLE_COLOR), Code.EMPTY_TABLE),
        (with_arm, Code.OCCLUDED),
    ],
)
def test_a_bad_frame_is_refused_and_the_next_good_one_is_planned(lay, planner, spoil, code):
    goal, image = planner.goal_from_image(lay(*GOAL)), lay(*TWO)
    plan = planner.plan(spoil(image), goal)
    assert (plan.status, plan.code, plan.push) == ("refused", code, None)
    assert planner.plan(image, goal).status == "push"
    with pytest.raises(SlotpushError, match="The goal image cannot be used"):
        planner.goal_from_image(spoil(image))


def test_a_stale_frame_is_refused(lay, planner):
    goal, image = planner.goal_from_image(lay(*GOAL)), lay(*TWO)
    codes = [planner.plan(image, goal, age=age).code for age in (5.0, float("nan"), 0.1)]
    assert codes == [Code.STALE_FRAME, Code.STALE_FRAME, Code.PUSH]


def test_a_changed_count_is_refused(lay, planner):
    goal = planner.goal_from_image(lay(*GOAL))
    assert planner.plan(lay(*TWO), goal).status == "push"
    assert planner.plan(lay(TWO[0]), goal).code == Code.COUNT_CHANGED
    assert planner.plan(lay(*TWO, ("yellow_t", 0, 0.2, 0)), goal).code == Code.COUNT_CHANGED


@pytest.mark.parametrize("look", ["plain", "randomized"])
def test_the_prediction_hides_neither_a_missing_object_nor_a_new_one(planner, look):
    with closing(TabletopEnv("pose", look=look)) as env:
        for seed in range(8):
            env.reset(seed=seed)
            physics, all_five = env.table.physics, env.table.frame()
            physics.reset(physics.parts[1:], physics.poses()[1:])
            four = env.table.frame()
            for wanted, later in ((all_five, four), (four, all_five)):
                goal = planner.goal_from_image(wanted)
                assert planner.plan(wanted, goal).status == "reached"
                assert planner.plan(later, goal).code == Code.COUNT_CHANGED


def test_any_other_library_object_in_a_goal_is_refused(env, lay, planner):
    for known in ("purple_l", "green_square", "purple_hexagon"):
        wanted = lay((known, 0.1, 0.1, 0))
        for part in env.library:
            plan = planner.plan(lay((part.name, -0.1, 0, 1)), planner.goal_from_image(wanted))
            assert plan.code == (Code.PUSH if part.name == known else Code.OBJECTS_DIFFER), part.name


def test_an_object_swapped_during_the_work_is_refused(lay, planner):
    goal = planner.goal_from_image(lay(*GOAL))
    assert planner.plan(lay(*TWO), goal).status == "push"
    assert planner.plan(lay(TWO[0], ("yellow_arrow", 0.15, -0.1, 1)), goal).code == Code.OBJECTS_DIFFER


def test_a_named_object_that_is_absent_is_refused(lay, planner):
    plan = planner.plan(lay(*TWO), planner.goal_from_targets([Target("yellow_t", 0, 0)]))
    assert plan.code == Code.OBJECTS_DIFFER and "yellow_t" in plan.reason and "cyan_u" in plan.reason


def test_a_prediction_that_is_not_finite_is_refused(lay):
    planner = Planner.load()
    graphs, transition = planner.model._graphs, planner.model._graphs["transition"]
    graphs["transition"] = lambda slots, *others: transition(slots * np.float32(np.nan), *others)
    assert planner.plan(lay(*TWO), planner.goal_from_image(lay(*GOAL))).code == Code.NON_FINITE


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ("scene.png", "is a str"),
        (np.zeros((64, 64, 3), np.float32), "float32"),
        (np.zeros((64, 64), np.uint8), r"shape \(64, 64\)"),
        (np.zeros((3, 64, 64), np.uint8), r"shape \(3, 64, 64\)"),
        (np.zeros((480, 640, 3), np.uint8), "not the shape of"),
        (np.zeros((8, 8, 3), np.uint8), "each side"),
    ],
)
def test_an_image_of_the_wrong_type_or_shape_is_named(planner, image, cause):
    with pytest.raises(SlotpushError, match=cause):
        planner.plan(image, planner.goal_from_targets([Target("cyan_u", 0, 0)]))
