"""Train a part of the encoder on stills: the segmenter, or the glimpse encoder."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.tensorboard import SummaryWriter

from slotpush.core.encoding.inputs import PLANE_CHANNELS
from slotpush.core.errors import require
from slotpush.core.formats.stills import JUNK
from slotpush.core.schedule import Schedule
from slotpush.world_model.data.augment import LIGHTS, relight
from slotpush.world_model.data.prefetcher import Prefetcher
from slotpush.world_model.data.still_batches import CropBatches, GlimpseBatches
from slotpush.world_model.data.still_sources import Stills
from slotpush.world_model.encoder.glimpse import GlimpseEncoder
from slotpush.world_model.encoder.segmenter import Segmenter
from slotpush.world_model.precision import fast_arithmetic
from slotpush.world_model.training.devices import Terms, Tuning, normal_source, upload
from slotpush.world_model.training.distributed import ALONE, Ranks
from slotpush.world_model.training.figures import draw_masks
from slotpush.world_model.training.trainer import fit

FEATURE_DROPOUT = 1.5  # a channel is dropped where normal noise exceeds this: one in fifteen
COLLAPSE_AFTER = 400  # steps; a healthy run finds most objects well before this
COLLAPSE_BELOW = 0.1  # the overlap of what the segmenter covers with the objects


class EncoderLosses:
    """A step's losses. Pictures reach the device as they were cut, and are relit there."""

    def __init__(
        self,
        network: Segmenter | GlimpseEncoder,
        stills: Stills,
        schedule: Schedule,
        seed: int,
        tuning: Tuning,
        ranks: Ranks = ALONE,
    ) -> None:
        self._network, self._device = network, next(network.parameters()).device
        kind, loss = (
            (CropBatches, self._crops) if isinstance(network, Segmenter) else (GlimpseBatches, self._glimpses)
        )
        self.batches = kind(stills, schedule, seed, ranks)
        self._loader = Prefetcher(self.batches, tuning.loaders, self._device.type == "cuda")
        self._compiled = tuning.compile(loss, network)

    def __call__(self, step: int, rng: np.random.Generator) -> Terms:
        batch = [upload(tensor, self._device) for tensor in self._loader.get(step)]
        normal, count, side = normal_source(rng, self._device), len(batch[0]), batch[1].shape[-1]
        noise = [
            normal(count, LIGHTS),
            normal(count, 3, side, side),
            *(normal(*f.shape[:2], 1, 1) for f in batch[4:]),
        ]
        return self._compiled(noise, *batch)

    def close(self) -> None:
        self._loader.close()

    def _crops(self, noise: Sequence[Tensor], *batch: Tensor) -> Terms:
        assert isinstance(self._network, Segmenter)
        images, geometry, labels, heights, *cached = batch
        features = [level.float() * (n < FEATURE_DROPOUT) for level, n in zip(cached, noise[2:], strict=True)]
        colors, detail = self._network.halve(images)
        sharpness = (1 - 0.4 * noise[0][:, 1, None, None, None]).clamp(
            0, 1.4
        )  # as `relight` blurs the colours
        colors = relight(colors, *noise[:2])
        with fast_arithmetic(images.device):
            maps = self._network.maps(colors, sharpness * detail, geometry, features)
        return self._network.supervised_loss(maps, labels, heights)

    def _glimpses(self, noise: Sequence[Tensor], *batch: Tensor) -> Terms:
        assert isinstance(self._network, GlimpseEncoder)
        glimpses, footprints, truth = batch
        # Two views of an object are in one light, give or take.
        lights = noise[0][::2].repeat_interleave(2, 0) + 0.35 * noise[0]
        planes = list(glimpses.split([3, PLANE_CHANNELS - 3, 3, glimpses.shape[1] - PLANE_CHANNELS - 3], 1))
        planes[0], planes[2] = (relight(plane, lights, noise[1]) for plane in planes[::2])
        return self._network.loss(torch.cat(planes, 1), footprints, truth)


def train_encoder(
    network: Segmenter | GlimpseEncoder,
    stills: Stills,
    schedule: Schedule,
    folder: Path,
    seed: int,
    tuning: Tuning,
    ranks: Ranks = ALONE,
) -> None:
    @torch.no_grad()
    def review(step: int, writer: SummaryWriter) -> None:
        assert isinstance(network, Segmenter)
        sample = Prefetcher(CropBatches(stills, Schedule(1, 6, 1.0), seed), 0, False).get(0)
        images, geometry, labels, _, *features = (
            tensor.to(next(network.parameters()).device) for tensor in sample
        )
        colors, detail = network.halve(images)
        coverage = network.maps(colors, detail, geometry, [level.float() for level in features])[
            :, :1
        ].sigmoid()
        truth = F.avg_pool2d(((labels > 0) & (labels < JUNK)).float()[:, None], 2)
        overlap = float(coverage.minimum(truth).sum() / coverage.maximum(truth).sum().clamp(min=1))
        writer.add_scalar("slots/overlap", overlap, step)
        draw_masks(colors.cpu(), coverage.cpu(), folder / "masks.png", writer, step)
        require(
            step < COLLAPSE_AFTER or overlap >= COLLAPSE_BELOW,
            f"Training stopped because the slots collapsed: after {step} steps they overlap the objects by "
            f"{overlap:.0%}. See {folder / 'masks.png'}. Objects must stand out from the table, and "
            "`--supervision none` needs a table of one colour.",
        )

    name, reviewer = ("slots", review) if isinstance(network, Segmenter) else ("glimpse", None)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    with closing(EncoderLosses(network, stills, schedule, seed, tuning, ranks)) as losses:
        fit(
            network,
            losses,
            schedule,
            folder=folder,
            name=name,
            seed=seed,
            review=reviewer,
            ranks=ranks,
            muon=True,
        )
