"""Pictures of training, each saved beside the checkpoint and logged to TensorBoard."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from slotpush.core.formats.files import written_aside


def draw_masks(images: Tensor, masks: Tensor, path: Path, writer: SummaryWriter, step: int) -> None:
    """Images (B, 3, H, W) above their slots (B, K, H, W), one colour for each slot."""
    colors = colormaps["Set3"](np.arange(masks.shape[1]) % 12)[:, :3]
    rows = [images.permute(0, 2, 3, 1).numpy(), masks.permute(0, 2, 3, 1).numpy() @ colors]
    figure = Figure(figsize=(1.6 * len(images), 3.2))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(np.vstack([np.hstack(list(row)) for row in rows]).clip(0, 1))
    axes.axis("off")
    _publish(figure, path, writer, step)


def draw_binding(binding: Tensor, names: Sequence[str], path: Path, writer: SummaryWriter, step: int) -> None:
    """One scene's binding matrix, (K + 1, N)."""
    figure = Figure(figsize=(2 + 0.25 * len(names), 3.2), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(binding.numpy(), vmin=0, vmax=1, aspect="auto"), label="attention")
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7, parse_math=False)
    axes.set_yticks(range(len(binding)), [*(f"slot {k}" for k in range(len(binding) - 1)), "background"])
    _publish(figure, path, writer, step)


def _publish(figure: Figure, path: Path, writer: SummaryWriter, step: int) -> None:
    with written_aside(path) as aside:
        figure.savefig(aside, format="png")
    writer.add_figure(path.stem, figure, step, close=False)
