import numpy as np
import pytest

from slotpush.planner.search.parameters import draw_likely_moves


@pytest.mark.parametrize("seed", range(20))
def test_every_unfinished_object_gets_moves_and_the_neediest_most(seed):
    rng = np.random.default_rng(seed)
    needs = rng.uniform(0.008, 0.15, 10)
    objects = np.sort(rng.permutation(10)[: rng.integers(1, 11)])
    moves = draw_likely_moves(objects, needs, 0 * needs, 64, rng)
    counts = np.bincount(moves[:, 0, 0].astype(int), minlength=10)
    assert moves.shape == (64, 1, 4)
    assert np.flatnonzero(counts).tolist() == objects.tolist()
    assert counts[objects[needs[objects].argmax()]] >= counts.max() - 1


def test_some_likely_moves_head_away_from_the_goal():
    moves = draw_likely_moves(np.array([0]), np.array([0.1]), np.zeros(1), 1000, np.random.default_rng(0))
    assert 0.02 < (np.cos(moves[:, 0, 1]) < 0).mean() < 0.1


def test_a_turn_to_the_left_is_mostly_tried_right_of_centre():
    moves = draw_likely_moves(
        np.array([0]), np.array([0.03]), np.array([0.025]), 1000, np.random.default_rng(0)
    )
    assert (moves[:, 0, 2] < 0).mean() > 0.8
