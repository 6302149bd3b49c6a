"""Outlines that are not in the library: generated ones for training, and novel ones for testing.

The generator makes ellipses, and polygons of at most 12 corners. Every novel shape is concave and has
more corners than that, so the generator cannot make it.
"""

import colorsys
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import shapely
from shapely import affinity

from slotpush.core.library.entries import PALETTE
from slotpush.sim.objects.part import Color, Part

SIZE_RANGE = (0.03, 0.15)  # metres across
MAX_CORNERS = 12
MIN_LIMB = 0.009  # metres; nothing thinner shows in the model's image
_TILES = (
    [[1, 1]],
    [[1, 1, 1]],
    [[1, 1], [1, 1]],
    [[1, 1], [1, 0]],
    [[1, 1, 1], [1, 0, 0]],
    [[1, 1, 1], [0, 0, 1]],
)

Family = Callable[[np.random.Generator], shapely.Polygon]


def random_color(rng: np.random.Generator) -> Color:
    """Any colour that stands out from a pale table; often one of the library's."""
    if rng.random() < 0.3:
        return PALETTE[rng.integers(len(PALETTE))]
    saturation, value = (0.0, rng.uniform(0.1, 0.55)) if rng.random() < 0.1 else rng.uniform((0.4, 0.35), 1)
    red, green, blue = (round(255 * c) for c in colorsys.hsv_to_rgb(rng.random(), saturation, value))
    return red, green, blue


def generate_part(rng: np.random.Generator, size: float) -> Part:
    """A random object, `size` metres across."""
    return _sturdy((_ellipse, _regular, _convex, _convex, _star, _blob, _bars, _bars, _bars), rng, size)


def generate_waisted(rng: np.random.Generator, size: float) -> Part:
    """One object that is easily taken for two that touch."""
    return _sturdy((_waisted,), rng, size)


def _sturdy(families: Sequence[Family], rng: np.random.Generator, size: float) -> Part:
    while True:
        polygon = _sized(families[int(rng.integers(len(families)))](rng), size)
        if not polygon.is_valid or polygon.geom_type != "Polygon" or polygon.interiors:
            continue
        sturdy = polygon.buffer(-MIN_LIMB / 2).buffer(MIN_LIMB / 2)
        if sturdy.geom_type == "Polygon" and sturdy.area > 0.9 * polygon.area:
            height = rng.uniform(0.015, min(0.04, 0.7 * size))
            return Part("generated", np.array(polygon.exterior.coords), random_color(rng), height)


def generate_bar(rng: np.random.Generator, length: float) -> Part:
    """A rectangle, most often a slender one."""
    width = np.exp(rng.uniform(np.log(MIN_LIMB), np.log(0.5 * length)))
    outline = shapely.box(0, 0, length, width).exterior.coords
    return Part("generated", np.array(outline), random_color(rng), rng.uniform(0.008, min(0.04, 1.2 * width)))


def generate_tiles(
    rng: np.random.Generator, count: int, cell: float, gap: float
) -> tuple[list[Part], np.ndarray]:
    """Rectangles and L shapes that fill a rectangle about the origin, `gap` apart; and their poses in it."""
    rows = max(2, round((3.2 * count) ** 0.5))
    columns = round(3.2 * count / rows + 0.3)
    while len(tiling := _tiling(rows, columns, rng)) != count or all(t.equals(t.envelope) for t in tiling):
        pass
    parts: list[Part] = []
    poses = np.zeros((count, 3))
    for pose, tile, color in zip(poses, tiling, np.resize(rng.permutation(len(PALETTE)), count), strict=True):
        sized = affinity.affine_transform(tile, [cell, 0, 0, cell, -cell * columns / 2, -cell * rows / 2])
        polygon = sized.simplify(1e-9).buffer(-gap / 2, join_style="mitre")
        pose[:2] = polygon.centroid.coords[0]
        parts.append(Part(f"tile_{len(parts) + 1}", np.array(polygon.exterior.coords), PALETTE[color], 0.02))
    return parts, poses


