"""Test inputs and outputs for a bundle's graphs, so that a runtime in any language can check itself.

Each graph gets one gzip file, which holds the raw little-endian bytes of its inputs and then of its outputs.
The manifest's `checks` gives their names, types and shapes. docs/formats.md has the details.
"""

import gzip
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from slotpush.core.errors import require

TOLERANCE = 2e-4  # of an output's largest value, or absolute if that is below 1
MAX_VALUES = 4096  # of each output, which hardly compresses; a larger one is sampled at even steps


def write_checks(
    folder: Path, manifest: dict[str, Any], examples: Mapping[str, Sequence[np.ndarray]]
) -> None:
    """Run each graph in `folder` on its example inputs, store both sides, and list them in the manifest.

    Inputs are stored whole, so give small or plain ones.
    """
    manifest["checks"] = {name: _write_check(folder, name, inputs) for name, inputs in examples.items()}


def _write_check(folder: Path, name: str, arrays: Sequence[np.ndarray]) -> dict[str, Any]:
    graph, file = f"{name}.onnx", f"{name}.check.gz"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # so that the bytes do not depend on the number of cores
    session = onnxruntime.InferenceSession(str(folder / graph), options, ["CPUExecutionProvider"])
    inputs = {given.name: array for given, array in zip(session.get_inputs(), arrays, strict=True)}
    outputs = dict(zip((made.name for made in session.get_outputs()), session.run(None, inputs), strict=True))
    for key, array in outputs.items():
        require(np.isfinite(array).all(), f"Export failed: the {name} graph's `{key}` is not finite.")
    steps = {key: _step(array.size) for key, array in outputs.items()}
    stored = [*inputs.values(), *(array.ravel()[:: steps[key]] for key, array in outputs.items())]
    data = b"".join(array.astype(array.dtype.newbyteorder("<")).tobytes() for array in stored)
    (folder / file).write_bytes(gzip.compress(data, mtime=0))
    return {
        "graph": graph,
        "file": file,
        "tolerance": TOLERANCE,
        "inputs": [_describe(key, array) for key, array in inputs.items()],
        "outputs": [_describe(key, array) | {"step": steps[key]} for key, array in outputs.items()],
    }


def _step(size: int) -> int:
    """It shares no factor with the size, so that the sample reaches every index of the last axes."""
    step = max(math.ceil(size / MAX_VALUES), 1)
    while math.gcd(step, size) > 1:
        step += 1
    return step


def _describe(name: str, array: np.ndarray) -> dict[str, Any]:
    return {"name": name, "dtype": array.dtype.name, "shape": list(array.shape)}
