"""The encoder's second half: one slot's glimpse -> its footprint, hidden parts included,
and all else of it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.encoding.inputs import GLIMPSE, GLIMPSE_CHANNELS, PLANE_CHANNELS
from slotpush.world_model.layers import UNet, mlp, thin_parts
from slotpush.world_model.precision import fast_arithmetic

TOP = slice(PLANE_CHANNELS, PLANE_CHANNELS + 3)  # the colours, rectified to the object's height
CEILING = 0.99  # the share of objects that are no taller than `rise` and `spare` say
THIN_WEIGHT = 1.5  # a handle is little of a footprint, and all that shows its turn
_OWN = PLANE_CHANNELS + 3


@dataclass(frozen=True)
class GlimpseConfig:
    widths: tuple[int, ...] = (16, 32, 56, 96, 128)
    descriptor: int = 12
    blocks: int = 0  # residual, at each of the two coarsest levels


GLIMPSE_CONFIG = GlimpseConfig(blocks=1)


class Reading(NamedTuple):
    """Lengths are in halves of the window."""

    # (B, 2, GLIMPSE, GLIMPSE) logits: the footprint; and the same where the top seems to be, which is sharper
    footprints: Tensor
    rise: Tensor  # (B,): how much taller the object is than the window supposed
    log_error: Tensor  # (B,): how far off the footprint's edge is expected to be, on average
    real: Tensor  # (B,) logits: it is an object, and no shadow, mark or part of an arm
    round: Tensor  # (B,) logits
    spare: Tensor  # (B,): how much taller still it may be
    descriptors: Tensor  # (B, descriptor): near for two views of one object, and 1 or more apart otherwise


class GlimpseEncoder(nn.Module):
    def __init__(self, config: GlimpseConfig, facing: bool = True) -> None:
        """One of version 2, which is not `facing`, takes no points of depth and gives no bound on height."""
        super().__init__()
        cells = (GLIMPSE >> len(config.widths) - 1) ** 2
        self.channels = GLIMPSE_CHANNELS if facing else GLIMPSE_CHANNELS - 2
        self.net = UNet(config.widths, 2, self.channels, config.blocks)
        self.summary = mlp(cells * config.widths[-1], 96, 4 + facing)
        self.texture = nn.Sequential(nn.Conv2d(3, 24, 2, 2), nn.ReLU(), nn.Conv2d(24, 24, 1), nn.ReLU())
        self.describe = mlp(48, 64, config.descriptor)

    def forward(self, glimpses: Tensor) -> Reading:
        channels = torch.arange(self.channels, device=glimpses.device)[:, None, None]
        colors = ((channels % PLANE_CHANNELS < 3) & (channels < TOP.stop)).float()
        centred = glimpses * (1 + 3 * colors) - 2 * colors
        levels = self.net.descend(centred)
        footprints = 2 * self.net.ascend(levels).float()
        summary = self.summary(levels[-1].flatten(1)).float()
        (rise, log_error, real, round_), spare = summary[:, :4].unbind(1), F.softplus(summary[:, -1] - 1)
        # Pooled over all that shows, and over the top alone, so that no turn changes it.
        own = glimpses[:, _OWN]
        regions = F.avg_pool2d(torch.stack([own, own * footprints[:, 1].detach().sigmoid()], 1), 2).flatten(2)
        pooled = regions @ self.texture(centred[:, TOP]).flatten(2).transpose(1, 2)
        descriptors = self.describe((pooled / (regions.sum(2, keepdim=True) + 0.1)).flatten(1)).float()
        return Reading(footprints, 0.5 * rise, log_error - 4, real + 2, round_, spare, descriptors)

    def loss(self, glimpses: Tensor, footprints: Tensor, truth: Tensor) -> dict[str, Tensor]:
        """Rows 2i and 2i + 1 show one object. `truth` is (B, 4): rise, its weight, real and round."""
        with fast_arithmetic(glimpses.device):
            read = self(glimpses)
        rise, rise_weight, real, round_ = truth.unbind(1)
        edge = footprints.diff(dim=2).abs().sum((2, 3)) + footprints.diff(dim=3).abs().sum((2, 3)) + 10
        wrong = F.binary_cross_entropy_with_logits(read.footprints, footprints, reduction="none")
        wrong = (wrong * (1 + THIN_WEIGHT * thin_parts(footprints, 7))).sum((2, 3))
        astray = (read.footprints.sigmoid() - footprints).abs().sum((2, 3)) / edge  # pixels
        error = (astray[:, 0].detach() + 0.01) / (GLIMPSE / 2)
        short = rise - read.rise.detach() - read.spare
        first, second = read.descriptors[::2], read.descriptors[1::2]
        apart = ((first[:, None] - second).square().sum(2) + 1e-4).sqrt()
        pairs, same = real[::2, None] * real[1::2], torch.eye(len(first), device=real.device)
        return {
            # The root keeps the few hopeless glimpses from drowning the precision of the rest.
            "footprint": 2 * (((wrong / edge + 0.05).sqrt() + 0.3 * astray) * real[:, None]).mean(),
            "height": 4
            * (F.smooth_l1_loss(read.rise, rise, reduction="none", beta=0.03) * rise_weight).mean(),
            "ceiling": 4 * (torch.maximum(CEILING * short, (CEILING - 1) * short) * real).mean(),
            "error": 0.1 * ((read.log_error - error.log()).abs() * real).mean(),
            "real": 0.5 * F.binary_cross_entropy_with_logits(read.real, real),
            "round": 0.3
            * (F.binary_cross_entropy_with_logits(read.round, round_, reduction="none") * real).mean(),
            "descriptor": (apart * same * pairs).sum() / len(first) * 0.5
            + 1.5 * ((1 - apart).relu().square() * (1 - same) * pairs).mean(),
        }
