"""Depth has the last word on where the tip comes down, and on how high it travels."""

from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from slotpush.core.setup import Fixture
from slotpush.planner import Planner, Target
from slotpush.planner.assignment import Assignment
from slotpush.planner.perception.hazards import survey
from slotpush.planner.safety import travel_height
from slotpush.planner.search.sampler import PushSampler
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.solids import rectangle
from slotpush.sim.rendering.cameras import aim
from slotpush.sim.table import Table

BOX, TALL = ("match_box", 0.0, -0.05, 0.0), ("pasta_box", 0.18, 0.15, 0.3)


@pytest.fixture(scope="module")
def planner(oblique):
    return Planner.load("compact", setup=oblique)


def push_right(planner, image, **given):
    box = min(planner.observe(image, **given), key=lambda seen: seen.height)
    return planner.plan(image, planner.goal_from_targets([Target(box, 0.1, -0.05)]), **given)


def test_what_has_no_slot_still_sets_the_travel_height_and_is_not_touched(planner, tabletop):
    image = tabletop(BOX, ("pasta_box", -0.075, -0.05, np.pi / 2))
    depth, masks = tabletop.depth_and_masks()
    plan = push_right(planner, image, depth=depth, masks=masks[:1])
    assert len(plan.objects) == 1 and plan.travel_height > 0.125
    assert plan.push is None or not tabletop.table.lands(np.array(plan.push))


@pytest.mark.parametrize("contact", [False, True])
def test_a_fixture_with_no_stated_height_is_measured(oblique, tabletop, contact):
    fixture = Fixture(TALL[1] - 0.07, TALL[2] - 0.07, TALL[1] + 0.07, TALL[2] + 0.07, contact=contact)
    planner = Planner.load("compact", setup=replace(oblique, fixtures=(fixture,)))
    plan = push_right(planner, tabletop(BOX, TALL))
    assert len(plan.objects) == 1 and plan.travel_height > 0.125


def test_an_object_that_was_joined_from_two_slots_is_cleared_as_a_whole(planner, tabletop):
    scene = planner.goal_from_image(tabletop(TALL)).scene
    (whole,), segments = scene.objects, scene.segments
    upper = np.indices(whole.mask.shape)[0] < np.argwhere(whole.mask > 0.5)[:, 0].mean()
    halves = planner.model.encoder.describe(segments, [whole.mask * upper, whole.mask * ~upper])
    halves = [replace(half, height=0.02, ceiling=0.025, confidence=1.0) for half in halves]
    perceiver = planner._perceiver
    joined = perceiver._surveyed(perceiver._sorted(halves, replace(segments, sure_seam=1.0), 1), halves)
    assert len(joined) == 1 and joined.hazards.ceiling > 0.11


def test_a_hole_in_the_depth_is_not_landed_in(planner, tabletop, oblique):
    image, (depth, _) = tabletop(BOX), tabletop.depth_and_masks()
    hole = np.array(push_right(planner, image, depth=depth).push[:2])
    cv2.circle(depth, oblique.calibration.to_pixels(hole).round().astype(int).tolist(), 7, 0, -1)
    assert np.linalg.norm(push_right(planner, image, depth=depth).push[:2] - hole) > 0.015


@pytest.mark.parametrize("seed", range(3))
def test_depth_that_is_noisy_holed_and_off_in_scale_is_used(planner, tabletop, seed):
    image, (depth, _), rng = tabletop(BOX, TALL), tabletop.depth_and_masks(), np.random.default_rng(seed)
    depth = 1000 * depth * rng.choice([0.98, 1.02]) + cv2.resize(rng.normal(0, 2, (60, 80)), (640, 480))
    depth = np.where(rng.random(depth.shape) < 0.1, rng.choice([0, 65535]), depth).astype(np.uint16)
    plan = push_right(planner, image, depth=depth)
    assert plan.status == "push" and 0.125 < plan.travel_height < 0.145
    assert sorted(seen.height for seen in plan.objects) == pytest.approx([0.015, 0.11], abs=0.006)


def test_with_no_calibration_the_tip_clears_the_tallest_object_that_is_allowed(lay):
    planner = Planner.load()
    goal = planner.goal_from_image(lay(("cyan_u", 0.1, 0, 0)))
    assert planner.plan(lay(("cyan_u", -0.1, 0, 0)), goal).travel_height > 0.13


