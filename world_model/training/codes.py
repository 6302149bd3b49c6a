"""Histories -> a model's physics codes, and a transition that reads them."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush import __version__
from slotpush.core.encoding.slot_layout import POSE, SIZE
from slotpush.core.errors import require
from slotpush.core.formats.files import RUN_FILE, claim_folder, read_json, require_claimed, sha256
from slotpush.core.schedule import Schedule
from slotpush.world_model.action_attention import over_slots, touch_cue_loss
from slotpush.world_model.aligned_loss import aligned_loss, lift
from slotpush.world_model.data.history_batches import Histories
from slotpush.world_model.data.slot_cache import Batch
from slotpush.world_model.dynamics import DynamicsConfig, Prediction, Stroke
from slotpush.world_model.encoder.slot_state import appearance
from slotpush.world_model.model import MODEL_FILE, WorldModel
from slotpush.world_model.physics_codes import CENTRE, CENTRE_UNIT, FADE, code, one_to_one
from slotpush.world_model.push_frame import Action, turned_code
from slotpush.world_model.training.devices import Terms, Tuning, choose_device, normal_source
from slotpush.world_model.training.distributed import ALONE, Ranks, joined
from slotpush.world_model.training.dynamics import (
    CUE_WEIGHT,
    ERROR_WEIGHT,
    OUTLINE_NOISE,
    SCALE_SPREAD,
    TURN_LEVER,
    changed_fields,
)
from slotpush.world_model.training.trainer import Losses, fit

Normal = Callable[..., Tensor]

POSE_NOISE = 0.0004  # m, at the median history; a tracker's or the encoder's
PLAY = 0.002  # m, in three histories of ten
LOOK_NOISE = 0.08
# Left alone, the aligned loss takes many times longer to find that a code should hold the centre of mass.
WEIGHT_CUE = 0.15
SIZES = (0.018, 0.24)  # m across: the histories' objects, as training resizes them
CROWDS = 2  # pushes of a crowd in a batch, for each object of a history
CROWD_WEIGHT = 0.6
DRAWS = 32  # of noise for each object in each push, at most; besides one for each field of its slot
MOVED = 0.0005  # m
GLITCH = 1.4  # a motion is spoiled where normal noise exceeds this: one in twelve
BLANK = -0.75  # and nothing is remembered where it is below this: one push in four


def train_codes(
    histories: Path,
    init: Path,
    out: Path,
    schedule: Schedule,
    seed: int,
    longest: float,
    device: str = "auto",
) -> Path:
    """Train, or resume, in the folder `out`, and return the finished weights. Every torchrun rank calls it.

    `init` is a finished model, whose encoder is kept. `longest` is the histories' longest stroke.
    """
    chosen, shards = choose_device(device), sorted(histories.glob("*.h5"))
    require(shards, f"{histories} holds no histories.")
    first, about = WorldModel.load(init)
    require(first.config.glimpse, f"{init} is a flat model, whose bundles have no physics codes.")
    torch.manual_seed(seed)
    model = _with_codes(first).to(chosen)
    record = {**asdict(schedule), "seed": seed, "histories": read_json(histories / RUN_FILE)["config"]}
    record["weights"] = sha256(init / MODEL_FILE if init.is_dir() else init)
    with joined(chosen) as ranks, ExitStack() as lock:
        ranks.first(lambda: bool(lock.enter_context(claim_folder(out, "codes", record))))
        ranks.each(lambda: require_claimed(out))
        if not ranks.first((out / MODEL_FILE).exists):
            fit_histories(model, shards, schedule, out, seed, ranks)
            made = {"slotpush": __version__, "torch": torch.__version__, "device": chosen.type}
            about["provenance"] = made | {"codes": record, "init": about["provenance"]}
            about["ranges"]["stroke_length"][1] = longest
            low, high = about["ranges"]["object_size"]
            about["ranges"]["object_size"] = [min(low, SIZES[0]), max(high, SIZES[1])]
            ranks.first(model.save, out / MODEL_FILE, about)
    return out / MODEL_FILE


def fit_histories(
    model: WorldModel,
    shards: Sequence[Path],
    schedule: Schedule,
    folder: Path,
    seed: int,
    ranks: Ranks = ALONE,
) -> None:
    parts, losses = (
        nn.ModuleList([model.dynamics, model.codes]),
        step_losses(model, shards, schedule.batch_size, ranks),
    )
    fit(parts, losses, schedule, folder=folder, name="codes", seed=seed, ranks=ranks, muon=True)


def step_losses(
    model: WorldModel,
    shards: Sequence[Path],
    batch_size: int,
    ranks: Ranks = ALONE,
    tuning: Tuning | None = None,
) -> Losses:
    """Each step takes some whole histories of a few objects, and some single pushes of crowds."""
    device = next(model.parameters()).device
    data = Histories(shards, model.config.layout, device)

    def loss(histories: Batch, crowds: Batch | None, noise: Tensor) -> Terms:
        terms = history_losses(model, histories, normal := _dealer(noise))
        return terms | crowd_losses(model, crowds, normal) if crowds else terms

    compiled = (tuning or Tuning.best(device)).compile(loss, model)

    def losses(step: int, rng: np.random.Generator) -> Terms:
        kind, own, size = rng.random(), rng.spawn(ranks.count)[ranks.rank], batch_size // ranks.count
        batches = data.batch(size, kind, own), data.crowds(CROWDS * size, own)
        draws = sum(
            batch["slots"][:, :, 0].numel() + DRAWS * batch["poses"][..., 0].numel()
            for batch in filter(None, batches)
        )
        return compiled(*batches, normal_source(own, device)(draws))

    return losses


def _dealer(noise: Tensor) -> Normal:
    """Hands out noise that was drawn beforehand, since a compiled graph cannot hold a generator."""
    used = 0

    def normal(*shape: int) -> Tensor:
        nonlocal used
        first, used = used, used + math.prod(shape)
        return noise[first:used].view(shape)

    return normal


def _with_codes(first: WorldModel) -> WorldModel:
    """What the transition gains starts at zero, so it keeps what it knows. The identity keys stay."""
    model = WorldModel(replace(first.config, dynamics=DynamicsConfig(codes=True)))
    with torch.no_grad():
        for name, weights in model.dynamics.transition.named_parameters():
            if name == "embed.0.weight" or ".update.2." in name:
                weights.zero_()
    model.inherit(first)
    model.dynamics.attention.identity_query.requires_grad_(False)
    model.dynamics.attention.identity_keys.requires_grad_(False)
    return model


def history_losses(model: WorldModel, batch: Batch, normal: Normal) -> Terms:
    """Predict each push from some of the others. Axes: H histories, T pushes, K slots and N rows."""
    dynamics, codes, batch = model.dynamics, model.codes, _as_seen(model, batch, normal)
    (count, length), looks = batch["pushes"].shape[:2], batch["looks"]
    slots, motions = batch["slots"].flatten(0, 1), batch["motions"].flatten(0, 1)
    present, size = torch.ones_like(slots[..., 0]), slots[..., SIZE]
    keys = batch["key_looks"].repeat_interleave(length, 0)

    def shuffled(poses: Tensor) -> tuple[Tensor, Tensor]:
        """A frame's slots come in any order. Return that order, and the M that the frame then gives."""
        order = F.one_hot(normal(*present.shape).argsort(1), present.shape[1]).float()
        seen = order @ looks.repeat_interleave(length, 0)
        tracked = poses + 0.002 * normal(*poses.shape)
        with torch.no_grad():
            return order, one_to_one(codes.bind(seen, order @ poses, keys, tracked), present > 0)

    following = slots[..., POSE] + motions
    (order, binding), (next_order, next_binding) = shuffled(slots[..., POSE]), shuffled(following)
    slots, motions, size = order @ slots, order @ motions, (order @ size[..., None])[..., 0]
    turnable = (order @ batch["turnable"].repeat_interleave(length, 0)[..., None])[..., 0]
    stroke = dynamics.measure(slots, action := _action(batch))

    seen, spoiled = _spoiled(motions, size, batch["noise"].repeat_interleave(length), normal)
    evidence, caused = codes.evidence(dynamics, slots, stroke, seen)
    # A memory learns from a rod's pushes in the open alone.
    telling = turnable * (action.width == 0)[:, None] * (1 - stroke.walls.near.amax(2))
    rows = lift((evidence * telling[..., None, None]).flatten(2), binding).view(count, length, -1)
    rows = (_remembered(count, length, normal) @ rows).view(len(slots), size.shape[1], -1)
    known = code((binding @ rows).view(evidence.shape))
    prediction = dynamics.predict(slots, stroke, known)
    centres = order @ batch["centres"].repeat_interleave(length, 0)
    astray = torch.stack([known[..., field] for field in CENTRE], 2) - centres

    weights = torch.stack([_weight(stroke) * present, TURN_LEVER * size * turnable], 2)
    weight, lever = (lift(weights, binding) * next_binding.sum(1)[..., None]).unbind(2)

    def energy(a: Tensor, b: Tensor) -> Tensor:
        return (_mismatch(a - b, lever) * weight).sum(1)

    predicted = slots[..., POSE] + prediction.motion
    return _side_losses(prediction, stroke, motions, weights[..., 1]) | {
        "aligned": aligned_loss(predicted, binding, next_order @ following, next_binding, energy),
        "weight cue": WEIGHT_CUE * (astray.square().sum(2) * turnable).mean(),
        "caused": CUE_WEIGHT * F.binary_cross_entropy_with_logits(caused, 1 - spoiled),
        "binding cue": CUE_WEIGHT * _binding_loss(model, batch, normal),
    }


