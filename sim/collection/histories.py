"""Collect histories: many pushes of the same objects, alone, in piles and against walls.

Nothing is drawn, so they are cheap. Each shard depends on the seed and its number alone.
"""

from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from slotpush.core.errors import require
from slotpush.core.formats.dataset import shard_path, write_shard
from slotpush.core.formats.files import claim_folder, require_claimed
from slotpush.core.jobs.parallel import check_engine, parallel_map
from slotpush.sim.collection.history_scenes import KINDS, LONGEST, TABLE, Kind, draw_scene
from slotpush.sim.collection.still_scenes import ring
from slotpush.sim.objects.library import load_library
from slotpush.sim.objects.part import Part
from slotpush.sim.physics import Physics
from slotpush.sim.robots.rod import FloatingPusher
from slotpush.sim.table import footprints

PUSHES = 16  # in one history
PARTS = 12  # of each push, after each of which the poses are stored
SHARD_HISTORIES = 50


@dataclass(frozen=True)
class HistoriesConfig:
    histories: int
    seed: int = 0
    library: str | None = None

    def __post_init__(self) -> None:
        require(self.histories > 0, f"histories must be above zero, not {self.histories}.")


def collect_histories(
    config: HistoriesConfig, out: Path, workers: int | None = None, ray: str | None = None
) -> None:
    """Write the shards that `out` lacks."""
    check_engine(workers, ray)
    library = load_library(config.library)
    with claim_folder(out, "histories", asdict(config)):
        count = -(-config.histories // SHARD_HISTORIES)
        missing = [(config, library, out, i) for i in range(count) if not shard_path(out, i).exists()]
        list(parallel_map(_collect_shard, missing, workers, f"collect {out.name}", "shard", ray))


def _collect_shard(job: tuple[HistoriesConfig, tuple[Part, ...], Path, int]) -> None:
    config, library, out, index = job
    require_claimed(out)
    rng = np.random.default_rng([config.seed, index])
    rows: list[dict[str, Any]] = []
    with closing(Physics(TABLE)) as physics:
        while len(rows) < min(SHARD_HISTORIES, config.histories - index * SHARD_HISTORIES):
            if row := _history(physics, KINDS[index % len(KINDS)], library, rng):
                rows.append(row)
    write_shard(shard_path(out, index), rows, {"config": asdict(config), "longest": LONGEST}, "histories")


def _history(
    physics: Physics, kind: Kind, library: tuple[Part, ...], rng: np.random.Generator
) -> dict[str, Any] | None:
    """None if too many pushes topple an object, or find no room."""
    scene = draw_scene(kind, library, rng)
    parts, steps, fresh = scene.parts, list[tuple[Any, ...]](), False
    physics.reset(parts, np.zeros((len(parts), 3)), scene.walls, scene.wall_friction)
    pusher = FloatingPusher(physics, scene.tool, scene.tool_friction)
    for attempt in range(2 * PUSHES):
        if not fresh or attempt % kind.run == 0:
            physics.set_poses(scene.lay(rng))
        before = physics.poses()
        if fresh := (push := scene.push(footprints(parts, before), rng)) is not None:
            assert push is not None
            path = np.array([physics.poses() for _ in pusher.in_parts(push, PARTS)])
            if fresh := not physics.toppled().any():
                steps.append((push, before, path[:-1], path[-1], pusher.overrun))
        if len(steps) == PUSHES:
            break
    else:
        return None
    pushes, before, between, after, overruns = (
        np.array(column, np.float32) for column in zip(*steps, strict=True)
    )
    return {
        "pushes": pushes,
        "pusher_radius": np.float32(scene.tool.radius),
        "pusher_width": np.float32(scene.tool.width),
        "walls": scene.wall_bounds,
        "truth/poses": before,
        "truth/poses_between": between,
        "truth/next_poses": after,
        "truth/overruns": overruns,
        "truth/footprints": np.array([ring(part) for part in parts], np.float32),
        "truth/centres_of_mass": np.array([part.centre_of_mass for part in parts], np.float32),
        "truth/colors": np.array([part.color for part in parts], np.uint8),
        "truth/symmetry": np.array([part.symmetry for part in parts], np.int8),
    }
