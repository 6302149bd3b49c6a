"""Near its goal, an object is registered with itself."""

from dataclasses import replace

import numpy as np
import pytest

from slotpush.planner import Planner
from slotpush.planner.assignment import bind_goal
from slotpush.planner.perception import pose_error
from slotpush.planner.perception.pose_error import PoseError, PoseErrors, _cut_off, _length, _unseen_back
from slotpush.planner.perception.protrusions import Told, _faint_parts
from slotpush.planner.perception.registration import Fit
from slotpush.sim.objects.assemblies import _joined, _mug
from slotpush.sim.objects.part import Part

ELL = np.array([(0, 0), (5, 0), (5, 1), (1, 1), (1, 3), (0, 3)]) * 0.03 - (0.058, 0.028)


@pytest.fixture(scope="module")
def planner(oblique):
    return Planner.load("compact", setup=oblique)


@pytest.mark.parametrize("name", ["pasta_box", "croissant", "mouse"])
def test_a_small_error_is_measured_finely(planner, tabletop, name):
    rng = np.random.default_rng(0)
    for _ in range(2):
        pose, (x, y, turn) = (
            rng.uniform(-1, 1, 3) * (0.15, 0.15, 3),
            rng.uniform(-1, 1, 3) * (0.012, 0.012, 0.3),
        )
        goal = planner.goal_from_image(tabletop((name, *pose)))
        ((distance, angle),) = planner.plan(tabletop((name, *np.add(pose, (x, y, turn)))), goal).errors
        assert distance == pytest.approx(np.hypot(x, y), abs=0.0025) and angle == pytest.approx(
            abs(turn), abs=0.08
        )


@pytest.mark.parametrize("turn", [0.5, 2.2, np.pi])
def test_a_mug_is_not_at_its_goal_until_its_handle_is(planner, tabletop, turn):
    tabletop.parts["handled"] = _joined(_mug(0.11, np.random.default_rng(3)))
    goal = planner.goal_from_image(wanted := tabletop(("handled", 0, 0, 0.2)))
    assert planner.plan(tabletop(("handled", 0, 0, 0.2 + turn)), goal).status == "push"
    assert planner.plan(wanted, goal, executed=False).status == "reached"


@pytest.mark.parametrize(("wanted", "turned"), [(1.5, 1.1), (2.1, 1.7), (0.3, 0.7), (-3.0, -2.6)])
def test_a_handle_that_barely_shows_still_tells_the_turn(planner, tabletop, wanted, turned):
    tabletop.parts["handled"] = _joined(_mug(0.11, np.random.default_rng(3)))
    goal = planner.goal_from_image(tabletop(("handled", 0, 0.1, wanted)))
    plan = planner.plan(tabletop(("handled", 0.002, 0.1, turned)), goal)
    assert plan.status == "push" and plan.errors[0, 1] == pytest.approx(abs(wanted - turned), abs=0.25)


def test_a_turn_is_not_confirmed_if_the_goals_picture_hides_the_handle(planner, tabletop):
    tabletop.parts["handled"] = _joined(_mug(0.11, np.random.default_rng(5)))
    goal = planner.goal_from_image(wanted := tabletop(("handled", 0, 0.24, 1.57)))
    assert planner.plan(tabletop(("handled", 0, 0.24, 0.27)), goal).status == "push"
    plan = planner.plan(wanted, goal, executed=False)
    assert plan.status == "refused" and "cannot be confirmed" in plan.reason


@pytest.mark.parametrize("turn", [0.27, 2.9])
def test_a_handle_that_shows_past_the_edge_is_a_difference_even_if_it_is_not_joined(
    planner, tabletop, monkeypatch, turn
):
    monkeypatch.setattr("slotpush.planner.perception.encoder.SURER", -1)  # every seam is sure
    tabletop.parts["handled"] = _joined(_mug(0.11, np.random.default_rng(5)))
    goal = planner.goal_from_image(tabletop(("handled", 0, 0.24, 1.57)))
    assert planner.plan(tabletop(("handled", 0, 0.24, turn)), goal).status != "reached"


def test_what_a_footprint_lacks_of_its_goals_is_taken_to_lie_behind_it(planner, tabletop):
    (wanted,) = planner.goal_from_image(tabletop(("soap", 0, 0, 0))).scene.objects
    canvas, box = planner.model.encoder.canvas, np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * 0.03
    whole, short = (replace(wanted, outline=box * (1, share)) for share in (1, 0.5))
    away = canvas.lean(wanted.slot[:2])
    assert _unseen_back(short, whole, canvas) @ away < 0 < _unseen_back(whole, short, canvas) @ away
    assert not _unseen_back(whole, whole, canvas).any()


@pytest.mark.parametrize(
    ("misfits", "taken"), [((0.15, 0.16), True), ((0.13, 0.19), False), ((0.3, 0.3), False)]
)
def test_where_neither_end_registers_a_near_fit_is_taken_once_both_have_been_tried(
    planner, tabletop, misfits, taken
):
    scene = planner.goal_from_image(tabletop(("tea_box", 0, 0, 0))).scene
    errors, (box,), tolerances = PoseErrors(scene), scene.objects, np.array([0.01, 0.17])
    first, second = (
        errors._mismatched(
            box, 0, 0, Fit(box.slot[:3], np.zeros(2), share, 0.002), PoseError(box.slot[:3], 2), tolerances
        )
        for share in misfits
    )
    assert abs(first.pose[2]) > 3 and not second.misread
    assert (abs(second.pose[2]) < 0.1) == taken


