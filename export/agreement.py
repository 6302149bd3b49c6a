"""The check that onnxruntime computes what torch does, on other sizes than the graphs were traced with."""

from dataclasses import astuple
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from torch import nn

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import View, Window
from slotpush.core.errors import require
from slotpush.core.geometry import distance_to_segment
from slotpush.export.graphs import (
    EncoderGraph,
    EvidenceGraph,
    GlimpseGraph,
    SegmenterGraph,
    StateGraph,
    TransitionGraph,
    in_torch,
)
from slotpush.world_model.model import WorldModel

TOLERANCE = 2e-4  # relative to a value, or absolute below 1; for lengths that is 0.2 mm
LOOSE_TOLERANCE = 0.02  # for masks and logits, which magnify rounding


class Exported:
    """The graphs in a folder. It keeps the first inputs that each was tried on."""

    def __init__(self, folder: Path) -> None:
        self.examples: dict[str, tuple[np.ndarray, ...]] = {}
        self._folder = folder

    def both(
        self, module: nn.Module, name: str, *inputs: np.ndarray
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """torch's outputs, and onnxruntime's."""
        self.examples.setdefault(name, inputs)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(
            self._folder / f"{name}.onnx", options, ["CPUExecutionProvider"]
        )
        theirs = session.run(
            None, {spec.name: value for spec, value in zip(session.get_inputs(), inputs, strict=True)}
        )
        ours = in_torch(module)(*inputs)
        require(
            [a.shape for a in ours] == [b.shape for b in theirs],
            f"Export failed: {name}.onnx gives other shapes than torch.",
        )
        return ours, theirs


def probe_images(count: int, side: int, rng: np.random.Generator) -> np.ndarray:
    """Coloured triangles on a pale table, more of them in each further image."""
    images = np.full((count, side, side, 3), (220, 212, 200), np.uint8)
    places = np.array([(x, y) for x in (0.2, 0.4, 0.6, 0.8) for y in (0.4, 0.6)])
    for number, image in enumerate(images):
        for place in places[: 2 + 2 * number]:
            angles = rng.uniform(0, 1, 3) + np.arange(3) * 2.1
            corners = (place + 0.06 * np.stack([np.cos(angles), np.sin(angles)], 1)) * side
            cv2.fillPoly(image, [corners.astype(np.int32)], rng.integers(20, 150, 3).tolist())
    return images


def check_agreement(model: WorldModel, graphs: Exported) -> float:
    """The largest disagreement. One over the tolerance raises."""
    rng, worst, layout = np.random.default_rng(0), 0.0, model.config.layout
    for count, side in ((1, 256), (3, 192)):
        encode = _flat_slots if model.config.glimpse is None else _solid_slots
        slots, theirs, loose = encode(model, graphs, probe_images(count, side, rng))
        require(
            loose <= LOOSE_TOLERANCE,
            f"Export failed: onnxruntime's masks or logits and torch's disagree by {loose:.2g}.",
        )
        head = np.s_[..., : layout.outline.start]
        for others in theirs:
            worst = max(
                worst,
                _gap(slots[head], others[head]),
                _astray(layout.outlines(slots), layout.outlines(others)),
            )
        for kept in (1, slots.shape[1]):
            batch = slots[:, :kept].repeat(7, axis=0)
            starts = batch[:, 0, :2] + rng.normal((-0.06, 0), 0.01, (len(batch), 2))
            pushes = np.hstack([starts, starts + rng.normal((0.09, 0), 0.02, starts.shape)]).astype(
                np.float32
            )
            radii = rng.uniform(0.002, 0.012, len(batch)).astype(np.float32)
            given = [batch, pushes, radii]
            if model.config.dynamics.contacts:
                walls = np.tile(batch[:, :kept, :2], 2)[:, :2] + np.array([0.05, -0.1, 0.07, 0.1], np.float32)
                given += [np.resize(np.array([0, 0.1], np.float32), len(batch)), walls]
            if model.config.dynamics.codes:
                codes, gap = _codes(model, graphs, batch, pushes, radii)
                given, worst = [*given, codes], max(worst, gap)
            worst = max(worst, *map(_gap, *graphs.both(TransitionGraph(model), "transition", *given)))
    require(
        worst <= TOLERANCE, f"Export failed: onnxruntime and torch disagree by {worst:.2g}, over {TOLERANCE}."
    )
    return worst


def _codes(
    model: WorldModel, graphs: Exported, slots: np.ndarray, pushes: np.ndarray, radii: np.ndarray
) -> tuple[np.ndarray, float]:
    """torch's codes for a batch of slots, and the largest gap on the way to them."""
    motions = np.tile(np.array([0.02, 0.005, 0.3], np.float32), (len(slots), 1))
    learned = graphs.both(EvidenceGraph(model), "evidence", slots[:, 0], pushes, radii, motions)
    keys, turns = slots[0, :1], np.full((slots.shape[1], 1), 0.5, np.float32)
    recalled = graphs.both(model.codes, "recall", slots[0], keys, learned[0][0][:1], turns)
    return np.tile(recalled[0][2], (len(slots), 1, 1)), max(*map(_gap, *learned), *map(_gap, *recalled))


def _flat_slots(
    model: WorldModel, graphs: Exported, images: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray], float]:
    """torch's slots, onnxruntime's from each graph that gives them, and the largest gap
    in any other output.
    """
    ours, theirs = graphs.both(EncoderGraph(model), "encoder", images)
    _, again = graphs.both(StateGraph(model), "state", images, ours[2])
    return ours[0], [theirs[0], again[0]], max(map(_gap, ours[1:], theirs[1:]))


