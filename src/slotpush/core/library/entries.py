"""The library format: what a file says about each object, before any mesh is opened."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NoReturn

import numpy as np
from pydantic import Field, field_validator, model_validator

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.schema import (
    Number,
    Pair,
    Section,
    entry_place,
    length,
    located,
    one_of,
    read_file,
    within,
)
from slotpush.core.library.polygon import MAX_CORNERS, diameter, is_simple, without_repeats

Color = tuple[int, int, int]

MAX_ENTRIES = 200
MAX_NAME = 100  # characters
SIZE_LIMITS = (0.01, 0.4)  # metres across
HEIGHT_LIMITS = (0.005, 0.2)  # metres; the pusher's tip runs 4 mm above the table
MASS_LIMITS = (0.001, 20)  # kilograms
SCALE_LIMITS = (1e-6, 1e6)
FRICTION_LIMITS = (0.05, 2)
HEIGHT = 0.03  # of a polygon, where a file gives none
PALETTE: tuple[Color, ...] = (
    (208, 48, 48),
    (48, 160, 72),
    (48, 96, 208),
    (232, 192, 40),
    (152, 72, 184),
    (40, 184, 192),
)
UP_AXES = ("x", "y", "z", "-x", "-y", "-z")


@dataclass(frozen=True)
class MeshSource:
    """All that decides a mesh's shape and look. The paths are as written, relative to `folder`."""

    folder: Path
    mesh: str
    scale: tuple[float, ...] = (1.0, 1.0, 1.0)
    up: str = "z"
    texture: str | None = None


@dataclass(frozen=True, eq=False)
class Polygon:
    corners: np.ndarray
    height: float


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    shape: MeshSource | Polygon
    color: Color | None
    spare_color: Color  # for an object that has none, even from its mesh
    mass: float | None
    friction: float | None
    where: str
    gives_up: bool = False  # whether the file says which axis is up

    def fail(self, problem: object) -> NoReturn:
        raise SlotpushError(f"{self.where}: {problem}")


class Listed(Section):
    """One of a file's `objects`."""

    name: str
    mesh: str | None = None
    polygon: tuple[Pair, ...] | None = None
    scale: Annotated[tuple[Annotated[Number, within(*SCALE_LIMITS)], ...], length(3)] = (1.0, 1.0, 1.0)
    up: Annotated[str, one_of(UP_AXES)] = "z"
    height: Annotated[Number, within(*HEIGHT_LIMITS, "metres")] = HEIGHT
    color: Color | None = None
    texture: str | None = None
    mass: Annotated[Number, within(*MASS_LIMITS, "kilograms")] | None = None
    friction: Annotated[Number, within(*FRICTION_LIMITS)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _color_is_no_comment(cls, content: Any) -> Any:
        require(
            not isinstance(content, dict) or content.get("color") != "",
            '`color` is empty, as an unquoted # starts a comment. Use quotes: "#d02020".',
        )
        return content

    @field_validator("scale", mode="before")
    @classmethod
    def _on_each_axis(cls, scale: Any) -> Any:
        return scale if isinstance(scale, list) else [scale] * 3

    @field_validator("color", mode="before")
    @classmethod
    def _from_hex(cls, color: Any) -> tuple[int, ...]:
        digits = str(color).strip().removeprefix("#")
        require(
            re.fullmatch("[0-9a-fA-F]{6}", digits), 'must be six hex digits in quotes, such as "#d02020".'
        )
        return tuple(bytes.fromhex(digits))


class _LibraryFile(Section):
    objects: Annotated[tuple[Listed, ...], Field(max_length=MAX_ENTRIES)] = ()


def read_entries(path: Path, may_be_empty: bool = False) -> list[Entry]:
    entries: list[Entry] = []
    for index, listed in enumerate(read_file(_LibraryFile, path, "library").objects):
        entries.append(
            make_entry(listed, entry_place(path, "objects", index, listed.name), path.parent, entries)
        )
    require(entries or may_be_empty, f"{path}: there are no `objects`.")
    return entries


def make_entry(listed: Listed, where: str, folder: Path, earlier: list[Entry]) -> Entry:
    name = listed.name
    with located(where):
        require(
            0 < len(name) <= MAX_NAME and not re.search(r"[\x00-\x1f\x7f]", name),
            f"`name` must be one line of 1 to {MAX_NAME} characters.",
        )
        require(
            all(entry.name != name for entry in earlier),
            f"the name {name!r} is used twice. Give each object its own.",
        )
        require((listed.mesh is None) != (listed.polygon is None), "give either `mesh` or `polygon`.")
        shape = _polygon(listed) if listed.mesh is None else _mesh(listed, folder)
    spare_color, gives_up = PALETTE[len(earlier) % len(PALETTE)], "up" in listed.model_fields_set
    return Entry(name, shape, listed.color, spare_color, listed.mass, listed.friction, where, gives_up)


def _mesh(listed: Listed, folder: Path) -> MeshSource:
    require(
        "height" not in listed.model_fields_set,
        "a mesh has its own height. Remove `height`, and change it with `scale: [x, y, z]`.",
    )
    require(not (listed.texture and listed.color), "give either `color` or `texture`.")
    mesh, texture = ((name or "").replace("\\", "/") for name in (listed.mesh, listed.texture))
    return MeshSource(folder, mesh, listed.scale, listed.up, texture or None)


def _polygon(listed: Listed) -> Polygon:
    for key in ("scale", "up", "texture"):
        require(
            key not in listed.model_fields_set,
            f"`{key}` is for a mesh. A polygon is in metres, seen from above, in one `color`.",
        )
    corners = np.array(listed.polygon)
    require(
        3 <= len(corners) <= MAX_CORNERS,
        f"`polygon` has {len(corners)} corners; it needs 3 to {MAX_CORNERS}.",
    )
    corners = without_repeats(corners)
    require(
        is_simple(corners),
        "`polygon` crosses itself or has no area. List its corners in order around the outline.",
    )
    size, (low, high) = round(diameter(corners), 5), SIZE_LIMITS
    require(
        low <= size <= high,
        f"the object is {size:.3g} m across, outside {low} to {high} m. Give `polygon` in metres.",
    )
    return Polygon(corners, listed.height)
