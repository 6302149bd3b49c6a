"""The bundle format: ONNX graphs, and a manifest that describes them and holds their hashes."""

from pathlib import Path
from typing import Any

from slotpush.core.errors import require
from slotpush.core.formats.files import check_stamp, read_json, sha256

MANIFEST = "manifest.json"
_NEEDED = {
    1: ("encoder.onnx", "state.onnx", "transition.onnx"),
    2: ("encoder.onnx", "glimpse.onnx", "transition.onnx"),
    3: ("encoder.onnx", "glimpse.onnx", "transition.onnx", "weights.safetensors"),  # the graphs read it
}


def read_manifest(bundle: Path) -> dict[str, Any]:
    """A bundle's manifest, once its graphs are known to be whole."""
    path = bundle / MANIFEST
    require(
        path.is_file(),
        f"{bundle} is not a bundle: it has no {MANIFEST}. Give `compact`, `everyday`, or a folder from "
        "`slotpush export`.",
    )
    manifest = read_json(path)
    check_stamp(manifest, "bundle", path)
    hashes = manifest["sha256"] if isinstance(manifest.get("sha256"), dict) else {}
    for name in sorted({*_NEEDED[manifest["version"]], *(name for name in hashes if name.endswith(".onnx"))}):
        damaged, mend = f"The bundle {bundle} is damaged: {name}", "Remove it, and export or copy it again."
        require((bundle / name).is_file(), f"{damaged} is missing. {mend}")
        require(
            hashes.get(name) == sha256(bundle / name),
            f"{damaged} does not match its hash in the manifest. {mend}",
        )
    return manifest