def _solid_slots(
    model: WorldModel, graphs: Exported, images: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray], float]:
    count, side = images.shape[:2]
    views = [View(image, Canvas((side, side), 0.6 / side, eye=(0.1, -0.4, 0.9))) for image in images]
    halved = images[:, ::2, ::2].copy()
    given = [images if model.config.facing else halved, np.stack([view.geometry() for view in views])]
    noise = np.random.default_rng(0).standard_normal(
        997, np.float32
    )  # repeated, so that a stored copy is small
    given += [
        np.resize(noise, (count, channels, side // stride, side // stride))
        for stride, channels in model.config.features.items()
    ]
    loose = max(map(_gap, *graphs.both(SegmenterGraph(model), "encoder", *given)))
    view, solid = views[-1], (images[-1, ::2, ::2, 0] < 200).astype(np.float32)
    windows = [Window(-0.18, y, 0.3, 0.05, 0.01) for y in (0.06, -0.06)[:count]]
    glimpses = np.stack(
        [window.glimpse(view, solid, 0 * solid)[: model.glimpse.channels] for window in windows]
    )
    glimpses = np.stack([glimpses, glimpses[..., ::-1]][:count], 1)
    ours, theirs = graphs.both(
        GlimpseGraph(model),
        "glimpse",
        glimpses,
        np.array(list(map(astuple, windows)), np.float32),
        *[glimpses[:, 0, 3].round()] * model.config.facing,
    )
    return ours[0][None], [theirs[0][None]], max(loose, *map(_gap, ours[1:], theirs[1:]))


def _astray(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Between two sets of outlines.

    Rounding may choose other points of the same edge, so this is across it.
    """
    nearest = np.linalg.norm(ours[..., None, :] - theirs[..., None, :, :], axis=-1).argsort(-1)[..., :4]
    near = np.take_along_axis(theirs[..., None, :, :], nearest[..., None], -2)
    gaps = distance_to_segment(ours[..., None, :], near[..., :1, :], near[..., 1:, :]).min(-1)
    return float(np.nan_to_num(np.quantile(gaps, 0.9, axis=-1), nan=np.inf).max())


def _gap(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.nan_to_num(np.abs(a - b) / np.maximum(np.abs(a), 1), nan=np.inf).max())
