"""Checkpoints: tensors and JSON in one safetensors file, so that loading one never runs code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import check_stamp, stamp, written_aside


def save_checkpoint(path: Path, tensors: Mapping[str, Tensor], fields: Mapping[str, Any]) -> None:
    portable = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with written_aside(path) as aside:
        aside.write_bytes(save(portable, {"slotpush": json.dumps({**stamp("checkpoint"), **fields})}))


@contextmanager
def open_checkpoint(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The open safetensors file, which reads tensors only when asked, and its fields."""
    require(path.is_file(), f"There is no checkpoint at {path}.")
    try:
        with safe_open(path, "pt") as file:
            fields = json.loads((file.metadata() or {}).get("slotpush", "{}"))
            check_stamp(fields if isinstance(fields, dict) else {}, "checkpoint", path)
            yield file, fields
    except (SafetensorError, json.JSONDecodeError) as error:
        raise SlotpushError(
            f"{path} is damaged, or is not a checkpoint ({error}). Copy it again; or delete it and run the "
            "command that made it again, which redoes only that part."
        ) from error


def load_checkpoint(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with open_checkpoint(path) as (file, fields):
        return {name: file.get_tensor(name) for name in file.keys()}, fields  # noqa: SIM118
