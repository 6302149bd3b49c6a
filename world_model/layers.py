"""The plain networks that the model's parts are built from."""

from collections.abc import Mapping
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def mlp(*sizes: int) -> nn.Sequential:
    """Linear layers of these sizes, with an activation between each two."""
    layers = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


def _cells(maps: Tensor, side: int) -> list[Tensor]:
    """On a CPU, arithmetic on these slices is several times faster than torch's pooling."""
    return [maps[..., row::side, column::side] for row in range(side) for column in range(side)]


def cell_means(flags: Tensor, side: int) -> Tensor:
    """The share of each square cell of booleans (..., H, W) that is true."""
    return reduce(torch.add, _cells(flags.to(torch.uint8), side)) / side**2


def cell_maxima(maps: Tensor, side: int) -> Tensor:
    return reduce(torch.maximum, _cells(maps, side))


def dilated(maps: Tensor, side: int) -> Tensor:
    """The greatest value in a square of this odd side about each pixel of maps (..., H, W), from -1 up."""
    padded, (height, width) = F.pad(maps, (side // 2,) * 4, value=-1), maps.shape[-2:]
    across = reduce(torch.maximum, (padded[..., i : i + width] for i in range(side)))
    return reduce(torch.maximum, (across[..., i : i + height, :] for i in range(side)))


def thin_parts(masks: Tensor, side: int) -> Tensor:
    """What a square of this odd side cannot cover inside masks (..., H, W): a handle, a prong or a wire."""
    return (masks - dilated(-dilated(-masks, side), side)).relu()


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
    nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
    return conv


def _doubled(maps: Tensor) -> Tensor:
    """In bfloat16, the inductor of torch 2.13 loses `interpolate`'s gradient, so it is given a plain copy."""
    if not torch.compiler.is_compiling() or torch.compiler.is_exporting():
        return F.interpolate(maps, scale_factor=2.0)
    return maps[:, :, :, None, :, None].expand(-1, -1, -1, 2, -1, 2).flatten(4).flatten(2, 3)


class Residual(nn.Sequential):
    """Two convolutions, added to their input. The second's weights start at zero, so depth costs no steps."""

    def __init__(self, width: int) -> None:
        last = _conv(width, width)
        nn.init.zeros_(last.weight)
        super().__init__(_conv(width, width), nn.ReLU(True), last)

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class UNet(nn.Module):
    """(B, inputs, H, W) -> (B, outputs, H, W). Each further width halves the image, which must divide evenly.

    It has no normalisation layers, so a crop, a whole image and any batch give a pixel the same answer.
    Its two coarsest levels, where depth is cheap, have this many residual `blocks` each.
    """

    def __init__(self, widths: tuple[int, ...], outputs: int, inputs: int = 3, blocks: int = 0) -> None:
        super().__init__()
        self.stem = _conv(inputs, widths[0])
        self.down = nn.ModuleList(
            nn.Sequential(_conv(a, b, 2), nn.ReLU(True), _conv(b, b), nn.ReLU(True))
            for a, b in pairwise(widths)
        )
        self.deep = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(blocks * (level >= len(widths) - 3))))
            for level, width in enumerate(widths[1:])
        )
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.merge = nn.ModuleList(_conv(a, a) for a in widths[:-1])
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, images: Tensor, joined: Mapping[int, Tensor] | None = None) -> Tensor:
        return self.ascend(self.descend(images, joined))

    def descend(self, images: Tensor, joined: Mapping[int, Tensor] | None = None) -> list[Tensor]:
        """Each level's features. Those in `joined` are added at their levels."""
        levels = [self.stem(images.contiguous(memory_format=torch.channels_last)).relu_()]
        for level, (down, deep) in enumerate(zip(self.down, self.deep, strict=True), 1):
            features = down(levels[-1])
            levels.append(deep(features + joined[level] if joined and level in joined else features))
        return levels

    def ascend(self, levels: list[Tensor]) -> Tensor:
        features = levels[-1]
        for level in reversed(range(len(levels) - 1)):
            coarse = _doubled(self.narrow[level](features))
            features = self.merge[level](levels[level] + coarse).relu_()
        return self.head(features)
