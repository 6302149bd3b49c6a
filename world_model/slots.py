"""Object extraction: an image becomes an unordered set of soft masks, one for each slot.

Slot Attention from random or learned queries needs hours to find small objects. Here every pixel
says whether it shows an object and votes for that object's centre. Slots start at the peaks of the
votes and then compete for pixels, with the softmax over slots, as in Slot Attention.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.world_model.layers import UNet, cell_maxima, cell_means

VOTE_SCALE = 8.0  # pixels for one unit of the network's output, so that its outputs stay near one
FAINT = 0.05  # coverage below this is noise, which over a whole image would outweigh an object


@dataclass(frozen=True)
class SlotConfig:
    """Lengths are in pixels of the image that the encoder is given."""

    slots: int = 12
    widths: tuple[int, ...] = (16, 32, 64, 96)
    blocks: int = 0  # residual, at each of the two coarsest levels
    rounds: int = 2
    spread: float = 1.5  # how far one object's votes scatter
    separation: int = 3  # peaks no farther apart than this are one object
    min_area: float = 9.0  # a slot with fewer pixels is empty


def pixel_grid(height: int, width: int, device: torch.device) -> Tensor:
    """(2, H, W): each pixel's column and row."""
    rows, columns = torch.arange(height, device=device), torch.arange(width, device=device)
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy")).float()


class SlotEncoder(nn.Module):
    def __init__(self, config: SlotConfig, outputs: int = 3, inputs: int = 3) -> None:
        super().__init__()
        self.config = config
        self.backbone = UNet(config.widths, outputs, inputs, config.blocks)

    def fields(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Images (B, 3, H, W) in [0, 1] -> coverage logits (B, H, W) and votes (B, 2, H, W) in pixels."""
        return self._read(self._outputs(images))

    def _outputs(self, images: Tensor) -> Tensor:
        return self.backbone((images - 0.5) * 4).float()

    def _read(self, out: Tensor) -> tuple[Tensor, Tensor]:
        return out[:, 0], pixel_grid(out.shape[2], out.shape[3], out.device) + out[:, 1:3] * VOTE_SCALE

    def forward(self, images: Tensor) -> Tensor:
        """Images (B, 3, H, W) in [0, 1] -> masks (B, K, H, W). An empty slot's mask is all zero."""
        return self._compete(*self.fields(images))

    def _compete(self, logits: Tensor, votes: Tensor) -> Tensor:
        coverage = ((logits.sigmoid() - FAINT) / (1 - 2 * FAINT)).clamp(0, 1)
        centres, alive = self._seeds(coverage, votes)
        weights, ballots = coverage.flatten(1)[:, None], votes.flatten(2)
        variance = self.config.spread**2
        for _ in range(self.config.rounds):
            # -|vote - centre|^2 / 2, less the part that is the same for every slot.
            bias = torch.where(alive, -0.5 * centres.square().sum(2), -1e6)
            masks = ((centres @ ballots + bias[..., None]) / variance).softmax(1) * weights
            area = masks.sum(2)
            centres = masks @ ballots.transpose(1, 2) / area[..., None].clamp(min=1e-3)
            alive = alive & (area > self.config.min_area)
        return (masks * alive[..., None]).unflatten(2, logits.shape[1:])

    def _seeds(self, coverage: Tensor, votes: Tensor) -> tuple[Tensor, Tensor]:
        """The strongest peaks of the votes: their places (B, K, 2), and which hold enough votes (B, K)."""
        height, width = coverage.shape[1:]
        cells = votes[:, 1].round().clamp(0, height - 1) * width + votes[:, 0].round().clamp(0, width - 1)
        flat = coverage.flatten(1)
        tally = torch.zeros_like(flat).scatter_add(1, cells.flatten(1).long(), flat)
        taps = tally.new_tensor([0.4, 0.8, 1.0, 0.8, 0.4])
        density = F.conv2d(tally.view(-1, 1, height, width), torch.outer(taps, taps)[None, None], padding=2)
        # A slight ramp breaks ties, which would put two slots on one object.
        density = density * (1 + torch.linspace(0, 0.05, height * width, device=flat.device).view(height, -1))
        reach = self.config.separation
        highest = F.max_pool2d(density, (2 * reach + 1, 1), 1, (reach, 0))
        highest = F.max_pool2d(highest, (1, 2 * reach + 1), 1, (0, reach))
        strength, index = (density * (density >= highest)).flatten(1).topk(self.config.slots)
        return torch.stack([index % width, index // width], 2).float(), strength > self.config.min_area

    def loss(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Fit the fields to label maps (B, sH, sW), where 0 is background and s is a whole number.

        Labels finer than the images teach coverage within a pixel, and so sub-pixel outlines.
        """
        return self._losses(*self.fields(images), labels)

    def _losses(self, logits: Tensor, votes: Tensor, labels: Tensor) -> dict[str, Tensor]:
        coverage, miss, *_ = self._targets(votes, labels)
        area = coverage.sum().clamp(min=1)
        return {
            "coverage": F.binary_cross_entropy_with_logits(logits, coverage, reduction="sum") / area,
            "votes": 0.25 * (miss * coverage.flatten(1)).sum() / area,
        }

    def _targets(self, votes: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The true coverage (B, H, W); and each pixel's miss, label and object's area, (B, H * W)."""
        scale = labels.shape[1] // votes.shape[2]
        coverage = cell_means(labels > 0, scale)
        places = (pixel_grid(labels.shape[1], labels.shape[2], labels.device) + 0.5) / scale - 0.5
        index = labels.flatten(1)[:, None].long().expand(-1, 3, -1)
        terms = torch.cat([places, torch.ones_like(places[:1])]).flatten(1).expand(len(labels), -1, -1)
        sums = terms.new_zeros(len(labels), 3, 256).scatter_add(2, index, terms)
        centres = sums[:, :2] / sums[:, 2:].clamp(min=1)
        owner = cell_maxima(labels, scale).flatten(1)[:, None].long().expand(-1, 2, -1)
        miss = (votes.flatten(2) - centres.gather(2, owner)).square().sum(1).add(0.01).sqrt()
        return coverage, miss, owner[:, 0], sums[:, 2].gather(1, owner[:, 0]) / scale**2
