"""The one training loop. It logs to TensorBoard, and a stopped run resumes exactly."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from slotpush.core.errors import SlotpushError, require
from slotpush.core.jobs.interrupts import deferred
from slotpush.core.schedule import Schedule
from slotpush.world_model.training.checkpoint import load_checkpoint, save_checkpoint
from slotpush.world_model.training.devices import Terms
from slotpush.world_model.training.devices import choose_device as choose_device
from slotpush.world_model.training.distributed import ALONE, Ranks
from slotpush.world_model.training.muon import Muon

LOG_EVERY = 25
POLL_EVERY = 10  # steps between asking the other ranks whether they were told to stop
WARM_UP = 0.03  # of all steps
MAX_GRADIENT_NORM = 1.0
_KEPT = "The last checkpoint is kept. Check the data, or train with another seed."

Losses = Callable[[int, np.random.Generator], Terms]
Review = Callable[[int, SummaryWriter], None]


class _Objective(nn.Module):
    """DistributedDataParallel needs the whole loss to be some module's `forward`."""

    def __init__(self, model: nn.Module, losses: Losses, seed: int) -> None:
        super().__init__()
        self.model, self.losses, self.seed = model, losses, seed

    def forward(self, step: int) -> Terms:
        return self.losses(step, np.random.default_rng([self.seed, step]))


class Descent:
    """The optimiser and its step. Nothing in a step waits for the device."""

    def __init__(
        self,
        model: nn.Module,
        losses: Losses,
        schedule: Schedule,
        seed: int,
        ranks: Ranks = ALONE,
        fused: bool = True,
        muon: bool = False,
    ) -> None:
        self.model, self.schedule = model, schedule
        self.optimiser = (
            Muon(model.parameters(), schedule.weight_decay)
            if muon
            else torch.optim.AdamW(
                model.parameters(), betas=(0.9, 0.98), weight_decay=schedule.weight_decay, fused=fused or None
            )
        )
        objective = _Objective(model, losses, seed)
        self._objective = objective if ranks.count == 1 else DistributedDataParallel(objective)

    def step(self, step: int) -> Terms:
        self.optimiser.zero_grad()
        terms = self._objective(step)
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM)
        self.optimiser.param_groups[0]["lr"] = self.schedule.learning_rate * _rate(step, self.schedule.steps)
        self.optimiser.step()
        return terms

    def save(self, path: Path, step: int, seconds: float) -> None:
        require(
            all(weights.isfinite().all() for weights in self.model.parameters()),
            f"Training stopped: the {path.stem} weights hold nan or inf at step {step}. {_KEPT}",
        )
        tensors = {f"model/{key}": value for key, value in self.model.state_dict().items()}
        for index, state in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser/{index}/{key}": value for key, value in state.items()}
        save_checkpoint(path, tensors, {"step": step, "seconds": seconds})

    def restore(self, path: Path) -> tuple[int, float]:
        """Return the steps done and the CPU seconds that they took. Any device may have written the file."""
        tensors, fields = load_checkpoint(path)
        weights, state = {}, self.optimiser.state_dict()
        try:
            for name, tensor in tensors.items():
                owner, _, key = name.partition("/")
                if owner == "model":
                    weights[key] = tensor
                else:
                    index, _, key = key.partition("/")
                    state["state"].setdefault(int(index), {})[key] = tensor
            self.model.load_state_dict(weights)
            self.optimiser.load_state_dict(state)
            return fields["step"], fields["seconds"]
        except (KeyError, ValueError, RuntimeError) as error:
            raise SlotpushError(
                f"{path} is not a checkpoint of this model. Delete it to train this part from the start."
            ) from error


def fit(
    model: nn.Module,
    losses: Losses,
    schedule: Schedule,
    *,
    folder: Path,
    name: str,
    seed: int,
    review: Review | None = None,
    ranks: Ranks = ALONE,
    muon: bool = False,
) -> float:
    """Minimise the sum of `losses(step, rng)`. Return the CPU seconds spent, earlier attempts included.

    `rng` depends on the seed and the step alone: draw everything from it, and a resumed run repeats an
    unbroken one. `review` runs before each regular checkpoint, to draw pictures or to stop a failed run.
    Ctrl-C and SIGTERM take effect once the step is saved. Of several `ranks`, the first writes.
    """
    descent, path = Descent(model, losses, schedule, seed, ranks, muon=muon), folder / f"{name}.safetensors"
    progress = ranks.each(lambda: descent.restore(path) if path.exists() else (0, 0.0))
    require(len(set(progress)) == 1, f"The ranks see different files in {folder}. It must be shared storage.")
    done, seconds = progress[0]
    if done >= schedule.steps:
        return seconds
    started, logs, quiet = time.process_time() - seconds, folder / "tensorboard" / name, ranks.rank > 0
    with (
        deferred() as signals,
        nullcontext() if quiet else SummaryWriter(str(logs), purge_step=done + 1) as writer,
        tqdm(None, name, schedule.steps, initial=done, mininterval=1, disable=quiet) as bar,
    ):
        for step in range(done, schedule.steps):
            terms, done = descent.step(step), step + 1
            bar.update()
            due = done % schedule.checkpoint_every == 0 or done == schedule.steps
            polled = ranks.count == 1 or done % POLL_EVERY == 0
            stops = sum(ranks.each(signals.copy), []) if polled else []  # noqa: RUF017
            if due or stops or done % LOG_EVERY == 0:
                _log(writer, terms, done, name, ranks)
            if due and review is not None:
                ranks.first(review, done, writer)
            if due or stops:
                seconds = time.process_time() - started
                ranks.first(descent.save, path, done, seconds)
            if stops:
                signals += stops
                break
    if done < schedule.steps:  # the caller's own signal handler returned
        raise KeyboardInterrupt
    return seconds


def _rate(step: int, steps: int) -> float:
    """A short warm-up, then a straight line down to zero."""
    return min((step + 1) / (WARM_UP * steps + 1), 1 - step / steps)


def _log(writer: SummaryWriter | None, terms: Terms, step: int, name: str, ranks: Ranks) -> None:
    values = ranks.mean(torch.stack(list(terms.values())).detach()).tolist()
    for term, value in zip(terms, values, strict=True):
        require(
            math.isfinite(value),
            f"Training stopped: the {name} loss `{term}` is {value} at step {step}. {_KEPT}",
        )
        if writer is not None:
            writer.add_scalar(f"{name}/{term}", value, step)
