"""The bundles in the package, by name, and onnxruntime's sessions of any bundle's graphs."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from slotpush.core.encoding import backbone
from slotpush.core.errors import require
from slotpush.core.formats.bundle import MANIFEST, read_manifest
from slotpush.core.formats.files import sha256, write_json, written_aside
from slotpush.core.setup import Setup
from slotpush.planner.legacy.v2.backbone import DINOV2

SHIPPED = {"compact": Path(__file__).with_name("bundle"), "everyday": Path(__file__).with_name("everyday")}
CPU = "CPUExecutionProvider"

Graph = Callable[..., list[np.ndarray]]  # its inputs in their order -> its outputs


def locate(bundle: Path | str | None, setup: Setup | None = None) -> Path:
    """A folder or a name. A folder that exists wins. A calibrated camera gets `everyday` by default."""
    if bundle is None:
        return SHIPPED["everyday" if setup and setup.calibration else "compact"]
    return Path(bundle) if Path(bundle).is_dir() else SHIPPED.get(str(bundle), Path(bundle))


def fetch_backbone(manifest: dict[str, Any], quantized: bool = True) -> Path:
    return (DINOV2 if manifest["version"] == 2 else backbone.SAM).fetch(quantized)


def open_graphs(
    bundle: Path, manifest: dict[str, Any], providers: Sequence[str] | None = None, threads: int = 1
) -> dict[str, Graph]:
    files = {Path(name).stem: bundle / name for name in manifest["sha256"] if name.endswith(".onnx")}
    if "backbone" in manifest and "backbone" not in files:
        on_cpu = not providers or providers in (CPU, [CPU], (CPU,))
        files["backbone"] = fetch_backbone(manifest, quantized=on_cpu)
    return {name: open_graph(path, providers, threads) for name, path in files.items()}


def open_graph(path: Path, providers: Sequence[str] | None = None, threads: int = 1) -> Graph:
    wanted = [providers] if isinstance(providers, str) else list(providers or [CPU])
    available = onnxruntime.get_available_providers()
    for provider in wanted:
        require(
            provider in available,
            f"onnxruntime has no {provider} here; it has {', '.join(available)}. For a GPU, run "
            "`pip uninstall -y onnxruntime onnxruntime-gpu`, then `pip install onnxruntime-gpu`. The two "
            "share files, so removing only one breaks the other.",
        )
    require(threads >= 1, f"threads must be at least 1, not {threads}.")
    options = onnxruntime.SessionOptions()
    # The default counts the machine's cores, and misbehaves when only some are allowed.
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(str(path), options, providers=wanted)
    missing = set(wanted) - set(session.get_providers())
    require(
        not missing, f"onnxruntime could not start {', '.join(missing)}. Check its drivers and libraries."
    )
    names = [tensor.name for tensor in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def copy_whole(bundle: Path, out: Path) -> dict[str, Any]:
    """Copy a bundle together with its backbone, so that it needs no network."""
    manifest = read_manifest(bundle)
    files = {name: bundle / name for name in manifest["sha256"]}
    if "backbone" in manifest and backbone.FILE not in files:
        files[backbone.FILE] = fetch_backbone(manifest)
    manifest["sha256"] = {name: sha256(path) for name, path in files.items()}
    if out.exists() and (out.is_file() or any(out.iterdir())):
        same = (out / MANIFEST).is_file() and read_manifest(out) == manifest
        require(
            same,
            f"{out} already holds something other than this bundle. Nothing was changed. Choose "
            "another --out.",
        )
        return manifest
    with written_aside(out) as folder:
        folder.mkdir()
        for name, path in files.items():
            shutil.copyfile(path, folder / name)
        write_json(folder / MANIFEST, manifest)
    return manifest
