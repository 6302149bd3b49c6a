"""The encoder of a version 1 checkpoint, whose masks are top faces and serve as footprints."""

from torch import Tensor

from slotpush.world_model.slots import SlotConfig, SlotEncoder


class FlatSegmenter(SlotEncoder):
    def __init__(self, config: SlotConfig) -> None:
        super().__init__(config, outputs=4)

    def see(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Images (B, 3, H, W) -> masks (B, K, H, W), and how likely each pixel is foreign (B, H, W)."""
        out = self._outputs(images)
        return self._compete(*self._read(out)), out[:, 3].sigmoid()
