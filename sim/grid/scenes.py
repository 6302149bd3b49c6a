"""Which combinations of library objects training may use, and which are kept unseen."""

from dataclasses import dataclass
from math import ceil, comb

import numpy as np

from slotpush.core.errors import require
from slotpush.sim.grid.world import GridWorld, Ints

SEEN_SCENES = 100  # the paper's
UNSEEN_SCENES = 3


@dataclass(frozen=True)
class SceneSplit:
    """Disjoint lists of scenes, each (scenes, K) with its ids in order. The seen ones hold every object."""

    seen: Ints
    unseen: Ints


def split_scenes(
    world: GridWorld, rng: np.random.Generator, seen: int | None = None, unseen: int | None = None
) -> SceneSplit:
    """Draw the scenes. A count left as None takes its default, or as much of it as the library allows."""
    seen, unseen = count_scenes(world, seen, unseen)
    size = world.scene_size
    cover = np.resize(rng.permutation(world.library_size), (_fewest(world), size))
    scenes = dict.fromkeys(tuple(sorted(scene)) for scene in cover)
    while len(scenes) < seen + unseen:
        scenes[tuple(sorted(rng.choice(world.library_size, size, replace=False)))] = None
    table = np.array(list(scenes))
    return SceneSplit(table[:seen], table[seen:])


def count_scenes(world: GridWorld, seen: int | None, unseen: int | None) -> tuple[int, int]:
    """How many seen and unseen scenes to draw. Refuses counts that the library cannot supply."""
    total, fewest = comb(world.library_size, world.scene_size), _fewest(world)
    sizes = f"N = {world.library_size} and K = {world.scene_size}"
    require(
        seen is None or seen >= fewest,
        f"{seen} training scenes cannot hold every object at {sizes}. Ask for at least {fewest}.",
    )
    require(unseen is None or unseen >= 0, f"The number of unseen scenes cannot be {unseen}. Use 0 or more.")
    if unseen is None:
        unseen = max(0, min(UNSEEN_SCENES, total - (seen or fewest)))
    if seen is None:
        seen = max(fewest, min(SEEN_SCENES, total - unseen))
    require(
        seen + unseen <= total,
        f"{seen} training and {unseen} unseen scenes were asked for, but {sizes} make only {total} in all. "
        "Ask for fewer scenes, or raise the library size.",
    )
    return seen, unseen


def _fewest(world: GridWorld) -> int:
    return ceil(world.library_size / world.scene_size)
