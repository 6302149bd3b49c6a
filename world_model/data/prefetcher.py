"""Batches that other processes make ahead of their steps."""

import signal
from collections.abc import Iterator
from typing import Any

import cv2
from torch import Tensor
from torch.utils.data import DataLoader

from slotpush.core.errors import SlotpushError
from slotpush.core.jobs.interrupts import STOP_SIGNALS


class Prefetcher:
    """Batches in the order of their steps, from the first that is asked for. `loaders` work ahead."""

    def __init__(self, batches: Any, loaders: int, pinned: bool) -> None:
        self._batches, self._loaders, self._pinned = batches, loaders, pinned
        self._ahead: Iterator[Any] = iter(())
        self._next = -1

    def get(self, step: int) -> tuple[Tensor, ...]:
        if self._loaders and step != self._next:
            self.close()
            loader = DataLoader(
                self._batches,
                batch_size=None,
                sampler=range(step, self._batches.schedule.steps),
                num_workers=self._loaders,
                pin_memory=self._pinned,
                worker_init_fn=_start_loader,
                multiprocessing_context="spawn",
            )
            self._ahead = iter(loader)
        self._next = step + 1
        batch = next(self._ahead) if self._loaders else self._batches[step]
        if isinstance(batch, SlotpushError):
            raise batch
        return tuple(batch)

    def close(self) -> None:
        # Dropping the iterator is not enough while a traceback refers to it.
        getattr(self._ahead, "_shutdown_workers", lambda: None)()
        self._ahead, self._next = iter(()), -1


def _start_loader(_: int) -> None:
    cv2.setNumThreads(1)
    for number in STOP_SIGNALS:  # Slurm and Ctrl-C signal every process, and the trainer must save first
        signal.signal(number, signal.SIG_IGN)
