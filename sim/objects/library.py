"""A library file's objects, as the simulator pushes them."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from slotpush.core.errors import require
from slotpush.core.library.entries import (
    FRICTION_LIMITS,
    MASS_LIMITS,
    Entry,
    Polygon,
    read_entries,
)
from slotpush.sim.objects.everyday import everyday_parts
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.shapes import novel_parts

if TYPE_CHECKING:
    from slotpush.core.library.mesh import Solid

BUILTIN = Path(__file__).parents[1] / "library.yaml"


@cache
def builtin_library() -> tuple[Part, ...]:
    return load_library(BUILTIN)


def load_library(path: Path | str | None) -> tuple[Part, ...]:
    """The objects of a library file, in its order, which gives their ids. None is the built-in library."""
    if path is None:
        return builtin_library()
    return tuple(build(entry)[0] for entry in read_entries(Path(path)))


def split_library(split: str, path: Path | str | None) -> tuple[Part, ...]:
    """Two splits bring their own objects, and the others draw from a library."""
    own = {"novel": novel_parts, "everyday": everyday_parts}.get(split)
    require(path is None or own is None, f"The `{split}` split brings its own objects: omit the library.")
    return own() if own else load_library(path)


def build(entry: Entry) -> tuple[Part, "Solid | None"]:
    """The part, and the mesh that it was made from."""
    if isinstance(entry.shape, Polygon):
        color, material = (
            entry.color or entry.spare_color,
            (entry.mass or Part.mass, entry.friction or Part.friction),
        )
        return Part(entry.name, entry.shape.corners, color, entry.shape.height, *material), None
    from slotpush.core.library.mesh import measure  # trimesh takes a second to import

    solid = measure(entry)
    seen = solid.seen
    color = entry.color or seen.color or entry.spare_color
    if entry.color or not seen.color:
        solid = replace(solid, patches=tuple(patch.painted(color) for patch in solid.patches))
    part = Part(
        entry.name,
        seen.outline,
        color,
        seen.height,
        entry.mass or _from_urdf(entry, "mass", solid.mass, MASS_LIMITS) or Part.mass,
        entry.friction or _from_urdf(entry, "friction", solid.friction, FRICTION_LIMITS) or Part.friction,
        seen.holes,
        (float(solid.centre_of_mass[0]), float(solid.centre_of_mass[1])),
        solid.patches,
    )
    return part, solid


def _from_urdf(entry: Entry, key: str, value: float | None, limits: tuple[float, float]) -> float | None:
    if value and not limits[0] <= value <= limits[1]:
        entry.fail(
            f"its URDF gives a {key} of {value:g}, outside {limits[0]} to {limits[1]}. Set `{key}` here."
        )
    return value
