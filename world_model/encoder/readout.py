"""Glimpses become slots in the table's frame. Nothing here is learned."""

import torch
from torch import Tensor, nn

from slotpush.core.encoding.inputs import CALIBRATED, GLIMPSE, HEIGHTS
from slotpush.core.encoding.slot_layout import COLOR, PRESENT, SIZE, SlotLayout
from slotpush.world_model.encoder.glimpse import TOP, Reading
from slotpush.world_model.encoder.slot_state import SlotState, harmonics, turned
from slotpush.world_model.slots import pixel_grid

SHARPNESS = 1.5  # a hedged edge would count as part of the shape
PLAIN = 0.08  # a stronger harmonic than this is a real notch or corner
PATTERN_RINGS = (0.15, 0.35, 0.55)  # in halves of the window
PATTERN_ORDERS = 5


def pooled(read: Reading, views: int) -> Reading:
    """The mean of each window's `views` readings, of which every second is mirrored."""
    maps = read.footprints.unflatten(0, (-1, views))
    mirrored = (torch.arange(views, device=maps.device) % 2 == 1)[:, None, None, None]
    maps = torch.where(mirrored, maps.flip(4), maps).mean(1)
    return Reading(maps, *(field.unflatten(0, (-1, views)).mean(1) for field in read[1:]))


class Readout(nn.Module):
    places: Tensor
    basis: Tensor

    def __init__(self, layout: SlotLayout) -> None:
        super().__init__()
        self.layout, self.state = layout, SlotState(layout, span=2.0)
        places = ((pixel_grid(GLIMPSE, GLIMPSE, torch.device("cpu")) + 0.5) / GLIMPSE * 2 - 1).flatten(1)
        x, y = places[0], -places[1]
        bands = torch.exp(-0.5 * ((torch.hypot(x, y) - torch.tensor(PATTERN_RINGS)[:, None]) / 0.1) ** 2)
        phase = torch.arange(PATTERN_ORDERS)[:, None] * torch.atan2(y, x)
        basis = (
            torch.stack([phase.cos(), phase.sin()])[:, None] * (bands / bands.sum(1, keepdim=True))[:, None]
        )
        self.register_buffer("places", torch.stack([x, y], 1), persistent=False)
        self.register_buffer("basis", basis.flatten(0, 2).T.contiguous(), persistent=False)

    def _as_top(self, places: Tensor, maps: Tensor) -> Tensor:
        """A map of the table (K, GLIMPSE, GLIMPSE), shifted as the top in `maps` is from the footprint."""
        flat = maps.flatten(2)
        centres = flat @ self.places / (flat.sum(2, keepdim=True) + 1e-3)
        right, up = (GLIMPSE / 2 * (centres[:, 1] - centres[:, 0]))[..., None, None].unbind(1)
        steps = torch.arange(GLIMPSE, device=maps.device)
        rows, columns = ((1 - (steps[:, None] - steps + by).abs()).relu() for by in (up, right))
        return rows @ places @ columns

    def forward(
        self, read: Reading, glimpses: Tensor, windows: Tensor, certain: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """Windows (K, 5) are x, y, turn, half and height -> slots, shapes, offsets, heights, errors
        and patterns.

        The footprint says where an object is. Its shape is taken from the top, which an error of height
        shifts but does not blur; `offsets` lead from the one to the other. Both take in what
        is `certain` (K, GLIMPSE, GLIMPSE) to be part of the footprint.
        """
        maps = ((SHARPNESS * read.footprints).sigmoid() - 0.1).mul(1.25).clamp(0, 1)
        if certain is not None:
            maps = torch.maximum(maps, torch.stack([certain, self._as_top(certain, maps)], 1))
        # With no parallax, nothing is hidden where the table shows. A notch there is not to be filled in.
        covered = (6 * glimpses[:, TOP.stop : TOP.stop + 2].sum(1) + glimpses[:, CALIBRATED]).clamp(max=1)
        top = maps[:, 1:] * covered[:, None]
        local, flat = self.state(top, glimpses[:, TOP])[:, 0], maps.flatten(2)
        # Both maps fill such a notch in alike, so it leaves the step between them as it is.
        centres = (flat @ self.places + 1e-3 * local[:, None, :2]) / (flat.sum(2, keepdim=True) + 1e-3)
        offset = centres[:, 0] - centres[:, 1]
        turn, half = windows[:, 2], windows[:, 3:4]

        def to_table(x: Tensor, y: Tensor) -> Tensor:
            cos, sin = turn.cos()[:, None], turn.sin()[:, None]
            return torch.cat([cos * x - sin * y, sin * x + cos * y], 1) * half

        spectra = harmonics(local, self.layout)
        # A guess at a round object's hidden side shows in the low orders. The high ones tell a hexagon.
        orders = torch.arange(spectra.shape[3])
        plain = spectra[..., 1:].square().sum((1, 2)).amax(1) < PLAIN**2
        kept = ~((read.round > 0) & plain)[:, None, None, None] | (orders == 0) | (orders > 4)
        spectra = spectra * kept
        fields = [
            windows[:, :2] + to_table(*(local[:, :2] + offset).chunk(2, 1)),
            local[:, 2 : PRESENT + 1],
            local[:, SIZE, None] * half,
            local[:, COLOR],
            turned(spectra, turn).flatten(1),
            to_table(*local[:, self.layout.outline].chunk(2, 1)),
        ]
        colors = (glimpses[:, TOP] - local[:, COLOR, None, None]) * top.square()
        pattern = (
            (colors.flatten(2) @ self.basis)
            .unflatten(2, (2, -1, PATTERN_ORDERS))
            .transpose(1, 2)
            .flatten(2, 3)
        )
        return (
            torch.cat(fields, 1),
            top[:, 0],
            to_table(*offset.chunk(2, 1)),
            (windows[:, 4] + read.rise * half[:, 0]).clamp(*HEIGHTS),
            read.log_error.exp() * half[:, 0],
            turned(pattern, turn),
        )
