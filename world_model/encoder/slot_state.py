"""A slot's mask becomes its state: position, size, colour, circular harmonics and an outline.

Nothing here is learned. The harmonics turn with the object, so the model learns rotation with no pose
labels; the outline tells the transition where a pusher would meet it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.encoding.slot_layout import COLOR, SIZE, SlotLayout

# Each mask is resampled to a patch about its centroid, in units of its radius of gyration.
CELLS = 28
CELL = 0.2
RING_SPACING = 0.4
RING_WIDTH = 0.3
MIN_WAVELENGTH = 2.5 * CELL  # a finer harmonic would alias
MAX_CROSSINGS = 256
IDENTITY_ORDERS = 7
TYPICAL_SIZE = 0.025


class SlotState(nn.Module):
    centres: Tensor
    basis: Tensor

    def __init__(self, layout: SlotLayout, span: float) -> None:
        """`span` is the width in metres of the square that an image shows."""
        super().__init__()
        self.layout, self.span = layout, span
        centres = (torch.arange(CELLS) - (CELLS - 1) / 2) * CELL
        y, x = torch.meshgrid(centres, centres, indexing="ij")
        rings = RING_SPACING * torch.arange(1, layout.rings + 1)[:, None, None, None]
        orders = torch.arange(layout.orders)[:, None, None]
        band = torch.exp(-0.5 * ((torch.hypot(x, y) - rings) / RING_WIDTH) ** 2)
        band = band / band.sum((2, 3), keepdim=True) * (2 * torch.pi * rings >= MIN_WAVELENGTH * orders)
        # Near the centre a few square cells cannot follow a wave, and would give a disc four corners.
        band = band * (1 - torch.exp(-((2 * torch.pi * torch.hypot(x, y) / MIN_WAVELENGTH / orders) ** 4)))
        phase = orders * torch.atan2(y, x)
        basis = torch.stack([band * phase.cos(), band * phase.sin()]).flatten(3).flatten(0, 2).T
        self.register_buffer("centres", centres, persistent=False)
        self.register_buffer("basis", basis.contiguous(), persistent=False)

    def forward(self, masks: Tensor, images: Tensor) -> Tensor:
        """Masks (B, K, H, H) and their images (B, 3, H, H) -> slots (B, K, D)."""
        pixel = self.span / masks.shape[3]
        xs = (torch.arange(masks.shape[3], device=masks.device) + 0.5) * pixel - self.span / 2
        ys = -xs
        by_column, by_row = masks.sum(2), masks.sum(3)
        area = by_row.sum(2, keepdim=True)
        present, area = (area > 0).float(), area.clamp(min=1e-3)
        x, y = (by_column * xs).sum(2, keepdim=True) / area, (by_row * ys).sum(2, keepdim=True) / area
        moment = by_column * (xs - x).square() + by_row * (ys - y).square()
        size = (moment.sum(2, keepdim=True) / area).clamp(min=pixel**2).sqrt()
        # Edge pixels are part table, so the colour leans on the inside.
        inside = masks.flatten(2).square().square()
        color = inside @ images.flatten(2).transpose(1, 2) / inside.sum(2, keepdim=True).clamp(min=1e-3)
        patch = (
            self._resampler(ys, y, size, pixel) @ masks @ self._resampler(xs, x, size, pixel).transpose(2, 3)
        )
        fields = [x, y, torch.zeros_like(x), present, size, color, patch.flatten(2) @ self.basis]
        return torch.cat([*fields, self._outline(patch) * size], 2) * present

    def _resampler(self, pixels: Tensor, centre: Tensor, size: Tensor, pixel: float) -> Tensor:
        """(B, K, CELLS, H): the share that each pixel has in each cell, along one axis."""
        width = (CELL * size).clamp(min=pixel)[..., None]
        apart = ((centre + self.centres * size)[..., None] - pixels).abs()
        return ((width + pixel) / 2 - apart).clamp(0.0, pixel) / width

    def _outline(self, patch: Tensor) -> Tensor:
        """Evenly chosen points where the patch crosses one half: (B, K, 2P), every x and then every y."""
        level = F.pad(patch, (1, 1, 1, 1)) - 0.5
        here = torch.stack([level[..., :-1, :-1]] * 2, 2).flatten(2)
        there = torch.stack([level[..., :-1, 1:], level[..., 1:, :-1]], 2).flatten(2)
        crossing = (here > 0) != (there > 0)
        rank = torch.arange(here.shape[2], device=patch.device, dtype=patch.dtype)
        ordered = torch.where(crossing, rank, 1e6).topk(MAX_CROSSINGS, largest=False).indices
        count = crossing.float().sum(2, keepdim=True).clamp(max=MAX_CROSSINGS)
        shares = (torch.arange(self.layout.points, device=patch.device) + 0.4) / self.layout.points
        index = ordered.gather(2, (shares * count).long())
        here, there = here.gather(2, index), there.gather(2, index)
        along = here.abs() / (here - there).abs().clamp(min=1e-6)
        side = CELLS + 1
        upward = (index >= side * side).float()
        x, y = index % side + along * (1 - upward), index // side % side + along * upward
        return (torch.cat([x, y], 2) - side / 2) * CELL


def harmonics(slots: Tensor, layout: SlotLayout) -> Tensor:
    """(..., 2, rings, orders)"""
    return slots[..., layout.harmonics].unflatten(-1, (2, layout.rings, layout.orders))


def turned(spectra: Tensor, angle: Tensor) -> Tensor:
    """The harmonics (..., 2, rings, orders) of the same objects after turns of `angle` (...)."""
    phase = angle[..., None, None] * torch.arange(spectra.shape[-1], device=angle.device)
    (real, imaginary), cos, sin = spectra.unbind(-3), phase.cos(), phase.sin()
    return torch.stack([real * cos - imaginary * sin, real * sin + imaginary * cos], -3)


def appearance(slots: Tensor, layout: SlotLayout) -> Tensor:
    """What does not change when an object moves: colour, size, and the strength of each harmonic."""
    # A clamp, because the ONNX exporter drops the addition of so small a number.
    strength = harmonics(slots, layout)[..., :IDENTITY_ORDERS].square().sum(-3).clamp(min=1e-8).sqrt()
    size = (slots[..., SIZE, None].clamp(min=1e-3) / TYPICAL_SIZE).log()
    shape = torch.cat([strength[..., :1] - 0.5, 4 * strength[..., 1:]], -1).flatten(-2)
    return torch.cat([4 * slots[..., COLOR] - 2, 4 * size, 2 * shape], -1)


def appearance_size(layout: SlotLayout) -> int:
    return 4 + layout.rings * IDENTITY_ORDERS
