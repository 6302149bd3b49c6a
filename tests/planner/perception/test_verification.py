"""`reached` is checked against the pixels, whatever the slots say."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import View
from slotpush.planner import Code, Planner, Target
from slotpush.planner.perception.tracking import Tracker
from slotpush.planner.perception.verification import _is_mixed, differences, verify
from slotpush.planner.plan import Refusal
from slotpush.sim.rendering.table_tops import surface

CANVAS = Canvas((320, 320), 0.002)
OBJECT = np.pad(np.ones((20, 20), bool), ((40, 100), (40, 100)))


def view(table, rng, gain=1.0, shadow=(0, 0), spot=None):
    """A table with one known object, which casts a shadow this many pixels away."""
    light = np.ones((320, 320), np.float32)
    cv2.line(light, (100, 100), (100 + shadow[0], 100 + shadow[1]), 0.55, 30)
    image = table * (light * gain)[..., None]
    image[82:118, 82:118] = 200, 40, 40
    if spot is not None:
        image[240:247, 220:227] = spot
    return View((image + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8), CANVAS)


@pytest.mark.parametrize("seed", range(12))
def test_a_moved_lamp_is_no_difference_and_a_small_thing_is(seed):
    rng = np.random.default_rng(seed)
    table = surface(rng, [(20, 20, 20), (30, 60, 220)])[:320, :320]
    then, gain = view(table, rng, shadow=(40, 10)), np.linspace(*rng.uniform(0.7, 1.05, 2), 320)
    assert not differences(view(table, rng, gain, (-20, 45)), then, OBJECT).any()
    for color in ((20, 20, 20), (30, 60, 220)):
        pixels = np.argwhere(differences(view(table, rng, gain, (-20, 45), color), then, OBJECT))
        assert len(pixels) and np.abs(pixels - (121.5, 111.5)).max() < 4


@pytest.mark.parametrize("pictured", [True, False])
def test_an_object_with_no_slot_that_has_moved_is_refused_and_shown(lay, planner, pictured):
    square, masks = ("green_square", 0, 0, 0), np.zeros((1, 256, 256), bool)
    masks[0, 119:137, 119:137] = True
    first, later = (lay(square, ("purple_l", x, 0.15, 0)) for x in (-0.15, 0.15))
    (seen,) = planner.observe(first, masks=masks)
    targets = planner.goal_from_targets([Target(seen, seen.x, seen.y)])
    goal = planner.goal_from_image(first, masks=masks) if pictured else targets
    assert planner.plan(first, goal, masks=masks).status == "reached"
    plan = planner.plan(later, goal, masks=masks)
    assert plan.code == Code.OBJECTS_DIFFER and "differs at" in plan.reason and plan._picture.blamed.any()


def test_two_objects_that_change_places_within_one_slot_are_refused(lay, planner):
    masks = np.zeros((2, 256, 256), bool)
    masks[0, 119:137, 110:146], masks[1, 137:155, 119:137] = True, True
    first = lay(("green_square", 0, -0.042, 0))
    first[119:137, 110:128], first[119:137, 128:146] = (200, 40, 40), (40, 60, 200)
    later = first.copy()
    later[119:137, 110:146] = first[119:137, 145:109:-1]
    goal = planner.goal_from_image(first, masks=masks)
    assert planner.plan(first, goal, masks=masks).status == "reached"
    plan = planner.plan(later, goal, masks=masks)
    assert plan.code == Code.OBJECTS_DIFFER and "several objects" in plan.reason


def test_a_thing_that_may_be_an_object_must_stay_where_it_was(lay, planner):
    def doubting_one(x):
        scene = planner.goal_from_image(lay(("purple_l", -0.15, -0.1, 1), ("green_square", x, 0.1, 0))).scene
        sure, other = sorted(scene.objects, key=lambda found: found.slot[0])
        return replace(scene, objects=(sure,), obstacles=(replace(other, confidence=0.6),))

    tracker, workspace = Tracker(doubting_one(0.1)), planner.setup.workspace
    verify(doubting_one(0.1), tracker, workspace, False)
    with pytest.raises(Refusal, match="the table differs"):
        verify(doubting_one(0.125), tracker, workspace, False)


def test_depth_shows_a_missed_piece_where_another_stood(oblique, tabletop):
    planner = Planner.load("compact", setup=oblique)
    image = tabletop(("mouse", 0.1, 0, 0), ("pasta_box", -0.1, 0, 0))
    scene = planner.goal_from_image(image, depth=tabletop.depth_and_masks()[0]).scene
    tracker = Tracker(scene)
    tracker.follow_only([])
    verify(scene, tracker, oblique.workspace, False)
    with pytest.raises(Refusal, match="the table differs"):
        verify(scene.of(scene.objects[:1]), tracker, oblique.workspace, False)


@pytest.mark.parametrize("place", [(0.15, 0.0), (-0.1, 0.15), (0.0, -0.16)])
def test_a_slot_does_not_explain_a_stranger_that_its_mask_has_taken_in(oblique, tabletop, place):
    planner, box = Planner.load("compact", setup=oblique), ("pasta_box", 0, 0, 0.3)
    alone, beside = (
        planner.goal_from_image(tabletop(*objects), depth=tabletop.depth_and_masks()[0]).scene
        for objects in ([box], [box, ("mouse", *place, 0)])
    )
    verify(alone, Tracker(alone), oblique.workspace, False)
    merged = replace(alone.objects[0], mask=beside.segments.coverage)
    with pytest.raises(Refusal, match="is no part of it"):
        verify(beside.of([merged]), Tracker(alone), oblique.workspace, False)


def test_a_stranger_that_was_joined_to_an_object_is_no_part_of_it(lay, planner):
    (known,) = planner.goal_from_image(lay(("green_square", 0, 0, 0))).scene.objects
    for neighbour, mixed in ("green_square", False), ("red_t", True):
        scene = planner.goal_from_image(lay(("green_hexagon", 0, 0, 0), (neighbour, 0.08, 0, 0))).scene
        joined = replace(known, mask=scene.each("mask").sum(0))
        assert not _is_mixed(joined, known, scene.segments)
        assert _is_mixed(replace(joined, outline=1.4 * known.outline), known, scene.segments) == mixed
