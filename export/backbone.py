"""Write the pretrained backbone's graph, without its weights: python -m slotpush.export.backbone

The result is part of the package, so this runs only when the backbone changes. It needs `transformers`.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from safetensors.numpy import load_file
from torch import Tensor, nn

from slotpush.core.encoding.backbone import SAM, SKELETON, STRIDES
from slotpush.core.encoding.inputs import SIDE
from slotpush.export.graphs import to_onnx

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SPREADS = (0.055, 0.135, 0.2)  # of the features at each stride, which are divided by these


class _Gelu(nn.Module):
    """Spelled as onnxruntime fuses it."""

    def forward(self, x: Tensor) -> Tensor:
        return x * ((x / 2**0.5).erf() + 1) * 0.5


class _ImageEncoder(nn.Module):
    def __init__(self) -> None:
        from transformers import Sam2Config, Sam2Model

        super().__init__()
        config = Sam2Config.from_pretrained(SAM.name, revision=SAM.revision)
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_config.image_size = [SIDE, SIDE]
        config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in STRIDES]
        self.sam = Sam2Model.from_pretrained(
            SAM.name, revision=SAM.revision, config=config, attn_implementation="eager"
        )
        for block in self.sam.vision_encoder.backbone.blocks:
            block.mlp.activation = _Gelu()

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        colors = (image / 255 - torch.tensor(MEAN)) / torch.tensor(DEVIATION)
        levels = self.sam.get_image_embeddings(colors.permute(0, 3, 1, 2))
        return tuple(level / spread for level, spread in zip(levels, SPREADS, strict=True))


def write_skeleton(path: Path = SKELETON) -> None:
    """Each weight becomes an empty tensor, whose description is its name in the hub's file."""
    image, outputs = torch.zeros(1, SIDE, SIDE, 3, dtype=torch.uint8), [f"stride_{s}" for s in STRIDES]
    model = to_onnx(_ImageEncoder(), (image,), ["image"], outputs, optimize=False)
    names = {weights.tobytes(): name for name, weights in load_file(SAM.download()).items()}
    for tensor in model.graph.initializer:
        if name := names.get(np.ascontiguousarray(onnx.numpy_helper.to_array(tensor)).tobytes()):
            tensor.ClearField("raw_data")
            tensor.doc_string = name
    onnx.save(model, path)


if __name__ == "__main__":
    write_skeleton()
