"""Slots for the grid worlds: the shared slot encoder, trained with no labels, and what its masks tell.

Axes: B frames, K slots.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.schedule import Schedule
from slotpush.world_model.data.pseudo_masks import pseudo_masks
from slotpush.world_model.slots import SlotConfig, SlotEncoder, pixel_grid
from slotpush.world_model.training.trainer import fit

Images = NDArray[np.uint8]
Draw = Callable[[Tensor], Tensor]  # boards -> images (B, 3, H, W) in [0, 1]

SIDE = 25  # pixels a side of the image that the encoder sees; an evaluation encodes a quarter million
UNIT = 5.0  # pixels of that image in one unit of position
OUTLINE = (-1.5, 0.0, 1.5)  # where a mask is sampled around its centre, in those pixels
APPEARANCE_SIZE = 3 + 1 + len(OUTLINE) ** 2  # colour, area and outline
BLANK = -1.0  # each number of the appearance of a slot that shows nothing
THUMBNAIL = 10  # pixels a side, as in the paper's feature map


@dataclass(frozen=True)
class Frames:
    """Encoded frames. Any leading axes may stand in place of B."""

    position: Tensor  # (B, K, 2): x and y from the image's centre
    appearance: Tensor  # (B, K, APPEARANCE_SIZE)
    present: Tensor  # (B, K)
    thumbnail: Tensor  # (B, 3 x THUMBNAIL^2) uint8, for the model that extracts no objects
    boards: (
        Tensor  # (B, any): what a `Draw` needs to give these frames' images again, which would not fit memory
    )

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.position, self.appearance, self.present, self.thumbnail, self.boards))

    def __getitem__(self, index: int | slice | Tensor | tuple[int | slice | Tensor, ...]) -> "Frames":
        return Frames(*(field[index] for field in self))

    def grouped(self, *shape: int) -> "Frames":
        return Frames(*(field.unflatten(0, shape) for field in self))

    @staticmethod
    def join(parts: Sequence["Frames"]) -> "Frames":
        return Frames(*(torch.cat(fields) for fields in zip(*parts, strict=True)))


class GridEncoder(SlotEncoder):
    """The slot encoder at its smallest. The image gives the coverage, and a position embedding the votes.

    On a grid, a pixel's place says where the centre of its object lies. Votes read from the image do worse:
    objects fill their cells and touch, and two triangles base to base have centroids too close to part.
    """

    def __init__(self, slots: int) -> None:
        super().__init__(SlotConfig(slots, widths=(8,), rounds=1, spread=0.7, separation=1, min_area=2.0))
        self.embedding = nn.Parameter(torch.zeros(2, SIDE, SIDE))

    def fields(self, images: Tensor) -> tuple[Tensor, Tensor]:
        logits, votes = super().fields(images)
        return logits, (pixel_grid(SIDE, SIDE, images.device) + self.embedding * UNIT).expand_as(votes)


def train_encoder(
    encoder: SlotEncoder,
    draw: Callable[[int, np.random.Generator], Images],
    schedule: Schedule,
    folder: Path,
    seed: int,
) -> float:
    """Fit to pseudo-masks of the images that `draw(count, rng)` gives. Return the CPU seconds spent."""

    def losses(step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        images = draw(schedule.batch_size, rng)
        labels = torch.from_numpy(np.stack([pseudo_masks(image) for image in images]))
        return encoder.loss(_pixels(images), labels)

    return fit(encoder, losses, schedule, folder=folder, name="slots", seed=seed)


@torch.no_grad()
def encode(encoder: SlotEncoder, images: Images, boards: Tensor) -> Frames:
    """Square RGB images (B, H, H, 3) -> each slot's centroid, mean colour, area and outline."""
    pixels = _pixels(images)
    masks = encoder(pixels)
    flat = masks.flatten(2)
    area = flat.sum(2, keepdim=True)
    centre = flat @ pixel_grid(SIDE, SIDE, masks.device).flatten(1).T / area.clamp(min=1e-3)
    colour = flat @ pixels.flatten(2).transpose(1, 2) / area.clamp(min=1e-3)
    places = centre.view(-1, 1, 1, 2) + torch.cartesian_prod(*[torch.tensor(OUTLINE)] * 2)
    outline = F.grid_sample(masks.view(-1, 1, SIDE, SIDE), places * 2 / (SIDE - 1) - 1, align_corners=True)
    appearance = torch.cat([2 * colour, area / UNIT**2, outline.view(*area.shape[:2], -1)], 2)
    thumbnail = _resized(images, THUMBNAIL).flatten(1)
    return Frames((centre - (SIDE - 1) / 2) / UNIT, 2 * appearance - 1, area[..., 0] > 0, thumbnail, boards)


def _pixels(images: Images) -> Tensor:
    return _resized(images, SIDE).permute(0, 3, 1, 2) / 255


def _resized(images: Images, side: int) -> Tensor:
    # One call on the images stacked into a column: each covers whole rows, so none bleeds into the next.
    column = images.reshape(-1, *images.shape[2:])
    small = cv2.resize(column, (side, side * len(images)), interpolation=cv2.INTER_AREA)
    return torch.from_numpy(small).view(len(images), side, side, 3)
