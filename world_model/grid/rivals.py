"""The encoders of the paper's own experiments. Both take images (B, 3, 50, 50) in [0, 1]."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.world_model.layers import mlp

SLOT_SIZE, ITERATIONS, MAP = 16, 3, 10  # the paper's
PATCH = 5  # pixels along one cell of that map
CHANNELS = 32
CELLS = 5  # along the board, and so along each of C-SWM's feature maps


class SlotAttention(nn.Module):
    """Locatello et al. (2020): slots start as noise, compete for features, and learn from pixel error."""

    places: Tensor

    def __init__(self, slots: int) -> None:
        super().__init__()
        self.slots = slots
        ramp = torch.cartesian_prod(*[torch.linspace(0, 1, MAP)] * 2)
        self.register_buffer("places", torch.cat([ramp, 1 - ramp], 1), persistent=False)
        self.features = nn.Sequential(
            nn.Conv2d(3, CHANNELS, PATCH, PATCH),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1),
            nn.ReLU(),
        )
        self.embed, self.broadcast = nn.Linear(4, CHANNELS), nn.Linear(4, 2 * CHANNELS)
        self.keys_and_values = nn.Sequential(nn.LayerNorm(CHANNELS), mlp(CHANNELS, CHANNELS, 2 * SLOT_SIZE))
        self.start = nn.Parameter(torch.stack([torch.zeros(SLOT_SIZE), torch.ones(SLOT_SIZE)]))
        self.query = nn.Sequential(nn.LayerNorm(SLOT_SIZE), nn.Linear(SLOT_SIZE, SLOT_SIZE, bias=False))
        self.update = nn.GRUCell(SLOT_SIZE, SLOT_SIZE)
        self.refine = nn.Sequential(nn.LayerNorm(SLOT_SIZE), mlp(SLOT_SIZE, 2 * CHANNELS, SLOT_SIZE))
        self.widen = nn.Linear(SLOT_SIZE, 2 * CHANNELS)
        self.decode = nn.Sequential(nn.ReLU(), mlp(2 * CHANNELS, 2 * CHANNELS, 3 * PATCH**2 + 1))

    def forward(self, images: Tensor) -> Tensor:
        """(B, slots, SLOT_SIZE). The noise is seeded by the images, so that a run repeats."""
        features = self.features(images).flatten(2).transpose(1, 2) + self.embed(self.places)
        keys, values = self.keys_and_values(features).chunk(2, 2)
        generator = torch.Generator().manual_seed(int(255 * images[..., ::PATCH, ::PATCH].sum()))
        noise = torch.randn(len(images), self.slots, SLOT_SIZE, generator=generator)
        slots = self.start[0] + self.start[1] * noise
        for _ in range(ITERATIONS):
            attention = (self.query(slots) @ keys.transpose(1, 2) / SLOT_SIZE**0.5).softmax(1) + 1e-8
            updates = attention / attention.sum(2, keepdim=True) @ values
            slots = self.update(updates.flatten(0, 1), slots.flatten(0, 1)).view(slots.shape)
            slots = slots + self.refine(slots)
        return slots

    def loss(self, images: Tensor) -> dict[str, Tensor]:
        """Each slot is broadcast over the map, and paints a patch and its weight in each cell."""
        painted = self.decode(self.widen(self(images))[:, :, None] + self.broadcast(self.places))
        picture = (painted[..., :1].softmax(1) * painted[..., 1:]).sum(1)
        patches = F.pixel_unshuffle(images, PATCH).flatten(2).transpose(1, 2)
        return {"pixels": 10 * F.mse_loss(picture, patches)}


class ConvolutionalEncoder(nn.Module):
    """C-SWM's (Kipf et al., 2020): a feature map for each slot, and one network from each map to a state."""

    def __init__(self, slots: int, width: int, state: int) -> None:
        super().__init__()
        cell = MAP * PATCH // CELLS
        self.maps = nn.Sequential(
            nn.Conv2d(3, CHANNELS, cell, cell),
            nn.BatchNorm2d(CHANNELS),
            nn.ReLU(),
            nn.Conv2d(CHANNELS, slots, 1),
            nn.Sigmoid(),
        )
        self.state = nn.Sequential(
            mlp(CELLS**2, width, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, state)
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.state(self.maps(images).flatten(2))
