"""A log has no images, and the model knows objects only by sight. So each object is drawn for the encoder."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from slotpush.core.encoding.slot_layout import POSE, SIZE
from slotpush.core.errors import require
from slotpush.core.geometry import rotate
from slotpush.planner.model import Model
from slotpush.sim.objects.part import Part
from slotpush.sim.physics import TABLE_COLOR
from slotpush.workflows.replay.rows import Rows

# Slots (B, K, D), pushes (B, 4) and the pusher's radii (B,) -> poses (B, K, 3).
Step = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

VIEWS = 8  # yaws at which an object is drawn, so that no result hangs on how its edges fell on the pixels
DRAWN_RADII = (0.03, 0.06)  # m; any other object is drawn at the nearer end, where the encoder sees well
DRAWING_SIDE = 512  # pixels
INK = (48, 96, 208)  # the transition never sees colour, and the library's own may be the table's
BATCH = 512


class Views(NamedTuple):
    """One object as the encoder sees it, in metres, with its centroid near the origin."""

    yaws: np.ndarray  # (V,)
    slots: np.ndarray  # (V, D)


def draw_views(model: Model, part: Part) -> Views:
    zoom = float(np.clip(part.radius, *DRAWN_RADII)) / part.radius
    yaws = 2 * np.pi * ((np.arange(VIEWS) + 0.5) * (5**0.5 - 1) / 2 % 1)  # no symmetry repeats a golden step
    steps = ((np.arange(DRAWING_SIDE) + 0.5) / DRAWING_SIDE - 0.5) * model.span
    points = np.stack(np.meshgrid(steps, -steps), axis=2) / zoom
    near = np.linalg.norm(points, axis=2) <= part.radius
    images = []
    for yaw in yaws:
        solid = near.copy()
        solid[near] = shapely.contains_xy(part.polygon, rotate(points[near], -yaw))
        image = np.array([TABLE_COLOR, INK], np.uint8)[solid.view(np.uint8)]
        images.append(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    found = model.perceive(images)[0]
    whole = (found[..., SIZE] > 0).sum(1) == 1
    require(
        whole.any(),
        f"The model does not see {part.name!r} as one object: its outline is too thin. Fine-tune on its "
        "library first, and give that --bundle.",
    )
    slots = found[whole, 0]
    slots[:, [0, 1, SIZE]] /= zoom
    slots[:, model.layout.outline] /= zoom
    return Views(yaws[whole], slots)


def turned_pushes(pushes: np.ndarray, yaw: float) -> np.ndarray:
    return rotate(pushes.reshape(-1, 2, 2), yaw).reshape(-1, 4)


def predict(rows: Rows, views: dict[Part, Views], step: Step) -> np.ndarray:
    """Each row's motion (N, 3): the mean of what the transition says for each view."""
    motions = np.zeros((len(rows), 3))
    for part, its_rows in rows.by_part().items():
        for some in np.split(its_rows, range(BATCH, len(its_rows), BATCH)):
            radii = np.full(len(some), rows.pusher_radius, np.float32)
            for yaw, slot in zip(*views[part], strict=True):
                pushes = turned_pushes(rows.pushes[some], yaw).astype(np.float32)
                change = step(np.tile(slot, (len(some), 1, 1)), pushes, radii)[:, 0] - slot[POSE]
                change[:, :2] = rotate(change[:, :2], -yaw)
                motions[some] += change / len(views[part].yaws)
    return motions
