from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import shapely

from slotpush import SlotpushError
from slotpush.core.geometry import place
from slotpush.planner import Graspable, KeepOut, Planner, Target
from slotpush.planner.goals.condition import Look
from slotpush.sim.env import TabletopEnv

GRIPPER = {"opening": 0.07, "finger": (0.022, 0.015)}
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def touches(grasp, footprints):
    """Whether the open gripper would touch anything. The first footprint is the object's."""
    rings = [SQUARE * (half, 0.011) + (x, 0) for x, half in [(0, 0.05), (0.0425, 0.0075), (-0.0425, 0.0075)]]
    whole, *fingers = shapely.polygons(place(np.array(rings), np.array(grasp)))
    return shapely.intersects(fingers, footprints[0]).any() or shapely.intersects(whole, footprints[1:]).any()


def test_room_is_made_round_an_object_that_is_hemmed_in(env, lay, planner, work):
    ring = [("blue_square", 0.055 * x, 0, 0) for x in (1, -1)]
    ring += [("purple_square", 0, 0.055 * y, 0) for y in (1, -1)]
    seen = min(planner.observe(lay(("green_square", 0, 0, 0), *ring)), key=lambda one: np.hypot(one.x, one.y))
    plans, _ = work(planner, planner.goal_from_targets([Graspable(seen, **GRIPPER)]), 6)
    assert plans[0].status == "push" and plans[0].grasp is None
    assert plans[-1].status == "reached" and not touches(plans[-1].grasp, env.table.footprints())
    np.testing.assert_allclose(plans[-1].grasp[:2], env.table.physics.poses()[0, :2], atol=0.005)


def test_a_look_alike_elsewhere_is_taken_for_the_object_only_if_its_place_is_empty(lay, planner):
    (seen,) = planner.observe(lay(("green_square", 0, 0, 0)))
    for others, code in ([], "reached"), ([("yellow_t", 0, 0, 0)], "objects_differ"):
        goal = planner.goal_from_targets([Graspable(seen, **GRIPPER)])
        assert planner.plan(lay(("green_square", 0.15, 0, 0), *others), goal).code == code


def test_a_grasp_that_is_given_touches_nothing(env, lay, planner):
    rng, statuses = np.random.default_rng(0), []
    for _ in range(16):
        turns = rng.uniform(0, 6.3) + np.arange(4) * np.pi / 2
        ring = np.c_[np.cos(turns), np.sin(turns)] * rng.uniform(0.062, 0.075, (4, 1))
        image = lay(
            ("green_square", 0, 0, rng.uniform(0, 2)), *[("purple_l", *xy, rng.uniform(0, 6)) for xy in ring]
        )
        if shapely.MultiPolygon(list(env.table.footprints())).is_valid:  # none overlap
            plan = planner.plan(image, planner.goal_from_targets([Graspable("green_square", **GRIPPER)]))
            assert plan.grasp is None or not touches(plan.grasp, env.table.footprints())
            statuses.append(plan.status)
    assert {"reached", "push"} <= set(statuses)


def test_no_grasp_is_given_for_what_only_the_prediction_has_cut_from_a_slot(lay, planner):
    scene = planner.goal_from_image(image := lay(("green_square", 0, 0, 0))).scene
    (whole,), objects = scene.objects, planner.observe(image)
    columns = np.indices(whole.mask.shape)[1]
    half = replace(whole, mask=whole.mask * (columns < np.average(columns, weights=whole.mask)))
    looks = (Look(scene.of([found]), objects, planner.setup, ()) for found in (whole, half))
    grasps = [Graspable(objects[0], **GRIPPER).judge(look, [0]).grasp for look in looks]
    assert grasps[0] is not None and grasps[1] is None


