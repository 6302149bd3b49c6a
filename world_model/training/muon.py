"""Muon (Jordan et al., 2024): momentum, orthogonalised. torch's own takes no
convolutions, and needs bfloat16.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from slotpush.world_model.precision import has_fast_bf16

MOMENTUM = 0.95
SECOND_MOMENT = 0.98
NARROWEST = 16  # a bias, or a layer with fewer inputs or outputs than this, takes Adam's step


class Muon(torch.optim.Optimizer):
    """Its steps are as large as AdamW's at the same learning rate."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weights in group["params"]:
            if (gradient := weights.grad) is None:
                continue
            state = self.state[weights]
            mean = state.setdefault("mean", gradient.clone()).lerp_(gradient, 1 - MOMENTUM)
            if weights.ndim > 1 and min(len(weights), weights[0].numel()) >= NARROWEST:
                matrix = _orthogonal(gradient.lerp(mean, MOMENTUM).flatten(1))
                change = matrix.view(weights.shape) * 0.2 * max(matrix.shape) ** 0.5
            else:
                square = state.setdefault("square", gradient.square()).lerp_(
                    gradient.square(), 1 - SECOND_MOMENT
                )
                change = mean / (square.sqrt() + 1e-8)
            weights.mul_(1 - group["lr"] * group["weight_decay"]).sub_(change, alpha=group["lr"])


def _orthogonal(matrix: Tensor) -> Tensor:
    """A few Newton-Schulz rounds bring every singular value near one."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    matrix = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if has_fast_bf16(matrix.device) else None)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix.float()
