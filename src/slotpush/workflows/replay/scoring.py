"""Predict each push of a robot's log with the learned model, beside PyBullet and no motion."""

import warnings
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from slotpush.core.errors import require
from slotpush.core.setup import Setup
from slotpush.core.tool import Tool
from slotpush.core.workspace import WORKSPACE_RANGE, Workspace
from slotpush.planner.model import Model
from slotpush.sim.objects.part import Part
from slotpush.sim.physics import Physics
from slotpush.sim.robots.rod import FloatingPusher
from slotpush.workflows.replay.plot import PLOT_FORMATS, plot_replay
from slotpush.workflows.replay.rows import MIRROR, Rows, load_rows
from slotpush.workflows.replay.views import Views, draw_all, predict, predict_adapting


def replay(
    log: Path,
    library: Path | None,
    pusher_radius: float,
    plot: Path,
    bundle: Path | None = None,
    adapt: bool = False,
) -> dict[str, Any]:
    """Write the plot, and return the mean errors: the model's, the baselines' and the model's by object.

    With `adapt`, each row is predicted with what the earlier ones have shown of its object.
    """
    require(plot.suffix.lower() in PLOT_FORMATS, f"--out must end in {', '.join(PLOT_FORMATS)}, not {plot}.")
    rows = load_rows(log, library, pusher_radius)
    model = Model.load(bundle, Setup())
    _warn_outside(model, rows)
    views = draw_all(model, rows)
    blind = predict(rows, views, lambda slots, pushes: model.step(slots, pushes, pusher_radius)[0])
    learned = _adapted(rows, views, model) if adapt else blind
    simulated, still = simulate(rows), np.zeros_like(learned)
    plot_replay(rows, {"Learned model": learned, "PyBullet": simulated, "No motion": still}, plot)
    return {
        "pushes": len(rows),
        **rows.errors(learned),
        **({"no_history": rows.errors(blind)} if adapt else {}),
        "pybullet": rows.errors(simulated),
        "no_motion": rows.errors(still),
        "objects": {
            part.name: {"pushes": len(some), **rows.take(some).errors(learned[some])}
            for part, some in rows.by_part().items()
        },
        "plot": str(plot),
    }


def _adapted(rows: Rows, views: dict[Part, Views], model: Model) -> np.ndarray:
    """Physics is the same in a mirror. The codes are only nearly so, and the mean of the two errs less."""
    direct, mirrored = predict_adapting(rows, views, model), rows.mirrored()
    return (direct + MIRROR * predict_adapting(mirrored, draw_all(model, mirrored), model)) / 2


def simulate(rows: Rows) -> np.ndarray:
    """Each row's motion (N, 3) in PyBullet, which is told the library's mass and friction."""
    motions = np.zeros((len(rows), 3))
    with closing(Physics(Workspace(WORKSPACE_RANGE[1], WORKSPACE_RANGE[1]))) as physics:
        for row, part in enumerate(tqdm(rows.parts, "PyBullet", unit="push", delay=1)):
            physics.reset([part], np.zeros((1, 3)))
            FloatingPusher(physics, Tool(rows.pusher_radius)).stroke(rows.pushes[row])
            motions[row] = physics.poses()[0]
    return motions


def _warn_outside(model: Model, rows: Rows) -> None:
    used = {
        "object_size": [2 * part.radius for part in rows.by_part()],
        "pusher_radius": [rows.pusher_radius],
        "stroke_length": np.linalg.norm(rows.pushes[:, 2:] - rows.pushes[:, :2], axis=1).tolist(),
    }
    for key, values in used.items():
        low, high = model.ranges[key]
        if stray := [value for value in values if not 0.8 * low <= value <= 1.25 * high]:
            warnings.warn(
                f"The {key.replace('_', ' ')} of {stray[0]:.3f} m is outside the trained range, {low} to "
                f"{high} m. Predictions may be poor.",
                stacklevel=3,
            )


def error_table(errors: dict[str, dict[str, float]]) -> str:
    """For people: one line for each label."""
    width = max(map(len, errors))
    return "\n".join(
        f"  {label:{width}}  {error['position_error_mm']:6.2f} mm  {error['angle_error_deg']:6.2f} deg"
        for label, error in errors.items()
    )
