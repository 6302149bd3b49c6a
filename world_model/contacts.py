"""Where slots may meet each other, or a wall: the edges of the transition's graph.

As in `push_frame`, these only measure the present scene, along the stroke.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.encoding.slot_layout import PRESENT, SIZE
from slotpush.world_model.push_frame import DIRECTIONS, MIN_REACH, View

# A side is probed this far to either hand of its normal. Those probes end at the corners of a flat side.
PAIR_TILTS = (1, -1, 3, -3)  # in steps of `DIRECTIONS`
WALL_TILTS = (0.07, -0.07, 0.25, -0.25, 0.7, -0.7, 1.57, -1.57)  # rad
PAIR_SIZE = 11 + 2 * len(PAIR_TILTS)
WALL_SIZE = 9 + len(WALL_TILTS)
CLOSE = 0.004  # m; the unit of small gaps
SOFTNESS = 0.001  # m, in the choice of the direction that parts two slots
SWING = 1.3  # no part of an object travels more than this many times as far as the tool


class Edges(NamedTuple):
    features: Tensor  # (B, K, N, any), for each slot and each of the N things that it may meet
    near: Tensor  # (B, K, N): 1 where it could meet that in this stroke, and else 0


class Contacts(nn.Module):
    directions: Tensor
    sides: Tensor
    tilts: Tensor

    def __init__(self) -> None:
        super().__init__()
        step, unit = 2 * torch.pi / DIRECTIONS, torch.eye(DIRECTIONS)
        angles = torch.arange(DIRECTIONS) * step
        behind = [
            (unit.roll(DIRECTIONS // 2 + t, 0) - torch.tensor(t * step).cos() * unit.roll(DIRECTIONS // 2, 0))
            / torch.tensor(t * step).sin()
            for t in PAIR_TILTS
        ]
        self.register_buffer("directions", torch.stack([angles.cos(), angles.sin()], 1), persistent=False)
        self.register_buffer("sides", torch.stack(behind, 2).flatten(1), persistent=False)
        self.register_buffer("tilts", torch.tensor((0, *WALL_TILTS)), persistent=False)

    def pairs(self, slots: Tensor, view: View) -> Edges:
        """The direction that parts two hulls best, the gap along it, and where their facing sides end."""
        size, reach = slots[..., SIZE, None, None].clamp(min=1e-3), view.reach[..., None, None] + MIN_REACH
        offset = view.centres[:, :, None] - view.centres[:, None]
        facing = torch.cat(view.support.chunk(2, dim=2)[::-1], 2)
        room = offset @ self.directions.T - facing[:, :, None] - view.support[:, None]
        gap, weights = room.amax(3, keepdim=True), (room / SOFTNESS).softmax(3)
        normal = weights @ self.directions
        own = weights @ (view.support @ self.sides).unflatten(2, (DIRECTIONS, -1))
        aside = offset[..., 1:] * normal[..., :1] - offset[..., :1] * normal[..., 1:]
        # The gap if the one that is behind went ahead by half of the stroke, or by all of it.
        closing = reach * (offset[..., :1] / CLOSE).tanh() * self.directions[:, 0]
        later = [(room - share * closing).amax(3, keepdim=True) / reach for share in (0.5, 1.0)]
        other = size.transpose(1, 2)
        features = [normal, (gap / CLOSE).tanh(), 2 * gap / reach, *(2 * one for one in later)]
        features += [own / size, (aside - own.transpose(1, 2)) / size, aside / size, aside / other]
        features += [2 * offset / (size + other), 2 * (other / size).log()]
        near = (gap < SWING * reach)[..., 0] * slots[:, None, :, PRESENT]
        return Edges(torch.cat(features, 3).clamp(-3, 3), near)

    def walls(self, slots: Tensor, view: View, walls: Tensor) -> Edges:
        """The same for each of the rectangles `walls` (B, W, 4), from its point that is nearest the slot."""
        size, reach = slots[..., SIZE, None, None].clamp(min=1e-3), view.reach[..., None, None] + MIN_REACH
        centres, low, high = slots[:, :, None, :2], walls[:, None, :, :2], walls[:, None, :, 2:]
        nearest = torch.minimum(torch.maximum(centres, low), high)
        distance = (nearest - centres).square().sum(3, keepdim=True).clamp(min=1e-8).sqrt()
        nx, ny = ((nearest - centres) / distance).chunk(2, 3)
        hx, hy = view.heading[:, None, None].chunk(2, 3)
        cos, sin, turned = nx * hx + ny * hy, ny * hx - nx * hy, (self.tilts.cos(), self.tilts.sin())
        probes = torch.stack([cos * turned[0] - sin * turned[1], sin * turned[0] + cos * turned[1]], 4)
        support = (probes.flatten(2, 3) @ view.points).amax(3).unflatten(2, (-1, len(self.tilts)))
        gap = distance - size * support[..., :1]
        sides = (support[..., 1:] - turned[0][1:] * support[..., :1]) / turned[1][1:]
        along = torch.cat([-ny, nx], 3)
        ends = torch.stack([(low - nearest) * along, (high - nearest) * along], 4)
        left, right = (F.relu(hand * ends).sum((3, 4))[..., None] / size for hand in (1, -1))
        features = [cos, sin, (gap / CLOSE).tanh(), 2 * gap / reach, 2 * (gap / reach - cos), gap / size]
        features += [sides, support[..., :1], left, right]
        return Edges(torch.cat(features, 3).clamp(-3, 3), (gap < SWING * reach)[..., 0].float())
