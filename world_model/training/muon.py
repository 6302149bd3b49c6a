"""Muon (Jordan et al., 2024): momentum, orthogonalised. torch's own takes no
convolutions, and needs bfloat16.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from slotpush.world_model.precision import has_fast_bf16

MOMENTUM = 0.95
SECOND_MOMENT = 0.98
NARROWEST = 16  # a bias, or a layer with fewer inputs or outputs than this, takes Adam's step


class Muon(torch.optim.Optimizer):
    """Its steps are as large as AdamW's at the same learning rate. Weights of one shape go as one batch."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(parameters, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape: dict[torch.Size | None, list[Tensor]] = defaultdict(list)
        for weights in group["params"]:
            if weights.grad is not None:
                wide = weights.ndim > 1 and min(len(weights), weights.numel() // len(weights)) >= NARROWEST
                by_shape[weights.shape if wide else None].append(weights)
        for shape, batch in by_shape.items():
            gradients: list[Any] = [weights.grad for weights in batch]
            means = self._averaged("mean", batch, gradients, MOMENTUM)
            if shape is None:
                squares = torch._foreach_mul(gradients, gradients)
                spreads = torch._foreach_sqrt(self._averaged("square", batch, squares, SECOND_MOMENT))
                changes = torch._foreach_div(means, torch._foreach_add(spreads, 1e-8))
            else:
                matrices = torch.stack(torch._foreach_lerp(gradients, means, MOMENTUM)).flatten(2)
                scale = 0.2 * max(matrices.shape[1:]) ** 0.5
                changes = (scale * _orthogonal(matrices)).reshape(-1, *shape).unbind()
            torch._foreach_mul_(batch, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_sub_(batch, changes, alpha=group["lr"])

    def _averaged(self, key: str, batch: list[Tensor], values: Any, kept: float) -> list[Tensor]:
        """The running means of these weights' `values`, which start at their first."""
        for weights, value in zip(batch, values, strict=True):
            if key not in self.state[weights]:
                self.state[weights][key] = value.clone()
        means = [self.state[weights][key] for weights in batch]
        torch._foreach_lerp_(means, values, 1 - kept)
        return means


def _orthogonal(matrices: Tensor) -> Tensor:
    """A few Newton-Schulz rounds bring every singular value of each matrix (N, rows, columns) near one."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    matrices = matrices.to(torch.bfloat16 if has_fast_bf16(matrices.device) else None)
    for _ in range(4):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices.float()
