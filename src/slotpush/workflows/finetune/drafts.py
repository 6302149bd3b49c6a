"""A model that is still in torch, seen as the planner would see its bundle."""

from typing import Any

from slotpush.core.setup import Setup
from slotpush.export.graphs import graph_modules, in_torch
from slotpush.export.manifest import describe
from slotpush.planner.bundles import fetch_backbone, open_graph
from slotpush.planner.model import Model
from slotpush.world_model.model import WorldModel


def as_planners(model: WorldModel, about: dict[str, Any], setup: Setup) -> Model:
    manifest = describe(model, about)
    graphs = {name: in_torch(module) for name, module in graph_modules(model).items()}
    if model.config.backbone:
        graphs["backbone"] = open_graph(fetch_backbone(manifest))
    return Model(manifest, graphs, setup)
