"""A picture of every object in a library, to check before trusting it."""

import math
import textwrap
import warnings
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from slotpush.core.errors import require
from slotpush.core.formats.files import written_aside
from slotpush.core.library.entries import read_entries
from slotpush.core.library.surface import Patch, all_triangles, look_down
from slotpush.sim.objects.meshes import faces
from slotpush.workflows.library import Measured, measure_all

SUFFIXES = (".png", ".pdf", ".svg")
COLUMNS = 4
CELL = (4.2, 2.75)  # inches
SIDE = 240  # pixels of one view
_FROM_THE_SIDE = Rotation.from_euler("zx", [-25, -58], degrees=True).as_matrix()
_LIGHT = np.array([-0.35, 0.6, 0.72])
_LEGEND = "Left: from above at yaw 0, in mm, with the outline that collides, + centroid, o centre of mass."


def draw(library: Path, out: Path) -> list[dict[str, Any]]:
    """Write the sheet, and return the facts of its objects."""
    require(out.suffix.lower() in SUFFIXES, f"--out must end in {', '.join(SUFFIXES)}, unlike {out}.")
    entries = read_entries(library)
    columns = min(len(entries), max(COLUMNS, round(math.sqrt(len(entries) / 2))))
    rows, footer = math.ceil(len(entries) / columns), 0.4
    width, height = CELL[0] * columns, CELL[1] * rows + footer
    figure, facts = Figure((width, height)), []
    figure.text(0.1 / width, 0.1 / height, textwrap.fill(_LEGEND, 60 * columns), fontsize=8)
    for index, found in enumerate(measure_all(entries)):
        left, bottom = index % columns * CELL[0], height - (1 + index // columns) * CELL[1]
        above, beside = (
            figure.add_axes(((left + x) / width, (bottom + 0.3) / height, 1.8 / width, 1.8 / height))
            for x in (0.45, 2.3)
        )
        _draw_object(found, above, beside)
        facts.append(found.facts())
        caption = figure.text(
            (left + 0.45) / width, (bottom + 2.18) / height, _caption(facts[-1]), fontsize=9
        )
        caption.set_parse_math(False)  # a name with $ in it is still text
    with written_aside(out) as aside, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks is drawn as a box
        figure.savefig(aside, format=out.suffix.lower()[1:], dpi=100)
    return facts


def _caption(facts: dict[str, Any]) -> str:
    name = facts["name"] if len(facts["name"]) <= 40 else f"{facts['name'][:37]}..."
    symmetry = {0: "round", 1: "no symmetry"}.get(facts["symmetry"], f"{facts['symmetry']}-fold")
    return f"{name}\n{' x '.join(f'{size:g}' for size in facts['size_mm'])} mm, {symmetry}"


def _draw_object(found: Measured, above: Axes, beside: Axes) -> None:
    part = found.part
    if found.solid:
        patches = found.solid.patches
    else:
        fans = [(face[0], b, c) for face, _ in faces(part) for b, c in pairwise(face[1:])]
        patches = (Patch(np.array(fans)).painted(part.color),)
    _show(above, patches, lit=False)
    for ring in (part.outline, *part.holes):
        above.fill(*1000 * ring.T, fill=False, linewidth=0.8)
    above.plot(0, 0, "k+")
    above.plot(*np.multiply(part.centre_of_mass, 1000), "ko", fillstyle="none")
    above.tick_params(labelsize=7)
    _show(beside, tuple(patch.moved(_FROM_THE_SIDE) for patch in patches), lit=True)
    beside.set_axis_off()


def _show(axes: Axes, patches: tuple[Patch, ...], lit: bool) -> None:
    points = all_triangles(patches)[..., :2].reshape(-1, 2)
    middle, half = (points.min(axis=0) + points.max(axis=0)) / 2, 0.55 * np.ptp(points, axis=0).max()
    view = look_down(patches, middle - half, middle + half, SIDE)
    light = 0.5 + 0.5 * (view.normals @ _LIGHT if lit else view.normals[..., 2]).clip(0, 1)
    image = np.dstack([view.colors * light[..., None], 255 * view.inside]).astype(np.uint8)
    (x0, y0), (x1, y1) = 1000 * (middle - half), 1000 * (middle + half)
    axes.imshow(image, extent=(x0, x1, y0, y1))
