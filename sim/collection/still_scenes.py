"""Scenes for the encoder to learn from. They cover more than any table does, on purpose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from slotpush.core.camera.canvas import Canvas
from slotpush.core.camera.images import Image
from slotpush.core.encoding.inputs import PITCHES, SIDE
from slotpush.core.formats.stills import MOST_OBJECTS, RING_POINTS
from slotpush.core.geometry import place, rotate
from slotpush.sim import piles
from slotpush.sim.objects.assemblies import generate_assembly, generate_carton
from slotpush.sim.objects.library import load_library
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.prints import any_color, draw_packaging, draw_print
from slotpush.sim.objects.shapes import generate_bar, generate_part, generate_tiles, generate_waisted
from slotpush.sim.objects.solids import generate_chamfered, generate_solid, oval, printed, rectangle
from slotpush.sim.rendering.studio import AWAY
from slotpush.sim.rendering.top_down import CAMERA_HEIGHT
from slotpush.sim.splits import draw_ids

FRAME_PLANE = 0.027  # m; a frame that comes without its calibration is taken to be rectified to this height


def draw_view(kind: str, rng: np.random.Generator) -> Canvas:
    """`plain` looks straight down from far away. A `calibrated` or `close` camera stands below the middle."""
    finest, usual = PITCHES
    pitch = float(
        rng.choice(
            [usual, rng.uniform(0.85 * finest, usual), rng.uniform(usual, 2 * usual)], p=[0.3, 0.62, 0.08]
        )
    )
    if kind == "close":
        tilt, distance = np.radians(rng.uniform(35, 66)), rng.uniform(0.7, 1.1)
        eye = rng.normal(0, 0.03), -distance * np.sin(tilt), max(distance * np.cos(tilt), 0.42)
        return Canvas((SIDE, SIDE), finest * rng.uniform(0.85, 1.25), eye=eye, facing=True)
    if kind == "plain":
        return Canvas((SIDE, SIDE), pitch, eye=(0.0, 0.0, CAMERA_HEIGHT))
    distance, calibrated = rng.uniform(1, 1.9) * SIDE * pitch, kind == "calibrated"
    if calibrated:
        tilt = rng.triangular(0, 30, 60) if rng.random() < 0.65 else rng.uniform(42, 67)
        side = rng.triangular(-45, 0, 45) if tilt < 17 else rng.normal(0, 3)
    else:
        tilt, side = rng.uniform(0, 36), rng.uniform(-180, 180)
    x, y = rotate(np.array([0, -distance * np.sin(np.radians(tilt))]), np.radians(side)).tolist()
    eye = x, y, max(float(distance * np.cos(np.radians(tilt))), 0.4)
    return Canvas((SIDE, SIDE), pitch, plane=FRAME_PLANE * (not calibrated), eye=eye, facing=calibrated)


def _block(rng: np.random.Generator, size: float) -> Part:
    kind = rng.random()
    if 0.08 <= kind < 0.26:
        return generate_waisted(rng, max(size, 0.05))
    part = generate_bar(rng, 1.3 * size) if kind < 0.08 else generate_part(rng, size)
    if kind > 0.9:
        return replace(part, outline=rectangle(0.7 * size, 0.7 * size), height=min(0.7 * size, 0.05))
    core = part.polygon.buffer(-max(0.008, 0.2 * size))
    if kind > 0.82 and core.area > 5e-5 and core.geom_type == "Polygon":
        return replace(part, holes=(np.array(core.simplify(0.0005).exterior.coords),))
    return replace(part, outline=oval(size, size, corners=32)) if 0.77 < kind < 0.82 else part


def _as_hardware(parts: Sequence[Part], rng: np.random.Generator) -> list[Part]:
    """Machine parts are low or tall, and often grey, which the encoder must tell from shadows and arms."""
    grey = rng.uniform(35, 160) * rng.uniform(0.9, 1.1, 3)
    share = rng.choice([0, 0.5, 1])
    return [
        replace(
            part,
            color=tuple(grey.astype(int).tolist()) if rng.random() < share else part.color,
            height=rng.uniform(0.008, min(0.05, 1.8 * part.radius)),
        )
        for part in parts
    ]


def _household(rng: np.random.Generator, size: float) -> Part:
    kind = rng.random()
    if kind < 0.14:  # a bead, a nut or a die is as likely as a block
        part = _block(rng, max(size, 0.028))
        scale = rng.uniform(0.013, 0.025) / (2 * part.radius)
        return (
            part
            if kind < 0.07
            else Part(part.name, scale * part.outline, part.color, rng.uniform(0.004, 0.02))
        )
    return generate_assembly(rng, max(size, 0.05)) if kind < 0.56 else generate_solid(rng, size)


def draw_parts(everyday: bool, zoom: float, rng: np.random.Generator) -> list[Part]:
    """Blocks of one colour each, or mostly everyday things. `zoom` is below 1 on a smaller table."""
    count, kind = int(rng.integers(10, 27)), rng.random()
    if not everyday and kind < 0.14:  # a swarm of small twins
        kinds = [_block(rng, size) for size in rng.uniform(0.024, 0.042, rng.integers(2, 5))]
        return [kinds[i] for i in rng.integers(len(kinds), size=rng.integers(20, MOST_OBJECTS + 1))]
    sizes = (
        rng.triangular(0.025, 0.09 if everyday else 0.055, 0.2 if everyday else 0.16, count) * zoom
    ).clip(0.022)
    parts = [_household(rng, s) if everyday else _block(rng, max(s, 0.028)) for s in sizes]
    if kind > 0.85:  # an appliance, or a few flat plates
        large = rng.uniform(0.14, 0.3, 1 if everyday else 3) * zoom
        parts[: len(large)] = [
            generate_solid(rng, s) if everyday else replace(_block(rng, s), height=rng.uniform(0.004, 0.02))
            for s in large
        ]
    if not everyday and rng.random() < 0.35:
        built_in = load_library(None)
        parts[-5:] = [built_in[i] for i in draw_ids("train", len(built_in), 5, rng)]
    if not everyday:
        if rng.random() < 0.4:  # links and rulers, which can pass for lines on the table or for an arm
            parts[:3] = [generate_bar(rng, length) for length in zoom * rng.uniform(0.08, 0.18, 3)]
        parts = _as_hardware(parts, rng) if rng.random() < 0.35 else parts
        if rng.random() < 0.45:
            colors = [tuple(any_color(rng).astype(int).tolist()), *(part.color for part in parts[:2])]
            parts = [replace(part, color=colors[rng.integers(3)]) for part in parts]
    if rng.random() < (0.1 if everyday else 0.4):
        parts[1:5] = [generate_chamfered(rng, size) for size in sizes[1:5].clip(0.04, 0.12)]
    if rng.random() < 0.2:
        parts[1 : 1 + count // 3] = [parts[0]] * (count // 3)
    return parts


def draw_large_parts(rng: np.random.Generator) -> list[Part]:
    """Packets, pots and bottles that fill much of a close view, and hide each other."""
    sizes = rng.uniform(0.08, 0.28, rng.integers(5, 10)) * rng.uniform(0.75, 1)
    makers = (generate_carton, generate_solid, _household)
    return [makers[rng.choice(3, p=[0.5, 0.3, 0.2])](rng, size) for size in sizes]


def draw_full_size_parts(rng: np.random.Generator) -> list[Part]:
    """What a kitchen or a workshop holds, at its true size. Much of it is tall, and casts a long shadow."""
    sizes = rng.uniform(0.06, 0.2, rng.integers(6, 14))
    makers = (generate_carton, generate_solid, generate_assembly)
    return [makers[rng.choice(3, p=[0.1, 0.25, 0.65])](rng, size) for size in sizes]


def _label(rng: np.random.Generator) -> Image:
    return draw_packaging(rng) if rng.random() < 0.6 else draw_print(rng, busy=rng.choice([1, 1.6]))


def draw_block(everyday: bool, rng: np.random.Generator) -> tuple[list[Part], np.ndarray]:
    """Objects that make up one block, pile or row, and their poses in it."""
    if (kind := rng.random()) < 0.12:
        parts = piles.pieces(int(rng.integers(10, 25)), rng)
        return parts, piles.random_pile(parts, rng)
    if kind < (0.8 if everyday else 0.65):
        parts = piles.blocks(int(rng.integers(6, 17 if everyday else 11)), rng)
        parts, poses = piles.row_along_rail(rng) if kind < 0.17 else (parts, piles.random_pile(parts, rng))
        if everyday and rng.random() < 0.88:
            parts = [printed(part, _label(rng)) for part in parts]
        return parts, poses
    if everyday:
        sides, counts = rng.uniform(0.03, 0.07, 2), rng.integers((2, 1), (5, 3))
        places = (np.indices(counts.tolist()).reshape(2, -1).T - (counts - 1) / 2) * (
            sides + rng.uniform(0, 0.005)
        )
        box = Part("generated", rectangle(*sides), (0, 0, 0), rng.uniform(0.015, 0.09))
        prints = [_label(rng) for _ in range(rng.choice([1, len(places), len(places)]))]
        packets = [printed(box, prints[i % len(prints)]) for i in range(len(places))]
        return packets, np.column_stack([places, np.zeros(len(places))])
    tiles, poses = generate_tiles(
        rng, int(rng.integers(3, 8)), rng.uniform(0.02, 0.04), rng.uniform(0, 0.005)
    )
    colors = [tile.color for tile in tiles[: rng.choice([2, 8, 8])]]
    height = rng.uniform(0.008, 0.035)
    return [replace(t, color=colors[i % len(colors)], height=height) for i, t in enumerate(tiles)], poses


def lay_out(
    parts: Sequence[Part],
    half: float | np.ndarray,
    rng: np.random.Generator,
    block: np.ndarray,
    crowded: float | None = None,
    squared: bool = False,
    lined: bool = False,
) -> np.ndarray:
    """Poses (K, 3). Many objects touch a neighbour, some squarely. One that finds no room lies far away.

    Most of the first objects keep the poses that `block` gives them, among themselves. With `squared`, the
    others lie square to the table, as people lay things, and as the table's own edges and seams run. With
    `lined`, neighbours often stand one before the other, as a camera on the -y side sees them.
    """
    poses = np.full((len(parts), 3), AWAY)
    laid: list[tuple[np.ndarray, shapely.Polygon]] = []
    crowded = crowded or rng.uniform(0.05, 0.7) + 0.25 * (len(parts) > 19)
    origin = np.array([*rng.uniform(-half, half, 2) / 2, rng.uniform(-np.pi, np.pi)])
    for index in np.flatnonzero(rng.random(len(block)) < 0.85).tolist():
        poses[index] = *place(block[[index], :2], origin)[0], block[index, 2] + origin[2]
        laid.append((poses[index], shapely.Polygon(place(parts[index].outline, poses[index]))))
    for index, part in enumerate(parts):
        if poses[index, 0] < AWAY:
            continue
        for _ in range(20):
            pose = np.array([*rng.uniform(-half, half, 2), rng.uniform(-np.pi, np.pi)])
            if squared:
                pose[2] = np.pi / 2 * round(pose[2] / (np.pi / 2))
            if laid and rng.random() < crowded:
                other, neighbour = laid[rng.integers(len(laid))]
                square = other[2] + np.pi / 2 * rng.integers(4, size=2) + rng.normal(0, 0.05, 2)
                pose[2], heading = square if rng.random() < 0.4 else rng.uniform(-np.pi, np.pi, 2)
                away, gap = (
                    rotate(np.array([1.0, 0.0]), heading),
                    rng.choice([0.0005, 0.002, 0.015]) * rng.random(),
                )
                if lined and rng.random() < 0.7:
                    away, gap = (
                        rotate(np.array([0, rng.choice([-1.0, 1.0])]), rng.normal(0, 0.15)),
                        rng.uniform(0, 0.07),
                    )
                    pose[2] = np.pi / 2 * rng.integers(4) + rng.normal(0, 0.25)
                pose[:2] = other[:2] + 0.35 * away
                for _ in range(6):
                    pose[:2] -= (shapely.Polygon(place(part.outline, pose)).distance(neighbour) - gap) * away
            footprint = shapely.Polygon(place(part.outline, pose))
            if (np.abs(pose[:2]) < half).all() and not any(footprint.intersects(other) for _, other in laid):
                poses[index] = pose
                laid.append((pose, footprint))
                break
    return poses


def ring(part: Part) -> np.ndarray:
    """One closed path round the outline and each hole."""
    polygon, tolerance = part.polygon, 1e-4
    while True:
        rings = [np.array(edge.coords) for edge in (polygon.exterior, *polygon.interiors)]
        path = np.vstack([np.vstack([edge, rings[0][:1]]) for edge in rings])
        if len(path) <= RING_POINTS:
            return np.pad(path, ((0, RING_POINTS - len(path)), (0, 0)), mode="edge")
        large = [hole for hole in polygon.interiors if hole.length > 20 * tolerance]
        polygon, tolerance = type(polygon)(polygon.exterior, large).simplify(tolerance), 1.5 * tolerance
