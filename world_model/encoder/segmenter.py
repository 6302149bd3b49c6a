"""The encoder's first half: which pixels show which object, how tall it is, and what is an arm or a hand."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.encoding.backbone import FEATURES
from slotpush.core.encoding.inputs import GEOMETRY
from slotpush.core.formats.stills import ARM, JUNK
from slotpush.world_model.encoder.flat import FOREIGN_WEIGHT, fast_arithmetic
from slotpush.world_model.slots import SlotConfig, SlotEncoder

CONFIG = SlotConfig(slots=40, widths=(16, 32, 64, 96, 128), min_area=6.0)
FEATURE_LEVEL = 3  # of the U-Net, whose pixels are the backbone's patches
TYPICAL_AREA = 200  # pixels; an object's pixels count for less as it grows past this


class Segmenter(SlotEncoder):
    def __init__(self, config: SlotConfig, pretrained: bool) -> None:
        """`pretrained` says that a frozen backbone's features come with each image."""
        super().__init__(config, outputs=7, inputs=3 + GEOMETRY)
        self.adapter = None
        if pretrained:
            last = nn.Conv2d(128, config.widths[FEATURE_LEVEL], 1)
            nn.init.zeros_(last.weight)
            self.adapter = nn.Sequential(nn.Conv2d(FEATURES, 128, 1), nn.ReLU(), last)

    def maps(self, images: Tensor, geometry: Tensor, features: Tensor | None = None) -> Tensor:
        """Images (B, 3, H, W) in [0, 1], their geometry, and features (B, C, H / 8, W / 8) -> (B, 7, H, W).

        The maps are the coverage's logit, the vote's two axes, the logits of `foreign` and of `no robot`, the
        object's height, and the log of how far off the vote is expected to be.
        """
        joined = (
            None if self.adapter is None or features is None else {FEATURE_LEVEL: self.adapter(features / 2)}
        )
        return self.backbone(torch.cat([(images - 0.5) * 4, geometry], 1), joined).float()

    def supervised_loss(
        self, images: Tensor, geometry: Tensor, features: Tensor | None, labels: Tensor, heights: Tensor
    ) -> dict[str, Tensor]:
        """`labels` is (B, 2H, 2W), and `heights` (B, 256) has each label's."""
        with fast_arithmetic(images.device):
            out = self.maps(images, geometry, features)
        logits, votes = self._read(out)
        coverage, miss, owner, sizes = self._targets(votes, labels * (labels < JUNK))
        weights = coverage.flatten(1) * (TYPICAL_AREA / (sizes + 0.25 * TYPICAL_AREA)).sqrt()
        area = coverage.sum().clamp(min=1) + 0.03 * coverage.numel()
        foreign = F.avg_pool2d(
            torch.stack([labels >= JUNK, (labels >= JUNK) & (labels != ARM)], 1).float(), 2
        )
        wrong = F.binary_cross_entropy_with_logits(logits, coverage, reduction="none").flatten(1)
        return {
            "coverage": 2
            * (wrong * (1 - coverage.flatten(1) + weights.maximum(coverage.flatten(1)))).sum()
            / area,
            "votes": 0.5 * ((miss + 1).sqrt() * 2 * weights).sum() / area,
            "scatter": 0.1 * ((out[:, 6].flatten(1) - miss.detach().log()).abs() * weights).sum() / area,
            "heights": 0.5 * ((out[:, 5].flatten(1) - heights.gather(1, owner)).abs() * weights).sum() / area,
            "foreign": 4 * FOREIGN_WEIGHT * F.binary_cross_entropy_with_logits(out[:, 3:5], foreign),
        }
