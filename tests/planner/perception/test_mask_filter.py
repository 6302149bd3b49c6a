import numpy as np
import pytest

from slotpush.core.workspace import Workspace
from slotpush.planner.perception.mask_filter import agreed, bodies, find_intruders, is_bystander, is_shade

TABLE = np.full((256, 256, 3), (200, 190, 170), np.uint8)


def box(top, left, height=10, width=10, value=1.0):
    mask = np.zeros((128, 128), np.float32)
    mask[top : top + height, left : left + width] = value
    return mask


def test_a_slot_of_two_objects_is_parted_and_loses_its_specks():
    parts = bodies(box(20, 20) + box(20, 50, 5, 5) + box(90, 90, 2, 2) + 0.01)
    assert [(part > 0.5).sum() for part in parts] == [100, 25]
    assert all(part[80:].sum() == 0 for part in parts)


def test_looks_agree_on_what_two_of_them_found():
    first, second, ghost = box(20, 20), box(20, 30), box(70, 70)
    looks = [first, second, ghost, first, second, first + second, 0.9 * first, second]
    assert [mask.sum() for mask in agreed(np.stack(looks))] == pytest.approx([290 / 3, 100])
    assert agreed(np.zeros((0, 128, 128))) == []


@pytest.mark.parametrize(
    ("mask", "color", "shade"),
    [
        (box(20, 30, 10, 5, 0.7), (0.1, 0.4, 0.1), True),  # a wall
        (box(20, 30, 10, 12, 0.7), (0.5, 0.47, 0.42), True),  # a shadow
        (box(20, 30, 10, 5), (0.1, 0.4, 0.1), False),  # solid
        (box(20, 60, 10, 5, 0.7), (0.1, 0.4, 0.1), False),  # apart
        (box(20, 30, 10, 5, 0.7), (0.5, 0.1, 0.1), False),  # of another hue
    ],
)
def test_walls_and_shadows_are_told_from_objects(mask, color, shade):
    masks, colors = np.stack([box(20, 20), mask]), np.array([(0.2, 0.8, 0.2), color])
    assert [is_shade(row, masks, colors, TABLE) for row in (0, 1)] == [False, shade]


@pytest.mark.parametrize(
    ("mask", "dropped"),
    [(box(0, 50, 4, 20), [True, True]), (box(0, 50, 6, 8), [True, False]), (box(0, 50), [False, False])],
)
def test_what_leans_over_the_edge_is_dropped(mask, dropped):
    assert [is_bystander(mask, Workspace(), 0.6, overhanging) for overhanging in (False, True)] == dropped


@pytest.mark.parametrize(
    ("doubt", "color", "arm"), [(0.6, (205, 195, 175), False), (0.6, 90, True), (0.95, (205, 195, 175), True)]
)
def test_only_a_doubtful_patch_in_the_tables_colour_is_not_an_arm(doubt, color, arm):
    image, foreign = TABLE.copy(), np.maximum(box(0, 40, 40, 20, doubt), box(0, 40, value=0.95))
    image[:80, 80:120] = color
    assert find_intruders(foreign, image).sum() == 800 * arm
