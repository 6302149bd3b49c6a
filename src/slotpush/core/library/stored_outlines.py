"""The outlines of a library's meshes, stored beside it for machines that cannot read a mesh.

A stored outline is used only while its settings match the entry, and its hashes match whichever of the
mesh's files are there.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from slotpush.core.errors import SlotpushError
from slotpush.core.formats.files import check_stamp, read_json, sha256, stamp, write_json
from slotpush.core.library.entries import Color, MeshSource


@dataclass(frozen=True, eq=False)
class MeshOutline:
    """What is stored of a mesh. `files` has the hash of each file it came from; None for one not found."""

    outline: np.ndarray
    holes: tuple[np.ndarray, ...]
    height: float
    color: Color | None
    files: Mapping[Path, str | None]


def outlines_path(library: Path) -> Path:
    return library.with_suffix(".outlines.json")


def store_outlines(library: Path, meshes: Mapping[MeshSource, MeshOutline]) -> None:
    records = [
        {
            "settings": _settings(source),
            "files": {relative(file, source.folder): digest for file, digest in mesh.files.items()},
            "height": mesh.height,
            "color": mesh.color,
            "rings": [ring.tolist() for ring in (mesh.outline, *mesh.holes)],
        }
        for source, mesh in meshes.items()
    ]
    write_json(outlines_path(library), {**stamp("outlines"), "meshes": records})


def relative(file: Path, folder: Path) -> str:
    """The path from the folder to the file, as a library writes it."""
    return Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve())).as_posix()


def read_records(path: Path) -> Any:
    if not path.is_file():
        raise SlotpushError("its outline has not been stored.")
    content = read_json(path)
    check_stamp(content, "outlines", path)
    return content.get("meshes")


def find_outline(path: Path, records: Any, source: MeshSource) -> MeshOutline:
    try:
        record = next((r for r in records if r["settings"] == _settings(source)), None)
        stored = None if record is None else _from_record(record, source.folder)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SlotpushError(f"{path} is damaged.") from error
    if stored is None:
        raise SlotpushError(f"{path.name} has no outline for this `mesh`, `scale`, `up` and `texture`.")
    for file, digest in stored.files.items():
        if file.is_file() and sha256(file) != digest:
            raise SlotpushError(f"{file} has changed since its outline was stored.")
    return stored


def _settings(source: MeshSource) -> dict[str, Any]:
    return {"mesh": source.mesh, "scale": list(source.scale), "up": source.up, "texture": source.texture}


def _from_record(record: Mapping[str, Any], folder: Path) -> MeshOutline:
    outline, *holes = (_ring(ring) for ring in record["rings"])
    color = None
    if record["color"] is not None:
        red, green, blue = bytes(record["color"])
        color = red, green, blue
    files = {folder / name: digest for name, digest in record["files"].items()}
    return MeshOutline(outline, tuple(holes), float(record["height"]), color, files)


def _ring(points: Sequence[Sequence[float]]) -> np.ndarray:
    ring = np.array(points, float).reshape(len(points), 2)
    if len(ring) < 3 or not np.isfinite(ring).all():
        raise ValueError("not a ring")
    return ring
