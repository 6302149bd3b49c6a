from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from slotpush.core.geometry import rotate
from slotpush.core.setup import Setup
from slotpush.core.tool import Tool
from slotpush.planner.search.toppling import Toppling
from slotpush.sim.objects.library import load_library
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.solids import Loft, ball, oval
from slotpush.sim.table import Table

YELLOW = np.full((4, 2, 3), (220, 190, 40), np.uint8)


def seen(planner, part, yaw):
    with closing(Table(Setup())) as table:
        table.reset([part], np.array([[0, 0, yaw]]))
        return planner.goal_from_image(table.frame()).scene


def vetoed(planner, part, yaw, pushes):
    """The pushes are in the part's own frame."""
    scene = seen(planner, part, yaw)
    turned = rotate(np.reshape(pushes, (-1, 2, 2)), yaw).reshape(-1, 4)
    return Toppling(scene).rolls(scene.poses[None].repeat(len(turned), 0), turned).tolist()


@pytest.mark.parametrize("yaw", [0, 1, 2.5, -2])
def test_a_bent_object_is_not_pushed_from_inside_its_bend(planner, yaw):
    bent = Loft(oval(0.2, 0.034, 3), 0.034, ball(), bend=1.5, ridge=True).part("bent", YELLOW)
    from_inside, from_outside, on_an_end = (0, 0.05, 0, -0.03), (0, -0.06, 0, 0.03), (0.07, 0.07, 0.07, 0)
    assert vetoed(planner, bent, yaw, [from_inside, from_outside, on_an_end]) == [True, False, False]


def test_straight_objects_and_blocks_may_be_pushed_from_any_side(planner):
    straight = Loft(oval(0.2, 0.034, 3), 0.034, ball(), ridge=True).part("straight", YELLOW)
    pushes = [rotate(np.array([(-0.12, 0), (0.02, 0)]), turn) for turn in np.arange(8) * np.pi / 4]
    for part in (straight, *load_library(None)[:5]):
        assert not any(vetoed(planner, part, 0.4, pushes)), part.name


def test_a_footprint_that_has_shrunk_to_a_point_is_not_bent(planner):
    scene = seen(planner, load_library(None)[0], 0)
    slot = scene.slots[0].copy()
    slot[scene.layout.outline] = 0.06
    scene = scene.of([replace(scene.objects[0], slot=slot)])
    assert not Toppling(scene).rolls(scene.poses[None], np.array([[-0.1, 0, 0.1, 0]])).any()


@pytest.mark.parametrize("yaw", [0, 0.7, -2])
def test_a_tall_box_is_pushed_square_on_beside_its_middle_or_lengthwise_or_a_little(planner, yaw):
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (0.03, 0.07)
    scene = seen(planner, Part("box", corners, (200, 40, 40)), yaw)
    square, lengthwise, past = (-0.05, 0.045, 0.01, 0.045), (0, -0.09, 0.01, 0.1), (-0.05, 0.08, 0.05, 0.16)
    slanted, from_an_end, a_little = (
        (-0.05, -0.02, 0.05, 0.05),
        (-0.02, -0.09, 0.06, 0),
        (-0.05, -0.055, -0.035, -0.045),
    )
    belly, far, corner = (-0.05, -0.02, -0.033, -0.005), (-0.05, 0.045, 0.1, 0.045), (-0.05, 0.07, 0, 0.07)
    pushes = np.reshape(
        [square, lengthwise, past, a_little, slanted, from_an_end, belly, far, corner], (-1, 2, 2)
    )
    pushes = rotate(pushes, yaw).reshape(-1, 4)
    for height, tips in (0.08, [False] * 9), (0.25, [False] * 4 + [True] * 5):
        toppling = Toppling(scene.of([replace(scene.objects[0], height=height)]))
        assert toppling.tips(scene.poses[None].repeat(9, 0), pushes, Tool(0.008)).tolist() == tips
        assert toppling.slender.tolist() == [any(tips)]


def test_a_tall_round_bottle_may_be_pushed_from_any_side(planner):
    scene = seen(planner, Part("bottle", oval(0.07, 0.07), (200, 40, 40)), 0)
    toppling = Toppling(scene.of([replace(scene.objects[0], height=0.3)]))
    pushes = rotate(np.array([(-0.06, 0), (0.1, 0)]), np.arange(12)[:, None] / 2).reshape(-1, 4)
    assert (
        toppling.slender[0] and not toppling.tips(scene.poses[None].repeat(12, 0), pushes, Tool(0.008)).any()
    )


def test_a_tall_box_that_leans_and_so_seems_thicker_is_still_slender(planner):
    def standing(thickness):
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (thickness / 2, 0.07)
        scene = seen(planner, Part("box", corners, (200, 40, 40)), 0)
        return scene.of([replace(scene.objects[0], height=0.16)])

    leaning, belly = standing(0.09), np.array([[-0.07, 0, 0, 0]])
    for known, tips in (None, False), (standing(0.06), True):
        assert Toppling(leaning, known).tips(leaning.poses[None], belly, Tool(0.008)).tolist() == [tips]


def test_a_tall_box_whose_height_is_later_understated_is_still_slender(planner):
    scene = seen(planner, Part("box", oval(0.14, 0.06, 8), (200, 40, 40)), 0)
    first, later = (scene.of([replace(scene.objects[0], height=height)]) for height in (0.2, 0.1))
    assert Toppling(later, first).slender[0] and not Toppling(later).slender[0]


@pytest.mark.parametrize(("bend", "guarded"), [(1.5, True), (0, False)])
def test_a_bent_object_is_not_moved_far_by_way_of_another(planner, bend, guarded):
    part = Loft(oval(0.2, 0.034, 3), 0.034, ball(), bend=bend, ridge=True).part("long", YELLOW)
    assert Toppling(seen(planner, part, 0.4)).top_heavy.tolist() == [guarded]
