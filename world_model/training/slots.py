"""Train the slot encoder on crops of frames."""

from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from slotpush.core.errors import require
from slotpush.core.schedule import Schedule
from slotpush.world_model.data.augment import LIGHTS, relight
from slotpush.world_model.data.frames import Frames, shrink, soft_masks
from slotpush.world_model.data.slot_batches import Prefetcher, SlotBatches
from slotpush.world_model.encoder.flat import FOREIGN, FlatSegmenter
from slotpush.world_model.training.devices import Terms, Tuning, normal_source, upload
from slotpush.world_model.training.distributed import ALONE, Ranks
from slotpush.world_model.training.figures import draw_masks
from slotpush.world_model.training.trainer import fit

REVIEW_FRAMES = 8
COLLAPSE_AFTER = 400  # steps; a healthy run finds most objects well before this
COLLAPSE_BELOW = 0.2  # the share of objects found


class SlotLosses:
    """A step's losses. Crops reach the device as bytes, and are shrunk and relit there."""

    def __init__(self, encoder: FlatSegmenter, batches: SlotBatches, tuning: Tuning) -> None:
        self._encoder, self._batches, self._device = encoder, batches, next(encoder.parameters()).device
        self._crops = Prefetcher(batches, tuning.loaders, self._device.type == "cuda")
        self._compiled = tuning.compile(self._loss, self._device)

    def __call__(self, step: int, rng: np.random.Generator) -> Terms:
        images, labels = (upload(part, self._device) for part in self._crops.get(step))
        count, rows, ranks = self._batches.size(step), self._batches.rows(step), self._batches.ranks
        normal, side = normal_source(rng, self._device), images.shape[1] // 2
        noise = (normal(count, *shape)[rows.start : rows.stop] for shape in ((LIGHTS,), (3, side, side)))
        terms = self._compiled(images, labels, *noise)
        if ranks.count == 1:
            return terms
        share = len(ranks.share(count))
        counted = min(share, 1)
        area = ((labels > 0) & (labels != FOREIGN)).sum() / 4 * counted
        counts = dict.fromkeys(terms, area.new_full((), share)) | {"coverage": area, "votes": area}
        return ranks.pooled({name: term * counted for name, term in terms.items()}, counts)

    def _loss(self, images: Tensor, labels: Tensor, lights: Tensor, grain: Tensor) -> Terms:
        return self._encoder.loss(relight(shrink(images), lights, grain), labels)

    def close(self) -> None:
        self._crops.close()


def train_slots(
    encoder: FlatSegmenter,
    frames: Frames,
    schedule: Schedule,
    folder: Path,
    seed: int,
    ranks: Ranks = ALONE,
    tuning: Tuning | None = None,
) -> None:
    device = next(encoder.parameters()).device

    @torch.no_grad()
    def review(step: int, writer: SummaryWriter) -> None:
        shown = frames.sample(REVIEW_FRAMES, np.random.default_rng(seed))
        images = shrink(np.stack([image for image, _ in shown]))
        masks = encoder(images.to(device)).cpu()
        overlaps = torch.cat(
            [_overlaps(m, soft_masks(labels)) for m, (_, labels) in zip(masks, shown, strict=True)]
        )
        found = float((overlaps > 0.5).float().mean().nan_to_num())
        writer.add_scalar("slots/found", found, step)
        writer.add_scalar("slots/iou", float(overlaps.mean().nan_to_num()), step)
        draw_masks(images, masks, folder / "masks.png", writer, step)
        require(
            step < COLLAPSE_AFTER or found >= COLLAPSE_BELOW,
            f"Training stopped because the slots collapsed: after {step} steps they find {found:.0%} of the "
            f"objects. See {folder / 'masks.png'}. Objects must stand out from the table, and "
            "`--supervision none` needs a table of one colour.",
        )

    batches = SlotBatches(frames, schedule, seed, ranks)
    with closing(SlotLosses(encoder, batches, tuning or Tuning.best(device))) as losses:
        fit(encoder, losses, schedule, folder=folder, name="slots", seed=seed, review=review, ranks=ranks)


def _overlaps(masks: Tensor, targets: Tensor) -> Tensor:
    """Each target's intersection over union with its best slot."""
    shared = torch.minimum(masks[:, None], targets).sum((2, 3))
    return (shared / (masks.sum((1, 2))[:, None] + targets.sum((1, 2)) - shared)).amax(0)
