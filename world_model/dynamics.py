"""What a push does to slots: action attention and the graph transition, in the push's own frame."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.encoding.slot_layout import PRESENT, SIZE, SlotLayout
from slotpush.world_model import push_frame
from slotpush.world_model.action_attention import KEY_SIZE, ActionAttention
from slotpush.world_model.encoder.slot_state import appearance_size
from slotpush.world_model.transition import GraphTransition

NEIGHBOURS = 4  # slots nearest the stroke that may move; the rest are skipped
AHEAD = 0.05  # m past the stroke's end in which a pushed object may bump another
MIN_REACH = 0.004  # m; lets a graze move something although the stroke seemed to pass


@dataclass(frozen=True)
class DynamicsConfig:
    width: int = 128
    edge_width: int = 64
    rounds: int = 1
    codes: bool = False  # it reads physics codes


class Prediction(NamedTuple):
    motion: Tensor  # (B, K, 3): the change of x, y and yaw, in the table frame
    error: Tensor  # (B, K): how far off, in metres, the model expects that to be
    log_attention: Tensor  # (B, K + 1): the slot that the push meets first; the last column is a miss
    reach: Tensor  # (B, 1)


def nearest_slots(slots: Tensor, pushes: Tensor) -> Tensor:
    """Indices (B, at most NEIGHBOURS) of the slots nearest each stroke."""
    heading, length = push_frame.stroke(pushes)
    x, y = push_frame.centres_in_frame(slots, pushes, heading)
    beyond = x - torch.minimum(x.relu(), length + AHEAD)
    # The small term in x prefers, of two slots on the line, the one that is met first.
    distance = (beyond.square() + y.square()).sqrt() - 2 * slots[..., SIZE] + 0.1 * x.abs()
    distance = distance + 100 * (1 - slots[..., PRESENT])
    return distance.topk(torch.sym_min(slots.shape[1], NEIGHBOURS), largest=False).indices


class PushDynamics(nn.Module):
    def __init__(self, config: DynamicsConfig, layout: SlotLayout, library_size: int) -> None:
        super().__init__()
        self.layout, self.code_size = layout, push_frame.CODE_SIZE * config.codes
        self.frame = push_frame.PushFrame(layout)
        self.attention = ActionAttention(
            library_size, appearance_size(layout), push_frame.ACTION_SIZE, 64, push_frame.VIEW_SIZE
        )
        self.transition = GraphTransition(
            push_frame.VIEW_SIZE + KEY_SIZE + self.code_size,
            5,
            config.width,
            config.edge_width,
            push_frame.RELATION_SIZE,
            config.rounds,
        )

    def forward(
        self, slots: Tensor, pushes: Tensor, radius: Tensor, codes: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Slots (B, K, D), pushes (B, 4), radii (B,) -> poses (B, K, 3), errors and attention (B, K)."""
        index = nearest_slots(slots, pushes)
        chosen = (index[:, None] == torch.arange(slots.shape[1], device=slots.device)[:, None]).float()
        picked = chosen.transpose(1, 2)
        near = self.among(picked @ slots, pushes, radius, None if codes is None else picked @ codes)
        extras = torch.stack([near.error, near.log_attention[:, :-1].exp()], 2)
        out = chosen @ torch.cat([near.motion, extras], 2)
        return slots[..., :3] + out[..., :3], out[..., 3], out[..., 4]

    def among(self, slots: Tensor, pushes: Tensor, radius: Tensor, codes: Tensor | None = None) -> Prediction:
        """The prediction for slots that are already the stroke's nearest."""
        return self.seen_from(slots, self.frame(slots, pushes, radius), codes)

    def seen_from(self, slots: Tensor, view: push_frame.View, codes: Tensor | None = None) -> Prediction:
        """With no `codes`, nothing is known of the objects but how they look."""
        present = slots[..., PRESENT]
        known = (
            slots.new_zeros(*present.shape, self.code_size)
            if codes is None
            else push_frame.turned_code(codes, view.turn)
        )
        log_attention = self.attention.by_geometry(view.slots, view.action, present > 0)[..., 0]
        out = self.change(view, log_attention.exp(), present, known)
        forward, left, turn, moves, error = out.unbind(2)
        scale = (view.reach + MIN_REACH) * (moves + 1).sigmoid()
        hx, hy = view.heading[:, :1], view.heading[:, 1:]
        lever = slots[..., SIZE] + 0.3 * view.reach + 1e-4
        motion = torch.stack([forward * hx - left * hy, forward * hy + left * hx, turn / lever], 2)
        error = (view.reach + MIN_REACH) * F.softplus(error - 2) * present
        return Prediction(motion * scale[..., None], error, log_attention, view.reach)

    def change(self, view: push_frame.View, binding: Tensor, present: Tensor, codes: Tensor) -> Tensor:
        """The network's raw output for each slot, (B, K, 5)."""
        shares = torch.cat([self.attention(binding, view.action), codes], 2)
        return self.transition(view.slots, shares, present, view.relations)
