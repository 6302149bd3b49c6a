"""Name what is seen. A name also fixes an object's zero yaw."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from slotpush.core.encoding.inputs import View
from slotpush.core.encoding.slot_layout import COLOR, SlotLayout
from slotpush.core.geometry import wrap_angle
from slotpush.planner.perception.alignment import align, strengths, symmetry_order
from slotpush.planner.perception.detection import Detection, evenly
from slotpush.planner.perception.scene import Scene, SeenObject
from slotpush.planner.perception.segments import Encoder, Segments

NAMING_CONFIDENCE = 0.5
NAMING_MISMATCH = 0.2  # an outline farther than this from the library's is a stranger, whatever the keys say
# For a user's library, whose colours are nominal and so count for less than two looks at one object do.
COLOR_WEIGHT = 0.45
STRANGER_ABOVE = 0.27
AMBIGUOUS_WITHIN = 0.015
OUTLINE_STEP = 0.0038  # m, at most, between the points of a SeenObject's outline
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

    def __init__(self, names: list[str], templates: np.ndarray) -> None:
        self.names, self._templates = names, templates

    def __call__(self, scene: Scene) -> list[Identity]:
        logits = scene.each("identity").reshape(-1, len(self.names))
        ids, total = logits.argmax(1), np.logaddexp(np.logaddexp.reduce(logits, axis=1), 0)
        yaws, mismatch = align(self._templates[ids], scene.spectra)
        named = (np.exp(logits.max(1) - total) > NAMING_CONFIDENCE) & (mismatch < NAMING_MISMATCH)
        return [
            Identity((self.names[i],), float(yaws[k]), self._templates[i]) if named[k] else Identity()
            for k, i in enumerate(ids)
        ]


class LibraryIdentifier:
    """Names the objects of a library file by outline and colour. It needs no training."""

    def __init__(self, library: Path, encoder: Encoder, layout: SlotLayout) -> None:
        from slotpush.core.library import read_outlines

        entries = read_outlines(library)
        self.names, self._heights = [entry.name for entry in entries], [entry.height for entry in entries]
        drawn = []
        for entry in entries:
            found, visible = as_seen(encoder, [entry.outline, *entry.holes])
            if not visible:
                warnings.warn(
                    f"{library}: {entry.name} may be too small, thin or large for the model to see.",
                    stacklevel=2,
                )
            found.slot[COLOR] = np.divide(entry.color, 255)
            drawn.append(replace(found, descriptor=None))
        self.known = Scene(tuple(drawn), layout)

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


def as_seen(encoder: Encoder, rings: list[np.ndarray]) -> tuple[Detection, bool]:
    """What the encoder makes of a drawing, so that its corners are rounded alike; and whether it finds it."""
    canvas = encoder.canvas_about(float(np.linalg.norm(rings[0], axis=1).max()))
    fine = canvas.scaled(4)
    corners = [(fine.to_pixels(ring) * 16).round().astype(np.int32) for ring in rings]
    ink = cv2.fillPoly(np.zeros(fine.shape, np.float32), corners, (1,), shift=4)
    cv2.polylines(ink, corners, True, (0.5,), shift=4)  # the edge's own pixels are half outside
    ink, drawn = (
        cv2.resize(ink, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for scale in (1 / 4, 1 / 8)
    )
    view = View((_PAPER + ink[..., None] * np.subtract(_INK, _PAPER)).astype(np.uint8), canvas)
    [found] = encoder.describe(Segments(view, [drawn], 0 * drawn, 0 * drawn, 0 * drawn + 0.02), [drawn])
    return found, found.is_object


def describe(scene: Scene, identities: list[Identity]) -> list[SeenObject]:
    longest = max(
        (cv2.arcLength(found.outline.astype(np.float32), True) for found in scene.objects), default=0
    )
    seen = []
    for found, identity, order, radius in zip(
        scene.objects, identities, scene.symmetry, scene.radii, strict=True
    ):
        # A library's outline shows a symmetry that one look may blur.
        symmetry = int(order if identity.template is None else symmetry_order(strengths(identity.template)))
        (x, y), yaw = found.slot[:2].tolist(), float(wrap_angle(identity.yaw, symmetry)) + 0.0
        red, green, blue = (255 * found.slot[COLOR]).round().astype(int).tolist()
        outline = evenly(found.outline, int(longest / OUTLINE_STEP) + 3) - (x, y)
        seen.append(
            SeenObject(
                identity.name,
                x,
                y,
                yaw,
                symmetry,
                float(radius),
                (red, green, blue),
                found.slot,
                found.height,
                outline,
                found,
            )
        )
    return seen
