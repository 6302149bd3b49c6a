"""A table on which things go wrong: an arm, a fixture, an unknown object and a bumped camera."""

from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.occlusion import with_arm
from slotpush.core.setup import Fixture, KeepOut, Setup
from slotpush.planner import Code, Planner
from slotpush.planner.perception.tracking import Tracker
from slotpush.planner.plan import Refusal
from slotpush.sim.env import TabletopEnv

HOME = (("green_square", 0.1, 0.1, 0), ("purple_l", -0.15, -0.1, 1))


def test_an_arm_that_hides_nothing_is_no_reason_to_refuse(lay, planner):
    goal = planner.goal_from_image(with_arm(lay(*HOME), (0.15, -0.15)))
    assert planner.plan(with_arm(lay(*HOME), (0.15, -0.15)), goal).status == "reached"


def test_a_hidden_object_counts_only_where_it_was_seen_at_its_goal(lay, planner):
    goal = planner.goal_from_image(lay(*HOME))
    assert planner.plan(with_arm(lay(*HOME), (0.02, 0.1)), goal).status == "refused"
    assert planner.plan(lay(*HOME), goal).status == "reached"
    plan = planner.plan(with_arm(lay(*HOME), (0.02, 0.1)), goal)
    assert plan.status == "reached" and len(plan.objects) == 2


def test_a_hidden_object_is_not_pushed_blind(lay, planner):
    goal, away = planner.goal_from_image(lay(*HOME)), lay(("green_square", 0.1, -0.1, 0), HOME[1])
    assert planner.plan(away, goal).status == "push"
    assert planner.plan(with_arm(away, (0.02, -0.1)), goal, executed=False).code == Code.OCCLUDED


def test_an_unknown_object_is_refused_or_else_free(lay, planner, work):
    wanted = lay(*HOME)
    image = lay(("green_square", -0.1, 0.1, 0), HOME[1], ("yellow_t", 0.1, 0.1, 0))
    assert planner.plan(image, planner.goal_from_image(wanted)).code == Code.OBJECTS_DIFFER
    plans, poses = work(planner, planner.goal_from_image(wanted, others="free"))
    assert plans[-1].status == "reached" and np.linalg.norm(poses[-1, 0, :2] - 0.1) < 0.01
    missing = lay(HOME[1], ("yellow_t", 0.1, 0.1, 0))
    assert planner.plan(missing, planner.goal_from_image(wanted, others="free")).status == "refused"


def test_what_stands_on_a_fixture_is_no_object_and_is_travelled_over(lay):
    planner = Planner.load(setup=Setup(fixtures=(Fixture(0.075, 0.075, 0.125, 0.125, 0.2),)))
    assert [seen.name for seen in planner.observe(lay(*HOME))] == ["purple_l"]
    assert planner.plan(lay(*HOME), planner.goal_from_image(lay(*HOME))).travel_height > 0.2


def test_what_a_keep_out_region_was_drawn_round_has_no_goal(lay):
    planner = Planner.load(setup=Setup(keep_out=(KeepOut(0.04, 0.04, 0.16, 0.16),)))
    wanted = lay(*HOME)
    shifted, outside = (lay(("green_square", 0.1, y, 0), HOME[1]) for y in (0.115, -0.1))
    assert planner.plan(shifted, planner.goal_from_image(wanted)).status == "reached"
    assert planner.plan(outside, planner.goal_from_image(wanted)).status == "refused"


@pytest.mark.parametrize("x", [0.3, 0.305, 0.312, 0.32])
def test_no_stroke_comes_near_what_reaches_in_over_the_rim(env, lay, planner, x):
    goal = planner.goal_from_image(lay(("green_square", 0, 0, 0)))
    image = lay(("green_square", 0.235, 0, 0), ("purple_hexagon", x, 0, 0))
    for _ in range(5):
        plan = planner.plan(image, goal, executed=False)
        assert len(plan.objects) == 1 and not env.table.lands(np.array(plan.push))


