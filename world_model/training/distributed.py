"""The processes of one torchrun job. Without torchrun there is one, and every method here does the obvious.

A step's batch depends on the seed and the step, never on the number of ranks: each rank takes a slice.
"""

import gc
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed.nn  # if first imported after joining, its default arguments keep the group alive
from torch import Tensor
from torch import distributed as dist

from slotpush.core.errors import SlotpushError

Result = TypeVar("Result")

# The others wait while the first collects data. torchrun itself ends the job when a rank dies.
PATIENCE = timedelta(days=7)


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    on_this_machine: int = 1

    def share(self, total: int) -> range:
        """This rank's part of `total` samples. With fewer samples than ranks, some parts are empty."""
        return range(total * self.rank // self.count, total * (self.rank + 1) // self.count)

    def each(self, work: Callable[[], Result]) -> list[Result]:
        """Every rank's result of `work`. A mistake that any of them finds is raised on all."""
        if self.count == 1:
            return [work()]
        try:
            mine: Any = work()
        except SlotpushError as error:
            mine = error
        results: list[Any] = [None] * self.count
        dist.all_gather_object(results, mine)
        for result in results:
            if isinstance(result, SlotpushError):
                raise result
        return results

    def first(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Do `work` on the first rank alone, and give every rank the result."""
        result: Any = self.each(lambda: work(*arguments) if self.rank == 0 else None)[0]
        return result

    def mean(self, values: Tensor) -> Tensor:
        if self.count == 1:
            return values
        total = values.clone()
        dist.all_reduce(total)
        return total / self.count

    def pooled(self, terms: Mapping[str, Tensor], counts: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Rescale this rank's terms, so that their mean over the ranks is the whole batch's term.

        Each term is a sum divided by `max(count, 1)`, where the count, of samples or pixels, varies by rank.
        """
        mine = torch.stack([counts[name].float() for name in terms])
        everyone = (self.mean(mine) * self.count).clamp(min=1)
        weights = self.count * mine.clamp(min=1) / everyone
        return {name: term * weight for (name, term), weight in zip(terms.items(), weights, strict=True)}


ALONE = Ranks()


@contextmanager
def joined(device: torch.device) -> Iterator[Ranks]:
    """Join the job that torchrun started, if it did. Blocks may nest."""
    if not dist.is_torchelastic_launched() or os.environ["WORLD_SIZE"] == "1":
        yield ALONE
        return
    outermost = not dist.is_initialized()
    if outermost:
        # Gradients go by NCCL. What the hosts tell each other goes by gloo, and never waits for a GPU.
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield Ranks(dist.get_rank(), dist.get_world_size(), int(os.environ["LOCAL_WORLD_SIZE"]))
    finally:
        if outermost:
            gc.collect()  # a group that outlives this keeps its threads, which abort the interpreter's exit
            dist.destroy_process_group()
