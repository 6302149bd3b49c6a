"""Histories as slots. Each object is drawn twice, and its drawing is then moved to each pose that it had."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from slotpush.core.encoding.inputs import GLIMPSE
from slotpush.core.encoding.slot_layout import COLOR, SIZE, SlotLayout
from slotpush.core.formats.dataset import open_shard
from slotpush.core.geometry import rotate
from slotpush.world_model.data.slot_cache import Batch
from slotpush.world_model.encoder.slot_state import SlotState

_TRUTH = ("poses", "next_poses", "touched", "symmetry", "centres_of_mass")
_KEYS = ("pushes", "pusher_radius", *(f"truth/{key}" for key in _TRUTH))
_FINE = 4


class Histories:
    """All of them, on the device. Those of one batch hold the same number of objects."""

    def __init__(self, shards: Sequence[Path], layout: SlotLayout, device: torch.device) -> None:
        by_count: dict[int, list[Batch]] = {}
        for number, shard in enumerate(shards):
            read = _read(shard, layout, np.random.default_rng(number))
            by_count.setdefault(read["slots"].shape[1], []).append(read)
        self._groups = [
            {key: torch.cat([read[key] for read in group]).to(device) for key in group[0]}
            for group in by_count.values()
        ]
        self._sizes = np.array([len(group["slots"]) for group in self._groups])

    def batch(self, objects: int, kind: float, rng: np.random.Generator) -> Batch:
        """Histories with about this many objects in all. `kind`, from 0 to 1, picks how many each holds."""
        shares = (self._sizes * [group["slots"].shape[1] ** 0.5 for group in self._groups]).cumsum()
        group = self._groups[shares.searchsorted(kind * shares[-1])]
        rows = rng.integers(len(group["slots"]), size=max(2, objects // group["slots"].shape[1]))
        index = torch.from_numpy(rows).to(group["slots"].device)
        return {key: column[index] for key, column in group.items()}


def _read(shard: Path, layout: SlotLayout, rng: np.random.Generator) -> Batch:
    """`slots` is (H, K, 2, D). A drawing's turn field undoes the yaw at which it was drawn."""
    with open_shard(shard, "histories") as file:
        read = {key.removeprefix("truth/"): torch.from_numpy(file[key][:]) for key in _KEYS}
        footprints, colors = file["truth/footprints"][:], file["truth/colors"][:]
    rings = footprints.reshape(-1, *footprints.shape[2:]).repeat(2, 0)
    yaws = rng.uniform(-np.pi, np.pi, len(rings))
    halves = np.linalg.norm(rings, axis=2).max(1) * rng.uniform(1.15, 1.7, len(rings))
    drawn = rotate(rings, yaws[:, None]) / halves[:, None, None]
    masks = torch.from_numpy(np.stack([_mask(ring, rng) for ring in drawn]))
    slots: Tensor = SlotState(layout, 2.0)(masks[None], torch.zeros(1, 3, GLIMPSE, GLIMPSE))[0]
    slots[:, [SIZE, *range(layout.outline.start, layout.size)]] *= torch.tensor(halves).float()[:, None]
    slots[:, :2], slots[:, 2] = 0, -torch.tensor(yaws)
    slots[:, COLOR] = torch.tensor(colors.reshape(-1, 3).repeat(2, 0) / 255)
    return read | {"slots": slots.view(*footprints.shape[:2], 2, -1)}


def _mask(ring: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With corners as round as the encoder's are, from a sharp view to a poor one."""
    side = _FINE * GLIMPSE
    corners = [(16 * ((ring * (1, -1) + 1) * side / 2 - 0.5)).round().astype(np.int32)]
    fine = cv2.fillPoly(np.zeros((side, side), np.float32), corners, (1,), shift=4)
    cv2.polylines(fine, corners, True, (0.5,), shift=4)
    mask = cv2.resize(fine, (GLIMPSE, GLIMPSE), interpolation=cv2.INTER_AREA)
    return (2 * cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.3, 1.2)) - 0.5).clip(0, 1)
