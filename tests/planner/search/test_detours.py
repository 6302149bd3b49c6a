import numpy as np
import pytest

from slotpush.core.setup import KeepOut, Workspace
from slotpush.planner.search.detours import Detour

WALL, GOAL, START = KeepOut(-0.002, -0.07, 0.002, 0.07), np.array([0.2, 0.02]), np.array([-0.2, 0.02])


def test_the_way_rounds_the_nearer_end_with_room_and_its_cost_falls_all_along_it():
    detour = Detour(GOAL, 0.04, [WALL], Workspace())
    way = detour.way(START)
    assert way[:, 1].max() == pytest.approx(0.14, abs=0.015) and WALL.distance(way).min() > 0.055
    assert (np.diff(detour.to_go(way)) < 0).all()
    assert detour.to_go(np.array([START, (0.2, -0.18)])) == pytest.approx(
        [2 * np.hypot(0.2, 0.12), 0.2], rel=0.06
    )


def test_an_object_that_closes_the_gap_beside_a_region_sends_it_the_other_way():
    others = np.array([[0, 0.16, 0.06]])
    assert Detour(GOAL, 0.04, [WALL], Workspace(), others).way(START)[:, 1].min() < -0.12


def test_a_small_object_does_not_leap_a_thin_region_on_a_large_table():
    assert Detour(GOAL, 0.008, [WALL], Workspace(1.5, 0.9)).way(START)[:, 1].max() > 0.07
