"""A bundle, run by onnxruntime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike

from slotpush.core.camera.images import to_square
from slotpush.core.encoding.slot_layout import POSE, SIZE, SlotLayout
from slotpush.core.errors import SlotpushError, require
from slotpush.core.formats.files import check_stamp, read_json, sha256
from slotpush.core.setup import Setup

SHIPPED_BUNDLE = Path(__file__).with_name("bundle")
_GRAPHS = ("encoder.onnx", "state.onnx", "transition.onnx")


def read_manifest(bundle: Path) -> dict[str, Any]:
    """A bundle's manifest, once its graphs are known to be whole."""
    path = bundle / "manifest.json"
    require(
        path.is_file(),
        f"{bundle} is not a bundle: it has no manifest.json. Give a folder from `slotpush export`.",
    )
    manifest = read_json(path)
    check_stamp(manifest, "bundle", path)
    hashes = manifest.get("sha256")
    for name in _GRAPHS:
        damaged = f"The bundle {bundle} is damaged: {name}"
        require((bundle / name).is_file(), f"{damaged} is missing. Export or copy it again.")
        whole = isinstance(hashes, dict) and hashes.get(name) == sha256(bundle / name)
        require(whole, f"{damaged} does not match its hash in the manifest. Export or copy it again.")
    return manifest


class Model:
    """The world model. A slot is a float32 vector that starts with x, y and turn; see docs/formats.md."""

    def __init__(
        self, bundle: Path, setup: Setup, providers: Sequence[str] | None = None, threads: int = 1
    ) -> None:
        self.manifest, self.setup = read_manifest(bundle), setup
        try:
            self.layout = SlotLayout(**self.manifest["slot"]["layout"])
            self.ranges = self.manifest["trained_ranges"]
            self.names = [entry["name"] for entry in self.manifest["library"]]
            templates = np.zeros((len(self.names), self.layout.size), np.float32)
            templates[:, self.layout.harmonics] = [entry["harmonics"] for entry in self.manifest["library"]]
            self.templates = self.layout.spectra(templates)
            span = float(self.manifest["image"]["span"])
        except (KeyError, TypeError, ValueError) as error:
            raise SlotpushError(
                f"The bundle {bundle} is damaged: its manifest has a bad field ({error})."
            ) from error
        # A smaller table is padded to the trained square. A larger one is shrunk to it, and scaled back.
        self.span = max(span, setup.workspace.width, setup.workspace.height)
        self._scale = np.ones(self.layout.size, np.float32)
        self._scale[[0, 1, SIZE]] = self._scale[self.layout.outline] = self.span / span
        self._encoder, self._state, self._transition = (
            _session(bundle / name, providers, threads) for name in _GRAPHS
        )

    def encode(self, image: np.ndarray) -> np.ndarray:
        """An image (H, W, 3) -> slots (K, D); or a batch (B, H, W, 3) -> (B, K, D), padded with zeros."""
        if isinstance(image, np.ndarray) and image.ndim == 4:
            require(len(image), "The batch holds no images.")
            return self.perceive([self.square(self.setup.top_down(frame)) for frame in image])[0]
        slots = self.perceive([self.square(self.setup.top_down(image))])[0][0]
        return slots[slots.any(1)]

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
            moving = (strokes[:, :2] != strokes[:, 2:]).any(1)  # the others have no heading
            flat[moving, :, POSE] = self.step(flat, strokes)[0][moving]
        return after

    def square(self, image: np.ndarray) -> np.ndarray:
        """A top-down image of the workspace -> the square that the encoder takes."""
        return to_square(image, self.setup.workspace, self.span)

    def perceive(self, squares: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The encoder's slots, identity logits, masks and foreign pixels, each batched."""
        slots, *others = self._encoder.run(None, {"image": np.stack(squares)})
        return [slots * self._scale, *others]

    def describe(self, square: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slots and identity logits of other masks (K, H, W) than the encoder's own."""
        slots, identity = self._state.run(
            None, {"image": square[None], "masks": masks[None].astype(np.float32)}
        )
        return slots[0] * self._scale, identity[0]

    def step(
        self, slots: np.ndarray, pushes: np.ndarray, pusher_radius: float | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Slots (B, K, D) and pushes (B, 4) -> the transition's poses, expected errors and attention."""
        radius = np.full(len(pushes), pusher_radius or self.setup.pusher.radius, np.float32)
        feed = {"slots": slots, "pushes": pushes.astype(np.float32), "pusher_radius": radius}
        poses, error, attention = self._transition.run(None, feed)
        return poses, error, attention


def _session(path: Path, providers: Sequence[str] | None, threads: int) -> onnxruntime.InferenceSession:
    wanted = [providers] if isinstance(providers, str) else list(providers or ["CPUExecutionProvider"])
    available = onnxruntime.get_available_providers()
    for provider in wanted:
        require(
            provider in available,
            f"onnxruntime has no {provider} here; it has {', '.join(available)}. An installed "
            "`onnxruntime` package can hide `onnxruntime-gpu`: keep only one.",
        )
    require(threads >= 1, f"threads must be at least 1, not {threads}.")
    options = onnxruntime.SessionOptions()
    # The default counts the machine's cores, and misbehaves when only some are allowed.
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(str(path), options, providers=wanted)
    missing = set(wanted) - set(session.get_providers())
    require(
        not missing, f"onnxruntime could not start {', '.join(missing)}. Check its drivers and libraries."
    )
    return session
