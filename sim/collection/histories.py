"""Collect histories: many pushes of the same objects, whose masses, feet and friction are hidden.

Nothing is drawn. Each shard depends on the seed and its number alone.
"""

from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from slotpush.core.errors import require
from slotpush.core.formats.dataset import shard_path, write_shard
from slotpush.core.formats.files import claim_folder, require_claimed
from slotpush.core.jobs.parallel import check_engine, parallel_map
from slotpush.core.setup import Pusher, Workspace
from slotpush.sim.collection.exploration import RADIUS_RANGE, first_touched, random_push
from slotpush.sim.collection.still_scenes import lay_out, ring
from slotpush.sim.objects.hidden import with_feet, with_weight
from slotpush.sim.objects.library import load_library
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.shapes import generate_bar, generate_part, generate_tiles
from slotpush.sim.objects.solids import oval
from slotpush.sim.physics import Physics
from slotpush.sim.robots.rod import ROD_FRICTION, FloatingPusher
from slotpush.sim.splits import draw_ids, most_objects
from slotpush.sim.table import footprints

PUSHES = 16  # in one history
SHARD_HISTORIES = 100
# By a shard's number: the objects in each history, and whether its pushes are long and central.
KINDS = (*((count, False) for count in (1, 1, 2, 1, 4, 1, 1, 4)), (1, True), (1, True))
LONGEST = 0.22  # m of stroke
ORDINARY = 0.35  # the share of histories that hide nothing
_TABLE = Workspace(1.0, 1.0)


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
    with closing(Physics(_TABLE)) as physics:
        while len(rows) < min(SHARD_HISTORIES, config.histories - index * SHARD_HISTORIES):
            if row := _history(physics, *KINDS[index % len(KINDS)], library, rng):
                rows.append(row)
    write_shard(shard_path(out, index), rows, {"config": asdict(config), "longest": LONGEST}, "histories")


def _history(
    physics: Physics, count: int, long: bool, library: tuple[Part, ...], rng: np.random.Generator
) -> dict[str, Any] | None:
    """None if an object topples, or the pusher finds no room."""
    (parts, block), ordinary = _draw_parts(count, library, rng), rng.random() < ORDINARY
    parts = parts if ordinary else [_with_hidden_physics(part, rng) for part in parts]
    radius = Pusher.radius if rng.random() < 0.4 else float(np.exp(rng.uniform(*np.log(RADIUS_RANGE))))
    physics.reset(parts, np.zeros((count, 3)))
    rod = FloatingPusher(physics, radius, ROD_FRICTION if ordinary else np.exp(rng.uniform(-1.5, 0.7)))
    short, steps = rng.choice([0.1, 0.1, 0.1, 1]), []
    for step in range(PUSHES):
        if step % 3 == 0:
            physics.set_poses(lay_out(parts, 0.25, rng, block, crowded=1))
        before = physics.poses()
        shapes = footprints(parts, before)
        if (push := random_push(shapes, radius, _TABLE, rng, rng.random() < short, long)) is None:
            return None
        if long or (short < 1 and rng.random() < 0.35):
            along = push[2:] - push[:2]
            push[2:] = push[:2] + along / np.linalg.norm(along) * rng.uniform(0.05 if long else 0.08, LONGEST)
        rod.stroke(push)
        if physics.toppled().any():
            return None
        steps.append((push, before, physics.poses(), first_touched(shapes, push, radius)[0]))
    pushes, before, after, touched = (np.array(column, np.float32) for column in zip(*steps, strict=True))
    return {
        "pushes": pushes,
        "pusher_radius": np.float32(radius),
        "truth/poses": before,
        "truth/next_poses": after,
        "truth/touched": touched.astype(np.int8),
        "truth/footprints": np.array([ring(part) for part in parts], np.float32),
        "truth/centres_of_mass": np.array([part.centre_of_mass for part in parts], np.float32),
        "truth/colors": np.array([part.color for part in parts], np.uint8),
        "truth/symmetry": np.array([part.symmetry for part in parts], np.int8),
    }


def _draw_parts(
    count: int, library: tuple[Part, ...], rng: np.random.Generator
) -> tuple[list[Part], np.ndarray]:
    """The objects, and the poses among themselves of those that make a block."""
    kind, loose = rng.random(), np.zeros((0, 3))
    if kind < 0.25 and count <= most_objects("train", len(library)):
        return [library[i] for i in draw_ids("train", len(library), count, rng)], loose
    if kind < (0.35 if count == 1 else 0.55):
        tiles, block = generate_tiles(rng, 5, rng.uniform(0.022, 0.04), rng.uniform(0.001, 0.012))
        return tiles[:count], block[:count]
    if kind < (0.5 if count == 1 else 0.75):
        size = rng.uniform(0.025, 0.15 if count == 1 else 0.05)
        outline = oval(size, size, corners=int(rng.choice([3, 4, 4, 5, 6, 32])))
        return [replace(generate_bar(rng, 0.06), outline=outline, height=min(size / 2, 0.02))] * count, loose
    sizes = rng.triangular(0.03, 0.075, 0.16, count)
    return [(generate_bar if rng.random() < 0.12 else generate_part)(rng, size) for size in sizes], loose


def _with_hidden_physics(part: Part, rng: np.random.Generator) -> Part:
    part = replace(part, mass=part.mass * np.exp(rng.normal(0, 0.4)), friction=rng.uniform(0.3, 0.65))
    if rng.random() < 0.75:
        part = with_weight(part, rng.uniform(0.5, 3.5), rng.uniform(0.1, 0.85), rng)
    return with_feet(part, rng) if rng.random() < 0.35 and not part.surface else part
