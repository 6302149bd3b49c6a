"""Scenes for the encoder to learn from. They cover more than any table does, on purpose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import PITCHES
from slotpush.core.formats.stills import MOST_OBJECTS, RING_POINTS
from slotpush.core.geometry import place, rotate
from slotpush.sim.collection.exploration import as_hardware
from slotpush.sim.objects.library import load_library
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.prints import any_color
from slotpush.sim.objects.shapes import generate_bar, generate_part, generate_tiles, generate_waisted
from slotpush.sim.objects.solids import generate_chamfered, generate_solid, oval, rectangle
from slotpush.sim.rendering.top_down import CAMERA_HEIGHT
from slotpush.sim.splits import draw_ids

SIDE = 320  # pixels
PITCH = PITCHES[1]
FRAME_PLANE = 0.027  # m; a frame that comes without its calibration is taken to be rectified to this height


def draw_view(kind: str, rng: np.random.Generator) -> Canvas:
    """`plain` looks straight down from far away. A `calibrated` camera stands below the picture's middle."""
    pitch = PITCH if rng.random() < 0.7 else PITCH * rng.uniform(PITCHES[0] / PITCH, 1)
    if kind == "plain":
        return Canvas((SIDE, SIDE), pitch, eye=(0.0, 0.0, CAMERA_HEIGHT))
    distance = rng.uniform(0.75, 1.4) * pitch / PITCH
    if kind == "calibrated":
        tilt = rng.triangular(0, 30, 58) if rng.random() < 0.8 else rng.uniform(45, 64)
        side, plane = rng.triangular(-50, 0, 50), 0.0
    else:
        tilt, side, plane = rng.uniform(0, 36), rng.uniform(-180, 180), FRAME_PLANE
    x, y = rotate(np.array([0, -distance * np.sin(np.radians(tilt))]), np.radians(side)).tolist()
    return Canvas((SIDE, SIDE), pitch, plane=plane, eye=(x, y, float(distance * np.cos(np.radians(tilt)))))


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


def draw_parts(everyday: bool, zoom: float, rng: np.random.Generator) -> list[Part]:
    """Blocks of one colour each, or mostly everyday things. `zoom` is below 1 on a smaller table."""
    count, kind = int(rng.integers(5, 16 if everyday else 18)), rng.random()
    if not everyday and kind < 0.14:  # a swarm of small twins
        kinds = [_block(rng, size) for size in rng.uniform(0.024, 0.042, rng.integers(2, 5))]
        return [kinds[i] for i in rng.integers(len(kinds), size=rng.integers(20, MOST_OBJECTS + 1))]
    sizes = (
        rng.triangular(0.025, 0.09 if everyday else 0.055, 0.2 if everyday else 0.16, count) * zoom
    ).clip(0.022)
    parts = [
        generate_solid(rng, s) if everyday and rng.random() < 0.9 else _block(rng, max(s, 0.028))
        for s in sizes
    ]
    if kind > 0.85:  # an appliance, or a few flat plates
        large = rng.uniform(0.14, 0.26, 1 if everyday else 3) * zoom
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
        parts = as_hardware(parts, rng) if rng.random() < 0.35 else parts
        if rng.random() < 0.45:
            colors = [tuple(any_color(rng).astype(int).tolist()), *(part.color for part in parts[:2])]
            parts = [replace(part, color=colors[rng.integers(3)]) for part in parts]
    if rng.random() < (0.1 if everyday else 0.4):
        parts[1:5] = [generate_chamfered(rng, size) for size in sizes[1:5].clip(0.04, 0.12)]
    if rng.random() < 0.2:
        parts[1 : 1 + count // 3] = [parts[0]] * (count // 3)
    return parts


def draw_block(rng: np.random.Generator) -> tuple[list[Part], np.ndarray]:
    """Tiles that make up one block, and their poses in it."""
    tiles, poses = generate_tiles(
        rng, int(rng.integers(3, 8)), rng.uniform(0.02, 0.04), rng.uniform(0, 0.005)
    )
    colors = [tile.color for tile in tiles[: rng.choice([2, 8, 8])]]
    height = rng.uniform(0.008, 0.035)
    return [replace(t, color=colors[i % len(colors)], height=height) for i, t in enumerate(tiles)], poses


def lay_out(
    parts: Sequence[Part],
    half: float,
    rng: np.random.Generator,
    block: np.ndarray,
    crowded: float | None = None,
    squared: bool = False,
) -> np.ndarray:
    """Poses (K, 3). Many objects touch a neighbour, some squarely. One that finds no room lies far away.

    Most of the first objects keep the poses that `block` gives them, among themselves. With `squared`, the
    others lie square to the table, as people lay things, and as the table's own edges and seams run.
    """
    poses = np.full((len(parts), 3), 9.0)
    laid: list[tuple[np.ndarray, shapely.Polygon]] = []
    crowded = crowded or rng.uniform(0.05, 0.7) + 0.25 * (len(parts) > 19)
    origin = np.array([*rng.uniform(-half, half, 2) / 2, rng.uniform(-np.pi, np.pi)])
    for index in np.flatnonzero(rng.random(len(block)) < 0.85).tolist():
        poses[index] = *place(block[[index], :2], origin)[0], block[index, 2] + origin[2]
        laid.append((poses[index], shapely.Polygon(place(parts[index].outline, poses[index]))))
    for index, part in enumerate(parts):
        if poses[index, 0] < 9:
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
                pose[:2] = other[:2] + 0.25 * away
                for _ in range(6):
                    pose[:2] -= (shapely.Polygon(place(part.outline, pose)).distance(neighbour) - gap) * away
            footprint = shapely.Polygon(place(part.outline, pose))
            if np.abs(pose[:2]).max() < half and not any(footprint.intersects(other) for _, other in laid):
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
