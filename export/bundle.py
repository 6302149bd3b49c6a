"""Checkpoint -> bundle."""

from pathlib import Path
from typing import Any

from slotpush.core.errors import require
from slotpush.core.formats.bundle import read_manifest
from slotpush.core.formats.files import sha256, write_json, written_aside
from slotpush.export.agreement import Exported, check_agreement
from slotpush.export.checks import write_checks
from slotpush.export.graphs import graph_modules, write_graph
from slotpush.export.manifest import describe
from slotpush.world_model.model import MODEL_FILE, WorldModel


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
        return read_manifest(out)
    manifest = describe(model, about)
    with written_aside(out) as folder:
        folder.mkdir()
        (folder / MODEL_FILE).write_bytes(weights.read_bytes())
        for name, module in graph_modules(model).items():
            shared = folder / MODEL_FILE if model.config.facing and name in ("encoder", "glimpse") else None
            write_graph(module, manifest["graphs"][name], folder / f"{name}.onnx", shared)
        manifest["agreement_with_torch"] = check_agreement(model, graphs := Exported(folder))
        write_checks(folder, manifest, graphs.examples)
        manifest["sha256"] = {path.name: sha256(path) for path in sorted(folder.iterdir())}
        write_json(folder / "manifest.json", manifest)
    return manifest
