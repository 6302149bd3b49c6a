from math import comb

import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.sim.grid.drawing import CELL, palette, render, sprites
from slotpush.sim.grid.episodes import OUTCOMES, collect, probe
from slotpush.sim.grid.scenes import split_scenes
from slotpush.sim.grid.world import GAMES, GridWorld


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("game", "action", "expected"),
    [
        ("shapes", 4 * 1 + 2, [(1, 0), (0, 1)]),  # south
        ("shapes", 4 * 1 + 0, [(0, 0), (0, 1)]),  # north, off the grid
        ("shapes", 4 * 1 + 1, [(0, 0), (0, 1)]),  # east, into the other
        ("shapes", 4 * 3 + 2, [(0, 0), (0, 1)]),  # an absent object
        ("rush-hour", 4 * 1 + 1, [(1, 0), (0, 1)]),  # object 1 heads east, so its right is south
        ("rush-hour", 4 * 2 + 0, [(0, 0), (1, 1)]),  # object 2 heads south
        ("rush-hour", 4 * 2 + 3, [(0, 0), (0, 2)]),
    ],
)
def test_moves(game, action, expected):
    cells = np.array([[(0, 0), (0, 1)]])
    following, moved = GridWorld(game, 4, 2).step(np.array([[1, 2]]), cells, np.array([action]))
    assert np.array_equal(following[0], expected)
    assert moved[0] != np.array_equal(following, cells)


@pytest.mark.parametrize("game", GAMES)
def test_episodes_keep_the_rules_and_are_equivariant_to_replacing_objects(game, rng):
    world = GridWorld(game, 12)
    run = collect(world, split_scenes(world, rng).seen, 400, 20, rng)
    assert world.inside(run.cells).all()
    assert np.diff(np.sort(run.cells @ (5, 1))).all()
    for t in range(20):
        ids, actions = world.replace_objects(run.ids, run.actions[:, t], rng.random((400, 12)).argsort(1))
        assert np.array_equal(world.step(ids, run.cells[:, t], actions)[0], run.cells[:, t + 1])
    # A third of all moves are blocked, and a tenth of those are kept.
    assert 1 - np.diff(run.cells, axis=1).any((2, 3)).mean() == pytest.approx(1 / 21, abs=0.01)


@pytest.mark.parametrize("scene_size", [5, 24])
def test_each_probe_has_a_board_on_which_its_move_is_free(scene_size, rng):
    world = GridWorld("rush-hour", 30, scene_size)
    probes = probe(world, split_scenes(world, rng).unseen, 500, rng)
    assert set(probes.outcomes) == set(range(len(OUTCOMES)))
    assert np.array_equal((probes.free_after - probes.free_before).sum(1), world.directions(probes.actions))
    assert np.diff(np.sort(probes.free_before @ (5, 1))).all()
    assert world.inside(probes.free_before).all()
    assert np.array_equal((probes.cells == probes.free_before).all((1, 2)), probes.outcomes == 0)


@pytest.mark.parametrize(("n", "k"), [(5, 5), (6, 5), (7, 3), (4, 1), (10, 5), (100, 5), (600, 5)])
def test_scenes_are_distinct_and_training_holds_every_object(n, k, rng):
    split = split_scenes(GridWorld("shapes", n, k), rng)
    scenes = [frozenset(scene) for scene in (*split.seen, *split.unseen)]
    assert len(set(scenes)) == len(scenes) >= min(103, comb(n, k))
    assert {len(scene) for scene in scenes} == {k}
    assert set(split.seen.flat) == set(range(n))
    assert len(split.unseen) == (0 if k in (1, n) else 3)


@pytest.mark.parametrize(
    ("seen", "unseen", "message"), [(7, None, "only 6"), (5, 2, "only 6"), (1, None, "at least 2")]
)
def test_impossible_counts_of_scenes_are_refused(seen, unseen, message, rng):
    with pytest.raises(SlotpushError, match=message):
        split_scenes(GridWorld("shapes", 6, 5), rng, seen, unseen)


def test_objects_are_drawn_in_their_cells_and_triangles_point_forward():
    world = GridWorld("rush-hour", 4, 1)
    for identity in range(4):
        image = render(world, np.array([[identity]]), np.array([[(1, 3)]]))[0]
        pixels = np.argwhere(image.any(2))
        assert (pixels // CELL == (1, 3)).all()
        towards_tip = np.array([1.5, 3.5]) * CELL - 0.5 - pixels.mean(0)
        assert np.array_equal(np.sign(towards_tip.round()), world.directions(np.array([4 * identity]))[0])


def test_seven_shapes_and_a_colour_for_each_object():
    assert len(np.unique(sprites(GridWorld("shapes", 30)).any(3), axis=0)) == 7
    assert len(np.unique(palette(1000), axis=0)) == 1000
