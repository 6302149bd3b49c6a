"""A library's objects as a camera sees them, with the base install alone.

Measuring a mesh needs the [sim] extra, so `slotpush library check` stores each mesh's outline in a file
beside the library. A stored outline is used only while its settings match the entry, and its hashes match
whichever of the mesh's files are there.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from slotpush.core.errors import SlotpushError
from slotpush.core.formats.files import check_stamp, read_json, sha256, stamp, write_json
from slotpush.core.library.entries import Color, Entry, MeshSource, Polygon, read_entries
from slotpush.core.library.polygon import anticlockwise, centroid


@dataclass(frozen=True, eq=False)
class ObjectOutline:
    """Rings are (P, 2), anticlockwise, in metres, at yaw 0, about the centroid of the area less its holes."""

    name: str
    outline: np.ndarray
    color: Color
    height: float
    holes: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True, eq=False)
class MeshOutline:
    """What is stored of a mesh. `files` has the hash of each file it came from; None for one not found."""

    outline: np.ndarray
    holes: tuple[np.ndarray, ...]
    height: float
    color: Color | None
    files: Mapping[Path, str | None]


def read_outlines(path: Path | str) -> tuple[ObjectOutline, ...]:
    """The objects of a library file, in its order."""
    path = Path(path)
    objects, records = [], cache(lambda: _read_records(outlines_path(path)))
    for entry in read_entries(path):
        if isinstance(entry.shape, Polygon):
            outline = anticlockwise(entry.shape.corners) - centroid(entry.shape.corners)
            found = MeshOutline(outline, (), entry.shape.height, None, {})
        else:
            found = _stored_or_measured(path, records, entry, entry.shape)
        color = entry.color or found.color or entry.spare_color
        objects.append(ObjectOutline(entry.name, found.outline, color, found.height, found.holes))
    return tuple(objects)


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


def _stored_or_measured(
    library: Path, records: Callable[[], Any], entry: Entry, source: MeshSource
) -> MeshOutline:
    try:
        return _stored(outlines_path(library), records(), source)
    except SlotpushError as error:
        cause = error
    try:
        from slotpush.core.library.mesh import measure
    except ModuleNotFoundError:
        entry.fail(
            f"{cause} Reading a mesh needs the [sim] extra. Where that is installed, run "
            f"`slotpush library check {library.name}`, and copy {outlines_path(library).name} here, "
            "beside the library."
        )
    return measure(entry).seen


def _read_records(path: Path) -> Any:
    if not path.is_file():
        raise SlotpushError("its outline has not been stored.")
    content = read_json(path)
    check_stamp(content, "outlines", path)
    return content.get("meshes")


def _stored(path: Path, records: Any, source: MeshSource) -> MeshOutline:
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
