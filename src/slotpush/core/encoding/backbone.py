"""The frozen pretrained backbone: fetched from the Hugging Face hub, checked, and kept as an ONNX file."""

from pathlib import Path

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import sha256, written_aside

NAME = "facebook/dinov2-small"  # Apache-2.0
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"  # of its model.safetensors
FEATURES = 384
STRIDE = 16  # the canvas's pixels for each feature
FILE = "backbone.onnx"
OFFLINE = (
    "To work offline, run `slotpush export everyday --out DIR` on a machine that reaches the hub, "
    "copy DIR here, and give it as the bundle."
)


def fetch_backbone() -> Path:
    """The graph's file. The first call downloads 88 MB, with a progress bar, and converts it."""
    try:
        import huggingface_hub
        from filelock import FileLock

        path = huggingface_hub.cached_assets_path("slotpush", "backbone", SHA256[:16]) / FILE
        with FileLock(path.with_suffix(".lock")):
            if not _whole(path):
                _convert(_download(), path)
    except ModuleNotFoundError as error:
        raise SlotpushError(
            f"This bundle's backbone needs {error.name}: install slotpush's [everyday] extra. {OFFLINE}"
        ) from error
    return path


def _whole(path: Path) -> bool:
    record = path.with_suffix(".sha256")
    return path.is_file() and record.is_file() and record.read_text() == sha256(path)


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        weights = Path(hf_hub_download(NAME, "model.safetensors"))
    except (
        Exception
    ) as error:  # the hub's client raises its transport's errors too, which share no base class
        raise SlotpushError(f"{NAME} could not be downloaded ({type(error).__name__}). {OFFLINE}") from error
    require(
        sha256(weights) == SHA256,
        f"{weights} is not the {NAME} that this bundle was trained on: its hash differs. Delete "
        f"{weights.resolve()} to download it again. {OFFLINE}",
    )
    return weights


def _convert(weights: Path, path: Path) -> None:
    from safetensors.numpy import load_file

    from slotpush.core.encoding.dinov2 import build_graph

    with written_aside(path) as aside:
        aside.write_bytes(build_graph(load_file(weights), STRIDE).SerializeToString())
    path.with_suffix(".sha256").write_text(sha256(path))
