"""Things of several pieces, for the encoder to learn from: tools, mugs, toys, bricks and stacks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import shapely
from scipy.spatial.transform import Rotation

from slotpush.core.library.surface import Patch, all_triangles
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.prints import any_color, draw_packaging, draw_print
from slotpush.sim.objects.solids import STRAIGHT, Loft, ball, oval, rectangle

_CAPSULE = ((0.05, -1), (0.7, -0.7), (1, 0), (1, 0), (0.7, 0.7), (0.05, 1))  # each end, in radii
_SHAPES = ("capsule", "cylinder", "box")
_UP = np.array([0, 0, 1.0])

Pieces = list[Patch]  # each is convex from above


def link(
    start: np.ndarray, end: np.ndarray, width: float, color: np.ndarray, shape: str = "capsule"
) -> Patch:
    """A capsule, a cylinder or a box between two points."""
    length = float(np.linalg.norm(end - start))
    if shape == "capsule":
        ends = [(w, (i > 2) + z * width / 2 / length) for i, (w, z) in enumerate(_CAPSULE)]
        loft = Loft(oval(width, width, corners=10), length, ends)
    else:
        ring = rectangle(width, 0.65 * width) if shape == "box" else oval(width, width, corners=12)
        loft = Loft(ring, length, ((0.01, 0), *STRAIGHT))
    turn = Rotation.align_vectors([end - start], [(0, 0, 1)])[0].as_matrix()
    return Patch(loft.triangles()[0]).moved(turn, start).painted(color.clip(0, 255))


def generate_assembly(rng: np.random.Generator, size: float) -> Part:
    """About `size` metres across."""
    family = list(_FAMILIES)[rng.choice(len(_FAMILIES), p=list(_FAMILIES.values()))]
    return _joined(family(size, rng)) or generate_assembly(rng, size)


def generate_carton(rng: np.random.Generator, size: float) -> Part:
    """A book or a packet, standing or lying, whose longest side is `size` metres."""
    sides = size * np.array([1, rng.uniform(0.35, 0.9), rng.uniform(0.15, 0.45)])
    length, width, height = sides[[[1, 2, 0], [0, 2, 1], [0, 1, 2]][rng.integers(3)]]
    label = (
        draw_packaging(rng) if rng.random() < 0.3 else draw_print(rng, busy=rng.choice([0, 1.6, 2.5, 2.5]))
    )
    return Loft(rectangle(length, width), height).part("generated", label)


def _joined(pieces: Pieces) -> Part | None:
    """None if they fall apart."""
    shadows = [shapely.multipoints(piece.triangles[..., :2].reshape(-1, 2)).convex_hull for piece in pieces]
    footprint = shapely.union_all(shadows).buffer(0.001).buffer(-0.001).simplify(0.0003)
    if footprint.geom_type != "Polygon":
        return None
    levels = all_triangles(pieces)[..., 2]
    origin = np.array([*footprint.centroid.coords[0], levels.min()])
    return Part(
        "generated",
        np.array(footprint.exterior.coords),
        (0, 0, 0),
        float(np.ptp(levels)),
        holes=tuple(np.array(hole.coords) for hole in footprint.interiors if hole.length > 0.02),
        surface=tuple(piece.moved(np.eye(3), -origin) for piece in pieces),
    )


def _towards(angle: float, rise: float = 0.0) -> np.ndarray:
    return np.array([np.cos(angle), np.sin(angle), rise])


def _palette(rng: np.random.Generator) -> list[np.ndarray]:
    """A main colour, and two that are each the same, bare metal, or any other."""
    main = any_color(rng)
    return [
        main,
        *([main, np.full(3, rng.uniform(90, 220)), any_color(rng)][i] for i in rng.integers(3, size=2)),
    ]


def _bent(points: Sequence[np.ndarray], width: float, color: np.ndarray, shape: str = "capsule") -> Pieces:
    return [link(start, end, width, color, shape) for start, end in pairwise(points)]


def _solid(loft: Loft, rng: np.random.Generator, color: np.ndarray | None = None, busy: float = 1.0) -> Patch:
    """Printed, or of one colour."""
    if color is None:
        return loft.part("generated", draw_print(rng, busy=busy)).surface[0]
    return Patch(loft.triangles()[0]).painted(color.clip(0, 255))


def _flattened(pieces: Pieces, share: float) -> Pieces:
    return [piece.moved(np.diag([1, 1, share])) for piece in pieces]


def _tool(size: float, rng: np.random.Generator) -> Pieces:
    """A hammer, a spanner, a spoon or a screwdriver: a shaft with a grip, and a head at either end."""
    length, colors, shape = min(1.5 * size, 0.3), _palette(rng), rng.choice(_SHAPES)
    width, joint = rng.uniform(0.006, 0.009 + 0.08 * length), rng.uniform(0.25, 0.6) * length * _towards(0)
    tip = joint + (length - joint[0]) * _towards(rng.choice([0, rng.normal(0, 0.3)]))
    pieces = [link(0 * joint, joint, width * rng.choice([1, rng.uniform(1, 2.2)]), colors[0], shape)]
    pieces.append(link(joint, tip, width, colors[1], shape))
    for end, heading in ((tip, 0.0), (0 * tip, np.pi))[: rng.choice([0, 1, 1, 1, 2])]:
        reach, kind = rng.uniform(0.07, 0.22) * length + 0.004, rng.integers(3)
        if kind == 0:
            across = reach * _towards(np.pi / 2 + rng.normal(0, 0.15))
            pieces.append(link(end - across * rng.uniform(0, 1), end + across, 1.5 * width, colors[1], shape))
        elif kind == 1:
            blade = Loft(oval(2.2 * reach, rng.uniform(1, 2) * reach, rng.uniform(2, 6), 12), 0.8 * width)
            pieces.append(_solid(blade, rng, colors[2]).moved(np.eye(3), end - 0.4 * width * _UP))
        else:
            gap, radius = rng.choice([0, rng.uniform(0.5, 1.1)]), 0.6 * reach
            turns = heading + np.linspace(gap, 2 * np.pi - gap, 7)
            pieces += _bent(
                [end + radius * (_towards(heading) + _towards(t)) for t in turns], width, colors[1]
            )
    return _flattened(pieces, rng.uniform(0.45, 1.1))


def _forked(size: float, rng: np.random.Generator) -> Pieces:
    """Pliers, tongs or shears: two arms that cross at a hinge, perhaps with loops for the fingers."""
    length, colors, shape = min(1.4 * size, 0.26), _palette(rng), rng.choice(_SHAPES)
    width, spread, share = (
        rng.uniform(0.006, 0.008 + 0.1 * length),
        rng.uniform(0.1, 0.7),
        rng.uniform(0.4, 0.7),
    )
    jaws, curl, loops = rng.choice([0.03, spread]), rng.uniform(0, 1.2), rng.random() < 0.35
    hinge, pieces = np.zeros(3), []
    for hand in (1, -1):
        knee = 0.5 * share * length * _towards(hand * spread)
        end = knee + (0.15 if loops else 0.5) * share * length * _towards(hand * spread * (1 - curl / 2))
        pieces += _bent([hinge, knee, end], width, colors[0], shape)
        if loops:
            radii = share * length * rng.uniform((0.2, 0.12, 0), (0.3, 0.2, 0))
            centre = end + radii * (0.8, 0.6 * hand, 0)
            ring = [centre + radii * _towards(t) for t in np.linspace(0, 2 * np.pi, 9)]
            pieces += _bent(ring, 0.7 * width, colors[0])
        knee = -0.55 * (1 - share) * length * _towards(hand * jaws)
        end = knee - 0.45 * (1 - share) * length * _towards(hand * jaws * (1 - 2 * curl))
        pieces += [link(hinge, knee, width, colors[1], shape), link(knee, end, 0.8 * width, colors[2], shape)]
    return _flattened(pieces, rng.uniform(0.5, 1.6))


def _mug(size: float, rng: np.random.Generator) -> Pieces:
    """A cup, a jug or a pot, with one or two looped handles."""
    across, colors = np.clip(0.75 * size, 0.05, rng.uniform(0.08, 0.16)), _palette(rng)
    height, foot, wall = (
        min(across * rng.uniform(0.55, 1.6), 0.24),
        rng.uniform(0.75, 1),
        rng.uniform(0.85, 0.95),
    )
    profile = (
        (foot, 0),
        (1, rng.uniform(0.1, 0.9)),
        (1, 1),
        (wall, 1),
        (wall * foot, rng.choice([0.1, 0.1, 0.9])),
    )
    plain = colors[0] if rng.random() < 0.4 else None
    body = _solid(Loft(oval(across, across), height, profile), rng, plain, rng.choice([0, 1]))
    color = np.median(body.image[len(body.image) // 2 :], (0, 1)) if body.image is not None else colors[0]
    reach, half = rng.uniform(0.022, 0.03 + 0.15 * across), height * rng.uniform(0.15, 0.36)
    pieces, width = [body], rng.uniform(0.007, 0.016)
    for hand in (1, -1)[: rng.choice([1, 1, 1, 1, 2])]:
        arc = [
            (hand * (0.45 * across + reach * np.sin(t)), 0, 0.55 * height + half * np.cos(t))
            for t in np.linspace(0, np.pi, 6)
        ]
        pieces += _bent(list(np.array(arc)), width, color if rng.random() < 0.8 else colors[2])
    return pieces


def _toy(size: float, rng: np.random.Generator) -> Pieces:
    """A lying body with wings, wheels, legs or fins, most of them in pairs."""
    length, colors = min(1.2 * size, 0.26), _palette(rng)
    width = max(length * rng.uniform(0.15, 0.45), 0.012)
    middle, along = width * rng.uniform(0.5, 0.9) * _UP, (length - width) / 2 * _towards(0)
    pieces = [link(middle - along, middle + along, width, colors[0], rng.choice(_SHAPES))]
    for _ in range(rng.integers(1, 5)):
        root, shape, color = middle + rng.uniform(-1, 1) * along, rng.choice(_SHAPES), colors[rng.integers(3)]
        step = _towards(np.pi / 2 + rng.normal(0, 0.3), rng.choice([0, -0.5, 3 * rng.random()]))
        step *= (width / 2 + length * rng.uniform(0.03, 0.35)) / np.linalg.norm(step)
        step[2], thick = max(step[2], -middle[2]), max(width * rng.uniform(0.25, 0.9), 0.006)
        for hand in (1, -1)[: rng.choice([1, 2, 2, 2])]:
            pieces.append(link(root, root + step * (1, hand, 1), thick, color, shape))
    return pieces


def _wired(size: float, rng: np.random.Generator) -> Pieces:
    """A clip, a plug, a key or a whisk: a small body, with a loop or prongs of wire."""
    length, colors = np.clip(0.6 * size, 0.025, 0.08), _palette(rng)
    width, height = length * rng.uniform((0.4, 0.25), (1.1, 0.8))
    ring = oval(length, width, rng.uniform(2, 8), 16)
    pieces = [_solid(Loft(ring, height), rng, colors[0] if rng.random() < 0.4 else None)]
    wire, reach = rng.uniform(0.003, 0.008), length / 2 + rng.uniform(0.015, 0.045)
    side, level = width * rng.uniform(0.15, 0.4), height * rng.uniform(0.3, 0.7)
    half = np.array([(0, side, level), (reach - side, side, level), (reach, 0.4 * side, level)])
    metal, kind = colors[1] if rng.random() < 0.3 else np.full(3, rng.uniform(30, 220)), rng.integers(3)
    paths = ([*half, *half[::-1] * (1, -1, 1)],), (half[:2], half[:2] * (1, -1, 1)), (half[::2] * (1, 0, 1),)
    return pieces + [piece for path in paths[kind] for piece in _bent(list(path), wire, metal)]


def _lumpy(size: float, rng: np.random.Generator) -> Pieces:
    """A moulding, a pipe fitting or a hair dryer: thick pieces that join, whose creases are no seams."""
    colors, count, end, heading = _palette(rng), rng.integers(2, 5), np.zeros(3), 0.0
    pieces = []
    for _ in range(count):
        length = min(size, 0.18) * rng.uniform(0.7, 1.9) / count
        width = max(length * rng.uniform(0.4, 1), 0.012)
        start, end = end * (1, 1, 0) + width / 2 * _UP, end + length * _towards(heading)
        end[2], color = width / 2 * rng.choice([1, 1, 2]), colors[rng.choice(3, p=[0.7, 0.15, 0.15])]
        back = 0.3 * (end - start)
        pieces.append(link(start - back, end, width, color * rng.uniform(0.8, 1.1), rng.choice(_SHAPES)))
        if rng.random() < 0.35:  # the next one branches off its side
            end, heading = start + (end - start) * rng.uniform(0, 0.8), heading + rng.choice([-1.6, 1.6])
            heading += rng.normal(0, 0.25)
        else:
            heading += rng.normal(0, 0.9)
    return pieces


def _upright(size: float, rng: np.random.Generator) -> Pieces:
    """A tall bottle or a drill: a standing body, and a cap or a head that may overhang."""
    across, colors = np.clip(size * rng.uniform(0.6, 1), 0.04, 0.13), _palette(rng)
    height, neck = min(across * rng.uniform(1.2, 3), 0.25), rng.uniform(0.25, 0.6)
    ring = oval(across, across * min(rng.uniform(0.45, 1.15), 1), rng.uniform(2, 4.5), 16)
    shoulder = rng.uniform(0.2, 0.85)
    profile = ((0.92, 0), (1, 0.06), (rng.uniform(0.8, 1), shoulder), (neck, shoulder + 0.14), (neck, 1))
    top, width = height * _UP, across * neck * rng.uniform(0.6, 1.3)
    if rng.random() < 0.6:
        head = link(0.97 * top, top + rng.uniform(0.01, 0.04) * _UP, width, colors[2], "cylinder")
    else:
        along = across * _towards(0)
        ends = top - along * rng.uniform(0.1, 0.5), top + along * rng.uniform(0.3, 1)
        head = link(*ends, width, colors[2], rng.choice(_SHAPES))
    return [_solid(Loft(ring, height, profile), rng), head]


def _carton(size: float, rng: np.random.Generator) -> Pieces:
    """A book or a packet, standing or lying."""
    sides = np.array([rng.uniform(0.6, 1), rng.uniform(0.15, 0.6)]) * np.clip(size, 0.06, 0.24)
    tall = min(sides[0] * rng.uniform(0.8, 2.2), 0.3)
    length, width, height = (*sides, tall) if rng.random() < 0.75 else (tall, *sides)
    return [_solid(Loft(rectangle(length, width), height), rng, busy=rng.choice([0, 1, 1.6, 2.5]))]


def _stepped(size: float, rng: np.random.Generator) -> Pieces:
    """Smaller pieces on a larger one: a brick's studs, a lid's knob, or a stack."""
    length, colors = min(size, 0.16), _palette(rng)
    width, height = length * rng.uniform(0.35, 1), length * rng.uniform(0.1, 0.6)
    plain = colors[0] if rng.random() < 0.5 else None
    ring = rectangle(length, width) if rng.random() < 0.7 else oval(length, width)
    pieces = [_solid(Loft(ring, height), rng, plain)]
    if plain is not None and len(ring) == 4:
        columns = int(rng.integers(2, 5))
        step, rows = length / columns, min(max(int(width * columns / length), 1), 3)
        stud = _solid(Loft(oval(0.55 * step, 0.55 * step, corners=8), 0.25 * step), rng, plain)
        places = (np.indices((columns, rows)).reshape(2, -1).T - ((columns - 1) / 2, (rows - 1) / 2)) * step
        return pieces + [stud.moved(np.eye(3), np.append(place, height)) for place in places]
    share = rng.uniform(0.3, 0.8, 2)
    upper = Loft(ring * share, height * rng.uniform(0.3, 1.5), STRAIGHT if rng.random() < 0.6 else ball())
    place = np.append((1 - share) * (length, width) * rng.uniform(-0.4, 0.4, 2), height)
    return [*pieces, _solid(upper, rng, colors[rng.integers(3)]).moved(np.eye(3), place)]


def in_color(part: Part, color: np.ndarray) -> Part:
    """The same shape in one plain colour, such as the table's."""
    red, green, blue = color.clip(0, 255).astype(int).tolist()
    return replace(
        part, color=(red, green, blue), surface=tuple(p.painted((red, green, blue)) for p in part.surface)
    )


_FAMILIES: dict[Callable[[float, np.random.Generator], Pieces], float] = {
    _tool: 0.11,
    _forked: 0.12,
    _mug: 0.15,
    _toy: 0.08,
    _wired: 0.07,
    _lumpy: 0.17,
    _upright: 0.15,
    _carton: 0.1,
    _stepped: 0.05,
}
