"""The encoder's first half: which pixels show which object, how tall it is, and what is an arm or a hand."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.encoding.backbone import FEATURES
from slotpush.core.encoding.inputs import GEOMETRY
from slotpush.core.formats.stills import ARM, JUNK
from slotpush.world_model.layers import cell_maxima, cell_means, dilated, thin_parts
from slotpush.world_model.slots import SlotConfig, SlotEncoder

CONFIG = SlotConfig(slots=40, widths=(16, 32, 64, 96, 128), blocks=1, min_area=6.0)
TYPICAL_AREA = 200  # pixels; an object's pixels count for less as it grows past this
SEAM_WEIGHT, FOREIGN_WEIGHT, THIN_WEIGHT = 4.0, 10.0, 2.0
DETAIL, DETAIL_GAIN = 4, 8.0
DINO_FEATURES, DINO_LEVEL = 384, 3  # the backbone of a version 2 checkpoint


class Segmenter(SlotEncoder):
    halving: Tensor

    def __init__(self, config: SlotConfig, pretrained: bool, facing: bool = True) -> None:
        """`pretrained` says that a frozen backbone's features come with each image.

        One of version 2, which is not `facing`, has another backbone, sees no detail and gives no seams.
        """
        super().__init__(config, outputs=7 + facing, inputs=3 + GEOMETRY + DETAIL * facing)
        self.facing = facing
        colors = torch.eye(3)[..., None].expand(-1, -1, DETAIL) / DETAIL
        detail = DETAIL_GAIN * (torch.eye(DETAIL) - 1 / DETAIL)[:, None].expand(-1, 3, -1) / 3
        self.register_buffer("halving", torch.cat([colors, detail]).unflatten(2, (2, 2)) / 255, False)
        if pretrained and facing:
            # The U-Net's levels from 1 have the backbone's strides.
            self.adapters = nn.ModuleList(map(_adapter, FEATURES, (48, 96, 192), config.widths[1:]))
        elif pretrained:
            self.adapter = _adapter(DINO_FEATURES, 128, config.widths[DINO_LEVEL])

    def halve(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Bytes (B, 2H, 2W, 3) -> colours (B, 3, H, W) in [0, 1], and their detail (B, DETAIL, H, W).

        The detail is how much brighter each of four pixels is than their mean. A crack between two boxes is
        one pixel wide, and would be lost in the mean.
        """
        planes = F.conv2d(images.permute(0, 3, 1, 2).float(), self.halving, stride=2)
        return planes[:, :3], planes[:, 3:]

    def maps(
        self, colors: Tensor, detail: Tensor, geometry: Tensor, features: Sequence[Tensor] = ()
    ) -> Tensor:
        """A halved image, its geometry, and the backbone's features -> (B, 8, H, W).

        The maps are the coverage's logit, the vote's two axes, the logits of `foreign` and of `no robot`, the
        object's height, the log of the vote's expected miss, and the logit of a seam between two objects.
        """
        if self.facing:
            joined = {level + 1: self.adapters[level](given) for level, given in enumerate(features)}
        else:
            joined = {DINO_LEVEL: self.adapter(features[0] / 2)} if features else {}
        planes = [(colors - 0.5) * 4, geometry, *[detail] * self.facing]
        return self.backbone(torch.cat(planes, 1), joined).float()

    def supervised_loss(self, out: Tensor, labels: Tensor, heights: Tensor) -> dict[str, Tensor]:
        """Of the maps `out`. `labels` is (B, 2H, 2W), and `heights` (B, 256) has each label's."""
        # One split, since each slice would send back a gradient as large as the whole.
        fields, odd, tall, scatter, seam = out.contiguous().split([3, 2, 1, 1, 1], 1)
        logits, votes = self._read(fields)
        coverage, miss, owner, sizes = self._targets(votes, labels * (labels < JUNK))
        weights = coverage.flatten(1) * (TYPICAL_AREA / (sizes + 0.25 * TYPICAL_AREA)).sqrt()
        area = coverage.sum().clamp(min=1) + 0.03 * coverage.numel()
        foreign = cell_means(torch.stack([labels >= JUNK, (labels >= JUNK) & (labels != ARM)], 1), 2)
        wrong = F.binary_cross_entropy_with_logits(logits, coverage, reduction="none").flatten(1)
        wrong = wrong * (1 + THIN_WEIGHT * thin_parts(coverage, 3).flatten(1))
        seams = _seams(labels)
        missed = F.binary_cross_entropy_with_logits(seam[:, 0], seams, reduction="none")
        return {
            "seams": SEAM_WEIGHT * (missed * (coverage + seams).clamp(0.02, 1)).sum() / area,
            "coverage": 2
            * (wrong * (1 - coverage.flatten(1) + weights.maximum(coverage.flatten(1)))).sum()
            / area,
            "votes": 0.5 * ((miss + 1).sqrt() * 2 * weights).sum() / area,
            "scatter": 0.1 * ((scatter.flatten(1) - miss.detach().log()).abs() * weights).sum() / area,
            "heights": 0.5 * ((tall.flatten(1) - heights.gather(1, owner)).abs() * weights).sum() / area,
            "foreign": FOREIGN_WEIGHT * F.binary_cross_entropy_with_logits(odd, foreign),
        }


def _adapter(inputs: int, width: int, outputs: int) -> nn.Sequential:
    """It starts at zero, so that a trained segmenter can take it on."""
    last = nn.Conv2d(width, outputs, 1)
    nn.init.zeros_(last.weight)
    return nn.Sequential(nn.Conv2d(inputs, width, 1), nn.ReLU(), last)


def _seams(labels: Tensor) -> Tensor:
    """(B, H, W) from (B, 2H, 2W): 1 within about a pixel of two different things."""
    both = torch.stack([labels, (256 - labels.short()) * (labels > 0)], 1)
    highest, lowest = dilated(cell_maxima(both, 2), 3).unbind(1)
    return (highest + lowest > 256).float()
