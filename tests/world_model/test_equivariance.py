"""The paper's theorem, by enumeration: with a correct binding, EE(slot model) = C(N, K) x EE(library model).

The library model under test lets the lowest-numbered object of a scene slip, and cannot tell which of the
C(N, K) scenes comes next. A binding sums it into a slot model. Each error is then computed on its own.
"""

from functools import cache
from itertools import combinations, permutations, product
from math import comb, exp, perm

import numpy as np
import pytest
import torch

from slotpush.sim.grid.world import MOVES, GridWorld
from slotpush.world_model.equivariance import equivariance_error, likelihood

SLIP = 0.3


def placements(k):
    return list(permutations(product(range(2), repeat=2), k))


def library_model(n, k):
    """{(state, action, next state): probability}. A state is a sorted tuple of (id, cell)."""
    world, model = GridWorld("shapes", n, k, side=2), {}
    scenes = list(combinations(range(n), k))
    for ids, cells, mover, move in product(scenes, placements(k), range(k), range(MOVES)):
        action = MOVES * ids[mover] + move
        moved = world.step(np.array([ids]), np.array([cells]), np.array([action]))[0][0].tolist()
        slip = SLIP if mover == 0 else 0.0
        for scene, (outcome, chance) in product(
            scenes, [(tuple(map(tuple, moved)), 1 - slip), (cells, slip)]
        ):
            key = (state(ids, cells), (ids[mover], move), state(scene, outcome))
            model[key] = model.get(key, 0.0) + chance / len(scenes)
    return model


def state(ids, cells):
    return tuple(sorted(zip(ids, cells, strict=True)))


def enumerated_error(model, n, k):
    """EE over every permutation of n objects and every transition within a scene of k of them."""
    transitions = list(
        product(combinations(range(n), k), placements(k), range(k), range(MOVES), placements(k))
    )
    table = [
        [
            model.get((state(new, cells), (new[mover], move), state(new, following)), 0.0)
            for ids, cells, mover, move, following in transitions
            for new in [[sigma[i] for i in ids]]
        ]
        for sigma in permutations(range(n))
    ]
    table = torch.tensor(table, dtype=torch.float64)
    return equivariance_error(table[0], table)


def in_id_order(ids):
    return list(range(len(ids)))


def reversed_with_object_0(ids):
    return in_id_order(ids)[::-1] if 0 in ids else in_id_order(ids)


def slot_model(model, n, k, bind_action=in_id_order, bind_next=in_id_order):
    """Sum over the next states that look alike in slots, and average over the scenes started from."""
    slots = {}
    for (now, (mover, move), following), chance in model.items():
        (ids, cells), (next_ids, next_cells) = zip(*now, strict=True), zip(*following, strict=True)
        action = (bind_action(ids)[ids.index(mover)], move)
        key = (state(range(k), cells), action, state(bind_next(next_ids), next_cells))
        slots[key] = slots.get(key, 0.0) + chance / comb(n, k)
    return slots


@cache
def case(n, k):
    model = library_model(n, k)
    return model, enumerated_error(model, n, k)


@pytest.mark.parametrize(("n", "k"), [(3, 2), (4, 2), (4, 3)])
def test_slot_error_is_the_known_one_and_c_n_k_times_the_library_error(n, k):
    model, library_error = case(n, k)
    slot_error = enumerated_error(slot_model(model, n, k), k, k)
    free = (1 - (k - 1) / 3) / 2  # half the moves stay on a 2 x 2 grid, and some of those meet an object
    changes_who_slips = 2 * (k - 1) / k**2
    assert slot_error == pytest.approx(changes_who_slips * free * 2 * SLIP / perm(4, k))
    assert slot_error == pytest.approx(comb(n, k) * library_error)


@pytest.mark.parametrize("wrong", ["bind_action", "bind_next"])
def test_the_relation_breaks_under_a_wrong_binding(wrong):
    # With two slots, a reversal commutes with every permutation, and a wrong binding can pass unnoticed.
    n, k = 4, 3
    model, library_error = case(n, k)
    slot_error = enumerated_error(slot_model(model, n, k, **{wrong: reversed_with_object_0}), k, k)
    assert slot_error != pytest.approx(comb(n, k) * library_error, rel=0.2)


def test_likelihood_is_one_at_the_prediction_and_ignores_the_latent_scale():
    predicted, outcome = torch.zeros(2, 2), torch.tensor([[0.0, 0.0], [0.0, 1.0]])
    for scale in (1.0, 1e-3):
        assert likelihood(predicted, outcome * scale, 0.5 * scale).tolist() == pytest.approx([1, exp(-2)])
