import gzip
import json

import numpy as np
import onnx
import onnx.parser
import pytest

from slotpush import SlotpushError
from slotpush.export.checks import MAX_VALUES, write_checks

GRAPH = """<ir_version: 8, opset_import: ["" : 18]>
scale (uint8[H, W, 3] image, float[1] gain) => (float[H, W, 3] scaled, bool[1] positive) {
    pixels = Cast<to = 1>(image)
    scaled = Mul(pixels, gain)
    zero = Constant<value = float[1] {0}>()
    positive = Greater(gain, zero)
}"""
IMAGE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)


def written(folder, gain):
    onnx.save(onnx.parser.parse_model(GRAPH), folder / "scale.onnx")
    write_checks(folder, manifest := {}, {"scale": [IMAGE.swapaxes(0, 1), np.float32([gain])]})
    return json.loads(json.dumps(manifest))["checks"]["scale"]


def test_the_manifest_is_enough_to_read_a_check_back(tmp_path):
    check, found = written(tmp_path, 0.5), {}
    with gzip.open(tmp_path / check["file"]) as file:
        for tensor in check["inputs"] + check["outputs"]:
            dtype, count = np.dtype(tensor["dtype"]), -(-np.prod(tensor["shape"]) // tensor.get("step", 1))
            found[tensor["name"]] = np.frombuffer(file.read(count * dtype.itemsize), dtype)
        assert not file.read()
    step, pixels = check["outputs"][0]["step"], IMAGE.swapaxes(0, 1).ravel()
    assert np.array_equal(found["image"], pixels) and found["positive"].tolist() == [True]
    assert np.array_equal(found["scaled"], 0.5 * pixels[::step])
    assert len(found["scaled"]) <= MAX_VALUES and step % 3, "every channel is sampled"


def test_an_output_that_is_not_finite_fails_the_export(tmp_path):
    with pytest.raises(SlotpushError, match="`scaled` is not finite"):
        written(tmp_path, np.nan)
