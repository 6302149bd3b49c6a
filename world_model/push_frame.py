"""Slots as a stroke sees them: the inputs of the transition and of the geometry keys.

The stroke starts at the origin and runs along x, so a prediction does not depend on where on the table
it happens. Slow pushing has no length scale, so most lengths are in units of the object's own size.
These are measurements of the present scene; what a push does with it is left to the network.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from slotpush.core.encoding.slot_layout import PRESENT, SIZE, SlotLayout
from slotpush.core.setup import NO_WALL
from slotpush.world_model.encoder.slot_state import TYPICAL_SIZE

LANES = (0.0, 0.12, -0.12, 0.3, -0.3, 0.55, -0.55, 0.9, -0.9, 1.3, -1.3)  # beside the stroke, in sizes
DIRECTIONS = 36  # in which a slot's hull is measured
MIN_PROBE = 0.15  # in sizes; a thinner probe could slip between two outline points
MIN_REACH = 0.004  # m; lets a graze move something although the stroke seemed to pass
UNIT = 0.05  # m, for the lengths that slots must compare with each other
VIEW_SIZE = 15 + 2 * (len(LANES) - 1) + DIRECTIONS // 3
BLADE_SIZE = 6
ACTION_SIZE = 2
# A physics code is complex numbers, every real part first. A turn t multiplies one of order m by e^imt.
CODE_ORDERS = (0, 1, 1, 2, 0, 0, 2, 2)
CODE_SIZE = 2 * len(CODE_ORDERS)


class Action(NamedTuple):
    """Strokes, their tools, and the walls that stand by."""

    pushes: Tensor  # (B, 4)
    radius: Tensor  # (B,)
    width: Tensor  # (B,): of a blade; 0 for a rod
    walls: Tensor  # (B, W, 4): the least x and y of each rectangle, and the greatest

    @classmethod
    def of_rod(cls, pushes: Tensor, radius: Tensor) -> "Action":
        far = radius.new_full((1, 1, 4), NO_WALL[0])
        return cls(pushes, radius, 0 * radius, far + 0 * radius[:, None, None])


class View(NamedTuple):
    slots: Tensor  # (B, K, VIEW_SIZE)
    blade: Tensor  # (B, K, BLADE_SIZE): how far it reaches to each side, and the side that the slot shows it
    action: Tensor  # (B, ACTION_SIZE)
    reach: Tensor  # (B, 1): metres of stroke left when it first meets any slot; the scale of what follows
    heading: Tensor  # (B, 2): the stroke's direction on the table
    turn: Tensor  # (B, K): each slot's turn, less the stroke's heading
    travel: Tensor  # (B, K): metres of stroke left when it would meet each slot, if there were no others
    centres: Tensor  # (B, K, 2), in metres
    points: Tensor  # (B, K, 2, P): the outlines about the centres, in sizes
    support: Tensor  # (B, K, DIRECTIONS): how far each hull reaches from its centre, in metres


def turned_code(codes: Tensor, angle: Tensor, orders: tuple[int, ...] = CODE_ORDERS) -> Tensor:
    """The codes (..., 2 x orders) of the same objects after turns of `angle` (...)."""
    phase, (real, imaginary) = torch.stack([m * angle for m in orders], -1), codes.chunk(2, -1)
    cos, sin = phase.cos(), phase.sin()
    return torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], -1)


def stroke(pushes: Tensor) -> tuple[Tensor, Tensor]:
    """Pushes (B, 4) -> unit headings (B, 2) and lengths (B, 1)."""
    along = pushes[:, 2:] - pushes[:, :2]
    length = along.square().sum(1, keepdim=True).clamp(min=1e-12).sqrt()
    return along / length, length


def centres_in_frame(slots: Tensor, pushes: Tensor, heading: Tensor) -> tuple[Tensor, Tensor]:
    """How far ahead of the stroke's start, and how far to its left, each centroid lies: (B, K) each."""
    dx, dy = slots[..., 0] - pushes[:, :1], slots[..., 1] - pushes[:, 1:2]
    return dx * heading[:, :1] + dy * heading[:, 1:], dy * heading[:, :1] - dx * heading[:, 1:]


