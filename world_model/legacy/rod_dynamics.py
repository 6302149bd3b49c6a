"""The transition of versions 1 and 2. It knows a rod, the four slots nearest its stroke, and no walls."""

import torch
from torch import Tensor
from torch.nn import functional as F

from slotpush.world_model.action_attention import KEY_SIZE, over_slots
from slotpush.world_model.contacts import Edges
from slotpush.world_model.dynamics import DynamicsConfig, Prediction, PushDynamics, Stroke, nearest_slots
from slotpush.world_model.push_frame import CODE_SIZE, UNIT, VIEW_SIZE, Action, View
from slotpush.world_model.transition import GraphTransition

NEIGHBOURS = 4
RELATION_SIZE = 17


class RodDynamics(PushDynamics):
    def _transition(self, config: DynamicsConfig) -> GraphTransition:
        self._code_size = CODE_SIZE * config.codes
        inputs = VIEW_SIZE + KEY_SIZE + self._code_size
        return GraphTransition(inputs, 5, config.width, config.edge_width, RELATION_SIZE, config.rounds)

    def forward(self, slots: Tensor, action: Action, codes: Tensor | None = None) -> Prediction:
        index = nearest_slots(slots, action.pushes, NEIGHBOURS)
        chosen = (index[:, None] == torch.arange(slots.shape[1], device=slots.device)[:, None]).float()
        picked = chosen.transpose(1, 2)
        near = super().forward(picked @ slots, action, None if codes is None else picked @ codes)
        out = chosen @ torch.cat([near.motion, torch.stack([near.error, near.attention], 2)], 2)
        return Prediction(out[..., :3], out[..., 3], out[..., 4])

    def measure(self, slots: Tensor, action: Action) -> Stroke:
        """The offset of each pair, and the room between their hulls in each direction, along the stroke."""
        view = self.frame(slots, action)
        directions, support = self.frame.directions[::3], view.support[..., ::3]
        offset = view.centres[:, :, None] - view.centres[:, None]
        facing = torch.cat(support.chunk(2, dim=2)[::-1], 2)
        room = offset @ directions.T - facing[:, :, None] - support[:, None]
        closing = view.travel[:, None, :, None] * directions[:, 0]
        gaps = [(room - share * closing).amax(3, keepdim=True) * 3 for share in (0.0, 0.5, 1.0)]
        relations = (torch.cat([offset, room, *gaps], 3) / UNIT).clamp(-3, 3)
        pairs = Edges(relations, torch.ones_like(relations[..., 0]))
        return Stroke(view, pairs, pairs)

    def bind(self, view: View, present: Tensor) -> Tensor:
        logits = self.attention.by_geometry(view.slots, view.action)
        return over_slots(logits[..., None], present > 0)[:, :-1, 0].exp()

    def change(self, stroke: Stroke, attention: Tensor, present: Tensor, codes: Tensor) -> Tensor:
        share = self.attention(F.pad(attention, (0, 1)), stroke.view.action)
        given = torch.cat([share, codes[..., : self._code_size]], 2)
        return self.transition(stroke.view.slots, given, present, stroke.pairs.features)
