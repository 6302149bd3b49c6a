"""The plain networks that the model's parts are built from."""

from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def mlp(*sizes: int) -> nn.Sequential:
    """Linear layers of these sizes, with an activation between each two."""
    layers = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


def thin_parts(masks: Tensor, side: int) -> Tensor:
    """What a square of this odd side cannot cover inside masks (..., H, W): a handle, a prong or a wire."""

    def grown(maps: Tensor) -> Tensor:
        padded = F.pad(maps, (side // 2,) * 4, value=-1)
        return padded.unfold(-1, side, 1).amax(-1).unfold(-2, side, 1).amax(-1)

    return (masks - grown(-grown(-masks))).relu()


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
    nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
    return conv


def _doubled(maps: Tensor) -> Tensor:
    """In bfloat16, the inductor of torch 2.13 loses `interpolate`'s gradient, so it is given a plain copy."""
    if not torch.compiler.is_compiling() or torch.compiler.is_exporting():
        return F.interpolate(maps, scale_factor=2.0)
    return maps[:, :, :, None, :, None].expand(-1, -1, -1, 2, -1, 2).flatten(4).flatten(2, 3)


class UNet(nn.Module):
    """(B, inputs, H, W) -> (B, outputs, H, W). Each further width halves the image, which must divide evenly.

    It has no normalisation layers, so a crop, a whole image and any batch give a pixel the same answer.
    """

    def __init__(self, widths: tuple[int, ...], outputs: int, inputs: int = 3) -> None:
        super().__init__()
        self.stem = _conv(inputs, widths[0])
        self.down = nn.ModuleList(
            nn.Sequential(_conv(a, b, 2), nn.ReLU(True), _conv(b, b), nn.ReLU(True))
            for a, b in pairwise(widths)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.merge = nn.ModuleList(_conv(a, a) for a in widths[:-1])
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, images: Tensor, joined: Mapping[int, Tensor] | None = None) -> Tensor:
        return self.ascend(self.descend(images, joined))

    def descend(self, images: Tensor, joined: Mapping[int, Tensor] | None = None) -> list[Tensor]:
        """Each level's features. Those in `joined` are added at their levels."""
        levels = [self.stem(images.contiguous(memory_format=torch.channels_last)).relu_()]
        for level, down in enumerate(self.down, 1):
            features = down(levels[-1])
            levels.append(features + joined[level] if joined and level in joined else features)
        return levels

    def ascend(self, levels: list[Tensor]) -> Tensor:
        features = levels[-1]
        for level in reversed(range(len(levels) - 1)):
            coarse = _doubled(self.narrow[level](features))
            features = self.merge[level](levels[level] + coarse).relu_()
        return self.head(features)
