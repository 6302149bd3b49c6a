"""Collect pushes into a data set. Each shard depends on the seed and its number alone."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from slotpush.core.errors import require, require_choice
from slotpush.core.formats.dataset import NO_ID, find_shards, shard_path, write_shard
from slotpush.core.formats.files import claim_folder, require_claimed
from slotpush.core.jobs.parallel import check_engine, parallel_map
from slotpush.core.setup import Setup
from slotpush.sim.collection import exploration
from slotpush.sim.objects.library import split_library
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.shapes import SIZE_RANGE
from slotpush.sim.rendering.randomization import LOOKS
from slotpush.sim.splits import SPLITS, check_split, draw_ids, most_objects
from slotpush.sim.table import Table

SHARD_PUSHES = 500
MOST_OBJECTS = 10  # in one frame of a data set


@dataclass(frozen=True)
class CollectConfig:
    pushes: int
    split: str = "train"
    seed: int = 0
    generated: float = 0.5  # the share of scenes with generated shapes and a pusher of any radius
    library: str | None = None
    setup: str | None = None
    look: str = "plain"
    episode_pushes: int = 10  # random pushes in one scene; fewer give more scenes and looks

    def __post_init__(self) -> None:
        require(self.pushes > 0, f"pushes must be above zero, not {self.pushes}.")
        require(self.seed >= 0, f"The seed must be zero or more, not {self.seed}.")
        require(0 <= self.generated <= 1, f"generated is a share from 0 to 1, not {self.generated}.")
        require_choice("split", self.split, SPLITS)
        require_choice("look", self.look, LOOKS)
        require(self.episode_pushes > 0, f"episode_pushes must be above zero, not {self.episode_pushes}.")


@dataclass(frozen=True)
class _Shard:
    path: Path
    index: int
    pushes: int
    config: CollectConfig
    library: tuple[Part, ...]
    setup: Setup
    about: dict[str, Any]


def collect(config: CollectConfig, out: Path, workers: int | None = None, ray: str | None = None) -> None:
    """Write the shards that `out` lacks, in local processes or on the Ray cluster at `ray`."""
    check_engine(workers, ray)
    library = split_library(config.split, config.library)
    setup = open_table(config.setup)
    check_split(config.split, len(library), min(2, most_objects(config.split, len(library))))
    about: dict[str, Any] = {
        "split": config.split,
        "config": asdict(config),
        "workspace": asdict(setup.workspace),
        "library": [
            {"name": p.name, "color": p.color, "outline": p.outline.round(6).tolist()} for p in library
        ],
        "ranges": _ranges(config, library, setup),
        "shards": -(-config.pushes // SHARD_PUSHES),
    }
    sizes = [min(SHARD_PUSHES, left) for left in range(config.pushes, 0, -SHARD_PUSHES)]
    with claim_folder(out, "collect", about):
        missing = [
            _Shard(shard_path(out, i), i, pushes, config, library, setup, about)
            for i, pushes in enumerate(sizes)
            if not shard_path(out, i).exists()
        ]
        list(parallel_map(_collect_shard, missing, workers, f"collect {out.name}", "shard", ray))
        find_shards(out)  # one from an earlier attempt may have been damaged since


def open_table(source: str | None) -> Setup:
    """A data set holds a rod's pushes, and no fixtures. Blades and walls are learned from histories."""
    setup = Setup.load(source)
    return replace(setup, pusher=replace(setup.pusher, width=None), fixtures=())


def _ranges(config: CollectConfig, library: Sequence[Part], setup: Setup) -> dict[str, list[float]]:
    sizes, radii = [2 * part.radius for part in library], [setup.pusher.radius]
    if config.generated:
        sizes, radii = [*sizes, *SIZE_RANGE], [*radii, *exploration.RADIUS_RANGE]
    return {
        "objects": [1, MOST_OBJECTS],
        "object_size": [round(min(sizes), 3), round(max(sizes), 3)],
        "pusher_radius": [min(radii), max(radii)],
        "stroke_length": list(exploration.STROKE_RANGE),
    }


def _collect_shard(shard: _Shard) -> None:
    require_claimed(shard.path.parent)
    config = shard.config
    # The 1 keeps each seed's pushes as earlier releases drew them.
    rng = np.random.default_rng([config.seed, shard.index, SPLITS.index(config.split), 1])
    left = shard.pushes
    frames: list[dict[str, Any]] = []
    with closing(Table(shard.setup, look=config.look)) as table:
        while left:
            episode = list(_episode(shard, table, left, rng))
            left -= len(episode) - 1
            frames += episode if len(episode) > 1 else []
    write_shard(shard.path, frames, shard.about)


def _episode(shard: _Shard, table: Table, limit: int, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    """One scene's frames. All but the last carry the push that leads to the next."""
    ids, budget = _lay(shard, table, rng), min(shard.config.episode_pushes, limit)
    symmetry, workspace = [part.symmetry for part in table.physics.parts], shard.setup.workspace
    for step in range(budget + 1):
        (image, mask), poses, footprints = table.look(), table.physics.poses(), table.footprints()
        going = step < budget and workspace.clearance(poses[:, :2]).min() > 0
        push = exploration.random_push(footprints, table.tool, workspace, rng) if going else None
        if push is not None and not table.push(push):
            push = None
        touched = -1 if push is None else exploration.first_touched(footprints, push, table.tool)[0]
        yield {
            "image": image,
            "has_push": push is not None,
            "push": np.zeros(4, np.float32) if push is None else push.astype(np.float32),
            "pusher_radius": np.float32(table.tool.radius),
            "aimed_id": np.int16(ids[touched] if touched >= 0 else NO_ID),
            "truth/mask": mask,
            "truth/touched": np.int8(touched),
            "truth/poses": _padded(poses, np.nan).astype(np.float32),
            "truth/ids": _padded(np.array(ids), NO_ID).astype(np.int16),
            "truth/symmetry": _padded(np.array(symmetry), 0).astype(np.int8),
        }
        if push is None:
            return


def _lay(shard: _Shard, table: Table, rng: np.random.Generator) -> list[int]:
    """Reset the table to a new scene. Return its objects' ids."""
    config, size, workspace = shard.config, len(shard.library), shard.setup.workspace
    count = int(rng.triangular(1, 4, MOST_OBJECTS + 1))
    generated = rng.random() < config.generated
    if generated:
        ids, parts = [size] * count, exploration.generated_parts(count, rng)
    else:
        count = min(max(count, 1 + (config.split == "test")), most_objects(config.split, size))
        ids = draw_ids(config.split, size, count, rng)
        parts = [shard.library[i] for i in ids]
    poses = exploration.scatter(parts, workspace, rng)
    require(len(poses), "An object does not fit the workspace. Use a larger one, or --generated 0.")
    radius = rng.uniform(*exploration.RADIUS_RANGE) if generated else None
    table.reset(parts[: len(poses)], poses, radius, rng)
    return ids[: len(poses)]


def _padded(rows: np.ndarray, fill: float) -> np.ndarray:
    return np.concatenate([rows, np.full((MOST_OBJECTS - len(rows), *rows.shape[1:]), fill)])
