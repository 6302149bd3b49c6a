"""Check a library file, and add meshes to one."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from tqdm import tqdm

from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import written_aside
from slotpush.core.formats.schema import parse
from slotpush.core.library.entries import MAX_ENTRIES, Entry, Listed, MeshSource, make_entry, read_entries
from slotpush.core.library.mesh import Solid
from slotpush.core.library.polygon import diameter
from slotpush.core.library.stored_outlines import outlines_path, relative, store_outlines
from slotpush.sim.objects.library import build
from slotpush.sim.objects.part import Part

NOTED_TURN = np.radians(1)
Y_UP = (".glb", ".gltf")


@dataclass(frozen=True, eq=False)
class Measured:
    entry: Entry
    part: Part
    solid: Solid | None

    def facts(self) -> dict[str, Any]:
        part = self.part
        return {
            "name": part.name,
            "size_mm": _millimetres([*np.ptp(part.outline, axis=0), part.height]),
            "across_mm": round(1000 * diameter(part.outline), 1),
            "symmetry": part.symmetry,
            "centre_of_mass_mm": _millimetres(part.centre_of_mass),
            "color": f"#{bytes(part.color).hex()}",
            "mass": part.mass,
            "friction": part.friction,
            "notes": list(self._notes()),
        }

    def _notes(self) -> Iterator[str]:
        solid = self.solid
        yield from solid.flaws if solid else ()
        if solid and not solid.stable:
            yield "It has no stable face: the real one may roll, which the simulated one does not."
        if solid and solid.turned > NOTED_TURN:
            yield f"It was turned {np.degrees(solid.turned):.0f} degrees to rest. If wrongly, set `up`."
        if not self.entry.color and not (solid and solid.seen.color):
            yield "It was given a stand-in colour. Set `color`, so that a camera can recognise it."
            for file, digest in solid.seen.files.items() if solid else ():
                if digest is None and file.suffix.lower() == ".mtl":
                    yield f"Its own colours are in {file.name}, which is missing. Copy that beside the mesh."


def measure_all(entries: Sequence[Entry]) -> Iterator[Measured]:
    """One at a time, as a fine mesh takes a hundred megabytes."""
    for entry in tqdm(entries, "objects", leave=False, disable=None):
        yield Measured(entry, *build(entry))


def check(library: Path) -> list[dict[str, Any]]:
    """The facts of every object. The outlines of meshes are stored beside the library."""
    entries = read_entries(library)
    facts = _facts(library, entries)
    for found, entry in zip(facts, entries, strict=True):
        if (
            isinstance(entry.shape, MeshSource)
            and entry.shape.mesh.lower().endswith(Y_UP)
            and not entry.gives_up
        ):
            found["notes"].append(
                "With no `up`, z is up, but glTF's is y. If it lies on its side, set `up: y`."
            )
    return facts


def add(library: Path, meshes: Sequence[Path], keys: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Append an entry with these keys for each mesh, and return their facts. On an error nothing changes."""
    require(meshes, "No mesh was given. Name the files to add.")
    require("name" not in keys or len(meshes) == 1, "--name is for one mesh. Add them one at a time.")
    exists = library.exists() and library.stat().st_size > 0
    entries = read_entries(library, may_be_empty=True) if exists else []
    total = len(entries) + len(meshes)
    require(total <= MAX_ENTRIES, f"{library} would hold {total} objects, over the limit of {MAX_ENTRIES}.")
    lines = []
    for mesh in meshes:
        require(mesh.is_file(), f"There is no mesh at {mesh}.")
        # Written out, since an entry with no `up` means z in every format.
        up = {"up": "y"} if mesh.suffix.lower() in Y_UP else {}
        content = {"name": _name(mesh, meshes, entries), "mesh": mesh, **up, **keys}
        content = {k: relative(v, library.parent) if isinstance(v, Path) else v for k, v in content.items()}
        line = yaml.safe_dump(
            content, default_flow_style=True, sort_keys=False, allow_unicode=True, width=1e6
        )
        where = f"{library}, new entry ({content['name']})"
        listed = parse(Listed, yaml.load(line, yaml.BaseLoader), where)
        entries.append(make_entry(listed, where, library.parent, entries))
        lines.append(line.strip())
    try:
        text = _with_entries(library.read_bytes().decode() if exists else "objects:", lines, library)
    except UnicodeDecodeError as error:
        raise SlotpushError(f"{library} is not UTF-8 text. Save it as UTF-8.") from error
    library.parent.mkdir(parents=True, exist_ok=True)
    facts = _facts(library, entries, new=entries[-len(meshes) :])
    with written_aside(library.resolve()) as aside:
        aside.write_bytes(text.encode())
    return facts[-len(meshes) :]


