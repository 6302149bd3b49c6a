"""Name what is seen. A name also fixes an object's zero yaw, and perhaps its height."""

import warnings
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from slotpush.core.encoding.slot_layout import COLOR, SIZE
from slotpush.planner.model import Model
from slotpush.planner.perception.alignment import align
from slotpush.planner.perception.scene import Scene

NAMING_CONFIDENCE = 0.5
NAMING_MISMATCH = 0.2  # an outline farther than this from the library's is a stranger, whatever the keys say
# For a user's library, whose colours are nominal and so count for less than two looks at one object do.
COLOR_WEIGHT = 0.45
STRANGER_ABOVE = 0.27
AMBIGUOUS_WITHIN = 0.015
SEEN_SHARE = 0.7  # of a drawing, that the encoder must find
_DRAWING_SIDE = 1024  # pixels
_PAPER, _INK = (222, 214, 198), (48, 96, 208)


class Identity(NamedTuple):
    """`candidates` is empty for a stranger, and holds several names where the match is ambiguous."""

    candidates: tuple[str, ...] = ()
    yaw: float = 0.0
    template: np.ndarray | None = None  # the harmonics at a yaw of 0
    height: float = np.nan

    @property
    def name(self) -> str | None:
        return self.candidates[0] if len(self.candidates) == 1 else None


class Identifier(Protocol):
    names: list[str]

    def __call__(self, scene: Scene) -> list[Identity]: ...


class KeyIdentifier:
    """Names the objects that the bundle was trained on, through action attention's identity keys."""

    def __init__(self, model: Model) -> None:
        self.names, self._templates = model.names, model.templates

    def __call__(self, scene: Scene) -> list[Identity]:
        assert scene.identity is not None
        ids, total = scene.identity.argmax(1), np.logaddexp(np.logaddexp.reduce(scene.identity, axis=1), 0)
        yaws, mismatch = align(self._templates[ids], scene.spectra)
        named = (np.exp(scene.identity.max(1) - total) > NAMING_CONFIDENCE) & (mismatch < NAMING_MISMATCH)
        return [
            Identity((self.names[i],), float(yaws[k]), self._templates[i]) if named[k] else Identity()
            for k, i in enumerate(ids)
        ]


class LibraryIdentifier:
    """Names the objects of a library file by outline and colour. It needs no training."""

    def __init__(self, model: Model, library: Path) -> None:
        from slotpush.core.library import read_outlines

        entries = read_outlines(library)
        self.names, self._heights = [entry.name for entry in entries], [entry.height for entry in entries]
        slots = np.stack(
            [_as_seen(model, [entry.outline, *entry.holes], f"{library}: {entry.name}") for entry in entries]
        )
        slots[:, COLOR] = np.array([entry.color for entry in entries]) / 255
        slots[:, SIZE] *= [magnification(model, height) for height in self._heights]
        self.known = Scene(slots, model.layout)

    def __call__(self, scene: Scene) -> list[Identity]:
        yaws, unlike = self.known.compare(scene, COLOR_WEIGHT)
        identities = []
        for k, column in enumerate(unlike.T):
            best = column.argmin()
            close = tuple(self.names[i] for i in np.flatnonzero(column <= column[best] + AMBIGUOUS_WITHIN))
            if column[best] > STRANGER_ABOVE:
                identities.append(Identity())
            elif len(close) > 1:
                identities.append(Identity(close))
            else:
                yaw, template = float(yaws[best, k]), self.known.spectra[best]
                identities.append(Identity(close, yaw, template, self._heights[best]))
        return identities


def magnification(model: Model, height: float) -> float:
    """How much too large a top face at this height looks, and too far from the point below the camera."""
    setup = model.setup
    if setup.calibration is None:
        return 1.0
    eye = float(setup.calibration.camera_position[2])
    return (eye - setup.object_height) / max(eye - height, 0.01)


def _as_seen(model: Model, rings: list[np.ndarray], label: str) -> np.ndarray:
    """The slot that the encoder makes of a drawing, so that the template's corners are rounded alike."""
    workspace = model.setup.workspace
    image = np.full((*workspace.image_shape(_DRAWING_SIDE), 3), _PAPER, np.uint8)
    corners = [(workspace.to_pixels(ring, image.shape) * 16).round().astype(np.int32) for ring in rings]
    cv2.fillPoly(image, corners, _INK, shift=4)
    scene = Scene.see(model, image)
    assert scene.masks is not None and scene.image is not None
    mask = scene.masks.sum(0)
    red = cv2.resize(scene.image[..., 0], mask.shape, interpolation=cv2.INTER_AREA).astype(np.float32)
    drawn = (_PAPER[0] - red) / (_PAPER[0] - _INK[0])
    if mask.sum() <= SEEN_SHARE * drawn.sum():
        low, high = model.ranges["object_size"]
        warnings.warn(
            f"{label} may be too small, thin or large for the model to see. "
            f"It knows {low} to {high} m across.",
            stacklevel=2,
        )
        mask = drawn
    return model.describe(scene.image, mask[None])[0][0]