def _tiling(rows: int, columns: int, rng: np.random.Generator) -> list[shapely.Polygon]:
    """Empty where chance has left a hole that no tile fits."""
    free, tiling = np.ones((rows, columns), bool), []
    while free.any():
        for choice in rng.permutation(len(_TILES)):
            cells = np.argwhere(np.rot90(_TILES[choice], int(rng.integers(4))))
            cells += np.argwhere(free)[0] - cells[0]
            if (cells >= 0).all() and (cells < free.shape).all() and free[tuple(cells.T)].all():
                break
        else:
            return []
        free[tuple(cells.T)] = False
        tiling.append(shapely.union_all([shapely.box(x, y, x + 1, y + 1) for y, x in cells]))
    return tiling


def _sized(polygon: shapely.Polygon, size: float) -> shapely.Polygon:
    scale = size / (2 * shapely.minimum_bounding_radius(polygon))
    return affinity.scale(polygon, scale, scale)


def _polar(radii: np.ndarray | float, angles: np.ndarray, squash: float = 1.0) -> shapely.Polygon:
    return shapely.Polygon(np.stack([radii * np.cos(angles), squash * radii * np.sin(angles)], axis=1))


def _around(count: int) -> np.ndarray:
    return np.arange(count) * 2 * np.pi / count


def _ellipse(rng: np.random.Generator) -> shapely.Polygon:
    return _polar(1.0, _around(32), min(1.0, rng.uniform(0.3, 1.2)))


def _regular(rng: np.random.Generator) -> shapely.Polygon:
    corners = int(rng.choice([3, 4, 4, 4, 5, 6, 8]))
    return _polar(1.0, _around(corners) + np.pi / corners, min(1.0, rng.uniform(0.15, 1.4)))


def _convex(rng: np.random.Generator) -> shapely.Polygon:
    return _polar(1.0, np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 8))), rng.uniform(0.5, 1))


def _star(rng: np.random.Generator) -> shapely.Polygon:
    tips = int(rng.integers(3, 7))
    return _polar(np.tile([1.0, rng.uniform(0.4, 0.7)], tips), _around(2 * tips))


def _blob(rng: np.random.Generator) -> shapely.Polygon:
    corners = int(rng.integers(5, MAX_CORNERS + 1))
    angles = _around(corners) + rng.uniform(-0.35, 0.35, corners) * 2 * np.pi / corners
    return _polar(rng.uniform(0.35, 1, corners), angles, rng.uniform(0.6, 1))


def _bars(rng: np.random.Generator) -> shapely.Polygon:
    """A spine with one or two limbs, perhaps sheared: L, T, U, Z, F and crosses."""
    while True:
        thick = rng.uniform(0.2, 0.42)
        bars = [shapely.box(0, 0, 1, thick)]
        for left in rng.choice([0, 1 - thick, rng.uniform(0, 1 - thick)], rng.integers(1, 3), replace=False):
            up, down = rng.uniform(0.2, 0.7, 2) * [(1, 0), (1, 0), (0, 1), (0.6, 0.6)][rng.integers(4)]
            bars.append(shapely.box(left, -down, left + thick, thick + up))
        polygon = shapely.union_all(bars).simplify(1e-9)
        if len(polygon.exterior.coords) <= MAX_CORNERS + 1:
            return affinity.skew(polygon, rng.uniform(-30, 30) * (rng.random() < 0.3))


