import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slotpush.core.setup import KeepOut, Setup, Workspace
from slotpush.planner.assignment import Assignment
from slotpush.planner.search import costs

GOALS, RADII = np.array([[0.2, 0, 0.5], [0, 0.2, 0], [-0.2, -0.2, 0]]), np.array([0.03, 0.04, 0.02])
WANTED = Assignment(GOALS, np.tile([0.01, 0.17], (3, 1)), np.array([2, 0, 1]))
WALL = KeepOut(0.05, -0.05, 0.07, 0.05)


def moved(row, *pose):
    poses = GOALS.copy()
    poses[row] = pose
    return poses[None]


def test_a_met_goal_costs_nothing():
    assert costs.total(costs.built_in_costs(WANTED, GOALS, RADII, [WALL], Setup()))(
        GOALS[None]
    ) == pytest.approx(0, abs=1e-5)


def test_distance_counts_turns_only_up_to_symmetry():
    cost = costs.distance_to_goal(WANTED, GOALS)
    assert cost(moved(0, 0.2, 0, 0.5 + np.pi)) + cost(moved(1, 0, 0.2, 1)) == pytest.approx(0, abs=1e-5)
    assert cost(moved(0, 0.1, 0, 0.5)) == pytest.approx(0.1 + costs.FINISH_BONUS, abs=0.001)
    assert cost(moved(2, -0.2, -0.2, np.pi)) > 0.1


@pytest.mark.parametrize(("off", "gains"), [(0.008, False), (0.012, True)])
def test_only_an_unfinished_object_gains_by_coming_nearer(off, gains):
    now = moved(0, 0.2 + off, 0, 0.5)
    cost = costs.distance_to_goal(WANTED, now[0])
    assert (cost(GOALS[None]) < cost(now)) == gains


def test_an_object_keeps_off_a_wall_until_it_is_abreast_of_its_goal():
    cost = costs.square_to_walls(WANTED, RADII, [KeepOut(0.22, -0.25, 0.24, 0.25)])
    assert cost(moved(0, 0.2, 0.06, 0)) > cost(moved(0, 0.17, 0.06, 0)) > 0
    assert cost(moved(0, 0.19, 0, 0.4)) + cost(moved(1, 0.2, 0.1, 0)) == pytest.approx(0, abs=1e-6)
    assert cost(moved(0, 0.1, 0, 1.5)) > cost(moved(0, 0.1, 0, 1)) > 0 == cost(moved(2, -0.2, -0.2, 1))


def test_an_object_on_anothers_path_obstructs_it():
    cost = costs.obstruction(WANTED, RADII)
    assert cost(moved(0, -0.15, 0.35, 0)) > 0.03 > 0 == cost(moved(0, 0.2, -0.2, 0))


def test_the_edge_costs_only_near_it():
    cost = costs.near_edge(WANTED, RADII, Workspace())
    assert cost(moved(0, 0.28, 0, 0)) > cost(moved(0, 0.26, 0, 0)) > cost(moved(0, 0.23, 0, 0)) == 0


def test_a_region_costs_only_near_it():
    cost = costs.near_regions(WANTED, RADII, [WALL])
    assert cost(moved(0, 0.1, 0, 0)) > cost(moved(0, 0.11, 0, 0)) > cost(moved(0, 0.13, 0, 0)) == 0


@given(st.permutations(range(3)), st.integers(0, 1000))
def test_the_order_of_the_objects_does_not_count(order, seed):
    poses = np.random.default_rng(seed).uniform(-0.28, 0.28, (4, 3, 3))
    permuted = Assignment(GOALS[order], WANTED.tolerances[order], WANTED.symmetry[order])
    first, second = (
        costs.total(costs.built_in_costs(*case, [WALL], Setup()))
        for case in ((WANTED, GOALS, RADII), (permuted, GOALS[order], RADII[order]))
    )
    np.testing.assert_allclose(first(poses), second(poses[:, order]), atol=1e-5)
