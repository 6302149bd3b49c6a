"""The bundle's graphs, as torch modules, and their conversion to ONNX."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.encoding.backbone import STRIDES
from slotpush.world_model.encoder.readout import Readout, pooled
from slotpush.world_model.model import RESOLUTION, WorldModel
from slotpush.world_model.push_frame import Action
from slotpush.world_model.slots import VOTE_SCALE

# The newest that onnxruntime 1.17 loads.
OPSET = 18
IR_VERSION = 8
# Tracing takes a size of 0 or 1, or two equal sizes, to be fixed.
_TRACED = {
    "batch": 2,
    "slots": 7,
    "views": 2,
    "height": 160,
    "width": 176,
    "rows": 320,
    "columns": 352,
    **{f"rows_{stride}": 320 // stride for stride in STRIDES},
    **{f"columns_{stride}": 352 // stride for stride in STRIDES},
    "keys": 11,
    "walls": 3,
}


def _area_resampler(source: int, device: torch.device) -> Tensor:
    """(RESOLUTION, source): each new pixel is the mean of the area that it covers."""
    step = torch.scalar_tensor(source, dtype=torch.float32) / RESOLUTION
    width = step.clamp(min=1)
    centres = (torch.arange(RESOLUTION, device=device) + 0.5) * step
    apart = (centres[:, None] - (torch.arange(source, device=device) + 0.5)).abs()
    weights = ((width + 1) / 2 - apart).clamp(0, 1)
    return weights / weights.sum(1, keepdim=True)


def _shrunk(image: Tensor) -> Tensor:
    """(B, H, W, 3) of any size, 0 to 255 -> the model's (B, 3, RESOLUTION, RESOLUTION), 0 to 1."""
    rows, columns = (_area_resampler(image.shape[axis], image.device) for axis in (1, 2))
    short = (rows / 255 @ image.float().flatten(2)).unflatten(2, (-1, 3))
    return short.permute(0, 3, 1, 2) @ columns.T


