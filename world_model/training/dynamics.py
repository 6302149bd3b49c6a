"""Train action attention and the transition, on slots and pushes alone: no pose is ever a label."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.tensorboard import SummaryWriter

from slotpush.core.encoding.slot_layout import PRESENT, SIZE, SlotLayout
from slotpush.core.formats.dataset import NO_ID
from slotpush.core.schedule import Schedule
from slotpush.world_model.action_attention import motion_cue_loss, over_slots, touch_cue_loss
from slotpush.world_model.aligned_loss import aligned_loss, lift
from slotpush.world_model.data.slot_cache import NEIGHBOURS, STILL, Batch, SlotStream
from slotpush.world_model.dynamics import PushDynamics
from slotpush.world_model.encoder.slot_state import appearance, appearance_size, harmonics, turned
from slotpush.world_model.push_frame import Action
from slotpush.world_model.training.devices import Terms, Tuning, normal_source
from slotpush.world_model.training.figures import draw_binding
from slotpush.world_model.training.trainer import fit

SCALE_SPREAD = 0.2  # slow pushing looks the same at any scale, so scenes are resized by about this much
OUTLINE_NOISE = 0.0002  # m, like the encoder's
APPEARANCE_NOISE = 0.06
TURN_LEVER = 1.4  # sizes; an error in angle counts as the distance that a point this far out is off
CUE_WEIGHT = 0.2
ERROR_WEIGHT = 0.02


class DynamicsLosses:
    """A step's losses. The data, its noise and its augmentation all stay on the device.

    It is all float32, even on a GPU: bfloat16 would round a position on the table to a millimetre.
    """

    def __init__(self, dynamics: PushDynamics, stream: SlotStream, batch_size: int, tuning: Tuning) -> None:
        self._dynamics, self._stream, self._size = dynamics, stream, batch_size
        self._device = next(dynamics.parameters()).device
        self._lengths, self._mirrored = changed_fields(dynamics.layout, self._device)
        self._compiled = tuning.compile(self._loss, dynamics)

    def __call__(self, step: int, rng: np.random.Generator) -> Terms:
        layout, ranks = self._dynamics.layout, self._stream.ranks
        batch, normal = self._stream.batch(step, self._size, rng), normal_source(rng, self._device)
        share = ranks.share(self._size)
        shapes = (NEIGHBOURS, appearance_size(layout)), (1, 2 * layout.points), (2,)
        terms = self._compiled(batch, *(normal(self._size, *s)[share.start : share.stop] for s in shapes))
        if ranks.count == 1:
            return terms
        named, in_library = (rows.sum() for rows in _named(self._dynamics, batch))
        counts = dict.fromkeys(terms, named.new_full((), len(share)))
        return ranks.pooled(terms, counts | {"identity cue": in_library, "naming": named})

    def _loss(self, batch: Batch, look_noise: Tensor, outline_noise: Tensor, frame_noise: Tensor) -> Terms:
        augmented = self._augment(batch, outline_noise, frame_noise)
        return _identity_losses(self._dynamics, batch, look_noise) | _push_losses(self._dynamics, augmented)

    def _augment(self, batch: Batch, outline_noise: Tensor, frame_noise: Tensor) -> Batch:
        """Mirror and resize each sample, and roughen its outlines."""
        layout = self._dynamics.layout
        scale, mirror = (SCALE_SPREAD * frame_noise[:, :1]).exp(), frame_noise[:, 1:] > 0
        factor = torch.where(self._lengths, scale, 1.0) * torch.where(self._mirrored & mirror, -1.0, 1.0)
        slots = batch["slots"] * factor[:, None]
        slots[..., layout.outline] += OUTLINE_NOISE * outline_noise
        return batch | {
            "slots": slots,
            "next_slots": batch["next_slots"] * factor[:, None, : layout.harmonics.stop],
            "push": batch["push"] * factor[:, :2].repeat(1, 2),
            "pusher_radius": batch["pusher_radius"] * factor[:, 0],
        }


def changed_fields(layout: SlotLayout, device: torch.device) -> tuple[Tensor, Tensor]:
    """Which of a slot's fields (D,) are lengths, and which a mirror changes the sign of."""
    fields = torch.arange(layout.size, device=device)
    lengths, mirrored = (fields < 2) | (fields == SIZE) | (fields >= layout.outline.start), fields == 1
    for part in (layout.harmonics, layout.outline):
        mirrored = mirrored | (fields >= (part.start + part.stop) // 2) & (fields < part.stop)
    return lengths, mirrored


def train_dynamics(
    dynamics: PushDynamics,
    stream: SlotStream,
    names: Sequence[str],
    schedule: Schedule,
    folder: Path,
    seed: int,
    tuning: Tuning | None = None,
) -> None:
    tuning = tuning or Tuning.best(next(dynamics.parameters()).device)
    losses = DynamicsLosses(dynamics, stream, schedule.batch_size, tuning)

    @torch.no_grad()
    def review(step: int, writer: SummaryWriter) -> None:
        batch = stream.batch(step - 1, schedule.batch_size, np.random.default_rng(seed))
        in_library = (batch["aimed_id"] != NO_ID) & (batch["aimed_id"] < len(names))
        slots = batch["slots"][(batch["slots"][..., PRESENT].sum(1) * in_library).argmax()][None]
        binding = dynamics.attention.by_identity(appearance(slots, dynamics.layout), slots[..., PRESENT] > 0)
        draw_binding(binding[0].exp().cpu(), names, folder / "binding.png", writer, step)

    fit(
        dynamics,
        losses,
        schedule,
        folder=folder,
        name="dynamics",
        seed=seed,
        review=review,
        ranks=stream.ranks,
    )


def _push_losses(dynamics: PushDynamics, batch: Batch) -> Terms:
    slots, layout = batch["slots"], dynamics.layout
    present = slots[..., PRESENT]
    stroke = dynamics.measure(slots, Action.of_rod(batch["push"], batch["pusher_radius"]))
    prediction = dynamics.predict(slots, stroke)
    spectra = turned(harmonics(slots, layout), prediction.motion[..., 2])
    predicted = torch.cat([slots[..., :2] + prediction.motion[..., :2], spectra.flatten(2)], 2)
    following = torch.cat([batch["next_slots"][..., :2], batch["next_slots"][..., layout.harmonics]], 2)
    # A millimetre matters more in a short push, which is how a goal is finished.
    weight = present * (0.02 * (stroke.view.reach + 0.02)).rsqrt()

    def energy(a: Tensor, b: Tensor) -> Tensor:
        return (_mismatch(a, b, slots[..., SIZE], layout) * weight).sum(1)

    with torch.no_grad():
        seen = lift(following, batch["next_binding"])
        error = _mismatch(predicted, seen, slots[..., SIZE], layout)
        moved = (seen[..., :2] - slots[..., :2]).norm(dim=2) > STILL
    expected = prediction.error + 1e-4
    binding = torch.diag_embed(present)
    return {
        "aligned": aligned_loss(predicted, binding, following, batch["next_binding"], energy),
        "geometry cue": CUE_WEIGHT * touch_cue_loss(prediction.attention, moved, stroke.view.travel),
        "expected error": ERROR_WEIGHT
        * (((expected / 1e-4).log() + error / expected) * present).sum(1).mean(),
    }


def _mismatch(a: Tensor, b: Tensor, size: Tensor, layout: SlotLayout) -> Tensor:
    """Metres between rows of position and harmonics, (B, K). Turns that a symmetry hides cost nothing."""
    orders = torch.arange(layout.orders, device=a.device).repeat(2 * layout.rings)
    # Weighing by 1 / order leaves fewer false minima. The divisor turns the result into radians.
    weights = (orders > 0) / orders.clamp(min=1)
    sharpness = (b[..., 2:].square() * weights * orders.square()).sum(2) + 0.004
    turn = (((a[..., 2:] - b[..., 2:]).square() * weights).sum(2) / sharpness + 1e-5).sqrt()
    return ((a[..., :2] - b[..., :2]).square().sum(2) + 1e-8).sqrt() + TURN_LEVER * size * turn


def _named(dynamics: PushDynamics, batch: Batch) -> tuple[Tensor, Tensor]:
    """Which pushes carry an id and moved a slot, and which of those ids are in the library."""
    named = (batch["aimed_id"] != NO_ID) & (batch["moved"] < NEIGHBOURS)
    return named, named & (batch["aimed_id"] < len(dynamics.attention.identity_keys))


def _identity_losses(dynamics: PushDynamics, batch: Batch, noise: Tensor) -> Terms:
    """The id that a push was aimed at names the slot that moved; nothing else says what an id looks like."""
    slots, moved, aimed = batch["slots"], batch["moved"], batch["aimed_id"].long()
    looks = appearance(slots, dynamics.layout)
    logits = dynamics.attention.identity_logits(looks + APPEARANCE_NOISE * noise)
    rows, library_size = torch.arange(len(slots), device=slots.device), logits.shape[2]
    named, in_library = _named(dynamics, batch)
    column = over_slots(logits, slots[..., PRESENT] > 0)[rows, :, aimed.clamp(0, library_size - 1)]
    # Across ids too, with a last class for strangers, so that the keys can name what they see.
    row = F.pad(logits[rows, moved.clamp(max=NEIGHBOURS - 1)], (0, 1)).log_softmax(1)
    return {
        "identity cue": CUE_WEIGHT * motion_cue_loss(column, moved, in_library),
        "naming": CUE_WEIGHT * motion_cue_loss(row, aimed.clamp(min=0), named),
    }
