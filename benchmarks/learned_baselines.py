"""Bundles with a pipeline's encoder and another transition, for `slotpush evaluate --bundle`.

python -m benchmarks.learned_baselines one-vector --run runs/cpu --out runs/one-vector

`one-vector` and `no-attention` train on the run's own slots and pushes, with the `cpu` preset's schedule.
`shuffled` trains nothing: it permutes the entries of each of the transition's weights, in any bundle.
"""

import shutil
from pathlib import Path
from typing import Literal

import torch
import tyro
from torch import Tensor, nn
from torch.nn import functional as F

from slotpush.core.encoding.slot_layout import PRESENT, SIZE, SlotLayout
from slotpush.core.formats.files import read_json, sha256, write_json, written_aside
from slotpush.export.graphs import write_graph
from slotpush.planner.bundles import SHIPPED
from slotpush.workflows.presets import PRESETS
from slotpush.world_model import push_frame
from slotpush.world_model.data.slot_cache import SlotStream
from slotpush.world_model.dynamics import NEIGHBOURS, DynamicsConfig, Prediction, PushDynamics
from slotpush.world_model.encoder.slot_state import harmonics, turned
from slotpush.world_model.layers import mlp
from slotpush.world_model.model import MODEL_FILE, WorldModel
from slotpush.world_model.training.dynamics import train_dynamics

UNIT = 0.05  # m
ORDERS = 5
LATENT = 256


class NoAttention(PushDynamics):
    """Every slot gets the whole action."""

    def change(self, view: push_frame.View, binding: Tensor, present: Tensor, codes: Tensor) -> Tensor:
        return super().change(view, torch.ones_like(binding), present, codes)


class OneVector(PushDynamics):
    """The scene near a stroke is one vector, and one network maps it and the push to every motion.

    To its advantage, it gets only the nearest objects, nearest first, with the origin at the stroke's start.
    """

    def __init__(self, config: DynamicsConfig, layout: SlotLayout, library_size: int) -> None:
        super().__init__(config, layout, library_size)
        inputs = NEIGHBOURS * (4 + 2 * layout.rings * ORDERS) + 3
        self.transition: nn.Module = mlp(inputs, LATENT, LATENT, LATENT, NEIGHBOURS * 5 + 1)

    def among(self, slots: Tensor, pushes: Tensor, radius: Tensor, codes: Tensor | None = None) -> Prediction:
        count = slots.shape[1]
        slots = F.pad(slots, (0, 0, 0, NEIGHBOURS))[:, :NEIGHBOURS]
        present = slots[..., PRESENT, None]
        shape = 3 * turned(harmonics(slots, self.layout)[..., :ORDERS], slots[..., 2]).flatten(2)
        place = (slots[..., :2] - pushes[:, None, :2]) / UNIT
        scene = torch.cat([place, present, slots[..., SIZE, None] / UNIT, shape], 2) * present
        action = torch.cat([pushes[:, 2:] - pushes[:, :2], 5 * radius[:, None]], 1) / UNIT
        out = self.transition(torch.cat([scene.flatten(1), action], 1))
        rows = out[:, :-1].unflatten(1, (NEIGHBOURS, 5))
        motion = rows[..., :3] * rows.new_tensor([0.02, 0.02, 0.3]) * present
        error = 0.02 * F.softplus(rows[..., 3] - 2) * present[..., 0]
        logits = torch.cat([rows[:, :count, 4], out[:, -1:]], 1)
        length = push_frame.stroke(pushes)[1]
        return Prediction(motion[:, :count], error[:, :count], logits.log_softmax(1), length)


def main(
    kind: Literal["one-vector", "no-attention", "shuffled"],
    /,
    out: Path,
    run: Path | None = None,
    seed: int = 0,
) -> None:
    """`run` is a finished `slotpush pipeline --preset cpu`. `shuffled` defaults to the shipped bundle."""
    assert run or kind == "shuffled", f"{kind} needs --run."
    bundle = SHIPPED["compact"] if run is None else run / "bundle"
    model, about = WorldModel.load(bundle)
    config, dynamics = model.config, model.dynamics
    torch.manual_seed(seed)
    if kind == "shuffled":
        for weight in dynamics.transition.parameters():
            weight.data = weight.data.flatten()[torch.randperm(weight.numel())].view_as(weight)
    else:
        build = OneVector if kind == "one-vector" else NoAttention
        dynamics = build(config.dynamics, config.layout, config.library_size)
        stream = SlotStream(sorted((run / "cache").glob("*.safetensors")), seed, torch.device("cpu"))
        names, schedule = [entry["name"] for entry in about["library"]], PRESETS["cpu"].rounds[0].dynamics
        train_dynamics(dynamics, stream, names, schedule, out.with_name(f"{out.name}-training"), seed)
    with written_aside(out) as folder:
        shutil.copytree(bundle, folder, ignore=shutil.ignore_patterns(MODEL_FILE))
        manifest = read_json(folder / "manifest.json")
        write_graph(dynamics, manifest["graphs"]["transition"], folder / "transition.onnx")
        manifest["sha256"] = {path.name: sha256(path) for path in folder.glob("*.onnx")}
        write_json(folder / "manifest.json", manifest)


if __name__ == "__main__":
    tyro.cli(main)
