"""What the search samples.

A *move* is four numbers: the object; the heading, from the direction of that object's goal; the line's
sideways offset, in the object's half-widths; and the log of the travel after contact, in lengths of what
the object still needs. The same move then makes sense from any pose.
"""

import numpy as np

MOVE_SPREAD = np.array([0, 0.3, 0.2, 0.25])  # of a refinement, at its widest


def draw_moves(
    objects: np.ndarray, count: int, horizon: int, rng: np.random.Generator, sweeping: bool = False
) -> np.ndarray:
    """(count, horizon, 4). Half go straight for the goal; the rest come from anywhere, to turn or dodge.

    `sweeping` moves go much further than their object needs, and so take others along.
    """
    shape = (count, horizon)
    chosen = rng.choice(objects, shape)
    chosen = np.where(rng.random(shape) < 0.7, chosen[:, :1], chosen)
    direct = rng.random(shape) < 0.5
    heading = rng.normal(0, np.where(direct, 0.35, 2.5))
    side = np.where(direct, rng.normal(0, 0.25, shape), rng.uniform(-1, 1, shape))
    travel = rng.normal(0, np.where(direct, 0.25, 0.3 + 0.2 * horizon))
    if sweeping:
        travel += rng.uniform(*((0.5, 3) if horizon == 1 else (-0.5, 2)), shape).clip(0)
    return np.stack([chosen, heading, side, travel], -1)


def draw_likely_moves(
    objects: np.ndarray, needs: np.ndarray, turns: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, 1, 4): most are spread like the winners of a far larger search, and the rest widely.

    Those winners favour the objects that need most, in metres (K,). A short push lies further off centre, on
    the side that gives the turn that is needed, also in metres (K,). The heading leans with the offset.
    """
    shares = ((needs[objects] + 0.03) ** 1.5).cumsum()
    chosen = objects[shares.searchsorted((np.arange(count) + 0.5) / count * shares[-1])]
    likely, noise, need = rng.random(count) < 0.85, rng.normal(size=(3, count)), needs[chosen]
    side = np.minimum(0.06 + 0.009 / need, 0.6) * noise[0] - 0.9 * turns[chosen] / need * np.minimum(
        0.06 / need, 1
    )
    side = np.where(likely, side, rng.uniform(-1, 1, count))
    heading = np.where(likely, 0.6 * side + 0.2 * noise[1], 1.5 * noise[1])
    return np.stack([chosen, heading, side, 0.2 + np.where(likely, 0.18, 0.5) * noise[2]], 1)[:, None]
