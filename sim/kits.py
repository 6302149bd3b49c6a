"""The tasks that bring their own objects, and the goals that those must make."""

import numpy as np

from slotpush.core.errors import SlotpushError, require
from slotpush.core.geometry import place
from slotpush.core.library.entries import PALETTE
from slotpush.core.setup import Setup
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.shapes import generate_tiles
from slotpush.sim.objects.solids import oval

Kit = tuple[list[Part], np.ndarray]  # the objects, and their goal poses

TILE_COUNTS = (2, 8)
TILE_CELL, TILE_GAP = 0.03, 0.002  # m
KINDS = 3
TWIN_SIZES = (0.025, 0.035)  # m across
TWIN_CORNERS = {"disc": 32, "square": 4, "pentagon": 5, "hexagon": 6}
TWIN_GAP = 0.01  # m between the bounding circles of one group
# Metres from a group's bounding circle to the edge, a region or another group. A tile fits beside a block.
BLOCK_ROOM, GROUP_ROOM = 0.1, 0.04
_TRIES = 2000


def tiles(count: int, setup: Setup, rng: np.random.Generator) -> Kit:
    """Rectangles and L shapes, which are to make one block."""
    low, high = TILE_COUNTS
    require(low <= count <= high, f"`pack` takes {low} to {high} objects, not {count}.")
    parts, poses = generate_tiles(rng, count, TILE_CELL, TILE_GAP)
    return parts, _laid([(parts, poses)], BLOCK_ROOM, setup, rng)


def twins(count: int, setup: Setup, rng: np.random.Generator) -> Kit:
    """Three kinds of small twins, which are to make a group for each kind."""
    groups = []
    shapes, colors = rng.permutation(list(TWIN_CORNERS)), rng.permutation(len(PALETTE))
    for members, shape, color in zip(np.bincount(np.arange(count) % KINDS), shapes, colors, strict=False):
        size, side = rng.uniform(*TWIN_SIZES), int(np.ceil(members**0.5))
        part = Part(str(shape), oval(size, size, corners=TWIN_CORNERS[shape]), PALETTE[color], 0.015, 0.02)
        grid = np.stack(np.divmod(np.arange(members), side), 1) * (size + TWIN_GAP)
        groups.append(([part] * members, np.column_stack([grid - grid.mean(0), np.zeros(members)])))
    return [part for parts, _ in groups for part in parts], _laid(groups, GROUP_ROOM, setup, rng)


def _laid(groups: list[Kit], room: float, setup: Setup, rng: np.random.Generator) -> np.ndarray:
    """Each group whole, at a random place and angle."""
    radii = np.array(
        [
            max(np.hypot(*place(part.outline, pose).T).max() for part, pose in zip(*group, strict=True))
            for group in groups
        ]
    )
    for _ in range(_TRIES):
        spots = rng.uniform(-1, 1, (len(groups), 2)) * (setup.workspace.half - radii[:, None] - room)
        rooms = [setup.workspace.clearance(spots), *(region.distance(spots) for region in setup.regions)]
        apart = np.linalg.norm(spots[:, None] - spots, axis=2) - radii + 9 * np.eye(len(groups))
        if (np.min([*rooms, apart.min(1)], axis=0) >= radii + room - 1e-9).all():
            origins = np.column_stack([spots, rng.uniform(-np.pi, np.pi, len(groups))])
            return np.vstack(
                [
                    np.column_stack([place(poses[:, :2], origin), poses[:, 2] + origin[2]])
                    for (_, poses), origin in zip(groups, origins, strict=True)
                ]
            )
    raise SlotpushError("This task's goal does not fit the workspace. Use a larger one, or fewer objects.")
