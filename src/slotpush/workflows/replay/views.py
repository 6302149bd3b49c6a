"""A log has no images, and the model knows objects only by sight. So each object is drawn for the encoder."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from slotpush.core.encoding.slot_layout import POSE, SIZE
from slotpush.core.errors import require
from slotpush.core.geometry import rotate
from slotpush.planner.memory import Memory
from slotpush.planner.model import Model
from slotpush.planner.perception.identity import as_seen
from slotpush.sim.objects.part import Part
from slotpush.workflows.replay.rows import Rows

# Slots (B, K, D), pushes (B, 4) and the pusher's radii (B,) -> poses (B, K, 3).
Step = Callable[[np.ndarray, np.ndarray], np.ndarray]

VIEWS = 8  # yaws at which an object is drawn, so that no result hangs on how its edges fell on the pixels
DRAWN_RADII = (0.03, 0.06)  # m; any other object is drawn at the nearer end, where the encoder sees well
BATCH = 512


class Views(NamedTuple):
    """One object as the encoder sees it, in metres, with its centroid near the origin."""

    yaws: np.ndarray  # (V,)
    slots: np.ndarray  # (V, D)


def draw_views(model: Model, part: Part) -> Views:
    zoom = float(np.clip(part.radius, *DRAWN_RADII)) / part.radius
    yaws = 2 * np.pi * ((np.arange(VIEWS) + 0.5) * (5**0.5 - 1) / 2 % 1)  # no symmetry repeats a golden step
    drawn = [
        as_seen(model.encoder, [zoom * rotate(ring, yaw) for ring in (part.outline, *part.holes)])
        for yaw in yaws
    ]
    whole = np.array([visible for _, visible in drawn])
    require(
        whole.any(),
        f"The model does not see {part.name!r} as one object: its outline is too thin. Fine-tune on its "
        "library first, and give that --bundle.",
    )
    slots = np.stack([found.slot for found, _ in drawn])[whole]
    slots[:, [0, 1, SIZE]] /= zoom
    slots[:, model.layout.outline] /= zoom
    return Views(yaws[whole], slots)


def draw_all(model: Model, rows: Rows) -> dict[Part, Views]:
    return {part: draw_views(model, part) for part in rows.by_part()}


def turned_pushes(pushes: np.ndarray, yaw: float) -> np.ndarray:
    return rotate(pushes.reshape(-1, 2, 2), yaw).reshape(-1, 4)


def predict(rows: Rows, views: dict[Part, Views], step: Step) -> np.ndarray:
    """Each row's motion (N, 3): the mean of what the transition says for each view."""
    motions = np.zeros((len(rows), 3))
    for part, its_rows in rows.by_part().items():
        for some in np.split(its_rows, range(BATCH, len(its_rows), BATCH)):
            for yaw, slot in zip(*views[part], strict=True):
                pushes = turned_pushes(rows.pushes[some], yaw).astype(np.float32)
                change = step(np.tile(slot, (len(some), 1, 1)), pushes)[:, 0] - slot[POSE]
                change[:, :2] = rotate(change[:, :2], -yaw)
                motions[some] += change / len(views[part].yaws)
    return motions


def predict_adapting(rows: Rows, views: dict[Part, Views], model: Model) -> np.ndarray:
    """Each row's motion (N, 3), with the physics code that its object's earlier rows give."""
    require(model.has_codes, "--adapt needs a bundle with physics codes, such as `compact`.")
    memory, motions = Memory(model), np.zeros((len(rows), 3))
    for part, its_rows in rows.by_part().items():
        for yaw, slot in zip(*views[part], strict=True):
            known = memory.blank(slot)
            for row in its_rows:
                stroke = turned_pushes(rows.pushes[row], yaw)[0] - np.tile(slot[:2], 2)
                change = memory.predict(known, stroke, rows.pusher_radius)[0][0]
                motions[row] += np.r_[rotate(change[:2], -yaw), change[2]] / len(views[part].yaws)
                real = np.r_[rotate(rows.motions[row, :2], yaw), rows.motions[row, 2]]
                known = memory.taught(known, stroke, rows.pusher_radius, real)[0]
    return motions
