"""A bundle's world model, on one table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slotpush.core.encoding.slot_layout import POSE, SIZE, SlotLayout
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.bundle import read_manifest
from slotpush.core.geometry import as_complex
from slotpush.core.setup import Setup
from slotpush.core.tool import Tool
from slotpush.planner.bundles import Graph, locate, open_graphs
from slotpush.planner.legacy.v1.encoder import FlatEncoder
from slotpush.planner.legacy.v2.encoder import LevelEncoder
from slotpush.planner.perception.encoder import SlotEncoder
from slotpush.planner.perception.segments import Encoder
from slotpush.planner.perception.views import Frame, rectify
from slotpush.planner.rollout import Outcome, Rollout


class Model:
    """The world model. A slot is a float32 vector that starts with x, y and turn; see docs/formats.md."""

    def __init__(self, manifest: dict[str, Any], graphs: Mapping[str, Graph], setup: Setup) -> None:
        self.manifest, self._graphs, self.setup = manifest, graphs, setup
        self.layout = SlotLayout(**manifest["slot"]["layout"])
        self.ranges = manifest["trained_ranges"]
        self.names = [entry["name"] for entry in manifest["library"]]
        templates = np.zeros((len(self.names), self.layout.size), np.float32)
        templates[:, self.layout.harmonics] = [entry["harmonics"] for entry in manifest["library"]]
        self.templates = self.layout.spectra(templates)
        self._strides = manifest.get("contacts", {}).get("strides")
        require(
            self._strides or not (setup.pusher.width or setup.walls),
            "This bundle knows neither a blade (`width`) nor walls (`contact`). Use `compact`, `everyday`, "
            "or one that this release has trained.",
        )
        self.has_codes = "codes" in manifest
        codes = manifest.get("codes", {"fade": 0, "evidence_shape": (), "size": 0})
        self.fade, self._code_size = codes["fade"], codes["size"]
        self.no_evidence = np.zeros(codes["evidence_shape"], np.float32)
        self.encoder: Encoder = (
            FlatEncoder(graphs, manifest, self.layout, setup)
            if manifest["version"] == 1
            else (LevelEncoder if manifest["version"] == 2 else SlotEncoder)(graphs, manifest, setup)
        )

    @classmethod
    def load(
        cls, bundle: Path | str | None, setup: Setup, providers: Sequence[str] | None = None, threads: int = 1
    ) -> "Model":
        manifest = read_manifest(folder := locate(bundle, setup))
        graphs = open_graphs(folder, manifest, providers, threads)
        try:
            return cls(manifest, graphs, setup)
        except (KeyError, TypeError, ValueError) as error:
            raise SlotpushError(
                f"The bundle {folder} is damaged: its manifest has a bad field ({error})."
            ) from error

    def on(self, setup: Setup) -> "Model":
        """The same model, on another table or through another camera."""
        return Model(self.manifest, self._graphs, setup)

    def encode(self, image: np.ndarray) -> np.ndarray:
        """An image (H, W, 3) -> slots (K, D); or a batch (B, H, W, 3) -> (B, K, D), padded with zeros."""
        if isinstance(image, np.ndarray) and image.ndim == 4:
            require(len(image), "The batch holds no images.")
            each = [self.encode(frame) for frame in image]
            return np.stack(
                [np.pad(slots, ((0, max(1, *map(len, each)) - len(slots)), (0, 0))) for slots in each]
            )
        segments = self.encoder.segment(rectify(Frame(image), self.setup, self.encoder.canvas))
        found = [
            d.slot
            for d in self.encoder.describe(segments, segments.masks)
            if d.is_object and self.setup.workspace.clearance(d.slot) > 0
        ]
        return np.array(found, np.float32).reshape(-1, self.layout.size)

    def predict(self, slots: np.ndarray, pushes: ArrayLike) -> np.ndarray:
        """The slots after each push. Slots (..., K, D) and pushes (..., 4) broadcast against each other."""
        slots, pushes = np.asarray(slots, np.float32), np.asarray(pushes, np.float32)
        fits = slots.ndim >= 2 and slots.shape[-1] == self.layout.size and pushes.shape[-1:] == (4,)
        require(
            fits,
            f"Give slots (..., K, {self.layout.size}) and pushes (..., 4), "
            f"not {slots.shape} and {pushes.shape}.",
        )
        batch = np.broadcast_shapes(slots.shape[:-2], pushes.shape[:-1])
        after = np.broadcast_to(slots, batch + slots.shape[-2:]).copy()
        if after.size:
            flat = after.reshape(-1, *slots.shape[-2:])
            strokes = np.broadcast_to(pushes, (*batch, 4)).reshape(-1, 4)
            flat[..., POSE] = self.step(flat, strokes).poses
        return after

    def step(
        self,
        slots: np.ndarray,
        pushes: np.ndarray,
        pusher_radius: float | None = None,
        codes: np.ndarray | None = None,
    ) -> Outcome:
        """Slots (B, K, D) and pushes (B, 4). A `pusher_radius` stands for that rod, on an open table."""
        return self.rollout(pusher_radius).of_slots(slots, self.layout, self.known(slots, codes), pushes)

    def rollout(self, pusher_radius: float | None = None) -> Rollout:
        given = (Tool(pusher_radius), ()) if pusher_radius else (self.setup.pusher.tool, self.setup.walls)
        return Rollout(self._graphs["transition"], self._strides, *given)

    def known(self, slots: np.ndarray, codes: np.ndarray | None) -> np.ndarray | None:
        """The codes that the transition takes: zeros if nothing is known, and none if it has no codes."""
        blank = np.zeros((*slots.shape[:-1], self._code_size), np.float32)
        return None if not self.has_codes else blank if codes is None else codes

    def centres_of_mass(self, slots: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Where the codes put them, as x + iy from each centroid."""
        about = self.manifest["codes"]["centre_of_mass"]
        return as_complex(codes[:, about["fields"]]) * slots[:, SIZE] * np.float32(about["unit_in_sizes"])

    def evidence(
        self, slot: np.ndarray, push: np.ndarray, pusher_radius: float, motions: np.ndarray
    ) -> list[np.ndarray]:
        """For each of a lone slot's motions (B, 3): what it shows, and the chance that the push caused it."""
        given = (np.array([value] * len(motions), np.float32) for value in (slot[0], push, pusher_radius))
        return self._graphs["evidence"](*given, motions.astype(np.float32))

    def recall(
        self, slots: np.ndarray, keys: np.ndarray, evidence: Sequence[np.ndarray], turns: np.ndarray
    ) -> list[np.ndarray]:
        """The matrix (K, N) that binds a memory's rows to slots; and each slot's evidence and code."""
        return self._graphs["recall"](slots, keys, np.array(evidence, np.float32), turns.astype(np.float32))