@pytest.mark.parametrize("symmetry", [0, 1, 2, 4])
def test_footprints_that_agree_do_not_settle_it_if_the_rims_are_nothing_alike(planner, tabletop, symmetry):
    scene = planner.goal_from_image(tabletop(("stock_cubes", 0, 0, 0))).scene
    (box,) = scene.objects
    astray = Fit(box.slot[:3] + np.array([0.013, 0, 0.2]), np.zeros(2), 0.8, 0.004)
    error = PoseErrors(scene)._mismatched(
        box, 0, 0, astray, PoseError(box.slot[:3], symmetry), np.array([0.01, 0.17])
    )
    assert error.misread or abs(error.pose[2]) > 0.4


@pytest.mark.parametrize(("turn", "sent_on"), [(0.05, False), (2.1, True)])
def test_with_no_calibration_the_rims_overrule_footprints_that_seem_aligned(lay, turn, sent_on):
    planner, tolerances = Planner.load("compact"), np.array([0.01, 0.17])
    goal, now = (planner.goal_from_image(lay(("yellow_t", 0.1, 0, yaw))).scene for yaw in (0, turn))
    error = PoseErrors(goal).measure(now, 0, 0, 0.0, 1, tolerances, False)
    assert (abs(error.pose[2]) > tolerances[1] or error.misread) == sent_on


def test_what_a_taller_object_hides_of_a_long_one_counts_towards_its_place(planner, tabletop):
    scene = planner.goal_from_image(
        tabletop(("sauce_bottle", 0, 0.1, 0), ("chocolate_bar", 0.1, -0.1, 0))
    ).scene
    bottle, bar = sorted(scene.objects, key=lambda found: -found.height)
    (left, top), (right, _) = bottle.box
    mask = np.zeros_like(bar.mask)
    mask[top + 4 : top + 8, (left + right) // 2 : right + 12] = 1
    cut = scene.of([bottle, replace(bar, mask=mask * (bottle.mask < 0.5))])
    length, rightwards = _length(bar), scene.segments.canvas.axes[0, :2]
    assert _cut_off(cut, 1, length + 0.06) @ rightwards == pytest.approx(-0.03, abs=0.003)
    assert not _cut_off(cut, 1, length).any() and not _cut_off(scene.of([bottle, bar]), 1, 2 * length).any()


@pytest.mark.parametrize(
    ("name", "firm", "refused"), [("soap", True, True), ("soap", False, False), ("soup_tin", True, False)]
)
def test_a_flaw_of_a_mask_is_no_hidden_handle(planner, tabletop, monkeypatch, name, firm, refused):
    scene = planner.goal_from_image(tabletop((name, 0, 0, 0))).scene
    monkeypatch.setattr(pose_error, "telling_turn", lambda *_: Told(0.0, 1.5, firm))
    assert PoseErrors(scene).measure(scene, 0, 0, 0.0, 0, np.array([0.01, 0.17]), False).misread == refused


@pytest.mark.parametrize(("pixels", "confirmed"), [(0.3, True), (0.6, False)])
def test_a_tall_things_rims_must_lie_close_to_confirm_its_turn(
    planner, tabletop, monkeypatch, pixels, confirmed
):
    scene = planner.goal_from_image(tabletop(("sauce_bottle", 0, 0, 0))).scene
    fit = Fit(scene.poses[0], np.zeros(2), 0.0, pixels * scene.segments.canvas.pitch)
    monkeypatch.setattr(pose_error, "register", lambda *_: fit)
    error = PoseErrors(scene).measure(scene, 0, 0, 0.0, 2, np.array([0.01, 0.17]), False)
    assert (abs(error.pose[2]) < 0.1) == confirmed


def test_a_large_thing_that_may_face_any_way_stops_nearer_its_goal_once_it_is_turned(planner, tabletop):
    tabletop.parts["ell"] = Part("ell", ELL, (200, 40, 40), 0.02)
    goal = planner.goal_from_image(tabletop(("ell", 0, 0, 0)), 0.02, None)
    slots = bind_goal(goal, goal.scene, goal.scene, [])
    alike, turned = (
        slots.match(planner.goal_from_image(tabletop(("ell", 0, 0, yaw))).scene).tolerances[0, 0]
        for yaw in (0, np.pi)
    )
    assert turned < 0.009 and alike > 0.012


def test_a_part_that_shows_only_faintly_counts_if_it_sticks_out_of_the_object(planner, tabletop):
    scene = planner.goal_from_image(tabletop(("tea_box", 0, 0, 0))).scene
    (box,), segments = scene.objects, scene.segments
    (_, top), (right, bottom) = box.box
    faint, row = segments.faint.copy(), (top + bottom) // 2
    faint[row, right - 6 : right + 8] = faint[row, right + 12 : right + 20] = True
    parts = _faint_parts(box, replace(segments, faint=faint))
    assert parts[row, right + 1 : right + 8].all() and not parts[:, right + 8 :].any()
    assert not _faint_parts(box, segments).any()
