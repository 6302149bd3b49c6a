"""The manifest: all that a program in any language needs to run the graphs."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from matplotlib.path import Path as Polygon

from slotpush.core.encoding.inputs import GEOMETRY, GLIMPSE, GLIMPSE_CHANNELS, HEIGHT_SCALE, PITCHES, STRIDE
from slotpush.core.formats.files import stamp
from slotpush.world_model.data.frames import soft_masks
from slotpush.world_model.dynamics import STRIDES
from slotpush.world_model.encoder.readout import PATTERN_ORDERS, PATTERN_RINGS
from slotpush.world_model.model import RESOLUTION, ModelConfig, WorldModel
from slotpush.world_model.physics_codes import CENTRE, CENTRE_UNIT, FADE, HIDDEN
from slotpush.world_model.push_frame import CODE_SIZE

Entry = dict[str, Any]

_CODES: Entry = {
    "size": CODE_SIZE,
    "evidence_shape": [HIDDEN + 1, HIDDEN],
    "fade": FADE,
    "centre_of_mass": {"fields": CENTRE, "unit_in_sizes": CENTRE_UNIT},
}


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


def _flat_encoder(config: ModelConfig, slots: Entry, identity: Entry) -> tuple[Entry, Entry]:
    """Its graphs, and what its image shows."""
    image = _tensor(
        "image",
        ["batch", "height", "width", 3],
        "batch row column rgb",
        "0 to 255",
        "A top-down view of any size, of the square that `image.span` gives.",
        "uint8",
    )
    masks = _tensor(
        "masks",
        ["batch", "slots", RESOLUTION, RESOLUTION],
        "batch slot row column",
        "0 to 1",
        "How much of each pixel a slot covers.",
    )
    return {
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
    }, {
        "span": config.span,
        "unit": "m",
        "pixel_to_metre": {
            "meaning": "(x, y) = matrix * (u, v, 1), "
            "with u = (column + 0.5) / width and v = (row + 0.5) / height.",
            "matrix": [[config.span, 0, -config.span / 2], [0, -config.span, config.span / 2]],
        },
    }


def _solid_encoder(config: ModelConfig, slots: Entry, identity: Entry) -> tuple[Entry, Entry]:
    assert config.glimpse is not None
    given = [
        _tensor(
            "image",
            ["batch", *(("rows", "columns") if config.facing else ("height", "width")), 3],
            "batch row column rgb",
            "0 to 255",
            f"The canvas, whose sides are multiples of {2 * STRIDE}. The maps have half its rows and columns."
            if config.facing
            else f"The canvas, halved. Its sides are multiples of {STRIDE}.",
            "uint8",
        ),
        _tensor(
            "geometry",
            ["batch", GEOMETRY, "height", "width"],
            "batch channel row column",
            "mixed",
            f"The lean, rightward and upward; 1 if that is known; the height map, in {HEIGHT_SCALE} "
            "pixels; 1 where that is known.",
        ),
    ]
    given += [
        _tensor(
            f"stride_{stride}" if config.facing else "features",
            ["batch", channels, f"rows_{stride}", f"columns_{stride}"],
            "batch channel row column",
            "1",
            "What backbone.onnx makes of the whole canvas.",
        )
        for stride, channels in config.features.items()
    ]
    maps = _tensor(
        "maps",
        ["batch", 7 + config.facing, "height", "width"],
        "batch channel row column",
        "mixed",
        "The logit of an object; its vote for the centre, in pixels right and down; the logits of "
        f"neither table nor object, and of no robot either; the object's height, in {HEIGHT_SCALE} "
        "pixels; the log of the vote's expected miss; from version 3, the logit of a seam.",
    )
    glimpses = _tensor(
        "glimpses",
        ["slots", "views", GLIMPSE_CHANNELS - 2 * (not config.facing), GLIMPSE, GLIMPSE],
        "slot view channel row column",
        "mixed",
        "One view of each window, or two of which the second is mirrored. docs/formats.md gives "
        "the channels.",
    )
    windows = _tensor(
        "windows", ["slots", 5], "slot x_y_turn_half_height", "m, m, rad, m, m", "Where each glimpse was cut."
    )
    read = [
        slots | {"shape": slots["shape"][1:], "axes": slots["axes"][1:]},
        _tensor(
            "shapes",
            ["slots", GLIMPSE, GLIMPSE],
            "slot row column",
            "0 to 1",
            "The footprint's shape, in its window.",
        ),
        _tensor(
            "offsets",
            ["slots", 2],
            "slot x_y",
            "m",
            "Add this to a point of the shape, for its place on the table.",
        ),
        _tensor("heights", ["slots"], "slot", "m", "Of the object."),
        _tensor("errors", ["slots"], "slot", "m", "How far off the outline is expected to be, on average."),
        _tensor(
            "patterns",
            ["slots", 2, 3 * len(PATTERN_RINGS), PATTERN_ORDERS],
            "slot real_imaginary colour_ring order",
            "1",
            "Circular harmonics of the top's colours.",
        ),
        identity | {"shape": identity["shape"][1:], "axes": identity["axes"][1:]},
        _tensor("confidence", ["slots"], "slot", "probability", "That it is an object at all."),
        _tensor(
            "descriptors",
            ["slots", config.glimpse.descriptor],
            "slot field",
            "1",
            "Near for two views of one object.",
        ),
    ]
    cut = [glimpses, windows]
    if config.facing:
        meaning = "How much of each pixel of the window is already known to be footprint. Zeros will do."
        cut.append(_tensor("certain", ["slots", GLIMPSE, GLIMPSE], "slot row column", "0 to 1", meaning))
        read += [
            _tensor(
                "footprints",
                ["slots", GLIMPSE, GLIMPSE],
                "slot row column",
                "probability",
                "That the object stands on this part of its window.",
            ),
            _tensor("ceilings", ["slots"], "slot", "m", "The height that 99 objects in 100 stay under."),
        ]
    return {
        "encoder": {"file": "encoder.onnx", "inputs": given, "outputs": [maps]},
        "glimpse": {"file": "glimpse.onnx", "inputs": cut, "outputs": read},
    }, {
        "pitch": PITCHES,
        "unit": "m for each pixel of the canvas, from the finest to the coarsest that was trained",
    }


def _dynamics(config: ModelConfig, slots: Entry) -> Entry:
    graphs: Entry = {
        "transition": {
            "file": "transition.onnx",
            "inputs": [
                slots,
                _tensor("pushes", ["batch", 4], "batch x0_y0_x1_y1", "m", "The stroke, in the table frame."),
                _tensor("pusher_radius", ["batch"], "batch", "m", "Of a rod; half the thickness of a blade."),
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
                    "That the tool touches each slot. Before version 3, that it meets this one first.",
                ),
            ],
        },
    }
    if config.dynamics.contacts:
        graphs["transition"]["inputs"] += [
            _tensor("pusher_width", ["batch"], "batch", "m", "Of a blade; 0 for a rod."),
            _tensor(
                "walls",
                ["batch", "walls", 4],
                "batch wall x0_y0_x1_y1",
                "m",
                "Rectangles that objects may be pushed against. If there are none, give one far away.",
            ),
        ]
    if not config.dynamics.codes:
        return graphs
    size, shape, axes = config.layout.size, _CODES["evidence_shape"], "row column"
    given, meaning = graphs["transition"]["inputs"], "What is known of a slot's physics; zeros for nothing."
    action = given[1:3]
    given.append(_tensor("codes", ["batch", "slots", CODE_SIZE], "batch slot field", "1", meaning))
    graphs["evidence"] = {
        "file": "evidence.onnx",
        "inputs": [
            _tensor("slot", ["batch", size], "batch field", "mixed", "The one object that the push moved."),
            *action,
            _tensor("motion", ["batch", 3], "batch x_y_turn", "m, m, rad", "The change of its pose."),
        ],
        "outputs": [
            _tensor(
                "evidence",
                ["batch", *shape],
                f"batch {axes}",
                "1",
                "Add it to `fade` times the object's row.",
            ),
            _tensor("caused", ["batch"], "batch", "probability", "That the push caused this motion."),
        ],
    }
    graphs["recall"] = {
        "file": "recall.onnx",
        "inputs": [
            _tensor("slots", ["slots", size], "slot field", "mixed", "One look's."),
            _tensor(
                "keys", ["keys", size], "key field", "mixed", "Each row's last slot, at its tracked place."
            ),
            _tensor("rows", ["keys", *shape], f"key {axes}", "1", "Each row's evidence."),
            _tensor(
                "turns", ["slots", "keys"], "slot key", "rad", "The turn that lays each key on each slot."
            ),
        ],
        "outputs": [
            _tensor("binding", ["slots", "keys"], "slot key", "0 or 1", "Which row is which slot's."),
            _tensor("evidence", ["slots", *shape], f"slot {axes}", "1", "Each slot's row, turned with it."),
            _tensor("codes", ["slots", CODE_SIZE], "slot field", "1", meaning),
        ],
    }
    return graphs


def describe(model: WorldModel, about: dict[str, Any]) -> dict[str, Any]:
    config = model.config
    slots = _tensor(
        "slots", ["batch", "slots", config.layout.size], "batch slot field", "mixed", "See slot.fields."
    )
    identity = _tensor(
        "identity",
        ["batch", "slots", config.library_size],
        "batch slot library_id",
        "logit",
        "Identity keys. With a 0 appended, a softmax over ids names a slot, and one over slots binds an id.",
    )
    graphs, image = (_solid_encoder if config.glimpse else _flat_encoder)(config, slots, identity)
    return {
        **stamp("bundle"),
        "version": 3 if config.facing else 2 if config.glimpse else 1,  # an older model keeps its own graphs
        **({"backbone": {"name": config.backbone}} if config.backbone else {}),
        **({"codes": _CODES} if config.dynamics.codes else {}),
        **({"contacts": {"strides": STRIDES}} if config.dynamics.contacts else {}),
        "graphs": graphs | _dynamics(config, slots),
        "image": image,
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