def crowd_losses(model: WorldModel, batch: Batch, normal: Normal) -> Terms:
    """Predict one push of each pile or heap, with nothing known of its objects but their outlines."""
    batch = _as_seen(model, batch, normal)
    slots, motions = batch["slots"][:, 0], batch["motions"][:, 0]
    stroke = model.dynamics.measure(slots, _action(batch))
    prediction, lever = (
        model.dynamics.predict(slots, stroke),
        TURN_LEVER * slots[..., SIZE] * batch["turnable"],
    )
    terms = _side_losses(prediction, stroke, motions, lever)
    terms["motion"] = (_mismatch(prediction.motion - motions, lever) * _weight(stroke)).sum(1).mean()
    return {f"{name} in crowds": CROWD_WEIGHT * term for name, term in terms.items()}


def _action(batch: Batch) -> Action:
    length = batch["pushes"].shape[1]
    given = (batch[key].repeat_interleave(length, 0) for key in ("radius", "width", "walls"))
    return Action(batch["pushes"].flatten(0, 1), *given)


def _weight(stroke: Stroke) -> Tensor:
    """A millimetre matters more in a short push, which is how a goal is finished."""
    return (0.02 * (stroke.view.reach + 0.02)).rsqrt()


def _side_losses(prediction: Prediction, stroke: Stroke, motions: Tensor, lever: Tensor) -> Terms:
    error, expected = _mismatch(prediction.motion.detach() - motions, lever), prediction.error + 1e-4
    moved = _mismatch(motions, lever) > MOVED
    return {
        "geometry cue": CUE_WEIGHT / 2 * touch_cue_loss(prediction.attention, moved, stroke.view.travel),
        "expected error": ERROR_WEIGHT * ((expected / 1e-4).log() + error / expected).sum(1).mean(),
    }


