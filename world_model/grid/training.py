"""Train a grid-world model on frozen slots, and measure what one training step costs."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from slotpush.core.schedule import Schedule
from slotpush.world_model.grid.models import GridModel, what_moved
from slotpush.world_model.grid.rivals import SlotAttention
from slotpush.world_model.grid.slots import Draw, Frames
from slotpush.world_model.training.trainer import fit

# The random policy is blocked once in twenty moves, too seldom to learn collisions from in a short run.
STILL_SHARE = 0.3

Batch = tuple[Frames, Tensor, Frames]


class Transitions:
    """Encoded episodes: `frames` with leading axes (episodes, T + 1), and `actions` (episodes, T)."""

    def __init__(self, frames: Frames, actions: Tensor) -> None:
        self.frames, self.actions = frames, actions
        moved = [what_moved(frames[:, t], frames[:, t + 1])[1] for t in range(actions.shape[1])]
        self.still = np.flatnonzero(~torch.stack(moved, 1).numpy())

    def draw(self, count: int, rng: np.random.Generator) -> Batch:
        """A batch in which transitions where nothing seemed to move are over-represented.

        Samples come in pairs from one episode, so half the contrastive negatives show the same objects in
        other places. Against other scenes alone, a learned state need only tell which objects are there.
        """
        pairs, length = (count + 1) // 2, self.actions.shape[1]
        first = rng.integers(self.actions.numel(), size=pairs)
        if len(self.still):
            first = np.where(rng.random(pairs) < 2 * STILL_SHARE, rng.choice(self.still, pairs), first)
        second = first - first % length + rng.integers(length, size=pairs)
        episode, t = map(torch.from_numpy, np.divmod(np.stack([first, second], 1).ravel()[:count], length))
        return self.frames[episode, t], self.actions[episode, t], self.frames[episode, t + 1]


def train(
    model: GridModel, data: Transitions, schedule: Schedule, folder: Path, name: str, seed: int
) -> float:
    """Return the CPU seconds spent. For one seed, every model sees the same batches in the same order."""

    def losses(step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        return model.losses(*data.draw(schedule.batch_size, rng))

    return fit(model, losses, schedule, folder=folder, name=name, seed=seed)


def train_slot_attention(
    encoder: SlotAttention, data: Transitions, draw: Draw, schedule: Schedule, folder: Path, seed: int
) -> float:
    """Return the CPU seconds spent."""
    boards = data.frames.boards.flatten(0, 1)

    def losses(step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        return encoder.loss(draw(boards[rng.integers(len(boards), size=schedule.batch_size)]))

    return fit(encoder, losses, schedule, folder=folder, name="slot-attention", seed=seed)


def step_cost(model: GridModel, batch: Batch, repeats: int) -> dict[str, float]:
    """Median CPU milliseconds and peak tensor megabytes of a training step. The weights do not change.

    `transition_ms` is the transition and the aligned loss, forward and backward. `step_ms` and `peak_mb`
    are the whole step from frozen slots: binding, every loss and the optimiser.
    """
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.0, fused=True)
    with torch.no_grad():
        now, following = model.observe(batch[0]), model.observe(batch[2])

    def transition() -> None:
        model.transition_loss(now, batch[1], following).backward()

    def step() -> None:
        optimiser.zero_grad()
        torch.stack(list(model.losses(*batch).values())).sum().backward()
        optimiser.step()

    peak = _peak_megabytes(step, optimiser)
    return {"transition_ms": _ms(transition, repeats), "step_ms": _ms(step, repeats), "peak_mb": peak}


def _ms(work: Callable[[], None], repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return 1e3 * statistics.median(times[1:])


def _peak_megabytes(step: Callable[[], None], optimiser: torch.optim.Optimizer) -> float:
    """The most that torch has allocated at once in a first step: activations, gradients and Adam's state."""
    optimiser.zero_grad()
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        step()
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.json"
        profile.export_chrome_trace(str(trace))
        events = [
            event for event in json.loads(trace.read_bytes())["traceEvents"] if event["name"] == "[memory]"
        ]
    changes = [event["args"]["Bytes"] for event in sorted(events, key=lambda event: event["ts"])]
    return float(np.cumsum(changes).max() / 1e6)