def test_pieces_of_one_slot_are_pushed_apart_even_if_the_gripper_has_room(lay, planner):
    image = lay(("green_square", 0, 0, 0), ("blue_square", 0.15, 0, 0))
    scene, objects = planner.goal_from_image(image).scene, planner.observe(image)
    as_one = replace(scene, segments=replace(scene.segments, masks=[sum(scene.segments.masks)]))
    goal, apart = Graspable(objects[0], **GRIPPER), scene.poses.copy()
    apart[1, :2] += 0.2 * (apart[1, :2] - apart[0, :2])
    plain, joined = (goal.judge(Look(seen, objects, planner.setup, ()), [0]) for seen in (scene, as_one))
    assert plain.grasp is not None and joined.grasp is None
    before, after = joined.cost(np.array([scene.poses, apart]))
    assert before > after == plain.cost(scene.poses[None])[0]


def test_from_above_no_finger_comes_down_on_what_shows_without_a_footprint(env, lay, planner):
    image = lay(("green_square", 0, 0, 0), ("blue_square", 0.055, 0, 0), ("purple_square", 0, 0.055, 0))
    scene, objects = planner.goal_from_image(image).scene, planner.observe(image)
    row = np.hypot(*scene.poses[:, :2].T).argmin()
    look = Look(scene.of([scene.objects[row]]), [objects[row]], planner.setup, ())
    grasp = Graspable(objects[row], **GRIPPER).judge(look, [0]).grasp
    assert grasp is None or not touches(grasp, env.table.footprints())
    assert len(look.strays) > 100 and not len(Look(scene, objects, planner.setup, ()).strays)


@pytest.mark.parametrize("seed", [203, 219])
def test_a_small_object_in_a_pile_is_not_taken_for_a_part_of_a_large_one(planner, seed):
    with closing(TabletopEnv("free")) as env:
        seen, info = env.reset(seed=seed)
    assert len(planner.observe(seen["image"])) == len(info["poses"])


def test_the_jaws_close_square_to_the_faces_and_keep_out_of_regions(lay, planner):
    image, goal = lay(("green_square", 0.1, 0, 0.3)), [Graspable("green_square", **GRIPPER)]
    for region, yaw in (
        (KeepOut(0.14, -0.02, 0.2, 0.05), 0.3 - np.pi / 2),
        (KeepOut(0.05, 0.04, 0.15, 0.1), 0.3),
    ):
        plan = planner.plan(image, planner.goal_from_targets(goal, keep_out=[region]))
        assert plan.grasp == pytest.approx((0.1, 0, yaw), abs=0.1)
        assert plan.to_json()["grasp"]["yaw"] == plan.grasp.yaw and len(plan._picture.shapes) == 2
    assert planner.plan(image, planner.goal_from_targets([Target("green_square", 0.1, 0)])).grasp is None


@pytest.mark.parametrize("opening", [0.03, 0.045])
def test_jaws_that_are_too_narrow_are_refused_before_any_push(lay, planner, opening):
    goal = planner.goal_from_targets([Graspable("green_square", opening=opening, finger=(0.02, 0.01))])
    plan = planner.plan(lay(("green_square", 0, 0, 0)), goal)
    assert plan.code == "unreachable_goal" and "green_square" in plan.reason


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"opening": 70}, "millimetres"),
        ({"opening": "0.07"}, "number"),
        ({"finger": 0.02}, "list"),
        ({"finger": (0.02,)}, "width, thickness"),
        ({"object": 3}, "name"),
    ],
)
def test_a_mistake_is_named(change, cause):
    with pytest.raises(SlotpushError, match=cause):
        Graspable(**{"object": "green_square", **GRIPPER, **change})


@pytest.mark.parametrize("hemmed_in", [False, True])
def test_no_grasp_is_given_where_depth_shows_something_that_has_no_slot(oblique, tabletop, hemmed_in):
    planner, beside = Planner.load("compact", setup=oblique), 0.036 if hemmed_in else 0.12
    ring = [("match_box", x * beside, y * 1.3 * beside, 0) for x, y in ((0, 1), (0, -1), (1.3, 0), (-1.3, 0))]
    image, (depth, masks) = tabletop(("match_box", 0, 0, 0), *ring), tabletop.depth_and_masks()
    given = {"depth": depth, "masks": masks[:1]}
    goal = planner.goal_from_targets([Graspable(planner.observe(image, **given)[0], **GRIPPER)])
    assert (planner.plan(image, goal, **given).grasp is None) == hemmed_in