def _as_seen(model: WorldModel, batch: Batch, normal: Normal) -> Batch:
    """Each history mirrored or not, resized, and with the errors of its own camera and robot."""
    layout, (count, length, objects, _) = model.config.layout, batch["poses"].shape
    lengths, mirrored = changed_fields(layout, batch["poses"].device)
    mirrored = mirrored | (torch.arange(layout.size, device=mirrored.device) == 2)  # and the turn
    scale, mirror = (SCALE_SPREAD * normal(count, 1)).exp(), normal(count, 1) > 0
    factor = torch.where(lengths, scale, 1.0) * torch.where(mirrored & mirror, -1.0, 1.0)
    own, keys = (batch["slots"] * factor[:, None, None]).unbind(2)
    own = torch.where(normal(count, objects, 1) > 0, own, keys)
    poses, following = (batch[key] * factor[:, None, None, POSE] for key in ("poses", "next_poses"))
    motions = following - poses
    motions[..., 2] = (motions[..., 2] + torch.pi) % (2 * torch.pi) - torch.pi
    noise = POSE_NOISE * normal(count).clamp(max=1.5).exp()
    # Part of an outline's error is the same in every look, and a code can make up for that part.
    own[..., layout.outline] += OUTLINE_NOISE * normal(count, objects, 2 * layout.points)
    own[..., layout.outline] += (noise[:, None, None] * normal(count, objects, 2)).repeat_interleave(
        layout.points, 2
    )
    slots = own[:, None].repeat(1, length, 1, 1)
    slots[..., POSE] += poses + F.pad(
        0.5 * noise.view(-1, 1, 1, 1) * normal(count, length, objects, 2), (0, 1)
    )
    centres = batch["centres_of_mass"] * factor[:, None, :2]
    looks, key_looks = appearance(own, layout), appearance(keys, layout)
    # A tool that bends, or joints with play, make each stroke shorter or longer than it is said to be.
    pushes = batch["pushes"] * factor[:, None, :2].repeat(1, 1, 2)
    play = PLAY * (normal(count, 1, 1) > 0.5) * (normal(count, 1, 1) + 0.5 * normal(count, length, 1))
    pushes[..., 2:] += play.clamp(-0.004, 0.004) * F.normalize(pushes[..., 2:] - pushes[..., :2], dim=2)
    corners = batch["walls"].unflatten(2, (2, 2)) * factor[:, None, None, :2]
    return {
        "slots": slots,
        "motions": motions,
        "pushes": pushes,
        "radius": (batch["pusher_radius"] * scale[:, 0] + noise * normal(count)).clamp(min=0.0005),
        "width": batch["pusher_width"] * scale[:, 0],
        "walls": torch.cat([corners.amin(2), corners.amax(2)], 2),
        "turnable": (batch["symmetry"] > 0).float(),
        "noise": noise,
        "centres": turned_code(centres, -own[..., 2], (1,)) / (CENTRE_UNIT * own[..., SIZE, None]),
        "looks": looks + LOOK_NOISE * (noise / POSE_NOISE).sqrt()[:, None, None] * normal(*looks.shape),
        "key_looks": key_looks,
    }