class PushFrame(nn.Module):
    lanes: Tensor
    probes: Tensor
    directions: Tensor

    def __init__(self, layout: SlotLayout) -> None:
        super().__init__()
        self.layout = layout
        lanes, angles = torch.tensor(LANES), torch.arange(DIRECTIONS) * 2 * torch.pi / DIRECTIONS
        self.register_buffer("lanes", lanes, persistent=False)
        self.register_buffer("probes", torch.stack([torch.ones_like(lanes), -lanes], 1), persistent=False)
        self.register_buffer("directions", torch.stack([angles.cos(), angles.sin()], 1), persistent=False)

    def forward(self, slots: Tensor, action: Action) -> View:
        """A slot sees a blade as the rod, of the row that makes it up, that is nearest its own centroid."""
        pushes, radius, width, _ = action
        heading, length = stroke(pushes)
        cx, cy = (c[..., None] for c in centres_in_frame(slots, pushes, heading))
        size = slots[..., SIZE, None].clamp(min=1e-3)
        hx, hy, turn = heading[:, None, :1], heading[:, None, 1:], slots[..., 2:3]
        cos, sin = (turn.cos() * hx + turn.sin() * hy) / size, (turn.sin() * hx - turn.cos() * hy) / size
        px, py = slots[..., self.layout.outline].chunk(2, dim=2)
        px, py = cos * px - sin * py, sin * px + cos * py
        points, centres = torch.stack([px, py], 2), torch.cat([cx, cy], 2)
        support = (self.directions @ points).amax(3)
        spine = (width / 2 - radius).relu()[:, None, None]
        nearest = torch.minimum(torch.maximum(cy, -spine), spine)
        left, right, cy = (spine - nearest) / size, (spine + nearest) / size, cy - nearest

        # From here lengths are in sizes, from the stroke's start. Points behind it are moved far ahead.
        tip, end = radius[:, None, None] / size, length[:, None] / size
        probe = tip.clamp(min=MIN_PROBE)
        x, y = px + cx / size, py + cy / size
        yy = (y - torch.minimum(torch.maximum(y, -right), left)).square()
        gap = ((x - torch.minimum(x.relu(), end)).square() + yy).amin(2, keepdim=True).sqrt() - tip
        x = x + 30 * (x < -probe)
        # How deep a parabolic probe goes in each lane: min over points of x + (y - lane)^2 / (2 probe).
        depth = (self.probes @ torch.stack([x + y * y / (2 * probe), y / probe], 2)).amin(3)
        depth = depth + self.lanes.square() / (2 * probe) - tip
        chord = probe.square() - yy
        first = (x - chord.relu().sqrt() + 30 * (chord < 0)).amin(2, keepdim=True) + probe - tip
        ahead = (first < 20).float()
        first = torch.where(first < 20, first, depth[..., :1])
        travel = end - first
        relief = depth[..., 1:] - depth[..., :1]
        features = [
            ahead,
            (travel / 2).clamp(-1, 4),
            (travel.relu() * ahead).tanh(),
            (4 * travel).tanh(),
            (cx / size - first - 1.5).clamp(-3, 3),
            (cy / size).clamp(-4, 4),
            (4 * cy / size).tanh(),
            (2 * gap).clamp(-1, 3),
            (6 * gap).tanh(),
            (2 * (depth[..., :1] - first)).clamp(-2, 2),
            2 * tip.clamp(max=2),
            (size / TYPICAL_SIZE).log(),
            (first * size / UNIT).clamp(-1, 4),
            (cx / UNIT / 2).clamp(-2, 4),
            (cy / UNIT).clamp(-4, 4),
            (relief / (2 * self.lanes[1:].abs())).tanh() * 2,
            relief.clamp(-2, 2),
            2 * (support[..., ::3] - 1.5),
        ]
        moved = (travel * size).relu() * ahead * slots[..., PRESENT, None]
        rear = 5 * support[..., DIRECTIONS // 2 - 2 : DIRECTIONS // 2 + 3].diff(dim=2)
        return View(
            torch.cat(features, 2),
            torch.cat([left.clamp(max=3), right.clamp(max=3), rear], 2),
            torch.cat([length / UNIT, radius[:, None] * 100], 1),
            moved.amax(1),
            heading,
            slots[..., 2] - torch.atan2(heading[:, 1:], heading[:, :1]),
            moved[..., 0],
            centres,
            points,
            support * size,
        )
