"""A model that is still in torch, seen as the planner would see its bundle."""

from typing import Any

import numpy as np

from slotpush.core.setup import Setup
from slotpush.core.tool import Tool
from slotpush.export.graphs import TransitionGraph, graph_modules, in_torch
from slotpush.export.manifest import describe
from slotpush.planner.bundles import fetch_backbone, open_graph
from slotpush.planner.model import Model
from slotpush.planner.rollout import Rollout
from slotpush.world_model.dynamics import STRIDES
from slotpush.world_model.model import WorldModel


def as_planners(model: WorldModel, about: dict[str, Any], setup: Setup) -> Model:
    manifest = describe(model, about)
    graphs = {name: in_torch(module) for name, module in graph_modules(model).items()}
    if model.config.backbone:
        graphs["backbone"] = open_graph(fetch_backbone(manifest))
    return Model(manifest, graphs, setup)


def step(model: WorldModel, radius: float, slots: np.ndarray, pushes: np.ndarray) -> np.ndarray:
    """Slots (B, K, D) and a rod's pushes (B, 4) -> poses (B, K, 3), with nothing known of the objects."""
    strides = STRIDES if model.config.dynamics.contacts else None
    rollout = Rollout(in_torch(TransitionGraph(model)), strides, Tool(radius))
    return rollout.of_slots(slots, model.config.layout, None, pushes).poses
