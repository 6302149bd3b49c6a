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
from slotpush.core.setup import NO_WALL
from slotpush.world_model.data.slot_cache import Batch
from slotpush.world_model.encoder.slot_state import SlotState
from slotpush.world_model.training.devices import upload

_TRUTH = ("poses", "next_poses", "symmetry", "centres_of_mass")
_KEYS = ("pushes", "pusher_radius", *(f"truth/{key}" for key in _TRUTH))
_FINE = 4
FEW = 4  # objects; a history of more is a crowd's
NEAR = 8  # of a crowd's objects, those nearest a push are kept
WHOLE = 0.35  # the share of a history's pushes that are taken whole
PART_LENGTHS = (0.008, 0.05)  # m, of a part of a crowd's push. A history's may be half as long again


class Histories:
    """All of them, on the device. Those of one batch hold the same number of objects.

    A part of a slow stroke is a stroke too, so each push gives many samples.
    """

    def __init__(self, shards: Sequence[Path], layout: SlotLayout, device: torch.device) -> None:
        by_shape: dict[torch.Size, list[Batch]] = {}
        for number, shard in enumerate(shards):
            read = _read(shard, layout, np.random.default_rng(number))
            by_shape.setdefault(read["paths"].shape[1:], []).append(read)
        groups = [
            {key: torch.cat([read[key] for read in group]).to(device) for key in group[0]}
            for group in by_shape.values()
        ]
        self._groups = [group for group in groups if group["slots"].shape[1] <= FEW]
        self._crowds = [group for group in groups if group["slots"].shape[1] > FEW]

    def batch(self, objects: int, kind: float, rng: np.random.Generator) -> Batch:
        """Histories with about this many objects in all. `kind`, from 0 to 1, picks how many each holds."""
        shares = np.cumsum([len(group["slots"]) * group["slots"].shape[1] ** 0.5 for group in self._groups])
        group = self._groups[shares.searchsorted(kind * shares[-1])]
        rows = _drawn(len(group["slots"]), max(2, objects // group["slots"].shape[1]), group, rng)
        return _parts({key: column[rows] for key, column in group.items()}, WHOLE, 1.5, rng)

    def crowds(self, pushes: int, rng: np.random.Generator) -> Batch | None:
        """Histories of one push each, in piles and heaps. None if there are no such."""
        batches = []
        for group in self._crowds:
            (histories, length, _, count, _), size = group["paths"].shape, max(1, pushes // len(self._crowds))
            rows, steps = _drawn(histories, size, group, rng), _drawn(length, size, group, rng)
            timed = {key: group[key][rows, steps, None] for key in ("pushes", "paths", "overruns")}
            batch = _parts({key: group[key][rows] for key in group if key not in timed} | timed, 0, 1, rng)
            places, push = batch["poses"][:, 0, :, :2], batch["pushes"]
            moved = (batch["next_poses"] - batch["poses"])[:, 0].abs().sum(2) > 0.001
            near = ((places - push[..., 2:]).norm(dim=2) - moved.float()).topk(
                min(NEAR, count), largest=False
            )
            kept = torch.arange(size, device=rows.device)[:, None], near.indices
            batch |= {key: batch[key][kept] for key in ("slots", "symmetry", "centres_of_mass")}
            batches.append(batch | {key: batch[key][:, 0][kept][:, None] for key in ("poses", "next_poses")})
        return {key: torch.cat([batch[key] for batch in batches]) for key in batches[0]} if batches else None


def _drawn(among: int, count: int, group: Batch, rng: np.random.Generator) -> Tensor:
    return upload(torch.from_numpy(rng.integers(among, size=count)), group["slots"].device)


def _parts(batch: Batch, whole: float, stretch: float, rng: np.random.Generator) -> Batch:
    """In place of each push and its path: a part of it, and the poses before and after that."""
    pushes, paths, overruns = batch["pushes"], batch.pop("paths"), batch.pop("overruns")
    start, along, parts = pushes[..., :2], pushes[..., 2:] - pushes[..., :2], paths.shape[2] - 1
    draws = upload(torch.from_numpy(rng.random((3, *overruns.shape), np.float32)), pushes.device)
    length, (least, most) = along.norm(dim=2), PART_LENGTHS
    count = ((least + draws[0] * (stretch * most - least)) / length * parts).round().clamp(1, parts)
    count = torch.where(draws[1] < whole, parts, count)
    # A tool that has jammed is no longer where the stroke says, so no part begins after that.
    latest = torch.minimum(parts - count, ((1 - overruns / length) * parts).floor().relu())
    first = (draws[2] * (latest + 1)).floor()
    marks = torch.stack([first, first + count], 2)
    poses = paths.take_along_dim(marks.long()[..., None, None], 2)
    pushes = (start[:, :, None] + marks[..., None] / parts * along[:, :, None]).flatten(2)
    return batch | {"pushes": pushes, "poses": poses[:, :, 0], "next_poses": poses[:, :, 1]}


def _read(shard: Path, layout: SlotLayout, rng: np.random.Generator) -> Batch:
    """`slots` is (H, K, 2, D). A drawing's turn field undoes the yaw at which it was drawn."""
    with open_shard(shard, "histories") as file:
        read = {key.removeprefix("truth/"): torch.from_numpy(file[key][:]) for key in _KEYS}
        footprints, colors = file["truth/footprints"][:], file["truth/colors"][:]
        count, ends = len(footprints), [read.pop(key)[:, :, None] for key in ("poses", "next_poses")]
        if "walls" in file:
            read |= {key: torch.from_numpy(file[key][:]) for key in ("walls", "pusher_width")}
            read["overruns"] = torch.from_numpy(file["truth/overruns"][:])
            ends.insert(1, torch.from_numpy(file["truth/poses_between"][:]))
        else:  # version 1 has whole strokes of a rod, and no walls
            read |= {"walls": torch.tensor(NO_WALL).repeat(count, 1, 1), "pusher_width": torch.zeros(count)}
            read["overruns"] = torch.zeros(read["pushes"].shape[:2])
    read["paths"] = torch.cat(ends, 2)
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
