"""Collect from the grid worlds, all episodes at once. Episodes hold states; draw the frames as needed."""

from dataclasses import dataclass

import numpy as np

from slotpush.sim.grid.world import MOVES, GridWorld, Ints

REDRAW = 0.9  # the chance that the paper's random policy draws again after a blocked move
OUTCOMES = ("free", "wall", "object")


@dataclass(frozen=True)
class Episodes:
    ids: Ints  # (B, K)
    cells: Ints  # (B, T + 1, K, 2): frame t is the board after t actions
    actions: Ints  # (B, T)


@dataclass(frozen=True)
class Probes:
    """Single moves, each with a board on which the same move is free, to show what succeeding looks like.

    That board is the probe's own if the move is free. Otherwise the obstacle stands elsewhere, or the mover
    starts one cell back from the wall.
    """

    ids: Ints  # (B, K)
    cells: Ints  # (B, K, 2)
    actions: Ints  # (B,)
    outcomes: Ints  # (B,), indices into OUTCOMES
    free_before: Ints  # (B, K, 2)
    free_after: Ints  # (B, K, 2)


def collect(world: GridWorld, scenes: Ints, episodes: int, steps: int, rng: np.random.Generator) -> Episodes:
    """Run the paper's random policy, on each of `scenes` (any, K) in turn."""
    ids = scenes[np.arange(episodes) % len(scenes)]
    cells = np.empty((episodes, steps + 1, world.scene_size, 2), np.int64)
    actions = np.empty((episodes, steps), np.int64)
    cells[:, 0] = world.place(episodes, rng)
    for t in range(steps):
        drawing = np.arange(episodes)
        while len(drawing):
            actions[drawing, t] = drawn = _any_action(ids[drawing], rng)
            cells[drawing, t + 1], moved = world.step(ids[drawing], cells[drawing, t], drawn)
            drawing = drawing[~moved & (rng.random(len(drawing)) < REDRAW)]
    return Episodes(ids, cells, actions)


def probe(world: GridWorld, scenes: Ints, count: int, rng: np.random.Generator) -> Probes:
    """Uniformly random moves on random boards, with no redrawing, so that many are blocked."""
    ids = scenes[np.arange(count) % len(scenes)]
    cells, actions = world.place(count, rng), _any_action(ids, rng)
    mover = ids == actions[:, None] // MOVES
    direction = world.directions(actions)
    wall = ~world.inside(cells[mover] + direction)
    outcomes = np.where(world.step(ids, cells, actions)[1], 0, np.where(wall, 1, 2))

    before = cells.copy()
    before[mover] -= direction * wall[:, None]
    start, end = before[mover][:, None], (before[mover] + direction)[:, None]
    in_the_way = ~mover & ((before == start).all(2) | (before == end).all(2))
    for board, obstacle in np.argwhere(in_the_way):
        vacant = np.ones((world.side, world.side), bool)
        vacant[tuple(np.concatenate([before[board], end[board]]).T)] = False
        before[board, obstacle] = rng.choice(np.argwhere(vacant))
    return Probes(ids, cells, actions, outcomes, before, world.step(ids, before, actions)[0])


def _any_action(ids: Ints, rng: np.random.Generator) -> Ints:
    movers = ids[np.arange(len(ids)), rng.integers(ids.shape[1], size=len(ids))]
    return MOVES * movers + rng.integers(MOVES, size=len(ids))
