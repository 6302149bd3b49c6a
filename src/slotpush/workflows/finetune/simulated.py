"""Fine-tuning's simulated pushes: of a user's library, and of generated shapes that must not be forgotten."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from slotpush.core.errors import require
from slotpush.core.formats.dataset import find_shards, open_shard
from slotpush.core.formats.files import sha256
from slotpush.core.schedule import TrainConfig
from slotpush.core.setup import Setup, Workspace
from slotpush.sim.collection.shards import CollectConfig, collect
from slotpush.sim.collection.stills import StillsConfig, collect_stills
from slotpush.sim.objects.library import load_library
from slotpush.workflows.finetune.drafts import as_planners
from slotpush.workflows.finetune.source import Case, Effort, Errors, score
from slotpush.world_model.data.slot_cache import Batch
from slotpush.world_model.model import WorldModel
from slotpush.world_model.training.adaptation import seen_sample
from slotpush.world_model.training.stages import train

FIRST_SEED = 500_000  # clear of the pipeline's, so that held-out scenes are new to the first weights too
FOUND_WITHIN = 0.02  # m between an object and its slot
_KEYS = ("has_push", "push", "pusher_radius")
_TRUTH = ("truth/touched", "truth/poses", "truth/symmetry")


class Simulated:
    """A data set to learn from, and one of other scenes to score on. The encoder gives their slots."""

    def __init__(
        self, config: CollectConfig, held_out: int, about: dict[str, Any], folder: Path, workers: int | None
    ) -> None:
        self._about = about
        self.learn, self._test = folder, folder.with_name(f"{folder.name}-held-out")
        collect(config, self.learn, workers)
        collect(replace(config, pushes=held_out, seed=config.seed + 1), self._test, workers)

    def samples(self, model: WorldModel) -> Iterator[Batch]:
        for slots, rows in _encoded(model, self._about, self.learn, _KEYS):
            for row in np.flatnonzero(rows["has_push"]):
                push, radius = torch.from_numpy(rows["push"][row]), float(rows["pusher_radius"][row])
                if sample := seen_sample(slots[row], slots[row + 1], push, radius, model.config.layout):
                    yield sample

    def cases(self, model: WorldModel) -> list[Case]:
        """Each push that touched an object, with the simulator's own account of that object's motion."""
        cases = []
        for slots, rows in _encoded(model, self._about, self._test, _KEYS + _TRUTH):
            for row in np.flatnonzero(rows["truth/touched"] >= 0):
                seen, touched = slots[row].numpy(), rows["truth/touched"][row]
                before, after = rows["truth/poses"][row : row + 2, touched]
                apart = np.linalg.norm(seen[:, :2] - before[:2], axis=1)
                slot = int(apart.argmin()) if (apart < FOUND_WITHIN).any() else None
                push, radius = rows["push"][row], rows["pusher_radius"][row]
                cases.append(
                    Case(seen, push, radius, slot, after - before, rows["truth/symmetry"][row, touched])
                )
        require(cases, f"No push in {self._test} touched an object. Is the workspace too small for them?")
        return cases


def _encoded(
    model: WorldModel, about: dict[str, Any], folder: Path, keys: Iterable[str]
) -> Iterator[tuple[list[Tensor], dict[str, np.ndarray]]]:
    """For each shard: the slots (K, D) of every frame, and the columns with these keys."""
    shards, data = find_shards(folder)
    encoder = as_planners(model, about, Setup(Workspace(**data["workspace"])))
    for shard in tqdm(shards, f"encode {folder.name}", unit="shard"):
        with open_shard(shard) as file:
            yield (
                [torch.from_numpy(encoder.encode(image)) for image in file["image"]],
                {key: file[key][:] for key in keys},
            )


def familiar_pushes(
    effort: Effort, seed: int, about: dict[str, Any], out: Path, workers: int | None
) -> Simulated:
    config = CollectConfig(effort.familiar, "train", FIRST_SEED + 10 * seed, generated=1, episode_pushes=4)
    return Simulated(config, effort.familiar_held_out, about, out / "data" / "familiar", workers)


class LibrarySource:
    """The user's objects, on the user's table, in simulation. The encoder learns from them too."""

    def __init__(
        self,
        library: Path | None,
        setup: Path | None,
        bundle: Path,
        about: dict[str, Any],
        effort: Effort,
        seed: int,
        workers: int | None,
    ) -> None:
        parts, table = load_library(library), Setup.load(setup)
        for part in parts:
            require(
                2 * part.radius < 0.9 * min(table.workspace.width, table.workspace.height),
                f"{part.name!r} is {2 * part.radius:.2f} m across, which leaves no room to push it in a "
                f"{table.workspace.width} x {table.workspace.height} m workspace. Give a larger --setup.",
            )
        self._bundle, self._about = bundle, about
        self._effort, self._seed, self._workers = effort, seed, workers
        self._config = CollectConfig(
            effort.own,
            "train" if library is None else "all",
            FIRST_SEED + 10 * seed + 2,
            generated=0,
            library=str(library.resolve()) if library else None,
            setup=str(setup.resolve()) if setup else None,
        )
        files = {"library": library, "setup": setup}
        self.record: dict[str, Any] = {
            "source": "library",
            "objects": [part.name for part in parts],
            "sha256": {name: sha256(path) for name, path in files.items() if path},
        }
        self.ranges = {
            "object_size": [2 * part.radius for part in parts],
            "pusher_radius": [table.pusher.radius],
        }

    def prepare(self, model: WorldModel, out: Path) -> int:
        effort, config, looks = self._effort, self._config, out / "data" / "looks"
        self._data = Simulated(config, effort.held_out, self._about, out / "data" / "own", self._workers)
        if model.config.facing:
            collect_stills(StillsConfig(effort.stills, config.seed + 2, config.library), looks, self._workers)
            schedules = TrainConfig(effort.segmenter, effort.glimpse, seed=self._seed)
            tuned = train([], out / "encoder", schedules, "cpu", self._bundle, self._workers, looks)
            model.load_state_dict(WorldModel.load(tuned)[0].state_dict())
        else:
            warnings.warn(
                f"{self._bundle} has an older format, so its encoder is kept as it is.", stacklevel=2
            )
        return effort.own

    def samples(self, model: WorldModel) -> Iterator[Batch]:
        return self._data.samples(model)

    def errors(self, model: WorldModel) -> Errors:
        self._cases = self._data.cases(model)
        return score(self._cases, model)

    def baselines(self) -> dict[str, Errors]:
        return {"no_motion": score(self._cases, None)}
