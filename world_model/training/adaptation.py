"""Fine-tune the transition on a user's pushes, without losing what it knows of other objects."""

import copy
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from slotpush.core.encoding.slot_layout import SIZE, SlotLayout
from slotpush.core.formats.dataset import NO_ID
from slotpush.core.schedule import Schedule
from slotpush.world_model.data.slot_cache import NEIGHBOURS, Batch, SlotStream, _transition
from slotpush.world_model.dynamics import PushDynamics
from slotpush.world_model.encoder.slot_state import harmonics, turned
from slotpush.world_model.push_frame import Action
from slotpush.world_model.training.checkpoint import save_checkpoint
from slotpush.world_model.training.devices import Terms, Tuning, normal_source
from slotpush.world_model.training.dynamics import TURN_LEVER, DynamicsLosses
from slotpush.world_model.training.trainer import fit

CPU = torch.device("cpu")
# The identity keys stay as they are. So does the geometry cue, which a camera's noise would mislead.
OWN_TERMS = ("aligned", "expected error")
ANCHOR_WEIGHT = 40.0  # for each metre; about what the aligned loss gives a short push
ATTENTION_WEIGHT = 0.2
# Standard deviations by which a familiar stroke is moved, so that a few hundred stand for very many.
SHIFT = 0.004  # m, the whole stroke
SWING = 0.008  # m, its end alone


def seen_sample(
    before: Tensor, after: Tensor, push: Tensor, radius: float, layout: SlotLayout
) -> Batch | None:
    """From the slots (K, D) of two frames. None if they do not show the same objects."""
    sample = _transition(before, after, push, layout)
    return None if sample is None else sample | _action(push, radius)


def tracked_sample(slot: Tensor, motion: Tensor, push: Tensor, radius: float, layout: SlotLayout) -> Batch:
    """From one slot (D,), and the change of its pose (3,) that a tracker measured."""
    after = slot[: layout.harmonics.stop].clone()
    after[:2] += motion[:2]
    after[layout.harmonics] = turned(harmonics(slot, layout), motion[2]).flatten()
    spare = NEIGHBOURS - 1
    return _action(push, radius) | {
        "slots": F.pad(slot[None], (0, 0, 0, spare)),
        "next_slots": F.pad(after[None], (0, 0, 0, spare)),
        "next_binding": F.pad(torch.ones(1, 1), (0, spare, 0, spare)),
        "moved": torch.tensor(0),
    }


def _action(push: Tensor, radius: float) -> Batch:
    return {"push": push, "pusher_radius": torch.tensor(radius), "aimed_id": torch.tensor(NO_ID)}


def save_samples(path: Path, samples: Iterable[Batch]) -> None:
    rows = list(samples)
    save_checkpoint(path, {key: torch.stack([row[key] for row in rows]) for key in rows[0]}, {})


def adapt_dynamics(
    dynamics: PushDynamics, own: Path, familiar: Path, schedule: Schedule, folder: Path, seed: int
) -> None:
    """Learn from the samples in `own`. In the scenes of `familiar`, keep predicting what was predicted."""
    original = copy.deepcopy(dynamics).requires_grad_(False)
    learn = DynamicsLosses(dynamics, SlotStream([own], seed, CPU), schedule.batch_size, Tuning())
    scenes = SlotStream([familiar], seed, CPU)

    def losses(number: int, rng: np.random.Generator) -> Terms:
        terms, batch = learn(number, rng), scenes.batch(number, schedule.batch_size // 2, rng)
        return {name: terms[name] for name in OWN_TERMS} | _anchor(dynamics, original, batch, rng)

    fit(dynamics, losses, schedule, folder=folder, name="dynamics", seed=seed)


def _anchor(dynamics: PushDynamics, original: PushDynamics, batch: Batch, rng: np.random.Generator) -> Terms:
    """The first weights are the teacher: a few hundred simulated outcomes would be learned by heart."""
    slots, normal = batch["slots"], normal_source(rng, CPU)
    pushes = batch["push"] + SHIFT * normal(len(slots), 2).repeat(1, 2)
    pushes = pushes + F.pad(SWING * normal(len(slots), 2), (2, 0))
    new, old = (model(slots, Action.of_rod(pushes, batch["pusher_radius"])) for model in (dynamics, original))
    drift = new.motion - old.motion
    apart = (
        drift[..., :2].square().sum(2).add(1e-8).sqrt()
        + TURN_LEVER * slots[..., SIZE] * drift[..., 2].abs()
        + (new.error - old.error).abs()
    )
    attention = (new.attention - old.attention).abs().sum(1).mean()
    return {"anchor": ANCHOR_WEIGHT * apart.sum(1).mean(), "anchor attention": ATTENTION_WEIGHT * attention}
