"""The library format: what a file says about each object, before any mesh is opened."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np

from slotpush.core.errors import SlotpushError
from slotpush.core.formats.fields import Fields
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
KEYS = ("name", "mesh", "polygon", "scale", "up", "height", "color", "texture", "mass", "friction")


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

    def fail(self, problem: object) -> NoReturn:
        raise SlotpushError(f"{self.where}: {problem}")


def read_entries(path: Path, may_be_empty: bool = False) -> list[Entry]:
    fields = Fields.read(path, "library", ("objects",))
    entries: list[Entry] = []
    for number, listed in enumerate(fields.entries("objects", KEYS, MAX_ENTRIES)):
        if fields.raw("objects")[number].get("color") == "":
            listed.fail('`color` is empty, as an unquoted # starts a comment. Use quotes: "#d02020".')
        entries.append(read_entry(listed, path.parent, entries))
    if not entries and not may_be_empty:
        fields.fail("there are no `objects`.")
    return entries


def read_entry(fields: Fields, folder: Path, earlier: list[Entry]) -> Entry:
    name = fields.text("name")
    if not 0 < len(name) <= MAX_NAME or re.search(r"[\x00-\x1f\x7f]", name):
        fields.fail(f"`name` must be one line of 1 to {MAX_NAME} characters.")
    if any(entry.name == name for entry in earlier):
        fields.fail(f"the name {name!r} is used twice. Give each object its own.")
    if ("mesh" in fields) == ("polygon" in fields):
        fields.fail("give either `mesh` or `polygon`.")
    return Entry(
        name,
        _mesh(fields, folder) if "mesh" in fields else _polygon(fields),
        _color(fields) if "color" in fields else None,
        PALETTE[len(earlier) % len(PALETTE)],
        fields.number("mass", *MASS_LIMITS, "kilograms") if "mass" in fields else None,
        fields.number("friction", *FRICTION_LIMITS) if "friction" in fields else None,
        fields.where,
    )


def _mesh(fields: Fields, folder: Path) -> MeshSource:
    if "height" in fields:
        fields.fail("a mesh has its own height. Remove `height`, and change it with `scale: [x, y, z]`.")
    if "texture" in fields and "color" in fields:
        fields.fail("give either `color` or `texture`.")
    if "scale" in fields and isinstance(fields.raw("scale"), list):
        scale = tuple(fields.array("scale", (3,), *SCALE_LIMITS).tolist())
    else:
        scale = (fields.number("scale", *SCALE_LIMITS, default=1.0),) * 3
    mesh, texture = (fields.text(key, "").replace("\\", "/") for key in ("mesh", "texture"))
    return MeshSource(folder, mesh, scale, fields.choice("up", UP_AXES, "z"), texture or None)


def _polygon(fields: Fields) -> Polygon:
    for key in ("scale", "up", "texture"):
        if key in fields:
            fields.fail(f"`{key}` is for a mesh. A polygon is in metres, seen from above, in one `color`.")
    corners = fields.array("polygon", (-1, 2), -2, 2, "metres")
    if not 3 <= len(corners) <= MAX_CORNERS:
        fields.fail(f"`polygon` has {len(corners)} corners; it needs 3 to {MAX_CORNERS}.")
    corners = without_repeats(corners)
    if not is_simple(corners):
        fields.fail("`polygon` crosses itself or has no area. List its corners in order around the outline.")
    size, (low, high) = round(diameter(corners), 5), SIZE_LIMITS
    if not low <= size <= high:
        fields.fail(
            f"the object is {size:.3g} m across, outside {low} to {high} m. Give `polygon` in metres."
        )
    return Polygon(corners, fields.number("height", *HEIGHT_LIMITS, "metres", HEIGHT))


def _color(fields: Fields) -> Color:
    digits = fields.text("color").removeprefix("#")
    if not re.fullmatch("[0-9a-fA-F]{6}", digits):
        fields.fail('`color` must be six hex digits in quotes, such as "#d02020".')
    red, green, blue = bytes.fromhex(digits)
    return red, green, blue
