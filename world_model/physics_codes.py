"""Physics codes: what earlier pushes have shown of each object, such as where its weight lies.

A memory has one row for each object that has been pushed, as the paper's library has one for each id.
Action attention's matrix M binds those rows to slots. Each push gives a few learned measurements of an
object's hidden numbers. A row sums them as a Gaussian's information, and the code is that Gaussian's mean
and spread. So learning is addition, and takes no gradient step.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.encoding.slot_layout import PRESENT, SIZE, SlotLayout
from slotpush.world_model import push_frame
from slotpush.world_model.action_attention import over_slots
from slotpush.world_model.dynamics import PushDynamics, Stroke
from slotpush.world_model.encoder.slot_state import appearance, appearance_size
from slotpush.world_model.layers import mlp

ORDERS = push_frame.CODE_ORDERS[:4]  # of the hidden numbers, which turn with their object
HIDDEN = 2 * len(ORDERS)
MEASUREMENTS = 3  # from one push
FADE = 0.96  # what a push leaves of the earlier ones' evidence, since an object's load may change
SURE = 0.8  # a row whose binding is weaker than this could be a twin's, and is not used
NEAR = 0.03  # m; from this far, a row's last place says nothing of which slot is its object
WIDTH = 96
# Training steers these two fields of a code to the centre of mass, in this share of the object's size.
CENTRE, CENTRE_UNIT = [1, 1 + push_frame.CODE_SIZE // 2], 1 / 3


class PhysicsCodes(nn.Module):
    """Evidence, and a row of a memory, are (HIDDEN + 1, HIDDEN): the information matrix, and its vector."""

    def __init__(self, layout: SlotLayout) -> None:
        super().__init__()
        self.layout = layout
        self.query = nn.Linear(appearance_size(layout), appearance_size(layout), bias=False)
        nn.init.eye_(self.query.weight)
        self.threshold = nn.Parameter(torch.tensor([2.4, 1.2, 0.8]))
        self.measure = mlp(push_frame.VIEW_SIZE + 13, WIDTH, WIDTH, MEASUREMENTS * (HIDDEN + 1) + 1)
        self.typical = nn.Parameter(0.5 * torch.randn(MEASUREMENTS, HIDDEN))

    def bind(self, looks: Tensor, poses: Tensor, key_looks: Tensor, key_poses: Tensor) -> Tensor:
        """The logits (B, K, N) of M, from the appearance and the pose of each slot and of each row's key."""
        unlike = (self.query(looks)[:, :, None] - self.query(key_looks)[:, None]).square().sum(3)
        apart = (poses[:, :, None, :2] - key_poses[:, None, :, :2]).square().sum(3) / NEAR**2
        terms = torch.stack([torch.ones_like(unlike), -(unlike + 0.01).sqrt(), -apart.clamp(max=1)], 3)
        return 6 * terms @ self.threshold

    def evidence(
        self, dynamics: PushDynamics, slots: Tensor, stroke: Stroke, motions: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What a push's motions (B, K, 3) say of each slot; and the logit that the push did cause them."""
        with torch.no_grad():
            blank = dynamics.predict(slots, stroke)
        view = stroke.view
        lever, scale = slots[..., SIZE, None], view.reach[:, None] + push_frame.MIN_REACH

        def relative(motion: Tensor) -> Tensor:
            (x, y, turn), (hx, hy) = motion.unbind(2), view.heading[:, None].unbind(2)
            return torch.stack([x * hx + y * hy, y * hx - x * hy, turn * lever[..., 0]], 2) / scale

        seen, expected = relative(motions).clamp(-3, 3), relative(blank.motion)
        travel, surprise = seen.abs().sum(2, keepdim=True), (4 * (seen - expected)).tanh()
        others = (travel * slots[..., PRESENT, None]).sum(1, keepdim=True) - travel
        features = [view.slots, seen, expected, surprise, motions[..., 2:].clamp(-3, 3), others.tanh()]
        features += [blank.attention[..., None], 4 * blank.error[..., None] / scale]
        out = self.measure(torch.cat(features, 2))
        gains, values = out[..., 1:].unflatten(2, (MEASUREMENTS, -1)).split([HIDDEN, 1], 3)
        gains = push_frame.turned_code(gains + self.typical, -view.turn[..., None], ORDERS)
        values = values + 2 * surprise[..., None]
        # An object that stayed where it was has shown nothing.
        weight = (out[..., :1] + 2).sigmoid().detach() * (4 * travel).tanh() * (scale / 0.01).tanh()
        return weight[..., None] * torch.cat([gains, values], 3).transpose(2, 3) @ gains, out[..., 0] + 2

    def forward(
        self, slots: Tensor, keys: Tensor, rows: Tensor, turns: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Recall: M (K, N), and each slot's row and code. `turns` (K, N) lay each key on each slot."""
        looks, key_looks = (appearance(each, self.layout)[None] for each in (slots, keys))
        logits = self.bind(looks, slots[None], key_looks, keys[None])
        binding = one_to_one(logits, slots[None, :, PRESENT] > 0)[0]
        angle = (binding * turns).sum(0)[:, None]
        information, vector = push_frame.turned_code(rows, angle, ORDERS).split([HIDDEN, 1], 1)
        rows = torch.cat([push_frame.turned_code(information.transpose(1, 2), angle, ORDERS), vector], 1)
        bound = (binding @ rows.flatten(1)).unflatten(1, rows.shape[1:])
        return binding, bound, code(bound)


def one_to_one(logits: Tensor, present: Tensor) -> Tensor:
    """M (B, K, N) as zeros and ones: a row goes to the slot that it surely is, unless another fits better."""
    sure = over_slots(logits, present)[:, :-1].exp() > SURE
    ranks = torch.where(sure, logits, -1e4) - 1e-3 * torch.ones_like(logits).cumsum(2)
    return (sure & (ranks >= ranks.amax(2, keepdim=True))).float()


def code(rows: Tensor) -> Tensor:
    """Rows (..., HIDDEN + 1, HIDDEN) -> codes (..., CODE_SIZE). A row of zeros gives a code of zeros."""
    unit = torch.eye(HIDDEN, device=rows.device)
    # ONNX has no inverse. The matrix is positive definite, so elimination needs no pivoting.
    work = torch.cat([rows[..., :HIDDEN, :] + unit, rows[..., HIDDEN:, :].transpose(-1, -2)], -1)
    work = torch.cat([work, unit + torch.zeros_like(work[..., :1])], -1)
    for i in range(HIDDEN):
        pivot = work[..., i : i + 1, :]
        work = work - (work[..., i : i + 1] - unit[:, i : i + 1]) * (pivot / pivot[..., i : i + 1])
    mean, spread, half = work[..., HIDDEN] / CENTRE_UNIT, work[..., HIDDEN + 1 :], len(ORDERS)
    xx, yy = (spread * unit).sum(-1).chunk(2, -1)
    xy = (spread * F.pad(unit[:half, :half], (half, 0, 0, half))).sum(-1)[..., :half]
    known = 2 - xx - yy
    real = [mean[..., :half], known[..., :2], (xx - yy)[..., 1:3]]
    return torch.cat([*real, mean[..., half:], known[..., 2:], 2 * xy[..., 1:3]], -1)
