"""Checkpoint -> bundle."""

from pathlib import Path
from typing import Any

import torch

from slotpush.core.errors import require
from slotpush.core.formats.files import read_json, sha256, write_json, written_aside
from slotpush.export.agreement import check_agreement
from slotpush.export.graphs import EncoderGraph, StateGraph, write_graph
from slotpush.export.manifest import describe
from slotpush.world_model.model import MODEL_FILE, RESOLUTION, WorldModel


def export(checkpoint: Path, out: Path) -> dict[str, Any]:
    """Write the bundle `out` and return its manifest. A bundle of the same weights there is left as it is."""
    model, about = WorldModel.load(checkpoint)
    weights = checkpoint / MODEL_FILE if checkpoint.is_dir() else checkpoint
    if out.exists() and (out.is_file() or any(out.iterdir())):
        same = (out / MODEL_FILE).is_file() and sha256(out / MODEL_FILE) == sha256(weights)
        require(
            same and (out / "manifest.json").is_file(),
            f"{out} already holds something other than this model's bundle. "
            "Nothing was changed. Choose another --out.",
        )
        return read_json(out / "manifest.json")
    manifest, layout = describe(model, about), model.config.layout
    encoder, transition = EncoderGraph(model), model.dynamics
    with written_aside(out) as folder:
        folder.mkdir()
        # Tracing takes a size of 0 or 1, or two equal sizes, to be fixed.
        images = torch.zeros(2, 160, 176, 3, dtype=torch.uint8)
        write_graph(encoder, (images,), manifest["graphs"]["encoder"], folder / "encoder.onnx")
        masks = torch.zeros(2, 7, RESOLUTION, RESOLUTION)
        write_graph(StateGraph(model), (images, masks), manifest["graphs"]["state"], folder / "state.onnx")
        example = torch.zeros(2, 7, layout.size), torch.zeros(2, 4), torch.zeros(2)
        write_graph(transition, example, manifest["graphs"]["transition"], folder / "transition.onnx")
        manifest["agreement_with_torch"] = check_agreement(model, folder)
        (folder / MODEL_FILE).write_bytes(weights.read_bytes())
        manifest["sha256"] = {path.name: sha256(path) for path in sorted(folder.iterdir())}
        write_json(folder / "manifest.json", manifest)
    return manifest
