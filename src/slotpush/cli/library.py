"""`slotpush library add`, `check` and `show`."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from slotpush.core.errors import require

Result = tuple[dict[str, Any], str]


@dataclass(frozen=True, kw_only=True)
class Add:
    """Add mesh files to a library, which is made if it does not exist."""

    meshes: tyro.conf.Positional[tuple[Path, ...]]
    """OBJ, STL, PLY, glTF or URDF files."""
    library: Path
    """The library file."""
    name: str | None = None
    """By default the file's name, after its folder's if that is needed to tell it from another."""
    scale: tuple[float, ...] = ()
    """Metres in one of the file's units: 0.001 for millimetres. One number, or x, y and z."""
    up: Literal["x", "y", "z", "-x", "-y", "-z"] | None = None
    """The file's axis that points up. By default y for glTF, and otherwise z."""
    color: str | None = None
    """Six hex digits, such as d02020. By default the mesh's own colours."""
    texture: Path | None = None
    """An image, in place of a colour."""
    mass: float | None = None
    """In kilograms. By default the URDF's, or 0.1."""
    friction: float | None = None
    """By default the URDF's, or 0.5."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> Result:
        from slotpush.workflows.library import add

        keys = {key: getattr(self, key) for key in ("name", "up", "color", "texture", "mass", "friction")}
        if self.scale:
            keys["scale"] = self.scale[0] if len(self.scale) == 1 else list(self.scale)
        objects = add(self.library, self.meshes, {k: v for k, v in keys.items() if v is not None})
        return _result(self.library, objects, f"Added {len(objects)} to {self.library}.")


@dataclass(frozen=True, kw_only=True)
class _Reading:
    file: tyro.conf.Positional[Path | None] = None
    """The library file. By default the built-in library."""
    library: Path | None = None
    """The same, as the other commands take it."""
    json: bool = False
    """Print one JSON object."""

    def path(self) -> Path:
        from slotpush.sim.objects.library import BUILTIN

        require(not (self.file and self.library), "Give the library once: with --library or without.")
        return self.file or self.library or BUILTIN


@dataclass(frozen=True, kw_only=True)
class Check(_Reading):
    """Load and measure every object, and store the meshes' outlines for a robot with the base install."""

    def run(self) -> Result:
        from slotpush.workflows.library import check

        objects = check(self.path())
        return _result(self.path(), objects, f"{self.path()} is in order, with {len(objects)} in all.")


@dataclass(frozen=True, kw_only=True)
class Show(_Reading):
    """Draw a contact sheet, with sizes in millimetres."""

    out: Path | None = None
    """A PNG, PDF or SVG file. By default the library's name with .png, or the next free name."""

    def run(self) -> Result:
        from slotpush.workflows.contact_sheet import draw

        names = (Path(f"{self.path().stem}{f'-{n}' if n > 1 else ''}.png") for n in count(1))
        out = self.out or next(name for name in names if not name.exists())
        result, text = _result(self.path(), draw(self.path(), out), f"Wrote {out}")
        return {**result, "sheet": str(out)}, text


@dataclass(frozen=True)
class Command:
    """Build a library of your own objects from mesh files, check it, or draw it."""

    action: Annotated[Add | Check | Show, tyro.conf.arg(name="")]

    @property
    def json(self) -> bool:
        return self.action.json

    def run(self) -> Result:
        return self.action.run()


def _result(library: Path, objects: list[dict[str, Any]], closing: str) -> Result:
    width = max(len("object"), *(len(facts["name"]) for facts in objects))
    lines = [f"{'object':<{width}}  {'x':>6} {'y':>6} {'z mm':>6}  symmetry  colour   kg"]
    for facts in objects:
        sizes = " ".join(f"{size:6.1f}" for size in facts["size_mm"])
        symmetry = facts["symmetry"] or "round"
        lines.append(f"{facts['name']:<{width}}  {sizes}  {symmetry:<8}  {facts['color']}  {facts['mass']:g}")
    lines += [f"{facts['name']}: {note}" for facts in objects for note in facts["notes"]]
    return {"library": str(library), "objects": objects}, "\n".join([*lines, closing])
