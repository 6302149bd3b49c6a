"""Frames and their masks, streamed from shards. The supervision decides where the masks come from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from slotpush.core.camera.images import to_square
from slotpush.core.formats.dataset import open_shard
from slotpush.core.setup import Workspace
from slotpush.world_model.data.pseudo_masks import pseudo_masks

Frame = tuple[np.ndarray, np.ndarray]  # an image and its label map


@dataclass(frozen=True)
class Frames:
    shards: tuple[Path, ...]
    workspace: Workspace
    supervision: str

    @property
    def span(self) -> float:
        return max(self.workspace.width, self.workspace.height)

    def read(self, shard: Path, rows: Iterable[int]) -> Iterator[Frame]:
        """Square images and label maps."""
        with open_shard(shard) as file:
            yield from self._read(file, rows)

    def _read(self, file: Any, rows: Iterable[int]) -> Iterator[Frame]:
        """This is the only place where training reads a truth key."""
        images = file["image"]
        masks = file["truth/mask"] if self.supervision == "masks" else None
        for row in rows:
            image = to_square(images[row], self.workspace, self.span)
            yield (
                image,
                pseudo_masks(image) if masks is None else to_square(masks[row], self.workspace, self.span),
            )

    def draw(self, rng: np.random.Generator) -> Frame:
        with open_shard(self.shards[rng.integers(len(self.shards))]) as file:
            has_push = file["has_push"][:]
            # Masks from pixels join touching objects of one colour, and in a first frame none touch yet.
            usable = np.ones_like(has_push) if self.supervision == "masks" else ~np.roll(has_push, 1)
            return next(self._read(file, [rng.choice(np.flatnonzero(usable))]))


def shrink(images: np.ndarray | Tensor) -> Tensor:
    """Stored images (B, H, W, 3) -> the model's (B, 3, H / 2, W / 2), in [0, 1]."""
    stored = images if isinstance(images, Tensor) else torch.from_numpy(images)
    return F.avg_pool2d(stored.permute(0, 3, 1, 2).float(), 2) / 255


def soft_masks(labels: np.ndarray) -> Tensor:
    """A label map (H, W) -> the coverage of each object that shows in it, (K, H / 2, W / 2)."""
    rows, columns = labels.nonzero()
    found, slot = np.unique(labels[rows, columns], return_inverse=True)
    masks = np.zeros((len(found), labels.shape[0] // 2, labels.shape[1] // 2), np.float32)
    np.add.at(masks, (slot, rows // 2, columns // 2), np.float32(0.25))
    return torch.from_numpy(masks)
