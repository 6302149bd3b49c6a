"""Measure a library's mesh: rest it on the table, and find its outline and colour. Needs the [sim] extra."""

from dataclasses import dataclass, replace

import numpy as np

from slotpush.core.camera.images import read_image
from slotpush.core.errors import SlotpushError, require
from slotpush.core.library.entries import HEIGHT_LIMITS, SIZE_LIMITS, Entry, MeshSource
from slotpush.core.library.mesh_files import MeshReader, xacro_problem
from slotpush.core.library.polygon import centroid, diameter
from slotpush.core.library.resting import centre_of_mass, rest
from slotpush.core.library.silhouette import trace
from slotpush.core.library.stored_outlines import MeshOutline
from slotpush.core.library.surface import Patch, all_triangles, look_down

_COLOR_SAMPLES = 64  # along each side
# The table's x, y and z in the file's axes: the least turn that stands each `up` upright.
_UPRIGHT = {
    "z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "-z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "-y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "x": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "-x": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
}
_UNITS = {"millimetres": 0.001, "centimetres": 0.01, "inches": 0.0254, "metres": 1}


@dataclass(frozen=True, eq=False)
class Solid:
    """A mesh at rest. The origin is on the table, under the outline's centroid."""

    seen: MeshOutline
    patches: tuple[Patch, ...]
    centre_of_mass: np.ndarray
    turned: float  # radians from the file's pose
    stable: bool  # False for one that rolls or tips whichever way it lies
    mass: float | None  # a URDF's
    friction: float | None
    flaws: tuple[str, ...] = ()  # parts of the file that were left out, each with its mend


def measure(entry: Entry) -> Solid:
    assert isinstance(entry.shape, MeshSource)
    try:
        return _measure(entry.shape, painted=bool(entry.color or entry.shape.texture))
    except (SlotpushError, OSError) as error:
        entry.fail(error)


def source_hashes(source: MeshSource) -> list[str | None]:
    """Of every file that decides the object: the mesh, and whatever it names."""
    reader = MeshReader()
    reader.read(source.folder / source.mesh)
    if source.texture:
        reader.record(source.folder / source.texture)
    return list(reader.files.values())


def _measure(source: MeshSource, painted: bool) -> Solid:
    reader = MeshReader()
    patches = reader.read(source.folder / source.mesh)
    upright = np.multiply(_UPRIGHT[source.up], source.scale)
    points = all_triangles(patches).reshape(-1, 3)
    extents = np.ptp(points, axis=0)
    _check_size((extents * source.scale).max(), extents.max(), slack=2)
    points = points @ upright.T
    centre = centre_of_mass(points.reshape(-1, 3, 3))
    turn, stable = rest(points - centre)
    points = points @ turn.T
    height, (low, high) = round(float(np.ptp(points[:, 2])), 6), HEIGHT_LIMITS
    require(
        low <= height <= high,
        f"it rests {1000 * height:.1f} mm tall, outside {1000 * low:g} to {1000 * high:g} mm. "
        "Check `up` and `scale`.",
    )
    outline, *holes = trace(points.reshape(-1, 3, 3))
    _check_size(diameter(outline), extents.max())
    origin = np.array([*centroid(outline, holes), points[:, 2].min()])
    outline, *holes = ((ring - origin[:2]).round(7) for ring in (outline, *holes))
    patches = [patch.moved(turn @ upright, -origin) for patch in patches]
    if source.texture:
        image = read_image(source.folder / source.texture, as_shown=True)
        reader.record(source.folder / source.texture)
        patches = [_textured(patch, image, outline) for patch in patches]
    color = None
    if any(patch.colors is not None or patch.image is not None for patch in patches):
        view = look_down(patches, outline.min(axis=0), outline.max(axis=0), _COLOR_SAMPLES)
        shown = view.colors[view.inside if view.inside.any() else ~view.inside]
        red, green, blue = np.median(shown, axis=0).round().astype(int).tolist()
        color = red, green, blue
    flaws = [] if painted else [f"{lost}, or set `color`." for lost in dict.fromkeys(reader.lost_textures)]
    flaws += [xacro_problem(reader.unexpanded)] if reader.unexpanded else []
    return Solid(
        MeshOutline(outline, tuple(holes), height, color, reader.files),
        tuple(patches),
        turn @ centre - origin,
        float(np.arccos(turn[2, 2].clip(-1, 1))),
        stable,
        reader.mass,
        reader.friction,
        tuple(flaws),
    )


def _check_size(size: float, span: float, slack: float = 1) -> None:
    """`span` is the size in the file's own units."""
    low, high = SIZE_LIMITS
    if not low / slack <= round(size, 5) <= high * slack:
        fitting = [
            f"If the file is in {unit}, set `scale` to {factor}."
            for unit, factor in _UNITS.items()
            if low <= span * factor <= high and not low / 2 <= size <= high * 2
        ]
        mend = fitting[0] if fitting else "Set `scale` to the metres in one of the file's units."
        raise SlotpushError(f"the object is {size:.3g} m across, outside {low} to {high} m. {mend}")


def _textured(patch: Patch, image: np.ndarray, outline: np.ndarray) -> Patch:
    """Where the mesh has no texture coordinates, the image is laid on from above."""
    from_above = (patch.triangles[..., :2] - outline.min(axis=0)) / np.ptp(outline, axis=0)
    return replace(patch, image=image, uv=from_above.clip(1e-3, 1 - 1e-3) if patch.uv is None else patch.uv)