def test_the_tip_does_not_come_down_on_table_that_an_object_hides_just_behind_it(planner, tabletop):
    image, (depth, _) = tabletop(TALL), tabletop.depth_and_masks()
    scene = planner.goal_from_image(image, depth=depth).scene
    away = scene.segments.canvas.lean(np.array(TALL[1:3]))
    away /= np.linalg.norm(away)
    outline = scene.objects[0].outline
    far, near = outline[(outline @ away).argmax()], outline[(outline @ away).argmin()]
    behind, before = scene.hazards.room(np.array([far + 0.015 * away, near - 0.015 * away]))
    assert behind < 0.004 and before > 0.006


def test_two_tall_slots_that_touch_are_cleared_as_one_on_the_other(oblique, tabletop):
    tallest = max(tabletop.parts.values(), key=lambda part: part.height)
    scene = Planner.load("compact", setup=oblique).goal_from_image(tabletop((tallest.name, 0, 0, 0))).scene
    (whole,) = scene.objects
    upper = np.arange(len(whole.mask))[:, None] < np.median(whole.mask.nonzero()[0])
    halves = [replace(whole, mask=whole.mask * half, height=0.065, ceiling=0.07) for half in (upper, ~upper)]
    assert survey(scene.segments, halves, oblique.workspace).ceiling >= tallest.height


def test_the_tip_does_not_come_down_on_a_faint_part_beside_an_object(planner, tabletop, oblique):
    scene, key = planner.goal_from_image(tabletop(BOX)).scene, np.array([0.055, BOX[2]])
    faint, (column, row) = (
        scene.segments.faint.copy(),
        scene.segments.canvas.to_pixels(key).round().astype(int),
    )
    faint[row, column] = True
    hazards = survey(replace(scene.segments, faint=faint), scene.objects, oblique.workspace)
    assert hazards.room(key) < 0.004 and scene.hazards.room(key) > 0.015


@pytest.mark.parametrize("aside", [0, 0.06, 0.12, 0.18, 0.24])
def test_a_tall_object_is_cleared_though_a_camera_overhead_sees_little_of_its_walls(oblique, aside):
    setup = replace(oblique, calibration=replace(oblique.calibration, camera_pose=aim(0.01, 0, 1.1)))
    with closing(Table(setup, frames="raw")) as table:
        table.reset(
            [Part("tall", rectangle(0.08, 0.08), (30, 160, 30), 0.28)], np.array([[aside, 0.01, 0.4]])
        )
        scene = Planner.load("compact", setup=setup).goal_from_image(table.frame()).scene
    assert travel_height(scene, setup) > 0.28


def test_what_peeps_out_from_behind_an_object_may_go_on_out_of_sight(planner, tabletop, oblique):
    image, (depth, _) = tabletop(TALL), tabletop.depth_and_masks()
    scene = planner.goal_from_image(image, depth=depth).scene
    segments, (box,) = scene.segments, scene.objects
    ground = segments.canvas.places(box.mask > 0.5)
    far = ground[(ground @ segments.canvas.lean(box.slot[:2])).argmax()]
    outwards = (far - box.slot[:2]) / np.linalg.norm(far - box.slot[:2])
    heights = segments.view.height_map.copy()
    pixel = segments.view.canvas.to_pixels(far + 0.03 * outwards, 0.01).round().astype(int)
    cv2.circle(heights, pixel.tolist(), 4, 0.01, -1)
    peeping = replace(segments, view=replace(segments.view, height_map=heights))
    assert scene.hazards.room(far) > 0.006 > 0.003 > survey(peeping, [box], oblique.workspace).room(far)


def test_the_tip_keeps_further_from_an_object_that_shows_less_of_itself_than_at_first(planner, tabletop):
    known = planner.goal_from_image(tabletop(TALL)).scene
    (box,), wanted = known.objects, Assignment(known.poses, np.full((1, 2), 0.01), np.ones(1, int))
    slot = box.slot.copy()
    slot[known.layout.outline] *= 0.9
    smaller = known.of([replace(box, slot=slot)])
    whole, shrunk = (
        PushSampler(scene, wanted, planner.setup, (), 0.2, known=known).clearances[0]
        for scene in (known, smaller)
    )
    assert shrunk - whole == pytest.approx(0.2 * known.radii[0], abs=0.002)
