"""The manifest: all that a program in any language needs to run the graphs."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from matplotlib.path import Path as Polygon

from slotpush.core.formats.files import stamp
from slotpush.world_model.data.frames import soft_masks
from slotpush.world_model.model import RESOLUTION, WorldModel


def _tensor(
    name: str, shape: list[int | str], axes: str, unit: str, meaning: str, dtype: str = "float32"
) -> dict[str, Any]:
    return {
        "name": name,
        "dtype": dtype,
        "shape": shape,
        "axes": axes.split(),
        "unit": unit,
        "meaning": meaning,
    }


def describe(model: WorldModel, about: dict[str, Any]) -> dict[str, Any]:
    config = model.config
    slots = _tensor(
        "slots", ["batch", "slots", config.layout.size], "batch slot field", "mixed", "See slot.fields."
    )
    image = _tensor(
        "image",
        ["batch", "height", "width", 3],
        "batch row column rgb",
        "0 to 255",
        "A top-down view of any size, of the square that `image.span` gives.",
        "uint8",
    )
    identity = _tensor(
        "identity",
        ["batch", "slots", config.library_size],
        "batch slot library_id",
        "logit",
        "Identity keys. With a 0 appended, a softmax over ids names a slot, and one over slots binds an id.",
    )
    masks = _tensor(
        "masks",
        ["batch", "slots", RESOLUTION, RESOLUTION],
        "batch slot row column",
        "0 to 1",
        "How much of each pixel a slot covers.",
    )
    return {
        **stamp("bundle"),
        "graphs": {
            "encoder": {
                "file": "encoder.onnx",
                "inputs": [image],
                "outputs": [
                    slots,
                    identity,
                    masks,
                    _tensor(
                        "foreign",
                        ["batch", RESOLUTION, RESOLUTION],
                        "batch row column",
                        "probability",
                        "That a pixel shows neither table nor object: an arm, a hand, or another scene.",
                    ),
                ],
            },
            "state": {"file": "state.onnx", "inputs": [image, masks], "outputs": [slots, identity]},
            "transition": {
                "file": "transition.onnx",
                "inputs": [
                    slots,
                    _tensor(
                        "pushes", ["batch", 4], "batch x0_y0_x1_y1", "m", "The stroke, in the table frame."
                    ),
                    _tensor("pusher_radius", ["batch"], "batch", "m", "The radius of the round pusher."),
                ],
                "outputs": [
                    _tensor(
                        "poses",
                        ["batch", "slots", 3],
                        "batch slot x_y_turn",
                        "m, m, rad",
                        "After the push. To push again, write these over the first three fields of `slots`.",
                    ),
                    _tensor(
                        "error",
                        ["batch", "slots"],
                        "batch slot",
                        "m",
                        "How far off the model expects each pose to be.",
                    ),
                    _tensor(
                        "attention",
                        ["batch", "slots"],
                        "batch slot",
                        "probability",
                        "The slot that the push meets first. What is left of 1 is a miss.",
                    ),
                ],
            },
        },
        "image": {
            "span": config.span,
            "unit": "m",
            "pixel_to_metre": {
                "meaning": "(x, y) = matrix * (u, v, 1), "
                "with u = (column + 0.5) / width and v = (row + 0.5) / height.",
                "matrix": [[config.span, 0, -config.span / 2], [0, -config.span, config.span / 2]],
            },
        },
        "slot": {
            "layout": asdict(config.layout),
            "max_slots": config.slots.slots,
            "fields": config.layout.describe(),
        },
        "library": [
            {"name": entry["name"], "harmonics": _at_zero_yaw(model, entry["outline"])}
            for entry in about["library"]
        ],
        "trained_ranges": {"unit": "m, except objects", "workspace": about["workspace"], **about["ranges"]},
        "provenance": about["provenance"],
    }


def _at_zero_yaw(model: WorldModel, outline: list[list[float]]) -> list[float]:
    """The harmonics of a library object as its file draws it. A named object's yaw is measured from these."""
    steps = ((np.arange(2 * RESOLUTION) + 0.5) / (2 * RESOLUTION) - 0.5) * model.config.span
    points = np.stack(np.meshgrid(steps, -steps), axis=2)
    labels = Polygon(outline).contains_points(points.reshape(-1, 2)).reshape(points.shape[:2])
    slots = model.state(soft_masks(labels.astype(np.uint8))[None], torch.zeros(1, 3, RESOLUTION, RESOLUTION))
    return [round(value, 4) for value in slots[0, 0, model.config.layout.harmonics].tolist()]
