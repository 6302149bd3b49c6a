"""The backbone of a version 2 bundle. It has eight bits whatever is asked for."""

from pathlib import Path

from slotpush.core.encoding.backbone import Backbone

STRIDE = 16  # the canvas's pixels for each feature


def _convert(weights: Path, path: Path, quantized: bool) -> None:
    from safetensors.numpy import load_file

    from slotpush.planner.legacy.v2.dinov2 import build_graph

    path.write_bytes(build_graph(load_file(weights), STRIDE).SerializeToString())


DINOV2 = Backbone(  # Apache-2.0
    "facebook/dinov2-small",
    "main",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    _convert,
)
