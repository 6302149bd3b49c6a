"""The host's half of a slot-encoder step: read frames, crop them, and paint intruders."""

import signal
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from slotpush.core.errors import SlotpushError
from slotpush.core.jobs.interrupts import STOP_SIGNALS
from slotpush.core.schedule import Schedule
from slotpush.world_model.data.augment import crop
from slotpush.world_model.data.frames import Frames
from slotpush.world_model.data.occluders import intrude
from slotpush.world_model.training.distributed import ALONE, Ranks

# Objects cover a twentieth of a frame, so small crops about them learn faster. Some steps take whole
# frames, where the network sees no border. `batch_size` counts the smallest crops.
CROPS = (96, 96, 96, 128, 128, 256)
_FRAME, _CROP = 1, 2  # random streams


@dataclass(frozen=True)
class SlotBatches(Dataset):
    """Step -> this rank's images (B, H, H, 3) and labels (B, H, H), in uint8.

    Each crop has a random stream of its own, so any process can make any part of any batch. Successive
    crops come from successive stretches of the shards, so a rank reads its own and one at each border.
    """

    frames: Frames
    schedule: Schedule
    seed: int
    ranks: Ranks = ALONE

    def size(self, step: int) -> int:
        """Crops in the whole batch."""
        return max(1, round(self.schedule.batch_size * (CROPS[0] / CROPS[step % len(CROPS)]) ** 2))

    def rows(self, step: int) -> range:
        """A rank with no share of a small batch still takes part, with a crop that counts for nothing."""
        return self.ranks.share(self.size(step)) or range(1)

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor] | SlotpushError:
        count = self.size(step)
        sources = max(2, count // 2)

        @cache
        def frame(index: int) -> tuple[np.ndarray, np.ndarray]:
            return self.frames.draw(index, sources, np.random.default_rng([self.seed, step, _FRAME, index]))

        crops = []
        try:
            for row in self.rows(step):
                rng, source = np.random.default_rng([self.seed, step, _CROP, row]), row * sources // count
                donor = source ^ 1 if source ^ 1 < sources else source - 1
                crops.append(crop(frame(source), frame(donor), CROPS[step % len(CROPS)], rng))
                intrude(*crops[-1], rng)
        except SlotpushError as error:
            return error  # if it were raised, a DataLoader would paste a traceback into its message
        images, labels = (torch.from_numpy(np.stack(part)) for part in zip(*crops, strict=True))
        return images, labels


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
