"""Collect for one library size, train the slots, and encode each frame once for all the models."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from slotpush.sim.grid.drawing import render
from slotpush.sim.grid.episodes import Episodes, Probes, collect, probe
from slotpush.sim.grid.scenes import UNSEEN_SCENES, split_scenes
from slotpush.sim.grid.world import GridWorld, Ints
from slotpush.workflows.reproduce.protocol import EPISODE_STEPS, HORIZONS, Protocol
from slotpush.world_model.grid.slots import Frames, GridEncoder, Images, encode, train_encoder
from slotpush.world_model.grid.training import Transitions

CHUNK = 128  # frames drawn and encoded at once
EPISODES_PER_PROBE = 2  # 5,000 probes at full size, of which about 650 are blocked by an object


@dataclass(frozen=True)
class Trial:
    """The evaluation episodes of one scene."""

    episodes: Episodes
    start: Frames
    after: dict[int, Frames]  # the frame after k actions, for each horizon k


@dataclass(frozen=True)
class Moves:
    before: Frames
    actions: Tensor
    after: Frames


@dataclass(frozen=True)
class Benchmark:
    """Training reads `training` alone: encoded pixels, and actions. The rest holds the truth, for scoring."""

    world: GridWorld
    training: Transitions
    slot_seconds: float  # to train the slots and encode the training frames
    seen: list[Trial]
    unseen: list[Trial]
    probes: Probes
    probed: Frames
    free: Moves  # each probe's move where it is free
    sampled: Moves  # the random policy's moves
    replaced: Moves  # the same, each under a random permutation of the library

    def draw(self, boards: Tensor) -> Tensor:
        """Frames' images, for the models that read pixels."""
        images = render(self.world, boards[..., 0].numpy(), boards[..., 1:].numpy())
        return torch.from_numpy(images).permute(0, 3, 1, 2) / 255

    @property
    def tested(self) -> list[Trial]:
        """The unseen scenes, or the seen ones where training used them all."""
        return self.unseen or self.seen


def prepare(world: GridWorld, protocol: Protocol, folder: Path) -> Benchmark:
    # Training has a stream of its own, so the size of the evaluation does not change its data.
    scene_rng, train_rng, rng = (
        np.random.default_rng([protocol.seed, world.library_size, stream]) for stream in range(3)
    )
    split = split_scenes(world, scene_rng, protocol.train_scenes, protocol.test_scenes)
    episodes = collect(world, split.seen, protocol.episodes, EPISODE_STEPS, train_rng)
    encoder, training, seconds = encode_training(world, episodes, protocol, folder)

    def see(ids: Ints, cells: Ints) -> Frames:
        return _encode_boards(encoder, world, ids, cells)

    def trial(scene: Ints) -> Trial:
        run = collect(world, scene[None], protocol.eval_episodes, max(HORIZONS), rng)
        return Trial(run, see(run.ids, run.cells[:, 0]), {k: see(run.ids, run.cells[:, k]) for k in HORIZONS})

    def moves(ids: Ints, before: Ints, actions: Ints, after: Ints) -> Moves:
        return Moves(see(ids, before), torch.from_numpy(actions), see(ids, after))

    chosen = rng.permutation(split.seen[: protocol.episodes])[: len(split.unseen) or UNSEEN_SCENES]
    trials = [trial(scene) for scene in tqdm([*chosen, *split.unseen], "evaluation data", unit="scene")]
    scenes = split.unseen if len(split.unseen) else chosen
    count = protocol.eval_episodes // EPISODES_PER_PROBE
    probes, steps = probe(world, scenes, count, rng), collect(world, scenes, count, 1, rng)
    permutations = rng.random((count, world.library_size)).argsort(1)
    new_ids, new_actions = world.replace_objects(steps.ids, steps.actions[:, 0], permutations)
    return Benchmark(
        world,
        training,
        seconds,
        seen=trials[: len(chosen)],
        unseen=trials[len(chosen) :],
        probes=probes,
        probed=see(probes.ids, probes.cells),
        free=moves(probes.ids, probes.free_before, probes.actions, probes.free_after),
        sampled=moves(steps.ids, steps.cells[:, 0], steps.actions[:, 0], steps.cells[:, 1]),
        replaced=moves(new_ids, steps.cells[:, 0], new_actions, steps.cells[:, 1]),
    )


def encode_training(
    world: GridWorld, episodes: Episodes, protocol: Protocol, folder: Path
) -> tuple[GridEncoder, Transitions, float]:
    """Train the slots on the episodes' images and encode them. Also return the CPU seconds for both."""
    count, length = episodes.cells.shape[:2]
    ids, cells = episodes.ids.repeat(length, 0), episodes.cells.reshape(count * length, -1, 2)

    def draw(size: int, rng: np.random.Generator) -> Images:
        picks = rng.integers(len(ids), size=size)
        return render(world, ids[picks], cells[picks])

    torch.manual_seed(protocol.seed)
    encoder = GridEncoder(world.scene_size)
    seconds = train_encoder(encoder, draw, protocol.slot_schedule, folder, protocol.seed)
    started = time.process_time()
    frames = _encode_boards(encoder, world, ids, cells).grouped(count, length)
    training = Transitions(frames, torch.from_numpy(episodes.actions))
    return encoder, training, seconds + time.process_time() - started


def _encode_boards(encoder: GridEncoder, world: GridWorld, ids: Ints, cells: Ints) -> Frames:
    chunks = (slice(start, start + CHUNK) for start in range(0, len(ids), CHUNK))
    boards = torch.from_numpy(np.dstack([ids, cells]).astype(np.int16))
    return Frames.join(
        [encode(encoder, render(world, ids[some], cells[some]), boards[some]) for some in chunks]
    )
