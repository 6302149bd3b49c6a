"""The paper's scores: how a predicted state ranks among the true states of all evaluation episodes."""

import torch
from torch import Tensor

CHUNK = 64  # predictions ranked at once, so that their distances stay in the processor's cache
TIE = 1e-6  # of the references' variance: distances this close differ only by rounding


def ranks(predicted: Tensor, references: Tensor) -> Tensor:
    """The rank, from 1, of reference i among all `references` (B, D) by distance to prediction i (B, D).

    Ties count against the model, so a constant encoder comes last. So does a prediction that is not finite.
    """
    origin = references[:1]
    varying = (references != origin).any(0)
    predicted, references = (predicted - origin)[:, varying], (references - origin)[:, varying]
    norms = references.square().sum(1)
    slack = TIE * norms.mean()
    farther = []
    for start in range(0, len(predicted), CHUNK):
        # Squared distances, less the prediction's own norm, which is the same along a row.
        distances = torch.addmm(norms, predicted[start : start + CHUNK], references.T, alpha=-2)
        farther.append(distances.gt_(distances.diagonal(start)[:, None] + slack).sum(1))
    return len(references) - torch.cat(farther)


def ranking_scores(predicted: Tensor, references: Tensor) -> dict[str, float]:
    """Hits@1 and the mean reciprocal rank, from 0 to 1."""
    rank = ranks(predicted, references).double()
    return {"hits": (rank == 1).double().mean().item(), "mrr": rank.reciprocal().mean().item()}


def nearer(predicted: Tensor, true: Tensor, other: Tensor) -> Tensor:
    """Whether each prediction (B, D) is strictly nearer the `true` outcome than the `other` one."""
    return (predicted - true).square().sum(1) < (predicted - other).square().sum(1)


def bound_correctly(binding: Tensor, positions: Tensor, ids: Tensor, true_positions: Tensor) -> Tensor:
    """Whether M (B, K + 1, N) sends each object of the scene to a slot that lies on it, (B, K).

    `positions` (B, K, 2) are the slots'. `ids` (B, K) and `true_positions` (B, K, 2) are the objects', in
    cells.
    """
    chosen = binding.argmax(1).gather(1, ids)
    background = torch.full_like(positions[:, :1], torch.inf)
    places = torch.cat([positions, background], 1).take_along_dim(chosen[..., None], 1)
    return (places - true_positions).abs().amax(2) < 0.5
