import pytest
import torch

from slotpush.world_model.grid.ranking import bound_correctly, nearer, ranking_scores, ranks


@pytest.mark.parametrize("seed", range(3))
def test_ranks_agree_with_a_direct_count_ties_included(seed):
    generator = torch.Generator().manual_seed(seed)
    predicted, references = torch.randint(4, (2, 150, 4), generator=generator).float()
    distances = (predicted[:, None] - references).square().sum(2)
    assert torch.equal(ranks(predicted, references), (distances <= distances.diag()[:, None]).sum(1).float())


def test_perfect_predictions_rank_first_at_any_scale_and_offset():
    references = torch.randn(200, 6, generator=torch.Generator().manual_seed(0))
    for states in (references, references * 1e-4, references + 1000):
        assert ranking_scores(states, states) == {"hits": 1.0, "mrr": 1.0}


def test_a_prediction_that_is_not_finite_ranks_last():
    assert ranks(torch.full((5, 5), torch.nan), torch.eye(5)).tolist() == [5] * 5


def test_a_tie_between_two_outcomes_is_wrong():
    predicted = torch.tensor([[0.4], [0.5], [0.6]])
    assert nearer(predicted, torch.zeros(3, 1), torch.ones(3, 1)).tolist() == [True, False, False]


def test_an_object_bound_to_another_slot_or_to_the_background_is_wrong():
    positions = torch.tensor([[[0.1, 0.0], [1.0, 0.1], [2.0, 0.0]]])
    truth = torch.tensor([[[1.0, 0.0], [2.0, 0.0], [0.0, 0.0]]])
    binding = torch.eye(4)[[1, 2, 0, 3]].T[None]
    assert bound_correctly(binding, positions, torch.tensor([[0, 2, 3]]), truth).tolist() == [
        [True, False, False]
    ]
