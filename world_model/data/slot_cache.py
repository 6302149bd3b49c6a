"""Each push as slots before and after it. They are worked out once for each shard, then streamed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from slotpush.core.encoding.slot_layout import SIZE, SlotLayout
from slotpush.core.errors import require
from slotpush.core.formats.dataset import open_shard
from slotpush.world_model.aligned_loss import lift, match_slots
from slotpush.world_model.data.frames import Frames, shrink, soft_masks
from slotpush.world_model.dynamics import nearest_slots
from slotpush.world_model.encoder.slot_state import SlotState, appearance, harmonics
from slotpush.world_model.training.checkpoint import load_checkpoint, open_checkpoint, save_checkpoint
from slotpush.world_model.training.devices import upload
from slotpush.world_model.training.distributed import ALONE, Ranks

NEIGHBOURS = 4  # of a frame's slots, those nearest the stroke are kept
STILL = 0.0008  # m; a slot that changed less than this did not move
SAME_SIZE = 0.08  # matched slots that differ more in size are not one object
# How many shards, of about 4 MB each, are held at once, and for how many steps.
WINDOWS = {"cpu": (32, 100), "cuda": (512, 2000)}

Batch = dict[str, Tensor]


def cache_shard(frames: Frames, shard: Path, layout: SlotLayout, path: Path) -> None:
    state = SlotState(layout, frames.span)
    with open_shard(shard) as file:
        has_push = file["has_push"][:]
        columns = {key: torch.from_numpy(file[key][:]) for key in ("push", "pusher_radius", "aimed_id")}
    slots = [
        state(soft_masks(labels)[None], shrink(image[None]))[0]
        if labels.any()
        else torch.zeros(0, layout.size)
        for image, labels in frames.read(shard, range(len(has_push)))
    ]
    samples = []
    for row in np.flatnonzero(has_push):
        if sample := _transition(slots[row], slots[row + 1], columns["push"][row], layout):
            samples.append(sample | {key: column[row] for key, column in columns.items()})
    require(
        samples, f"No push in {shard} shows the same objects before and after it, so nothing can be learned."
    )
    save_checkpoint(path, {key: torch.stack([s[key] for s in samples]) for key in samples[0]}, {})


def _transition(before: Tensor, after: Tensor, push: Tensor, layout: SlotLayout) -> Batch | None:
    """The slots near one push, in each frame's own order, with the binding that aligns them.

    None if the two frames do not show the same objects, as when one has left the image.
    """
    if len(before) != len(after) or not len(before):
        return None
    unlike = torch.cdist(appearance(after, layout), appearance(before, layout))
    # The root favours matches in which few slots move, which keeps identical twins apart.
    binding = match_slots((unlike + 3 * torch.cdist(after[:, :2], before[:, :2]).sqrt())[None])[0]
    if (lift(after[None], binding[None])[0, :, SIZE] / before[:, SIZE] - 1).abs().max() > SAME_SIZE:
        return None
    near = nearest_slots(before[None], push[None], NEIGHBOURS)[0]
    partners = binding[:, near].sum(1).nonzero()[:, 0]
    spare = NEIGHBOURS - len(near)
    before, after = (F.pad(rows, (0, 0, 0, spare)) for rows in (before[near], after[partners]))
    binding = F.pad(binding[partners][:, near], (0, spare, 0, spare))
    return {
        "slots": before,
        "next_slots": after[:, : layout.harmonics.stop].clone(),
        "next_binding": binding,
        "moved": _motion_cue(before, lift(after[None], binding[None])[0], push, layout),
    }


def _motion_cue(before: Tensor, after: Tensor, push: Tensor, layout: SlotLayout) -> Tensor:
    """The row of the slot that the push moved, or the background's. Of several, the one met first."""
    turn = (harmonics(after, layout) - harmonics(before, layout)).flatten(1).norm(dim=1) * before[:, SIZE]
    moved = (after[:, :2] - before[:, :2]).norm(dim=1) + turn > STILL
    points = before[:, layout.outline].unflatten(1, (2, -1)) + (before[:, :2] - push[:2])[..., None]
    dx, dy = F.normalize(push[2:] - push[:2], dim=0)
    ahead, aside = points[:, 0] * dx + points[:, 1] * dy, points[:, 1] * dx - points[:, 0] * dy
    distance = (ahead.abs() + 100 * aside.square()).amin(1)
    return torch.where(moved, distance, torch.inf).argmin() if moved.any() else torch.tensor(NEIGHBOURS)


class SlotStream:
    """Random batches from a window of cached shards that moves with the step, so memory stays flat.

    The window lives on the device. Successive samples of a batch come from successive stretches of it, so
    a rank needs only its own stretch, and the batch is the same for any number of ranks.
    """

    def __init__(self, paths: Sequence[Path], seed: int, device: torch.device, ranks: Ranks = ALONE) -> None:
        self._paths, self._seed, self._device, self.ranks = paths, seed, device, ranks
        self._lengths = np.array([_length(path) for path in paths])
        self._window = -1
        self._chosen = self._ends = np.zeros(0, int)
        self._held = range(0)
        self._rows: Batch = {}

    def batch(self, step: int, size: int, rng: np.random.Generator) -> Batch:
        """This rank's share of `size` samples."""
        shards, steps = WINDOWS[self._device.type]
        window = step // steps if len(self._paths) > shards else 0
        if window != self._window:
            self._chosen = np.random.default_rng([self._seed, window]).permutation(len(self._paths))[:shards]
            self._window, self._ends, self._held = window, self._lengths[self._chosen].cumsum(), range(0)
        total, share = int(self._ends[-1]), self.ranks.share(size)
        require(share, f"A batch of {size} is too small for {self.ranks.count} processes.")
        needed = range(share.start * total // size, (share.stop * total - 1) // size + 1)
        if needed[0] not in self._held or needed[-1] not in self._held:
            self._hold(needed)
        rows = (np.arange(size) * total + rng.integers(total, size=size)) // size - self._held.start
        index = upload(torch.from_numpy(rows[share.start : share.stop]), self._device)
        return {key: column.index_select(0, index) for key, column in self._rows.items()}

    def _hold(self, needed: range) -> None:
        """Load the shards with these rows, one at a time, so that no row is ever in memory twice."""
        first, last = np.searchsorted(self._ends, (needed[0], needed[-1]), "right")
        start = int(self._ends[first] - self._lengths[self._chosen[first]])
        held, filled = range(start, int(self._ends[last])), 0
        self._held, self._rows = range(0), {}
        for index in self._chosen[first : last + 1]:
            for key, column in load_checkpoint(self._paths[index])[0].items():
                if key not in self._rows:
                    self._rows[key] = column.new_empty((len(held), *column.shape[1:]), device=self._device)
                self._rows[key][filled : filled + len(column)] = column
            filled += int(self._lengths[index])
        self._held = held


def _length(path: Path) -> int:
    with open_checkpoint(path) as (file, _):
        return int(file.get_slice("push").get_shape()[0])
