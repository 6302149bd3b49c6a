"""Objects that stand behind taller ones."""

from dataclasses import replace

import numpy as np
import pytest

from slotpush.core.tool import Tool
from slotpush.planner import Planner
from slotpush.planner.assignment import Assignment
from slotpush.planner.goals.condition import Look
from slotpush.planner.perception.hidden import remembered
from slotpush.planner.search.agenda import Agenda
from slotpush.planner.search.blind_spots import BlindSpots
from slotpush.planner.search.sight import Sight
from slotpush.planner.search.toppling import Toppling

BEHIND, BEFORE, BESIDE = np.array([[(0, 0.1, 0), (x, y, 0)] for x, y in ((0, 0.16), (0, 0.04), (0.08, 0.16))])
NONE = np.zeros(2, bool)


def going_to(poses):
    return Assignment(poses, np.full((2, 2), 0.01), np.ones(2))


@pytest.fixture(scope="module")
def scene(oblique, tabletop):
    """A bottle, and a cap that shows."""
    image = tabletop(("sauce_bottle", 0, 0.1, 0), ("bottle_cap", -0.2, 0, 0))
    scene = Planner.load("compact", setup=oblique).goal_from_image(image).scene
    return scene.of(sorted(scene.objects, key=lambda found: -found.height))


@pytest.fixture
def hidden(scene):
    """The cap is remembered behind the bottle."""
    bottle, cap = scene.objects
    return scene.of([bottle, replace(cap.moved(BEHIND[1], scene.layout), hidden=True, disturbed=True)])


def test_it_costs_to_stand_behind_a_taller_object_unless_the_goal_is_there(scene):
    costs = Sight(scene, going_to(BEFORE), NONE)(np.stack([BEHIND, BEFORE, BESIDE]))
    assert costs[0] > 0.03 and not costs[1:].any()
    assert Sight(scene, going_to(BEHIND), NONE)(BEHIND[None]) == 0


@pytest.mark.parametrize("goals", [BEFORE, BEHIND], ids=["its goal shows", "its goal is hidden too"])
def test_a_finished_object_is_aimed_aside_from_one_that_it_hides(oblique, hidden, goals):
    look, assignment = Look(hidden, (), oblique, ()), going_to(goals)
    objective = Agenda(look, assignment).objective(look, assignment, [], False, 0)
    assert objective.unmet[0] and abs(objective.aims.poses[0, 0]) > 0.015


@pytest.mark.parametrize(("goal", "waits"), [((-0.1, -0.08, 0), True), ((0.2, -0.1, 0), False)])
def test_a_tall_object_waits_until_others_have_passed_behind_its_goal(oblique, scene, goal, waits):
    look, assignment = Look(scene, (), oblique, ()), going_to(np.array([goal, (-0.03, 0, 0)]))
    for fruitless, unmet in ((0, [not waits, True]), (1, [True, True])):
        objective = Agenda(look, assignment).objective(look, assignment, [], False, fruitless)
        assert objective.unmet.tolist() == unmet


def test_a_lost_object_is_looked_for_behind_the_nearest_that_could_hide_it(scene):
    bottle, cap = scene.objects
    far = replace(bottle.moved(np.array([0.2, -0.1, 0]), scene.layout), height=0.2)
    far = replace(far, mask=far.silhouette(scene.segments.canvas).astype(np.float32))
    lost = replace(cap.moved(np.array([-0.08, 0.16, 0]), scene.layout), disturbed=True)
    for hiders in ([far, bottle], [bottle, far]):
        assert abs(remembered(lost, True, scene, hiders).slot[0]) < 0.02


def test_the_tip_comes_down_only_in_plain_sight_while_an_object_is_hidden(scene, hidden):
    starts = np.array([(0, 0.19), (0.07, 0.16), (0, 0.03)])
    for each, blind in ((scene, [False] * 3), (hidden, [True, False, False])):
        assert (
            BlindSpots(each).hold(each.poses[None].repeat(3, 0), starts, 0.014, np.zeros(2)).tolist() == blind
        )


def test_no_long_stroke_carries_an_object_towards_a_slender_one(scene):
    poses = np.array([[(0, 0.1, 0), (-0.2, 0.1, 0)]]).repeat(2, 0)
    pushes = np.array([(-0.23, 0.1, -0.045, 0.1), (-0.23, 0.1, -0.12, 0.1)])
    scene = scene.of([replace(scene.objects[0], height=0.2), scene.objects[1]])
    assert Toppling(scene).rams(poses, pushes, np.ones(2, int), Tool(0.008)).tolist() == [True, False]


def test_whatever_hides_the_table_that_a_wanted_object_stands_on_is_a_hider(scene):
    """The cost must agree with the veto on landing, however little taller the one before it is."""
    bottle, cap = scene.objects
    canvas, wanted = scene.segments.canvas, np.array([False, True])
    covered = canvas.places(bottle.silhouette(canvas))
    for place in covered[np.random.default_rng(0).choice(len(covered), 60)]:
        other = replace(cap.moved(np.append(place, 0), scene.layout), height=0.8 * bottle.height)
        both = scene.of([bottle, other])
        assert Sight(both, going_to(both.poses), wanted).hiders.tolist() == [True, False]


def test_an_object_that_was_hidden_is_kept_in_view_until_it_has_been_pushed(oblique, scene, hidden):
    assignment = going_to(np.array([BEHIND[0], (0.2, -0.1, 0)]))
    agenda = Agenda(Look(hidden, (), oblique, ()), assignment)

    def hider_is_aimed_aside(shown):
        aims = agenda.objective(Look(shown, (), oblique, ()), assignment, [], False, 0).aims
        return bool((aims.poses[0] != assignment.poses[0]).any())

    bottle, cap = scene.objects
    peeping, pushed = (
        scene.of([bottle, cap.moved(np.array([x, 0.17, 0]), scene.layout)]) for x in (0.03, -0.02)
    )
    assert [hider_is_aimed_aside(each) for each in (peeping, hidden, peeping, pushed)] == [
        False,
        True,
        True,
        False,
    ]
