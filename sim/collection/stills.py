"""Collect stills: labelled pictures for the encoder. Each shard depends on the seed and its number alone."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from slotpush.core.encoding.inputs import PITCHES, SIDE
from slotpush.core.errors import require
from slotpush.core.formats.dataset import shard_path, write_shard
from slotpush.core.formats.files import claim_folder, require_claimed
from slotpush.core.formats.stills import ARM, HAND, HEIGHT_UNIT, JUNK, MOST_OBJECTS, SHARD_STILLS, Still
from slotpush.core.geometry import place
from slotpush.core.jobs.parallel import check_engine, parallel_map
from slotpush.sim.collection.still_scenes import (
    draw_block,
    draw_full_size_parts,
    draw_large_parts,
    draw_parts,
    draw_view,
    lay_out,
    ring,
)
from slotpush.sim.objects.assemblies import in_color
from slotpush.sim.objects.library import load_library
from slotpush.sim.objects.limbs import draw_arm, draw_hand
from slotpush.sim.objects.meshes import surface_of
from slotpush.sim.objects.part import Part
from slotpush.sim.physics import TABLE_COLOR
from slotpush.sim.rendering.markings import draw_backdrop, draw_glare
from slotpush.sim.rendering.studio import Lighting, Studio, shade, uneven_light

# Each kind of view: its share of the scenes, and the share of those that hold everyday things.
VIEWS = {"calibrated": (0.62, 0.85), "close": (0.11, 1.0), "uncalibrated": (0.18, 0.35), "plain": (0.09, 0.1)}
BARE_SHARE = 0.5  # of the calibrated scenes of blocks have the plain view's table and light, with no shadows
FULL_SIZE_SHARE = 0.5  # of the calibrated scenes of everyday things
SQUARED_SHARE = 0.25
BLOCK_SHARE = 0.7
LINED_SHARE = 0.4  # of the full-size scenes have objects that stand one before another
DISGUISED_SHARE = 0.04  # of the objects in a lit scene have the table's colour
OVERSAMPLING = 1.25  # the renderer does not smooth edges
_OVERHEAD = Lighting(np.array([[0, 0, 1.0]]), np.zeros(1), np.zeros(1), walls=0.6)


@dataclass(frozen=True)
class StillsConfig:
    stills: int
    seed: int = 0
    library: str | None = None  # if given, half of the objects are drawn from it

    def __post_init__(self) -> None:
        require(self.stills > 0 and self.stills % 2 == 0, f"Stills come in pairs, so not {self.stills}.")


def collect_stills(
    config: StillsConfig, out: Path, workers: int | None = None, ray: str | None = None
) -> None:
    """Write the shards that `out` lacks."""
    check_engine(workers, ray)
    library = load_library(config.library) if config.library else ()
    with claim_folder(out, "stills", asdict(config)):
        count = -(-config.stills // SHARD_STILLS)
        missing = [(config, library, out, i) for i in range(count) if not shard_path(out, i).exists()]
        list(parallel_map(_collect_shard, missing, workers, f"draw {out.name}", "shard", ray))


def _collect_shard(job: tuple[StillsConfig, tuple[Part, ...], Path, int]) -> None:
    config, library, out, index = job
    require_claimed(out)
    cv2.setNumThreads(1)
    count = min(SHARD_STILLS, config.stills - index * SHARD_STILLS)
    scenes = (draw_pair(np.random.default_rng([config.seed, index, i]), library) for i in range(count // 2))
    rows = [still.row() for pair in scenes for still in pair]
    write_shard(shard_path(out, index), rows, {"config": asdict(config)}, "stills")


def draw_pair(rng: np.random.Generator, library: tuple[Part, ...] = ()) -> Iterator[Still]:
    """Two layouts of the same objects, on one table and in one light."""
    kind = str(rng.choice(list(VIEWS), p=[share for share, _ in VIEWS.values()]))
    canvas, everyday = draw_view(kind, rng), rng.random() < VIEWS[kind][1]
    fine, half = canvas if kind == "plain" else canvas.scaled(OVERSAMPLING), SIDE * canvas.pitch / 2
    plain = kind == "plain" or (kind == "calibrated" and not everyday and rng.random() < BARE_SHARE)
    close, zoom = kind == "close", min(canvas.pitch / PITCHES[0] / 1.15, 1) ** 0.5
    full_size = kind == "calibrated" and everyday and rng.random() < FULL_SIZE_SHARE
    if close or full_size:
        parts = draw_large_parts(rng) if close else draw_full_size_parts(rng)
    else:
        parts = draw_parts(everyday, zoom, rng)
    parts = [
        library[rng.integers(len(library))] if library and rng.random() < 0.5 else part for part in parts
    ]
    packed = rng.random() < BLOCK_SHARE * (0 if close else 0.65 if full_size else 1)
    tiles, block = draw_block(everyday, rng) if packed else ([], np.zeros((0, 3)))
    parts, side, bounds = [*tiles, *parts[: 16 if tiles else None]][:MOST_OBJECTS], fine.shape[0], 0.9 * half
    if plain:
        color = TABLE_COLOR if rng.random() < 0.7 else rng.uniform(170, 255) * rng.uniform(0.93, 1, 3)
        table, light = np.tile(np.array(color, np.float32), (side, side, 1)), _OVERHEAD
    else:
        backdrop, edges = draw_backdrop(fine, rng)
        table, light, bounds = backdrop.astype(np.float32), Lighting.random(rng), np.minimum(bounds, edges)
        color = table[side // 3 : -side // 3 : 4, side // 3 : -side // 3 : 4].mean((0, 1))
        # Only its walls and its shadow show such a thing, so it has some height.
        disguised = (rng.random(len(parts)) < DISGUISED_SHARE) & [part.height > 0.015 for part in parts]
        parts = [in_color(part, color) if hide else part for part, hide in zip(parts, disguised, strict=True)]
        glare, gain = draw_glare(side, rng)[..., None], uneven_light(SIDE, rng)
        gain *= np.clip((120 / (table.mean() + 10)) ** rng.uniform(0, 0.9), 0.8, 2)  # automatic exposure
        table += glare * (330 - table)
    limb = rng.choice([0, ARM, HAND], p=[0.8, 0.13, 0.07] if close else [0.62, 0.24, 0.14])
    surfaces = [surface_of(part) for part in parts]
    if limb:
        tip = np.array([0, 0, rng.uniform(0.01, 0.22 if limb == ARM else 0.12)])
        surfaces.append((draw_arm if limb == ARM else draw_hand)(tip, 0, rng))
    names = np.array([0, *range(1, len(parts) + 1), limb], np.uint8)
    finish, rings = _finish(parts, rng) * (not plain), [ring(part) for part in parts]
    lens, lined = int(rng.integers(2**32)), close or (full_size and rng.random() < LINED_SHARE)
    with tempfile.TemporaryDirectory() as scratch, closing(Studio(surfaces, Path(scratch))) as studio:
        for _ in range(2):
            poses = lay_out(
                parts, bounds, rng, block, 0.6 * lined or None, rng.random() < SQUARED_SHARE, lined
            )
            reach = np.array([[*rng.uniform(-half, half, 2), rng.uniform(-np.pi, np.pi)]])
            reach[:, :2] -= canvas.lean(reach[:, :2]) * 0.1
            studio.place(np.vstack([poses, reach])[: len(surfaces)])
            layers = studio.render(fine)
            picture = cv2.resize(
                shade(studio, fine, layers, table, light, finish), (SIDE, SIDE), None, 0, 0, cv2.INTER_AREA
            )
            image = (
                picture.round().clip(0, 255).astype(np.uint8)
                if plain
                else _exposed(picture * gain, lens, rng)
            )
            heights = (layers.heights / HEIGHT_UNIT).round().clip(0).astype(np.uint16)
            labels, heights = (
                cv2.resize(m, (SIDE, SIDE), None, 0, 0, cv2.INTER_NEAREST_EXACT)
                for m in (names[layers.bodies], heights)
            )
            _spoil(image, labels, heights, rng)
            footprints = place(np.stack(rings), poses)
            yield Still(
                image,
                canvas,
                canvas.facing,
                labels,
                heights,
                footprints,
                np.array([part.height for part in parts]),
            )


def _finish(parts: list[Part], rng: np.random.Generator) -> np.ndarray:
    """The gloss and translucency of each part, and of a limb. Slender things are often metal or clear."""
    slender = np.array([*(part.height > 2.5 * part.radius for part in parts), False])[:, None]
    shares = np.where(slender, (0.6, 0.2), (0.35, 0.04))
    return rng.random(shares.shape) * (0.7, 0.8) * (rng.random(shares.shape) < shares)


def _exposed(picture: np.ndarray, lens: int, rng: np.random.Generator) -> np.ndarray:
    """What a camera does to the light. `lens` seeds all that stays the same from frame to frame."""
    fixed = np.random.default_rng(lens)
    blur = np.exp(fixed.uniform(np.log(0.25), np.log(1.3)))
    picture = cv2.GaussianBlur(picture, (0, 0), blur, sigmaY=blur * fixed.uniform(1, 1.5))
    picture = 255 * (picture.clip(0, 255) / 255) ** np.float32(np.exp(fixed.normal(0, 0.15)))
    picture += rng.standard_normal(picture.shape, np.float32) * np.exp(fixed.uniform(np.log(0.4), np.log(6)))
    image = picture.round().clip(0, 255).astype(np.uint8)
    if fixed.random() < 0.3:
        packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(fixed.integers(50, 95))])[1]
        return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR), np.uint8)
    return image


def _spoil(image: np.ndarray, labels: np.ndarray, heights: np.ndarray, rng: np.random.Generator) -> None:
    """End the frame inside the canvas, whose rest then has the median colour; or, rarely,
    fill it with static.
    """
    if rng.random() < 0.012:
        left, top = rng.integers(SIDE // 2, size=2) * (rng.random() < 0.6)
        cells = int(SIDE / rng.choice([1, 1, 2, 4, 8]))
        static = cv2.resize(
            rng.integers(0, 256, (cells, cells, 3), np.uint8), (SIDE, SIDE), None, 0, 0, cv2.INTER_NEAREST
        )
        image[top:, left:], labels[top:, left:] = static[top:, left:], JUNK
    if rng.random() < 0.35:
        fill, steps = np.median(image[::8, ::8], (0, 1)), np.arange(SIDE)
        for turns in np.flatnonzero(rng.random(4) < 0.5).tolist():
            edge = rng.uniform(0, SIDE / 5) + rng.choice([0, rng.normal(0, 0.2)]) * (steps - SIDE / 2)
            beyond = np.rot90(steps[:, None] < edge, turns)
            image[beyond], labels[beyond], heights[beyond] = fill, 0, 0
