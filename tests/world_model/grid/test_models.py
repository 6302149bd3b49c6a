from dataclasses import replace

import numpy as np
import pytest
import torch

from slotpush.world_model.aligned_loss import lift, pseudo_inverse
from slotpush.world_model.grid.models import RECIPES, GridModel, what_moved
from slotpush.world_model.grid.ranking import ranking_scores
from slotpush.world_model.grid.slots import APPEARANCE_SIZE, THUMBNAIL, Frames
from slotpush.world_model.grid.training import STILL_SHARE, Transitions, step_cost

B, K, N = 16, 4, 9


@pytest.fixture
def frames():
    torch.manual_seed(0)
    thumbnail = torch.randint(256, (B, 3 * THUMBNAIL**2), dtype=torch.uint8)
    present = torch.ones(B, K, dtype=torch.bool)
    return Frames(
        2 * torch.randn(B, K, 2), 5 * torch.randn(B, K, APPEARANCE_SIZE), present, thumbnail, present
    )


def shuffled(frames):
    order = [2, 0, 3, 1]
    return replace(frames, position=frames.position[:, order], appearance=frames.appearance[:, order])


@pytest.mark.parametrize(
    "name", [name for name, it in RECIPES.items() if it.extraction and it.encoder == "votes"]
)
def test_slot_order_matters_only_where_an_ablation_makes_it(frames, name):
    model, actions = GridModel(name, N, K, 16), torch.randint(4 * N, (B, 3))
    same = torch.allclose(model.rollout(frames, actions), model.rollout(shuffled(frames), actions), atol=1e-4)
    assert same == (name not in ("k-slot", "no-equivariance"))


def test_exact_rolls_out_the_same_without_its_empty_rows(frames):
    model, actions = GridModel("exact", N, K, 16), torch.arange(4 * N)
    scene = frames[torch.zeros_like(actions)]
    latent = model.observe(scene)
    assert 0 < latent.present[0].sum() < N
    full = model.predict(latent, actions).lifted()
    assert torch.allclose(model.rollout(scene, actions[:, None])[:, 1], full, atol=1e-5)


def test_howm_learns_its_binding_through_the_actions_and_not_through_the_lift(frames):
    model = GridModel("howm", N, K, 16)
    keys = model.attention.identity_keys
    actions = torch.randint(4, (B,))  # object 0's alone
    (gradient,) = torch.autograd.grad(sum(model.losses(frames, actions, shuffled(frames)).values()), keys)
    assert gradient[0].any()
    assert not gradient[1:].any()


def test_what_moved_needs_no_order_of_slots(frames):
    now = replace(frames, position=3.0 * torch.arange(K)[:, None].expand(B, K, 2))
    mover, moves = torch.randint(K, (B,)), torch.arange(B) % 2 == 0
    position = now.position.clone()
    position[torch.arange(B), mover, 0] += moves
    slot, known = what_moved(now, shuffled(replace(now, position=position)))
    assert torch.equal(known, moves)
    assert torch.equal(slot[moves], mover[moves])


def test_a_collapsed_encoder_predicts_perfectly_and_still_scores_below_chance(frames):
    model = GridModel("no-extraction", N, K, 16).requires_grad_(False)
    for weights in (model.to_state.weight, *model.transition.change.parameters()):
        weights.zero_()
    start, predicted = model.rollout(frames, torch.randint(4 * N, (B, 1))).unbind(1)
    assert torch.equal(predicted, start)
    assert ranking_scores(predicted, start) == {"hits": 0.0, "mrr": 1 / B}


def test_memory_grows_with_the_library_for_exact_alone_and_measuring_it_changes_no_weight(frames):
    peak = {}
    for name in ("slotpush", "exact"):
        for size in (10, 40):
            model = GridModel(name, size, K, 64)
            before = [weights.clone() for weights in model.parameters()]
            peak[name, size] = step_cost(model, (frames, torch.arange(B), frames), 1)["peak_mb"]
            assert all(map(torch.equal, before, model.parameters()))
    assert peak["slotpush", 40] < 1.3 * peak["slotpush", 10]
    assert peak["exact", 40] > 5 * peak["exact", 10]


def test_the_pseudo_inverse_undoes_a_soft_binding_where_the_transpose_does_not():
    rows = torch.randn(B, K, 2, generator=torch.Generator().manual_seed(0))
    binding = (0.6 * torch.eye(K) + 0.4 / K).expand(B, K, K)
    assert torch.allclose(lift(binding @ rows, pseudo_inverse(binding)), rows, atol=0.1)
    assert not torch.allclose(lift(binding @ rows, binding), rows, atol=0.5)


def test_batches_pair_samples_of_one_episode_and_favour_those_where_nothing_moved(frames):
    steps = 20
    actions = torch.arange(B * steps).view(B, steps)
    recorded = frames[torch.arange(B).repeat_interleave(steps + 1)].grouped(B, steps + 1)
    # Everything moves at every step but the first.
    travelled = 100.0 * (torch.arange(steps + 1) - 1).clamp(min=0)[:, None, None]
    data = Transitions(replace(recorded, position=recorded.position + travelled), actions)
    now, drawn, following = data.draw(2001, np.random.default_rng(0))
    assert len(drawn) == 2001
    assert torch.equal(drawn[:-1:2] // steps, drawn[1::2] // steps)
    still = ~what_moved(now, following)[1]
    assert torch.equal(still, drawn % steps == 0)
    assert still.float().mean() == pytest.approx(STILL_SHARE + (1 - STILL_SHARE) / steps, abs=0.04)
