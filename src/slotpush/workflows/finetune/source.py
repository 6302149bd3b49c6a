"""What fine-tuning learns from, and for how long."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from slotpush.core.schedule import Schedule
from slotpush.workflows.finetune.drafts import step
from slotpush.workflows.replay.rows import mean_errors
from slotpush.world_model.data.slot_cache import Batch
from slotpush.world_model.model import WorldModel

Errors = dict[str, float]


@dataclass(frozen=True)
class Effort:
    """Pushes to simulate, and steps to train. It counts no seconds, so that any machine gives one result."""

    own: int = 2500  # of a library's objects
    held_out: int = 500
    familiar: int = 500  # of generated shapes, on which the transition is held to its first predictions
    familiar_held_out: int = 200
    dynamics: Schedule = Schedule(1500, 128, 5e-4, 0.0, 250)  # noqa: RUF009
    steps_per_push: float = 2.0  # a short log gets fewer steps than `dynamics` allows
    stills: int = 300
    segmenter: Schedule = Schedule(250, 5, 2e-4, 0.0, 100)  # noqa: RUF009
    glimpse: Schedule = Schedule(250, 36, 2e-4, 0.0, 100)  # noqa: RUF009


class Source(Protocol):
    """Pushes, some of which are held out. Making one checks the user's files, and writes nothing."""

    record: dict[str, Any]  # what identifies the data, for resuming and for the bundle's provenance
    ranges: dict[str, list[float]]  # values that the bundle's trained ranges grow to take in

    def prepare(self, model: WorldModel, out: Path) -> int:
        """Do all that comes before the transition's training. Return how many pushes there are to learn."""

    def samples(self, model: WorldModel) -> Iterator[Batch]:
        """The pushes to learn from."""

    def errors(self, model: WorldModel) -> Errors:
        """On the held-out pushes."""

    def baselines(self) -> dict[str, Errors]:
        """The same for predictors that learn nothing."""


@dataclass(frozen=True)
class Case:
    """One held-out push, and what it did to the object that is scored."""

    slots: np.ndarray  # (K, D)
    push: np.ndarray
    pusher_radius: float
    row: int | None  # the object's slot. If the encoder missed it, it is predicted to stay put
    motion: np.ndarray
    symmetry: int


def score(cases: list[Case], model: WorldModel | None) -> Errors:
    """Without a model, of predicting no motion."""
    predicted = np.zeros((len(cases), 3))
    for row, case in zip(predicted, cases, strict=True):
        if model is not None and case.row is not None:
            after = step(model, case.pusher_radius, case.slots[None], case.push[None])
            row[:] = (after[0] - case.slots[:, :3])[case.row]
    real, symmetry = np.array([case.motion for case in cases]), np.array([case.symmetry for case in cases])
    return {"pushes": len(cases), **mean_errors(predicted, real, symmetry)}
