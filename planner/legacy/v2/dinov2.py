"""DINOv2's vision transformer as an ONNX graph. The hub has only its weights, and a robot has no torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

PATCH = 14
HEAD_SIZE = 64
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


class _Graph:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output's name. An input that is no name becomes a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [output := f"t{len(self.nodes)}"], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype({"float64": np.float32, "int32": np.int64}.get(array.dtype.name, array.dtype))
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def linear(self, x: str, name: str, scale: Any = 1.0) -> str:
        weight, bias = self.weights[f"{name}.weight"].T * scale, self.weights[f"{name}.bias"] * scale
        # Seven bits, because eight overflow on processors without VNNI, and would give other features there.
        steps = np.abs(weight).max(0) / 63
        whole, step, zero = (f"{x}.{name}.{part}" for part in ("whole", "step", "zero"))
        self.nodes.append(helper.make_node("DynamicQuantizeLinear", [x], [whole, step, zero]))
        product = self("MatMulInteger", whole, np.round(weight / steps).astype(np.int8), zero)
        product = self("Mul", self("Cast", product, to=onnx.TensorProto.FLOAT), self("Mul", step, steps))
        return self("Add", product, bias)

    def norm(self, x: str, name: str) -> str:
        return self(
            "LayerNormalization",
            x,
            self.weights[f"{name}.weight"],
            self.weights[f"{name}.bias"],
            epsilon=1e-6,
        )

    def block(self, x: str, name: str) -> str:
        normed, scales = (
            self.norm(x, f"{name}.norm1"),
            [self.weights[f"{name}.layer_scale{i}.lambda1"] for i in (1, 2)],
        )

        def heads(kind: str, order: list[int], scale: float = 1.0) -> str:
            joined = self.linear(normed, f"{name}.attention.attention.{kind}", scale)
            return self("Transpose", self("Reshape", joined, [0, 0, -1, HEAD_SIZE]), perm=order)

        logits = self("MatMul", heads("query", [0, 2, 1, 3], HEAD_SIZE**-0.5), heads("key", [0, 2, 3, 1]))
        mixed = self("MatMul", self("Softmax", logits), heads("value", [0, 2, 1, 3]))
        mixed = self("Reshape", self("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])
        x = self("Add", x, self.linear(mixed, f"{name}.attention.output.dense", scales[0]))
        wide = self.linear(self.norm(x, f"{name}.norm2"), f"{name}.mlp.fc1")
        gelu = self("Mul", self("Mul", wide, self("Add", self("Erf", self("Div", wide, 2**0.5)), 1.0)), 0.5)
        return self("Add", x, self.linear(gelu, f"{name}.mlp.fc2", scales[1]))


def build_graph(weights: Mapping[str, np.ndarray], stride: int) -> onnx.ModelProto:
    """`image` (1, H, W, 3) of uint8 -> `features` (1, C, H / stride, W / stride): the
    last layer's patches.
    """
    g, positions = _Graph(weights), weights["embeddings.position_embeddings"][0]
    side, width = int(np.sqrt(len(positions) - 1)), positions.shape[1]
    image = g("Transpose", g("Cast", "image", to=onnx.TensorProto.FLOAT), perm=[0, 3, 1, 2])
    image = g("Resize", image, "", [1, 1, PATCH / stride, PATCH / stride], mode="linear")
    image = g("Div", g("Sub", image, 255 * MEAN[:, None, None]), 255 * DEVIATION[:, None, None])
    projection = (weights[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    patches = g("Conv", image, *projection, strides=[PATCH, PATCH])
    shape = g("Shape", patches)
    places = g("Resize", positions[1:].T.reshape(1, width, side, side), "", "", shape, mode="cubic")
    x = g("Transpose", g("Reshape", g("Add", patches, places), [0, 0, -1]), perm=[0, 2, 1])
    x = g("Concat", weights["embeddings.cls_token"] + positions[0], x, axis=1)
    for layer in range(sum(key.endswith("norm1.bias") for key in weights)):
        x = g.block(x, f"encoder.layer.{layer}")
    x = g("Slice", g.norm(x, "layernorm"), [1], [2**31], [1])
    g("Reshape", g("Transpose", x, perm=[0, 2, 1]), shape)
    g.nodes[-1].output[0] = "features"
    given = helper.make_tensor_value_info("image", onnx.TensorProto.UINT8, [1, "height", "width", 3])
    made = helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, [1, width, "rows", "columns"])
    graph = helper.make_graph(g.nodes, "dinov2", [given], [made], g.constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