class EncoderGraph(nn.Module):
    """A flat model's."""

    def __init__(self, model: WorldModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        images = _shrunk(image)
        masks, foreign = self.model.slots.see(images)
        # Objects first, and no more slots than the fullest image needs.
        present = (masks.flatten(2).sum(2) > 0).float()
        count: Any = present.sum(1).amax(0).clamp(min=1).long().item()
        torch._check(count >= 1)
        torch._check(count <= present.shape[1])
        order = (present - 1e-3 * torch.arange(present.shape[1])).topk(count).indices
        chosen = F.one_hot(order, present.shape[1]).float()
        masks = (chosen @ masks.flatten(2)).unflatten(2, masks.shape[2:])
        return *self.model.describe(masks, images), masks, foreign


class StateGraph(nn.Module):
    """The encoder's last step alone, for masks that the planner has cleaned or regrouped."""

    def __init__(self, model: WorldModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        return self.model.describe(masks, _shrunk(image))


class SegmenterGraph(nn.Module):
    def __init__(self, model: WorldModel) -> None:
        super().__init__()
        self.segmenter = model.slots

    def forward(self, image: Tensor, geometry: Tensor, *features: Tensor) -> tuple[Tensor]:
        if self.segmenter.facing:
            colors, detail = self.segmenter.halve(image)
        else:
            colors = detail = image.permute(0, 3, 1, 2).float() / 255
        maps = self.segmenter.maps(colors, detail, geometry, features)
        return (torch.cat([maps[:, :1], VOTE_SCALE * maps[:, 1:3], maps[:, 3:]], 1),)


class GlimpseGraph(nn.Module):
    def __init__(self, model: WorldModel) -> None:
        super().__init__()
        self.model, self.readout = model, Readout(model.config.layout)

    def forward(self, glimpses: Tensor, windows: Tensor, certain: Tensor | None = None) -> tuple[Tensor, ...]:
        read = pooled(self.model.glimpse(glimpses.flatten(0, 1)), glimpses.shape[1])
        slots, *others = self.readout(read, glimpses[:, 0], windows, certain)
        outputs = slots, *others, self.model.identify(slots), read.real.sigmoid(), read.descriptors
        if not self.model.config.facing:
            return outputs
        ceilings = windows[:, 4] + (read.rise + read.spare) * windows[:, 3]
        return *outputs, read.footprints[:, 0].sigmoid(), ceilings


class TransitionGraph(nn.Module):
    def __init__(self, model: WorldModel) -> None:
        super().__init__()
        self.dynamics, self._contacts = model.dynamics, model.config.dynamics.contacts

    def forward(self, slots: Tensor, pushes: Tensor, radius: Tensor, *more: Tensor) -> tuple[Tensor, ...]:
        """`more` is a blade's width, the walls and the codes, as far as the model knows of those."""
        action = Action(pushes, radius, *more[:2]) if self._contacts else Action.of_rod(pushes, radius)
        motion, error, attention = self.dynamics(slots, action, *more[2 * self._contacts :])
        return slots[..., :3] + motion, error, attention


class EvidenceGraph(nn.Module):
    def __init__(self, model: WorldModel) -> None:
        super().__init__()
        self.dynamics, self.codes = model.dynamics, model.codes

    def forward(self, slot: Tensor, pushes: Tensor, radius: Tensor, motion: Tensor) -> tuple[Tensor, Tensor]:
        stroke = self.dynamics.measure(slot[:, None], Action.of_rod(pushes, radius))
        evidence, caused = self.codes.evidence(self.dynamics, slot[:, None], stroke, motion[:, None])
        return evidence[:, 0], caused[:, 0].sigmoid()


def graph_modules(model: WorldModel) -> dict[str, nn.Module]:
    if model.config.glimpse is None:
        return {
            "encoder": EncoderGraph(model),
            "state": StateGraph(model),
            "transition": TransitionGraph(model),
        }
    graphs = {
        "encoder": SegmenterGraph(model),
        "glimpse": GlimpseGraph(model),
        "transition": TransitionGraph(model),
    }
    if model.config.dynamics.codes:
        graphs |= {"evidence": EvidenceGraph(model), "recall": model.codes}
    return graphs


def in_torch(module: nn.Module) -> Callable[..., list[np.ndarray]]:
    """A graph that has not been exported, to be called as one that has."""

    @torch.no_grad()
    def run(*inputs: np.ndarray) -> list[np.ndarray]:
        return [tensor.numpy() for tensor in module(*map(torch.tensor, inputs))]

    return run


def _halve(graph: onnx.GraphProto) -> None:
    """Store in 16 bits the weights that lose nothing by it. onnxruntime widens them again as it loads."""
    for weights in graph.initializer:
        values = onnx.numpy_helper.to_array(weights)
        if values.dtype == np.float32 and values.size > 1000 and (values.astype(np.float16) == values).all():
            name = weights.name
            weights.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            graph.node.insert(
                0, onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT)
            )


def _share(graph: onnx.GraphProto, checkpoint: Path) -> None:
    """Make the graph read its weights from the checkpoint beside it, so that a bundle holds them once."""
    content = checkpoint.read_bytes()
    for weights in graph.initializer:
        if (length := len(weights.raw_data)) > 2000 and (offset := content.find(weights.raw_data)) >= 0:
            onnx.external_data_helper.set_external_data(weights, checkpoint.name, offset, length)
            weights.ClearField("raw_data")


def to_onnx(
    module: nn.Module, example: tuple[Tensor, ...], inputs: list[str], outputs: list[str], **options: Any
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            example,
            input_names=inputs,
            output_names=outputs,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
            **options,
        )
    assert program is not None
    proto = program.model_proto
    proto.ir_version = IR_VERSION
    graph = proto.graph
    # Stack traces would carry local paths, and inferred shapes the exporter's own axis names.
    items: list[Any] = [proto, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for item in items:
        del item.metadata_props[:]
    del graph.value_info[:]
    return proto


def write_graph(module: nn.Module, entry: dict[str, Any], path: Path, checkpoint: Path | None = None) -> None:
    """`entry` is the graph's part of the manifest. An axis whose size is a name there is dynamic.

    The graph holds its own weights, unless it is given the `checkpoint` that does.
    """
    inputs, outputs = entry["inputs"], entry["outputs"]
    example = tuple(
        torch.zeros([_TRACED.get(n, n) for n in t["shape"]], dtype=getattr(torch, t["dtype"])) for t in inputs
    )
    dynamic: tuple[Any, ...] = tuple(
        {i: torch.export.Dim.DYNAMIC for i, n in enumerate(t["shape"]) if isinstance(n, str)} for t in inputs
    )
    named = module.forward.__code__.co_argcount - 1
    if len(dynamic) > named:
        dynamic = (*dynamic[:named], dynamic[named:])  # as `forward` groups them
    names = ([tensor["name"] for tensor in tensors] for tensors in (inputs, outputs))
    proto = to_onnx(module, example, *names, dynamic_shapes=dynamic)
    graph = proto.graph
    _halve(graph)
    if checkpoint:
        _share(graph, checkpoint)
    for value, tensor in zip((*graph.input, *graph.output), (*inputs, *outputs), strict=True):
        for dimension, size in zip(value.type.tensor_type.shape.dim, tensor["shape"], strict=True):
            if isinstance(size, str):
                dimension.dim_param = size
    onnx.save(proto, path)
