"""The tasks `gather` and `fence`: their tools, objects and layouts."""

from dataclasses import replace

import numpy as np
import shapely

from slotpush.core.errors import require
from slotpush.core.library.entries import PALETTE
from slotpush.core.setup import Fixture, Setup
from slotpush.sim.kits import TWIN_CORNERS, Kit
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.solids import oval, rectangle

BLADE = 0.1  # m
SQUARE = 0.22  # m along a side of the region that pieces are gathered in
PIECE_SIZES = (0.02, 0.04)
BOX_SIZES = ((0.06, 0.035, 0.02), (0.1, 0.055, 0.04))
WALL = (0.1, 0.02, 0.03)  # m from the edge to its face, its thickness and its height
PLAY = 0.0002  # m between a box at its goal and the wall


def with_blade(setup: Setup) -> Setup:
    return replace(setup, pusher=replace(setup.pusher, width=setup.pusher.width or BLADE))


def with_wall(setup: Setup) -> Setup:
    """One along the +y edge, unless the setup has its own."""
    (x, y), (inset, thickness, height) = setup.workspace.half.tolist(), WALL
    wall = Fixture(0.05 - x, y - inset, x - 0.05, y - inset + thickness, height, contact=True)
    return setup if setup.walls else replace(setup, fixtures=(*setup.fixtures, wall))


def square(goals: np.ndarray) -> shapely.Polygon:
    """The region round the goal poses of `pieces`."""
    middle = (goals[:, :2].min(0) + goals[:, :2].max(0)) / 2
    return shapely.box(*middle - SQUARE / 2, *middle + SQUARE / 2)


def pieces(count: int, setup: Setup, rng: np.random.Generator) -> Kit:
    """Small things of a few shapes and colours. Their goal poses only show the square, as a grid in it."""
    parts, colors = [], rng.permutation(len(PALETTE))[:4]
    for size in rng.uniform(*PIECE_SIZES, count):
        shape, color = str(rng.choice(list(TWIN_CORNERS))), PALETTE[rng.choice(colors)]
        parts.append(Part(shape, oval(size, size, corners=TWIN_CORNERS[shape]), color, 0.01, 25 * size**2))
    room, side = setup.workspace.half - SQUARE / 2 - BLADE / 2, int(np.ceil(count**0.5))
    require(room.min() >= 0, f"`gather` needs a workspace of at least {SQUARE + BLADE:g} m each way.")
    grid = np.stack(np.divmod(np.arange(count), side), 1) * (SQUARE - PIECE_SIZES[1]) / max(side - 1, 1)
    places = grid - grid.max(0) / 2 + rng.uniform(-0.5, 0.5, 2) * room
    return parts, np.column_stack([places, np.zeros(count)])


def boxes(count: int, setup: Setup, rng: np.random.Generator) -> Kit:
    """Each with a long side against the first wall, on the side of it that has more of the table."""
    wall, sizes = setup.walls[0], rng.uniform(*BOX_SIZES, (count, 3))
    low, high = np.clip(wall.corners[[0, 2]], -setup.workspace.half, setup.workspace.half)
    along = int((high - low).argmax())
    side, pitch = -np.sign(low + high + 1e-9)[1 - along], (high - low)[along] / count
    require(pitch > BOX_SIZES[1][0] + 0.04, f"The wall is too short for {count} boxes.")
    poses = np.full((count, 3), along * np.pi / 2)
    poses[:, along] = low[along] + pitch * (np.arange(count) + 0.5)
    poses[:, 1 - along] = (high if side > 0 else low)[1 - along] + side * (sizes[:, 1] / 2 + PLAY)
    colors = np.resize(rng.permutation(len(PALETTE)), count)
    parts = [
        Part(f"box_{k + 1}", rectangle(*size[:2]), PALETTE[color], size[2])
        for k, (size, color) in enumerate(zip(sizes, colors, strict=True))
    ]
    return parts, poses