def _name(mesh: Path, meshes: Sequence[Path], entries: Sequence[Entry]) -> str:
    """The file's name. Model databases call every file `model`, so folders are added until it is unique."""

    def choices(path: Path) -> list[str]:
        folders = path.parent.resolve().parts[1:]
        return [path.stem, *("_".join([*folders[-n:], path.stem]) for n in (1, 2, 3)), path.name]

    def is_this(shape: object) -> bool:
        return isinstance(shape, MeshSource) and (shape.folder / shape.mesh).resolve() == mesh.resolve()

    taken = {entry.name for entry in entries if not is_this(entry.shape)}
    others = [other for other in meshes if other.stem == mesh.stem and other.resolve() != mesh.resolve()]
    taken |= {name for other in others for name in choices(other)}
    return next((name for name in choices(mesh) if name not in taken), mesh.stem)


def _facts(library: Path, entries: Sequence[Entry], new: Sequence[Entry] = ()) -> list[dict[str, Any]]:
    """A flaw refuses a `new` entry. In one that the library already holds, it is a note."""
    facts, outlines = [], {}
    for found in measure_all(entries):
        if found.entry in new and found.solid and found.solid.flaws:
            found.entry.fail(" ".join(found.solid.flaws))
        facts.append(found.facts())
        if found.solid and isinstance(found.entry.shape, MeshSource):
            outlines[found.entry.shape] = found.solid.seen
    if outlines:
        try:
            store_outlines(library, outlines)
        except OSError as error:
            warnings.warn(f"{outlines_path(library)} could not be written: {error.strerror}.", stacklevel=1)
    return facts


def _with_entries(text: str, lines: Sequence[str], library: Path) -> str:
    """The file's text with more objects. The rest stays as it was typed, comments included."""
    newline = "\r\n" if "\r\n" in text else "\n"
    text += "" if text.endswith("\n") else newline
    root: Any = yaml.compose(text)
    listed = next((value for key, value in root.value if key.value == "objects"), None)
    if listed is None:
        raise SlotpushError(f"{library} has no `objects:` line. Add one.")
    start, end = listed.start_mark.index, listed.end_mark.index
    if isinstance(listed, yaml.SequenceNode) and listed.flow_style:
        tokens: Iterable[Any] = yaml.scan(text)
        last = [token for token in tokens if token.start_mark.index < end - 1][-1]
        comma = "" if isinstance(last, yaml.FlowEntryToken | yaml.FlowSequenceStartToken) else ", "
        return f"{text[: end - 1]}{comma}{', '.join(lines)}{text[end - 1 :]}"
    if isinstance(listed, yaml.SequenceNode):
        dashes = re.findall(r"^( *)-\s", text[text.rfind("\n", 0, start) + 1 :], re.MULTILINE)
        indent, at = dashes[0], text.rfind("\n", 0, end) + 1
    else:  # an empty value, perhaps spelt `null`
        text = text[:start] + text[end:]
        indent, at = " " * 2, text.index("\n", start) + 1
    return text[:at] + "".join(f"{indent}- {line}{newline}" for line in lines) + text[at:]


def _millimetres(metres: Iterable[float]) -> list[float]:
    return [round(1000 * float(length), 1) + 0.0 for length in metres]