@pytest.mark.parametrize(
    ("shift", "gain", "moved"), [((0, 0), 0.7, False), ((7, 0), 1, True), ((-15, 20), 1, True)]
)
def test_a_bumped_camera_is_noticed_but_not_light_or_moved_objects(oblique, shift, gain, moved):
    with closing(TabletopEnv(look="randomized", frames="raw", setup=oblique)) as env:
        seen, _ = env.reset(seed=1)
    planner = Planner.load("compact", setup=oblique)
    goal = planner.goal_from_image(seen["goal"], 0.02, None)
    assert planner.plan(seen["image"], goal).status == "push"
    later = cv2.warpAffine(seen["goal"], np.c_[np.eye(2), shift], (640, 480), borderMode=cv2.BORDER_REPLICATE)
    for wanted in (goal, replace(goal)):  # a new goal does not mend the calibration
        plan = planner.plan(cv2.convertScaleAbs(later, alpha=gain), wanted)
        assert (plan.code == Code.CAMERA_MOVED) == moved


def test_measured_heights_undo_a_mix_up_of_two_objects_that_look_alike(lay, planner):
    scene = planner.goal_from_image(lay(("green_square", -0.1, 0, 0), ("green_square", 0.1, 0, 0))).scene

    def standing(*heights):
        return scene.of(
            replace(o, height=h, measured=True) for o, h in zip(scene.objects, heights, strict=True)
        )

    tracker = Tracker(standing(0.04, 0.065))
    tracker.accept(tracker.known)
    assert tracker.match(standing(0.065, 0.04)).each("height").tolist() == [0.04, 0.065]


def test_a_disc_and_a_hexagon_that_were_mixed_up_are_told_apart_once_they_show_plainly(lay, planner):
    scene = planner.goal_from_image(lay(("green_disc", -0.1, 0, 0), ("green_hexagon", 0.1, 0, 0))).scene
    tracker = Tracker(scene)
    tracker.accept(scene.of(scene.objects[::-1]))
    assert tracker.match(scene).objects == scene.objects


def test_a_goal_that_is_read_anew_by_a_refused_look_is_bound_again(lay, planner, monkeypatch):
    goal, away = planner.goal_from_image(lay(*HOME)), lay(("green_square", 0.1, -0.1, 0), HOME[1])
    assert planner.plan(away, goal).status == "push"

    def read_anew_and_refuse(tracker, scene):
        tracker.known = tracker.known.of(tracker.known.objects[:1])
        raise Refusal(Code.COUNT_CHANGED, "The count has changed.")

    with monkeypatch.context() as patch:
        patch.setattr(Tracker, "match", read_anew_and_refuse)
        assert planner.plan(away, goal, executed=False).status == "refused"
    assert len(planner.plan(away, goal, executed=False).objects) == 2


@pytest.mark.parametrize(("shown", "kept"), [(1.0, 2), (0.6, 1)], ids=["an object", "partly a shadow"])
def test_a_reading_that_a_push_left_unchanged_is_kept_only_while_it_still_shows(lay, planner, shown, kept):
    scene = planner.goal_from_image(lay(*HOME)).scene
    tracker, poses = Tracker(scene), scene.poses + np.array([(0.03, 0, 0), (0, 0, 0)])
    tracker.accept(scene)
    tracker.expect(np.r_[scene.poses[0, :2], poses[0, :2]], poses, planner.setup.pusher.tool)
    masks = [shown * scene.objects[0].mask, scene.objects[1].mask]
    assert len(tracker.attend(replace(scene.segments, masks=masks))[0]) == kept


def test_clutter_at_the_rim_does_not_stand_in_for_an_object_that_was_read_with_another(lay, planner):
    def scene(x, gap):
        pair = ("green_square", x, 0, 0), ("red_disc", x + gap, 0, 0)
        return planner.goal_from_image(lay(*pair, ("purple_hexagon", 0.305, 0.2, 0))).scene

    before, after = scene(-0.1, 0.1), scene(0, 0.06)
    assert len(before) == 2 and len(before.obstacles) == 1
    tracker, poses = Tracker(before), before.poses.copy()
    tracker.accept(before)
    poses[:, 0] = np.where(poses[:, 0] < -0.05, 0, 0.06)
    tracker.expect(np.array([-0.15, 0, -0.03, 0]), poses, planner.setup.pusher.tool)
    merged = [sum(thing.mask for thing in after.objects), after.obstacles[0].mask]
    assert len(tracker.attend(replace(after.segments, masks=merged))[1]) == 3
