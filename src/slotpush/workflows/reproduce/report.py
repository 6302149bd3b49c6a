"""The table and the figures of a reproduction."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from slotpush.core.formats.files import written_aside

Row = dict[str, Any]

# Heading, key, factor and decimals.
COLUMNS = (
    ("H@1 1", "hits_1", 100, 1),
    ("H@1 5", "hits_5", 100, 1),
    ("H@1 10", "hits_10", 100, 1),
    ("MRR 1", "mrr_1", 100, 1),
    ("MRR 5", "mrr_5", 100, 2),
    ("MRR 10", "mrr_10", 100, 1),
    ("Seen 5", "seen_mrr_5", 100, 2),
    ("Gap 5", "gap_mrr_5", 100, 2),
    ("Free", "free", 100, 1),
    ("Wall", "blocked_by_wall", 100, 1),
    ("Object", "blocked_by_object", 100, 1),
    ("Binding", "binding", 100, 1),
    ("EE", "equivariance_error", 1, 4),
    ("Train s", "train_seconds", 1, 0),
    ("Step ms", "step_ms", 1, 0),
    ("Peak MB", "peak_mb", 1, 1),
)
LEGEND = (
    "Scores are per cent, on unseen scenes, after 1, 5 or 10 steps. Seen 5 and Gap 5 are of the 5-step MRR.\n"
    "Free, Wall and Object: single moves predicted rightly, by what blocks them. Times are CPU times."
)
PANELS = (
    ("mrr_5", "5-step MRR, unseen scenes", "linear"),
    ("step_ms", "Training step (CPU ms)", "log"),
    ("peak_mb", "Peak memory of a step (MB)", "log"),
)


def table(rows: Sequence[Row]) -> str:
    """A Markdown table whose columns also line up as plain text, and the rows' notes."""
    lines = [["N", "Model", *(column[0] for column in COLUMNS)]]
    for row in rows:
        numbers = [_number(row.get(key), factor, decimals) for _, key, factor, decimals in COLUMNS]
        lines.append([str(row["library_size"]), row["model"], *numbers])
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    body = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
    notes = dict.fromkeys(note for row in rows for note in row["notes"])
    return "\n".join([body, "", LEGEND, *notes])


def draw_scaling(rows: Sequence[Row], title: str, path: Path) -> None:
    """MRR and cost against the library size."""
    figure = Figure((11, 3.3), layout="constrained")
    panels = figure.subplots(1, len(PANELS))
    sizes = sorted({row["library_size"] for row in rows})
    for panel, (key, label, scale) in zip(panels, PANELS, strict=True):
        for index, model in enumerate(dict.fromkeys(row["model"] for row in rows)):
            points = [(row["library_size"], row[key]) for row in rows if row["model"] == model and key in row]
            if points:
                # Open markers of different shapes, because the good models' lines lie on each other.
                style = f"C{index}{'os^vDP<>x+*hX'[index]}-"
                panel.plot(*zip(*points, strict=True), style, fillstyle="none", linewidth=1, label=model)
        panel.set(xlabel="Library size N", ylabel=label, yscale=scale, xticks=sizes)
        if scale == "log":
            panel.set_ylim(bottom=min(1, panel.get_ylim()[0]))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(title)
    _save(figure, path)


def draw_binding(
    image: np.ndarray, slots: np.ndarray, ids: Sequence[int], binding: np.ndarray, title: str, path: Path
) -> None:
    """The paper's figure: a frame with its `slots` (K, 2) in pixels, and M (K + 1, N) as a heat map."""
    figure = Figure((9, 2.6), layout="constrained")
    scene, matrix = figure.subplots(1, 2, width_ratios=(1, 3))
    scene.imshow(image)
    scene.set_axis_off()
    for slot, (x, y) in enumerate(slots):
        box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.5}
        scene.text(x, y, str(slot), ha="center", va="center", fontsize=7, bbox=box)
    figure.colorbar(matrix.imshow(binding, vmin=0, vmax=1, aspect="auto"), label="M")
    matrix.set_yticks(range(len(binding)), [*(f"slot {k}" for k in range(len(slots))), "background"])
    matrix.set_xticks(ids)
    matrix.set(xlabel="Library id (those in the scene are marked)", title=title)
    _save(figure, path)


def _number(value: float | None, factor: float, decimals: int) -> str:
    # Adding zero turns a rounded -0.0 into 0.0.
    return "-" if value is None else f"{round(value * factor, decimals) + 0.0:.{decimals}f}"


def _save(figure: Figure, path: Path) -> None:
    with written_aside(path) as aside:
        figure.savefig(aside, format="png", dpi=90)
