"""A library's objects as a camera sees them, with the base install alone.

Measuring a mesh needs the [sim] extra, so `slotpush library check` stores each mesh's outline.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from slotpush.core.errors import SlotpushError
from slotpush.core.library.entries import Color, Entry, MeshSource, Polygon, read_entries
from slotpush.core.library.polygon import anticlockwise, centroid
from slotpush.core.library.stored_outlines import MeshOutline, find_outline, outlines_path, read_records


@dataclass(frozen=True, eq=False)
class ObjectOutline:
    """Rings are (P, 2), anticlockwise, in metres, at yaw 0, about the centroid of the area less its holes."""

    name: str
    outline: np.ndarray
    color: Color
    height: float
    holes: tuple[np.ndarray, ...] = ()


def read_outlines(path: Path | str) -> tuple[ObjectOutline, ...]:
    """The objects of a library file, in its order."""
    path = Path(path)
    objects, records = [], cache(lambda: read_records(outlines_path(path)))
    for entry in read_entries(path):
        if isinstance(entry.shape, Polygon):
            outline = anticlockwise(entry.shape.corners) - centroid(entry.shape.corners)
            found = MeshOutline(outline, (), entry.shape.height, None, {})
        else:
            found = _stored_or_measured(path, records, entry, entry.shape)
        color = entry.color or found.color or entry.spare_color
        objects.append(ObjectOutline(entry.name, found.outline, color, found.height, found.holes))
    return tuple(objects)


def _stored_or_measured(
    library: Path, records: Callable[[], Any], entry: Entry, source: MeshSource
) -> MeshOutline:
    try:
        return find_outline(outlines_path(library), records(), source)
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
