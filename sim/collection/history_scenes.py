"""What a history holds: its objects with their hidden physics, its tool and its walls."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from slotpush.core.setup import Fixture, Pusher, Workspace, wall_bounds
from slotpush.core.tool import Tool
from slotpush.sim import piles
from slotpush.sim.collection.exploration import RADIUS_RANGE, random_push
from slotpush.sim.collection.still_scenes import lay_out
from slotpush.sim.objects.hidden import with_feet, with_weight
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.shapes import generate_bar, generate_part, generate_tiles
from slotpush.sim.objects.solids import oval
from slotpush.sim.robots.rod import ROD_FRICTION
from slotpush.sim.splits import draw_ids, most_objects
from slotpush.sim.table import footprints

TABLE = Workspace(1.5, 1.5)
LONGEST = 0.22  # m of stroke
WIDTH_RANGE = (0.03, 0.16)  # m, of a blade
ORDINARY = 0.35  # the share of histories of a few objects that hide nothing
DENSITY = 1000  # kg for each cubic metre, give or take, in a pile


@dataclass(frozen=True)
class Kind:
    objects: int
    long: bool = False  # its pushes are long and central
    blades: float = 0.1  # the share of its histories that have one
    walled: float = 0.0  # and that have walls
    run: int = 3  # pushes, before the objects are laid anew


_LONE, _LONG, _WALLED = Kind(1), Kind(1, long=True), Kind(1, walled=1, run=4)
_FEW, _PILE = Kind(3, walled=0.35), Kind(8, walled=0.12, run=2)
_HEAP = Kind(14, long=True, blades=0.85, walled=0.1, run=6)
KINDS = (_LONE, _PILE, _WALLED, _FEW, _LONE, _LONG, _HEAP, _LONE, _WALLED, _FEW, _LONE, _LONG, _PILE, _LONE)


@dataclass(frozen=True)
class Scene:
    kind: Kind
    parts: list[Part]
    block: np.ndarray  # the poses among themselves of those that make one
    tool: Tool
    tool_friction: float
    walls: tuple[Fixture, ...]  # each has a face on an axis, and lies on the positive side of it
    wall_friction: float
    short: float  # the share of its pushes that are nudges

    @property
    def wall_bounds(self) -> np.ndarray:
        return wall_bounds(self.walls, 2)

    def lay(self, rng: np.random.Generator) -> np.ndarray:
        if self.kind is _HEAP and rng.random() < 0.7:
            poses = lay_out(self.parts, rng.uniform(0.08, 0.13), rng, self.block, crowded=0.4)
        elif len(self.parts) > _FEW.objects:
            poses = piles.random_pile(self.parts, rng)
        else:
            poses = lay_out(
                self.parts, 0.25, rng, self.block, crowded=1, squared=bool(self.walls) and rng.random() < 0.5
            )
            poses[:, 2] += rng.normal(0, rng.choice([0.02, 0.15])) * (len(poses) == 1)
        if self.walls and (laid := TABLE.clearance(poses) > 0).any():
            gaps = rng.choice([0.002, 0.01, 0.05], 2) * rng.random(2)
            poses[:, :2] -= shapely.total_bounds(footprints(self.parts, poses)[laid])[2:] + gaps
        return poses

    def push(self, shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        short, long = rng.random() < self.short, self.kind.long
        push = random_push(shapes, self.tool, TABLE, rng, short, long, self.walls)
        if push is not None and not self.walls and (long or (not short and rng.random() < 0.3)):
            along = push[2:] - push[:2]
            push[2:] = push[:2] + along / np.linalg.norm(along) * rng.uniform(0.05 if long else 0.08, LONGEST)
        return push


def draw_scene(kind: Kind, library: tuple[Part, ...], rng: np.random.Generator) -> Scene:
    ordinary, block = rng.random() < ORDINARY, np.zeros((0, 3))
    if kind.objects > _FEW.objects:
        parts = (piles.pieces if kind is _HEAP else piles.blocks)(kind.objects, rng)
        parts, ordinary = [_with_density(part, rng) for part in parts], ordinary or rng.random() < 0.5
    else:
        parts, block = _draw_parts(kind, library, rng)
        parts = parts if ordinary else [_with_hidden_physics(part, rng) for part in parts]
    radius = Pusher.radius if rng.random() < 0.4 else float(np.exp(rng.uniform(*np.log(RADIUS_RANGE))))
    tool = Tool(max(radius, 0.003), rng.uniform(*WIDTH_RANGE)) if rng.random() < kind.blades else Tool(radius)
    friction = ROD_FRICTION if ordinary else np.exp(rng.uniform(-1.5, 0.7))
    walls = _draw_walls(rng) if rng.random() < kind.walled else ()
    short = 0.3 if walls else rng.choice([0.1, 0.1, 0.1, 1]) * (kind is not _HEAP)
    return Scene(kind, parts, block, tool, friction, walls, rng.uniform(0.4, 1.1), short)


def _draw_walls(rng: np.random.Generator) -> tuple[Fixture, ...]:
    """A long wall, a short one whose end may be met, or a corner."""
    kind = rng.random()
    low, high = (-0.5, 0.5) if kind < 0.75 else np.sort(rng.uniform(-0.1, 0.02, 2)) + np.array([0, 0.015])
    first = Fixture(0.0, float(low), 0.03, float(high), 0.06, contact=True)
    return (first, Fixture(-0.5, 0.0, 0.0, 0.03, 0.06, contact=True)) if kind < 0.2 else (first,)


def _draw_parts(
    kind: Kind, library: tuple[Part, ...], rng: np.random.Generator
) -> tuple[list[Part], np.ndarray]:
    """The objects, and the poses among themselves of those that make a block."""
    count, chance, loose = kind.objects, rng.random(), np.zeros((0, 3))
    if kind is _WALLED and rng.random() < 0.5:
        return [_with_density(part, rng) for part in piles.blocks(count, rng)], loose
    if chance < 0.25 and count <= most_objects("train", len(library)):
        return [library[i] for i in draw_ids("train", len(library), count, rng)], loose
    if chance < (0.35 if count == 1 else 0.45):
        tiles, block = generate_tiles(rng, 5, rng.uniform(0.022, 0.04), rng.uniform(0.001, 0.012))
        return tiles[:count], block[:count]
    if chance < 0.55:
        size = rng.uniform(0.025, 0.15 if count == 1 else 0.05)
        outline = oval(size, size, corners=int(rng.choice([3, 4, 4, 5, 6, 32])))
        return [replace(generate_bar(rng, 0.06), outline=outline, height=min(size / 2, 0.02))] * count, loose
    sizes = rng.triangular(0.03, 0.075, 0.16, count)
    return [(generate_bar if rng.random() < 0.15 else generate_part)(rng, size) for size in sizes], loose


def _with_density(part: Part, rng: np.random.Generator) -> Part:
    """Low enough not to topple, since the model sees footprints alone."""
    part = replace(part, height=min(part.height, 0.03), friction=rng.uniform(0.42, 0.58))
    return replace(part, mass=DENSITY * part.polygon.area * part.height * np.exp(rng.normal(0, 0.15)))


def _with_hidden_physics(part: Part, rng: np.random.Generator) -> Part:
    part = replace(part, mass=part.mass * np.exp(rng.normal(0, 0.4)), friction=rng.uniform(0.3, 0.65))
    if rng.random() < 0.75:
        part = with_weight(part, rng.uniform(0.5, 3.5), rng.uniform(0.1, 0.85), rng)
    return with_feet(part, rng) if rng.random() < 0.35 and not part.surface else part