def _spoiled(motions: Tensor, size: Tensor, noise: Tensor, normal: Normal) -> tuple[Tensor, Tensor]:
    """The motions as measured; and which of them a hand or a symmetry has made nonsense of."""
    units = torch.stack([torch.ones_like(size), torch.ones_like(size), 0.7 / size], 2)
    glitch, turn = normal(*size.shape) > GLITCH, normal(*size.shape, 1)
    shift = 0.04 * normal(*size.shape, 2) * (normal(*size.shape, 1) > 0.5)
    wrong = torch.cat([shift, turn.sign() * (0.7 + 1.2 * turn.abs())], 2)
    measured = motions + noise[:, None, None] * units * normal(*motions.shape)
    return measured + wrong * glitch[..., None], glitch.float()


def _remembered(count: int, length: int, normal: Normal) -> Tensor:
    """(H, T, T): how much of each push's evidence is at hand for each other. Most memories are short."""
    draw = normal(count, length, 1)
    steps = torch.arange(length, device=draw.device)
    age = (steps[:, None] - steps - 1) % length
    return FADE**age * (age < (1.4 * draw + 1).exp().clamp(max=length - 1)) * (draw > BLANK)


def _binding_loss(model: WorldModel, batch: Batch, normal: Normal) -> Tensor:
    """A row finds its object, even one that was moved. Another history's row goes to the background."""
    poses, (count, objects) = batch["slots"][:, 0, :, POSE], batch["looks"].shape[:2]
    moved = poses + normal(*poses.shape) * torch.where(normal(count, objects, 1) > 0.3, 0.2, 0.003)
    keys, places = (torch.cat([own, own.roll(1, 0)], 1) for own in (batch["key_looks"], moved))
    binding = over_slots(model.codes.bind(batch["looks"], poses, keys, places), poses[..., 0].isfinite())
    return F.nll_loss(
        binding, torch.arange(2 * objects, device=poses.device).clamp(max=objects).expand(count, -1)
    )


def _mismatch(gap: Tensor, lever: Tensor) -> Tensor:
    return (gap[..., :2].square().sum(2) + 1e-8).sqrt() + lever * (gap[..., 2].square() + 1e-5).sqrt()
