"""Bundles with `compact`'s encoder and another transition, for `slotpush evaluate --bundle`.

python -m benchmarks.learned_baselines no-attention --histories runs/cpu/data/histories --out runs/plain

`attention` and `no-attention` train from nothing on the same histories, and differ in nothing else.
`shuffled` trains nothing: it permutes the entries of each of the transition's weights.
"""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
import tyro
from torch import Tensor

from slotpush.core.formats.files import read_json, sha256, write_json, written_aside
from slotpush.export.graphs import graph_modules, write_graph
from slotpush.planner.bundles import SHIPPED
from slotpush.workflows.presets import PRESETS
from slotpush.world_model.dynamics import PushDynamics, Stroke
from slotpush.world_model.model import WorldModel
from slotpush.world_model.physics_codes import PhysicsCodes
from slotpush.world_model.training.codes import fit_histories


class NoAttention(PushDynamics):
    """Every slot gets the whole action."""

    def change(self, stroke: Stroke, attention: Tensor, present: Tensor, codes: Tensor) -> Tensor:
        return super().change(stroke, torch.ones_like(attention), present, codes)


def main(
    kind: Literal["attention", "no-attention", "shuffled"],
    /,
    out: Path,
    histories: Path | None = None,
    steps: int = PRESETS["cpu"].codes.steps,
    seed: int = 0,
) -> None:
    """`histories` is a pipeline's `data/histories`."""
    assert histories or kind == "shuffled", f"{kind} needs --histories."
    bundle = SHIPPED["compact"]
    model = WorldModel.load(bundle)[0]
    config = model.config
    torch.manual_seed(seed)
    if kind == "shuffled":
        for weight in model.dynamics.transition.parameters():
            weight.data = weight.data.flatten()[torch.randperm(weight.numel())].view_as(weight)
    else:
        assert histories is not None
        build = NoAttention if kind == "no-attention" else PushDynamics
        model.dynamics = build(config.dynamics, config.layout, config.library_size)
        model.codes, schedule = PhysicsCodes(config.layout), replace(PRESETS["cpu"].codes, steps=steps)
        fit_histories(
            model, sorted(histories.glob("*.h5")), schedule, out.with_name(f"{out.name}-training"), seed
        )
    with written_aside(out) as folder:
        shutil.copytree(bundle, folder)
        manifest = read_json(folder / "manifest.json")
        for name in ("transition", "evidence", "recall"):
            write_graph(graph_modules(model)[name], manifest["graphs"][name], folder / f"{name}.onnx")
        manifest["sha256"] |= {path.name: sha256(path) for path in folder.glob("*.onnx")}
        write_json(folder / "manifest.json", manifest)


if __name__ == "__main__":
    tyro.cli(main)