def _waisted(rng: np.random.Generator) -> shapely.Polygon:
    """Two or three convex polygons, each of which overlaps the first or is joined to it by a neck."""
    pieces, heading = [], rng.uniform(0, 2 * np.pi)
    for number in range(rng.choice([2, 2, 2, 3])):
        radius, corners = min(rng.uniform(0.4, 1.2), 1) if number else 1, int(rng.choice([3, 4, 5, 6, 8, 8]))
        lobe = _polar(radius, _around(corners) + rng.uniform(0, np.pi), min(rng.uniform(0.55, 1.4), 1))
        heading += rng.uniform(1.8, np.pi)
        x, y = (
            (1 + radius)
            * rng.uniform(0.6, 1.45)
            * bool(number)
            * np.array([np.cos(heading), np.sin(heading)])
        )
        neck = shapely.LineString([(0, 0), (x, y)]).buffer(radius * rng.uniform(0.3, 0.65), cap_style="flat")
        pieces += [affinity.translate(lobe, x, y), neck]
    ring = np.array(shapely.union_all(pieces).exterior.coords[:-1])
    while len(ring) > MAX_CORNERS:  # drop the corner that holds the least area
        before, after = (np.roll(ring, step, 0) - ring for step in (1, -1))
        ring = np.delete(ring, np.abs(np.linalg.det(np.stack([before, after], 1))).argmin(), 0)
    return shapely.Polygon(ring)


@cache
def novel_parts() -> tuple[Part, ...]:
    """Twelve shapes, 6 to 9 cm across, each in two of the library's colours."""

    def disc(x: float, y: float, radius: float) -> shapely.Polygon:
        return shapely.Point(x, y).buffer(radius, quad_segs=5)

    def line(width: float, *points: tuple[float, float]) -> shapely.Polygon:
        return shapely.LineString(points).buffer(width / 2, quad_segs=2)

    box, polygon = shapely.box, shapely.Polygon
    outlines = {
        "crescent": (0.080, (disc(0, 0, 1) - disc(0.65, 0, 0.75)) & box(-1, -1, 0.5, 1)),
        "heart": (
            0.075,
            disc(-0.45, 0, 0.55)
            | disc(0.45, 0, 0.55)
            | polygon([(-0.9, -0.3), (0, 0.1), (0.9, -0.3), (0, -1.3)]),
        ),
        "keyhole": (0.080, disc(0, 0.5, 0.55) | polygon([(-0.15, 0.3), (0.15, 0.3), (0.5, -1), (-0.5, -1)])),
        "pac": (0.065, disc(0, 0, 1) - polygon([(0, 0), (2, 1.5), (2, -1.5)])),
        "dumbbell": (0.090, disc(-0.7, 0, 0.45) | disc(0.7, 0, 0.45) | box(-0.7, -0.2, 0.7, 0.2)),
        "mushroom": (0.075, (disc(0, 0, 1) & box(-1, 0, 1, 1)) | box(-0.3, -0.85, 0.3, 0.1)),
        "snowman": (0.080, disc(0, 0, 0.7) | disc(0, 0.95, 0.42)),
        "hook": (0.085, line(0.42, (0.5, 1.2), (0.5, 0), (0.3, -0.4), (-0.3, -0.4), (-0.5, 0), (-0.5, 0.15))),
        "wrench": (0.090, (disc(0, 0, 0.65) | line(0.5, (0, 0), (-1.6, 0))) - box(0.05, -0.22, 1, 0.22)),
        "fish": (
            0.085,
            affinity.scale(disc(0, 0, 1), 1, 0.55) | polygon([(-0.5, 0), (-1.5, 0.6), (-1.5, -0.6)]),
        ),
        "clover": (
            0.070,
            shapely.union_all([disc(0.55 * np.cos(a), 0.55 * np.sin(a), 0.42) for a in _around(3)])
            | disc(0, 0, 0.35),
        ),
        "comb": (
            0.085,
            box(0, 0, 1.5, 0.35) | box(0, 0, 0.3, 0.9) | box(0.6, 0, 0.9, 0.9) | box(1.2, 0, 1.5, 0.9),
        ),
    }
    return tuple(
        Part(
            f"{name}_{copy + 1}",
            np.array(_sized(outline.simplify(1e-6), size).exterior.coords),
            PALETTE[(index + 3 * copy) % len(PALETTE)],
            0.02 + 0.005 * (index % 4),
        )
        for index, (name, (size, outline)) in enumerate(outlines.items())
        for copy in range(2)
    )
