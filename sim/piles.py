"""Objects that all but touch: piles, heaps of small pieces, and rows along a rail."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from slotpush.core.geometry import place
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.shapes import generate_part, random_color
from slotpush.sim.objects.solids import oval, rectangle

GOLDEN_ANGLE = 2.4  # it spreads any number of objects evenly round the first


def packed(parts: Sequence[Part], yaws: np.ndarray, headings: np.ndarray, gap: float) -> np.ndarray:
    """Poses (K, 3). Each object slides in from its heading, until it is `gap` from the pile."""
    poses = np.column_stack([np.zeros((len(parts), 2)), yaws])
    pile = shapely.Polygon(place(parts[0].outline, poses[0]))
    for part, pose, heading in zip(parts[1:], poses[1:], headings[1:], strict=True):
        outward = np.array([np.cos(heading), np.sin(heading)])
        pose[:2] = 0.4 * outward
        while (apart := (shape := shapely.Polygon(place(part.outline, pose))).distance(pile)) > gap:
            pose[:2] -= (apart - gap / 2) * outward
            if pose[:2] @ outward < 0:  # it has met only the hollow of a bent first object
                break
        pile |= shape
    return poses


def random_pile(parts: Sequence[Part], rng: np.random.Generator) -> np.ndarray:
    """Poses about the origin. In half of the piles all objects lie square to each other."""
    count, first = len(parts), rng.uniform(-np.pi, np.pi)
    yaws, headings = rng.uniform(-np.pi, np.pi, count), first + GOLDEN_ANGLE * np.arange(count)
    if rng.random() < 0.5:
        yaws = (
            first + np.pi / 2 * rng.integers(4, size=count) + rng.normal(0, rng.choice([0.003, 0.08]), count)
        )
        headings[1:5] = (first + np.pi / 2 * rng.permutation(4) + rng.normal(0, 0.2, 4))[: count - 1]
    return packed(parts, yaws, headings, rng.choice([0.0006, 0.002, 0.006]))


def blocks(count: int, rng: np.random.Generator) -> list[Part]:
    """Boxes, with some share of other shapes among them."""
    others, scale = rng.choice([0, 0.3, 1]), rng.uniform(0.7, 1.2)
    return [
        generate_part(rng, scale * rng.uniform(0.045, 0.09))
        if rng.random() < others
        else Part(
            "generated",
            rectangle(*scale * rng.uniform((0.04, 0.03), (0.1, 0.06))),
            random_color(rng),
            scale * rng.uniform(0.02, 0.06),
        )
        for _ in range(count)
    ]


def pieces(count: int, rng: np.random.Generator) -> list[Part]:
    """Low things of 2 to 4 cm, in a few colours."""
    colors = [random_color(rng) for _ in range(rng.integers(1, 6))]
    made = []
    for size in rng.uniform(0.02, 0.04, count):
        corners = int(rng.choice([3, 4, 4, 4, 5, 6, 6, 32, 32]))
        outline = oval(size, size * min(rng.uniform(0.6, 2), 1), corners=corners)
        height = rng.uniform(0.008, 0.45 * size)
        made.append(Part("piece", outline, colors[rng.integers(len(colors))], height, 25 * size**2))
    return made


def row_along_rail(rng: np.random.Generator) -> tuple[list[Part], np.ndarray]:
    """A long, low bar, and boxes that stand against it; and their poses."""
    length, width = rng.uniform((0.2, 0.012), (0.4, 0.03))
    boxes = blocks(int(rng.integers(2, 4)), rng)
    grey = tuple((rng.uniform(60, 220) * rng.uniform(0.92, 1.08, 3)).astype(int).tolist())
    rail = replace(boxes[0], outline=rectangle(length, width), color=grey, height=rng.uniform(0.012, 0.05))
    parts, poses = [rail], [np.zeros(3)]
    for box, x in zip(boxes, np.linspace(-0.35, 0.35, len(boxes)) * length, strict=True):
        pose = np.array([x, 0, rng.normal(0, rng.choice([0.01, 0.3]))])
        pose[1] = width / 2 + rng.uniform(0, 0.003) - place(box.outline, pose)[:, 1].min()
        last = shapely.Polygon(place(parts[-1].outline, poses[-1]))
        if not last.intersects(shapely.Polygon(place(box.outline, pose))):
            parts.append(box)
            poses.append(pose)
    return parts, np.array(poses)
