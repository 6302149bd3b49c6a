"""The transition: a graph network, so permuting the slots permutes the prediction."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.world_model.layers import mlp


class MessageRound(nn.Module):
    """Every slot sends a message to every other, and each updates itself from the sum it receives."""

    def __init__(self, width: int, edge_width: int, relation_size: int) -> None:
        super().__init__()
        # The edge network's first layer, split by input, so that the slots' parts cost K and not K^2.
        self.ends = nn.Linear(width, 2 * edge_width)
        self.relation = nn.Linear(relation_size, edge_width, bias=False) if relation_size else None
        self.edge = nn.Linear(edge_width, edge_width)
        self.update = mlp(width + edge_width, width, width)

    def forward(self, nodes: Tensor, links: Tensor, relations: Tensor | None) -> Tensor:
        receiver, sender = self.ends(nodes).chunk(2, dim=2)
        edges = receiver[:, :, None] + sender[:, None]
        if self.relation is not None:
            edges = edges + self.relation(relations)
        messages = (self.edge(edges.relu()).relu() * links[..., None]).sum(2)
        return nodes + self.update(torch.cat([nodes, messages], 2))


class GraphTransition(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, width: int, edge_width: int, relation_size: int = 0, rounds: int = 1
    ) -> None:
        """`inputs` counts a slot's state and its share of the action together."""
        super().__init__()
        self.embed = mlp(inputs, width, width)
        self.rounds = nn.ModuleList(MessageRound(width, edge_width, relation_size) for _ in range(rounds))
        self.change = nn.Linear(width, outputs)

    def forward(
        self,
        states: Tensor,
        actions: Tensor,
        present: Tensor,
        relations: Tensor | None = None,
        near: Tensor | None = None,
    ) -> Tensor:
        """The change of each slot, (B, K, outputs).

        `states` and `actions` are (B, K, any) and `present` is (B, K). `relations` (B, K, K, any) describes
        each pair, receiver first. Given `near` (B, K, K), only those pairs exchange messages.
        """
        nodes = self.embed(torch.cat([states, actions], 2))
        links = present[:, None] if near is None else near
        links = links * (1 - torch.eye(states.shape[1], device=states.device))
        for message_round in self.rounds:
            nodes = message_round(nodes, links, relations)
        return self.change(F.silu(nodes)) * present[..., None]
