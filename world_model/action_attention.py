"""Action attention: which slot does an action belong to?

Slots give the queries and the action gives the key and the value. There are two kinds of key. One is the
library id of an object (the paper's). Its softmax runs over the slots and one more row, the background, which
takes an action that belongs to no slot. The other is the geometry of a push, which may touch several slots.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.world_model.layers import mlp

KEY_SIZE = 32
EMPTY = -1e4  # the logit of an empty slot


def over_slots(logits: Tensor, present: Tensor) -> Tensor:
    """Logits (B, K, A) -> log attention (B, K + 1, A). The last row is the background, at logit 0."""
    return F.pad(torch.where(present[..., None], logits, EMPTY), (0, 0, 0, 1)).log_softmax(1)


class ActionAttention(nn.Module):
    def __init__(
        self, library_size: int, appearance_size: int, action_size: int, width: int, view_size: int = 0
    ) -> None:
        """`view_size` is the size of a slot as seen from the action; 0 leaves out the geometry keys."""
        super().__init__()
        self.identity_query = mlp(appearance_size, width, width, KEY_SIZE)
        self.identity_keys = nn.Parameter(torch.randn(library_size, KEY_SIZE) / KEY_SIZE**0.5)
        self.value = nn.Linear(action_size, KEY_SIZE)
        if view_size:
            self.geometry_query = mlp(view_size, width, KEY_SIZE)
            self.geometry_key = mlp(action_size, KEY_SIZE, KEY_SIZE)

    def identity_logits(self, appearance: Tensor) -> Tensor:
        """(B, K, appearance) -> (B, K, N): how much each slot looks like each library object."""
        return self.identity_query(appearance) @ self.identity_keys.T

    def by_identity(self, appearance: Tensor, present: Tensor) -> Tensor:
        """The log of the paper's binding matrix M, (B, K + 1, N)."""
        return over_slots(self.identity_logits(appearance), present)

    def by_geometry(self, views: Tensor, action: Tensor) -> Tensor:
        """Slots as seen from the action (B, K, view), and the action (B, action) -> logits (B, K)."""
        return (self.geometry_query(views) * self.geometry_key(action)[:, None]).sum(2)

    def forward(self, binding: Tensor, action: Tensor) -> Tensor:
        """Hand the action (B, action) to the slots by its column of M (B, K + 1) -> (B, K, KEY_SIZE)."""
        return binding[:, :-1, None] * self.value(action)[:, None]


def motion_cue_loss(log_binding: Tensor, moved: Tensor, known: Tensor) -> Tensor:
    """Attend to the slot that moved: `log_binding` (B, K + 1), its row `moved` (B,), where `known` (B,).

    A prediction loss alone does not pin the binding down, because the transition can undo a wrong one.
    What moved is read from the two frames, so this needs no labels.
    """
    return (F.nll_loss(log_binding, moved, reduction="none") * known).sum() / known.sum().clamp(min=1)


def touch_cue_loss(attention: Tensor, moved: Tensor, travel: Tensor) -> Tensor:
    """The same for geometry keys: attend to each slot (B, K) that lay in the tool's path, and `moved`."""
    chance = torch.where(moved & (travel > 0), attention, 1 - attention)
    return -(chance + 1e-6).log().sum(1).mean()
