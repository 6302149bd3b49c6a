"""A frozen pretrained backbone: fetched from the Hugging Face hub, checked, and kept as an ONNX file.

The package holds the graph of SAM 2.1's image encoder, and the hub its weights. So a robot needs no torch.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import sha256, written_aside

STRIDES = (4, 8, 16)  # the canvas's pixels for each feature
FEATURES = (32, 64, 256)  # channels, at each stride
FILE = "backbone.onnx"
SKELETON = Path(__file__).with_name("sam.onnx")
OFFLINE = (
    "To work offline, run `slotpush export everyday --out DIR` on a machine that reaches the hub, "
    "copy DIR here, and give it as the bundle."
)


@dataclass(frozen=True)
class Backbone:
    name: str
    revision: str
    sha256: str  # of its model.safetensors
    convert: Callable[[Path, Path, bool], None]  # the weights, the graph to write, and whether in 8 bits

    def fetch(self, quantized: bool = True) -> Path:
        """The graph's file. The first call downloads the weights, with a progress bar, and converts them.

        Eight bits are faster on a CPU, and a GPU needs floats.
        """
        from filelock import FileLock
        from huggingface_hub import cached_assets_path

        path = cached_assets_path("slotpush", "backbone", self.sha256[:16]) / (
            FILE if quantized else "float.onnx"
        )
        record = path.with_suffix(".sha256")
        with FileLock(path.with_suffix(".lock")):
            if not (path.is_file() and record.is_file() and record.read_text() == sha256(path)):
                with written_aside(path) as aside:
                    self.convert(self.download(), aside, quantized)
                record.write_text(sha256(path))
        return path

    def download(self) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            weights = Path(hf_hub_download(self.name, "model.safetensors", revision=self.revision))
        except Exception as error:  # the hub's client raises its transport's errors too, with no common base
            raise SlotpushError(
                f"{self.name} could not be downloaded ({type(error).__name__}). {OFFLINE}"
            ) from error
        require(
            sha256(weights) == self.sha256,
            f"{weights} is not the {self.name} that this bundle was trained on: its hash differs. Delete "
            f"{weights.resolve()} to download it again. {OFFLINE}",
        )
        return weights


def _fill_skeleton(weights: Path, path: Path, quantized: bool) -> None:
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from safetensors.numpy import load_file

    model, tensors = onnx.load(SKELETON), load_file(weights)
    for tensor in model.graph.initializer:
        if tensor.doc_string:
            tensor.raw_data = tensors[tensor.doc_string].tobytes()
    # Folding the constants first leaves each product one plain matrix to quantise.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(path), 3
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    if quantized:
        logging.disable(logging.WARNING)  # its advice to prepare the graph, as has just been done
        try:
            # Seven bits, because eight overflow on processors without VNNI, and give other features there.
            quantize_dynamic(path, path, ["MatMul"], per_channel=True, reduce_range=True)
        finally:
            logging.disable(logging.NOTSET)


SAM = Backbone(  # Apache-2.0
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    _fill_skeleton,
)
