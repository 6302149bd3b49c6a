"""A model's parts learn from labels and not from each other, so they train apart and are
joined afterwards.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from slotpush.core.jobs.parallel import allowed_cpus, parallel_map
from slotpush.world_model.model import MODEL_FILE, WorldModel
from slotpush.world_model.training.checkpoint import load_checkpoint

MAX_THREADS = 4  # for each part; these networks are too small to use more


def side_by_side(train: Callable[[Any], None], run: Any, parts: Sequence[str], workers: int | None) -> None:
    """Call `train((run, part, cpus))` for each part: at once on a CPU, and in turn on a
    GPU, which one fills.
    """
    cpus = min(workers or allowed_cpus(), allowed_cpus())
    at_once = max(1, min(len(parts), cpus)) if run.device.type == "cpu" and run.ranks.count == 1 else 1
    jobs = [(run, part, max(1, cpus // at_once // run.ranks.on_this_machine)) for part in parts]
    list(parallel_map(train, jobs, at_once, "train", "part"))


@contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    earlier = torch.get_num_threads()
    torch.set_num_threads(min(count, earlier, MAX_THREADS))
    try:
        yield
    finally:
        torch.set_num_threads(earlier)


def assemble(model: WorldModel, parts: Sequence[str], out: Path, about: dict[str, Any]) -> None:
    for part in parts:
        tensors, _ = load_checkpoint(out / f"{part}.safetensors")
        weights = {key.removeprefix("model/"): t for key, t in tensors.items() if key.startswith("model/")}
        getattr(model, part).load_state_dict(weights)
    model.save(out / MODEL_FILE, about)
