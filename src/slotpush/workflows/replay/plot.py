"""Predicted against real motion."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from slotpush.core.formats.files import written_aside
from slotpush.core.geometry import rotate, wrap_angle
from slotpush.workflows.replay.rows import Rows

PLOT_FORMATS = (".png", ".pdf", ".svg")
_QUANTITIES = ("along the stroke (mm)", "to its left (mm)", "turn (deg)")
_COLORS = ("#2060c0", "#d07010", "#707070")


def plot_replay(rows: Rows, predictions: dict[str, np.ndarray], path: Path) -> None:
    """A column for each predictor, and a row for each part of the motion. Perfect is the diagonal."""
    figure = Figure(figsize=(3.4 * len(predictions), 10), layout="constrained")
    grid = figure.subplots(len(_QUANTITIES), len(predictions), sharex="row", sharey="row", squeeze=False)
    real = _along_stroke(rows, rows.motions)
    for column, (name, motions), color in zip(grid.T, predictions.items(), _COLORS, strict=False):
        errors, predicted = rows.errors(motions), _along_stroke(rows, motions)
        column[0].set_title(f"{name}\n{errors['position_error_mm']:.1f} mm, {errors['angle_error_deg']:.1f}°")
        for axes, quantity, x, y in zip(column, _QUANTITIES, real.T, predicted.T, strict=True):
            axes.axline((0, 0), slope=1, color="black", linewidth=0.6)
            axes.scatter(x, y, s=9, color=color, alpha=0.6, linewidths=0)
            axes.set(xlabel=f"Real: {quantity}", box_aspect=1)
    for axes, quantity in zip(grid[:, 0], _QUANTITIES, strict=True):
        limits = (*axes.get_xlim(), *axes.get_ylim())
        both = min(limits), max(limits)
        axes.set(xlim=both, ylim=both, ylabel=f"Predicted: {quantity}")
    figure.suptitle(f"Mean errors over {len(rows):,} logged pushes")
    with written_aside(path) as aside:
        figure.savefig(aside, format=path.suffix[1:].lower(), dpi=100)


def _along_stroke(rows: Rows, motions: np.ndarray) -> np.ndarray:
    dx, dy = (rows.pushes[:, 2:] - rows.pushes[:, :2]).T
    turn = wrap_angle(motions[:, 2], [part.symmetry for part in rows.parts])
    return np.column_stack([1000 * rotate(motions[:, :2], -np.arctan2(dy, dx)), np.degrees(turn)])
