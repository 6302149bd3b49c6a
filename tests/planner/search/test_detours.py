import numpy as np
import pytest

from slotpush.core.setup import KeepOut, Workspace
from slotpush.planner.assignment import Assignment
from slotpush.planner.search.detours import Detour

WALL, RADII = KeepOut(-0.01, -0.07, 0.01, 0.07), np.array([0.04, 0.04])


def detour(other_goal):
    goals = np.array([[0.2, 0.01, 0], [*other_goal, 0]])
    return Detour(0, Assignment(goals, np.full((2, 2), 0.01), np.ones(2, int)), RADII, [WALL], Workspace())


def test_an_object_heads_for_the_nearer_corner_until_its_goal_is_in_sight():
    way = detour((-0.2, -0.2))
    assert way.waypoint(np.array([-0.2, 0.01]))[1] == pytest.approx(0.13)
    assert way.waypoint(np.array([0.1, 0.15])) == pytest.approx([0.2, 0.01])


def test_a_goal_that_closes_the_gap_beside_a_region_sends_it_the_other_way():
    assert detour((0, 0.15)).waypoint(np.array([-0.2, 0.01]))[1] == pytest.approx(-0.13)
