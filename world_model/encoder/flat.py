"""The encoder of a flat model, whose masks are top faces and serve as footprints.

It learns from pushes' frames.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from slotpush.world_model.slots import SlotConfig, SlotEncoder

FOREIGN = 255  # the label of a pixel that shows neither the table nor an object
FOREIGN_WEIGHT = 2.0


class FlatSegmenter(SlotEncoder):
    def __init__(self, config: SlotConfig) -> None:
        super().__init__(config, outputs=4)

    def see(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Images (B, 3, H, W) -> masks (B, K, H, W), and how likely each pixel is foreign (B, H, W)."""
        out = self._outputs(images)
        return self._compete(*self._read(out)), out[:, 3].sigmoid()

    def loss(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        with fast_arithmetic(images.device):
            out = self._outputs(images)
        foreign = labels == FOREIGN
        target = F.adaptive_avg_pool2d(foreign.float(), (images.shape[2], images.shape[3]))
        return self._losses(*self._read(out), labels * ~foreign) | {
            "foreign": FOREIGN_WEIGHT * F.binary_cross_entropy_with_logits(out[:, 3], target)
        }


def fast_arithmetic(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device))


def has_fast_bf16(device: torch.device) -> bool:
    """Where bfloat16 is native it halves a step; where it is emulated it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
