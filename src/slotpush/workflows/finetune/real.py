"""Fine-tuning's real pushes: a log of poses, or a recording of images.

Neither has masks, so the encoder stays as it is and only the transition learns.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from slotpush.core.errors import require
from slotpush.core.formats.files import sha256
from slotpush.core.formats.recording import PUSHES_FILE, SETTINGS_FILE, Recording
from slotpush.core.geometry import rotate
from slotpush.core.setup import Setup
from slotpush.planner.model import Model
from slotpush.planner.perception.alignment import align, strengths, symmetry_order
from slotpush.planner.perception.perceiver import Perceiver
from slotpush.planner.perception.views import Frame
from slotpush.planner.plan import Refusal
from slotpush.workflows.finetune.drafts import step
from slotpush.workflows.finetune.source import Case, Errors, score
from slotpush.workflows.replay.rows import load_rows
from slotpush.workflows.replay.scoring import simulate
from slotpush.workflows.replay.views import draw_all, predict, turned_pushes
from slotpush.world_model.data.slot_cache import Batch
from slotpush.world_model.model import WorldModel
from slotpush.world_model.training.adaptation import seen_sample, tracked_sample

HELD_OUT = 0.2
MIN_PUSHES = 20
MOST_SAMPLES = 20_000  # a long log shows each row in fewer views, to stay near 150 MB
MOVED = 0.002  # m; less may be the encoder's noise


def split(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to learn from, and those held out."""
    order, held = np.random.default_rng(seed).permutation(count), round(HELD_OUT * count)
    return np.sort(order[held:]), np.sort(order[:held])


def _require_enough(count: int, path: Path) -> None:
    require(
        count >= MIN_PUSHES,
        f"{path} holds {count} pushes. Fine-tuning needs at least {MIN_PUSHES}, as it holds a fifth out.",
    )


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.tensor(array, dtype=torch.float32)


class LogSource:
    def __init__(
        self, log: Path, library: Path | None, pusher_radius: float, bundle: Path, seed: int
    ) -> None:
        rows = load_rows(log, library, pusher_radius)
        _require_enough(len(rows), log)
        self._learn, self._test = map(rows.take, split(len(rows), seed))
        self._views = draw_all(Model.load(bundle, Setup()), rows)
        files = {"log": log, "library": library}
        self.record: dict[str, Any] = {
            "source": "log",
            "objects": [part.name for part in self._views],
            "pusher_radius": pusher_radius,
            "sha256": {name: sha256(path) for name, path in files.items() if path},
        }
        # The encoder has learned nothing of these objects' sizes, so that range stays.
        self.ranges = {"pusher_radius": [pusher_radius]}

    def prepare(self, model: WorldModel, out: Path) -> int:
        return len(self._learn)

    def samples(self, model: WorldModel) -> Iterator[Batch]:
        rows, layout = self._learn, model.config.layout
        for row, (part, push, motion) in enumerate(zip(rows.parts, rows.pushes, rows.motions, strict=True)):
            yaws, slots = self._views[part]
            for view in np.roll(np.arange(len(yaws)), row)[: MOST_SAMPLES // len(rows)]:
                moved = np.r_[rotate(motion[:2], yaws[view]), motion[2]]
                slot, change, stroke = map(_tensor, (slots[view], moved, turned_pushes(push, yaws[view])[0]))
                yield tracked_sample(slot, change, stroke, rows.pusher_radius, layout)

    def errors(self, model: WorldModel) -> Errors:
        return self._errors(predict(self._test, self._views, partial(step, model, self._test.pusher_radius)))

    def baselines(self) -> dict[str, Errors]:
        simulated = simulate(self._test)
        return {"pybullet": self._errors(simulated), "no_motion": self._errors(np.zeros_like(simulated))}

    def _errors(self, predicted: np.ndarray) -> Errors:
        return {"pushes": len(self._test), **self._test.errors(predicted)}


class RecordingSource:
    """With no tracker, the truth is what the encoder sees in the second image."""

    def __init__(self, folder: Path, bundle: Path, seed: int) -> None:
        recording = Recording.load(folder)
        count = len(recording.pushes)
        _require_enough(count, folder)
        encoder = Model.load(bundle, Setup(recording.workspace))
        seen = [_sample(recording, row, encoder) for row in tqdm(range(count), "encode", unit="push")]
        usable = [sample for sample in seen if sample is not None]
        if len(usable) < count:
            problem = (
                f"In {count - len(usable)} of the {count} pushes in {folder}, the two images show a hand, no "
                f"object, or different objects; the first is {recording.pushes[seen.index(None)].before}."
            )
            require(
                len(usable) >= MIN_PUSHES,
                f"{problem} Fine-tuning needs {MIN_PUSHES} others. Take each image with the arm out of view.",
            )
            warnings.warn(f"{problem} They are left out.", stacklevel=2)
        learn, test = split(len(usable), seed)
        self._learn = [usable[row] for row in learn]
        self._cases = [case for row in test if (case := _case(usable[row], encoder))]
        require(
            self._cases, f"No held-out push in {folder} moves an object. Are `before` and `after` the same?"
        )
        self.record: dict[str, Any] = {
            "source": "recording",
            "sha256": {name: sha256(folder / name) for name in (PUSHES_FILE, SETTINGS_FILE)},
        }
        self.ranges = {"pusher_radius": [recording.pusher_radius]}

    def prepare(self, model: WorldModel, out: Path) -> int:
        return len(self._learn)

    def samples(self, model: WorldModel) -> Iterator[Batch]:
        return iter(self._learn)

    def errors(self, model: WorldModel) -> Errors:
        return score(self._cases, model)

    def baselines(self) -> dict[str, Errors]:
        return {"no_motion": score(self._cases, None)}


def _sample(recording: Recording, row: int, encoder: Model) -> Batch | None:
    perceiver = Perceiver(encoder.encoder, encoder.layout, encoder.setup)
    try:
        before, after = (perceiver.reference(Frame(image)) for image in recording.images(row))
    except Refusal:
        return None
    first, second, push = map(_tensor, (before.slots, after.slots, np.array(recording.pushes[row].push)))
    return seen_sample(first, second, push, recording.pusher_radius, encoder.layout)


def _case(sample: Batch, encoder: Model) -> Case | None:
    """Scores the object that went farthest."""
    slots, after = sample["slots"].numpy(), (sample["next_binding"].T @ sample["next_slots"]).numpy()
    shifts = after[:, :2] - slots[:, :2]
    row = int(np.linalg.norm(shifts, axis=1).argmax())
    if np.linalg.norm(shifts[row]) < MOVED:
        return None
    spectra = encoder.layout.spectra(slots[row])
    motion = np.r_[shifts[row], align(spectra, encoder.layout.spectra(after[row]))[0]]
    radius = float(sample["pusher_radius"])
    return Case(slots, sample["push"].numpy(), radius, row, motion, int(symmetry_order(strengths(spectra))))
