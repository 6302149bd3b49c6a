"""What a push does to slots: action attention and the graph transition, in the push's own frame."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.encoding.slot_layout import PRESENT, SIZE, SlotLayout
from slotpush.world_model import push_frame
from slotpush.world_model.action_attention import KEY_SIZE, ActionAttention
from slotpush.world_model.contacts import PAIR_SIZE, WALL_SIZE, Contacts, Edges
from slotpush.world_model.encoder.slot_state import appearance_size
from slotpush.world_model.layers import mlp
from slotpush.world_model.push_frame import MIN_REACH, Action, View
from slotpush.world_model.transition import GraphTransition

AHEAD = 0.05  # m past the stroke's end in which a pushed object may bump another
WALL_WIDTH = 48
# The longest part of a stroke that is predicted in one call, in metres: of a lone object, and of several.
STRIDES = (0.09, 0.045)


@dataclass(frozen=True)
class DynamicsConfig:
    width: int = 128
    edge_width: int = 48
    rounds: int = 3
    codes: bool = False  # it reads physics codes
    contacts: bool = True  # it knows chains of objects, walls and blades, as those of version 2 do not


class Stroke(NamedTuple):
    """All that is measured of one."""

    view: View
    pairs: Edges
    walls: Edges


class Prediction(NamedTuple):
    motion: Tensor  # (B, K, 3): the change of x, y and yaw, in the table frame
    error: Tensor  # (B, K): how far off, in metres, the model expects that to be
    attention: Tensor  # (B, K): how likely the tool is to touch each slot


def nearest_slots(slots: Tensor, pushes: Tensor, count: int) -> Tensor:
    """Indices (B, at most `count`) of the slots nearest each stroke."""
    heading, length = push_frame.stroke(pushes)
    x, y = push_frame.centres_in_frame(slots, pushes, heading)
    beyond = x - torch.minimum(x.relu(), length + AHEAD)
    # The small term in x prefers, of two slots on the line, the one that is met first.
    distance = (beyond.square() + y.square()).sqrt() - 2 * slots[..., SIZE] + 0.1 * x.abs()
    distance = distance + 100 * (1 - slots[..., PRESENT])
    return distance.topk(torch.sym_min(slots.shape[1], count), largest=False).indices


class PushDynamics(nn.Module):
    def __init__(self, config: DynamicsConfig, layout: SlotLayout, library_size: int) -> None:
        super().__init__()
        self.layout, self.frame = layout, push_frame.PushFrame(layout)
        self.attention = ActionAttention(
            library_size, appearance_size(layout), push_frame.ACTION_SIZE, 64, push_frame.VIEW_SIZE
        )
        self.transition = self._transition(config)

    def _transition(self, config: DynamicsConfig) -> GraphTransition:
        self.contacts, self.wall = Contacts(), mlp(WALL_SIZE, 64, 64, WALL_WIDTH)
        given = KEY_SIZE + push_frame.CODE_SIZE + push_frame.BLADE_SIZE + WALL_WIDTH
        return GraphTransition(
            push_frame.VIEW_SIZE + given, 5, config.width, config.edge_width, PAIR_SIZE, config.rounds
        )

    def forward(self, slots: Tensor, action: Action, codes: Tensor | None = None) -> Prediction:
        """For slots (B, K, D). With no `codes`, nothing is known of the objects but how they look."""
        return self.predict(slots, self.measure(slots, action), codes)

    def measure(self, slots: Tensor, action: Action) -> Stroke:
        view = self.frame(slots, action)
        return Stroke(view, self.contacts.pairs(slots, view), self.contacts.walls(slots, view, action.walls))

    def predict(self, slots: Tensor, stroke: Stroke, codes: Tensor | None = None) -> Prediction:
        present, view = slots[..., PRESENT], stroke.view
        known = (
            slots.new_zeros(*present.shape, push_frame.CODE_SIZE)
            if codes is None
            else push_frame.turned_code(codes, view.turn)
        )
        attention = self.bind(view, present)
        forward, left, turn, moves, error = self.change(stroke, attention, present, known).unbind(2)
        scale = (view.reach + MIN_REACH) * (moves + 1).sigmoid()
        hx, hy = view.heading[:, :1], view.heading[:, 1:]
        lever = slots[..., SIZE] + 0.3 * view.reach + 1e-4
        motion = torch.stack([forward * hx - left * hy, forward * hy + left * hx, turn / lever], 2)
        error = (view.reach + MIN_REACH) * F.softplus(error - 2) * present
        return Prediction(motion * scale[..., None], error, attention)

    def bind(self, view: View, present: Tensor) -> Tensor:
        """Each slot competes with the background alone, since a blade touches many."""
        return self.attention.by_geometry(view.slots, view.action).sigmoid() * present

    def change(self, stroke: Stroke, attention: Tensor, present: Tensor, codes: Tensor) -> Tensor:
        """The network's raw output for each slot, (B, K, 5)."""
        view, pairs, walls = stroke
        held = (self.wall(walls.features) * walls.near[..., None]).sum(2)
        given = torch.cat([self.attention(F.pad(attention, (0, 1)), view.action), codes, view.blade, held], 2)
        return self.transition(view.slots, given, present, pairs.features, pairs.near)
