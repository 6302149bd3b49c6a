"""From a camera's frame to the objects on the table."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from slotpush.core.encoding.slot_layout import COLOR
from slotpush.core.geometry import wrap_angle
from slotpush.planner.assignment import DIFFERENT_ABOVE, misfit
from slotpush.planner.model import Model
from slotpush.planner.perception import zoom
from slotpush.planner.perception.alignment import strengths, symmetry_order
from slotpush.planner.perception.identity import (
    Identifier,
    Identity,
    KeyIdentifier,
    LibraryIdentifier,
    magnification,
)
from slotpush.planner.perception.mask_filter import agreed
from slotpush.planner.perception.merge_split import SURE_BELOW, find_clumps, join_parts, share_out
from slotpush.planner.perception.scene import Scene, SeenObject

DISPUTED = 0.03  # the share of the surest object pixels that a second look may disown


class Perceiver:
    def __init__(self, model: Model, library: Path | None) -> None:
        self.model = model
        self.identifier: Identifier = (
            KeyIdentifier(model) if library is None else LibraryIdentifier(model, library)
        )

    def see(self, image: np.ndarray, turns: int = 0, overhanging: bool = False) -> Scene:
        """`image` is top-down."""
        return self._refined(Scene.see(self.model, image, turns, overhanging))

    def study(self, image: np.ndarray, overhanging: bool = False) -> Scene:
        """For an image with nothing to check it against: what at least two of four looks agree on."""
        scenes = [Scene.see(self.model, image, turns, overhanging) for turns in range(4)]
        masks = agreed(np.concatenate([scene.masks for scene in scenes]))
        return self._refined(
            scenes[0].with_masks(self.model, np.stack(masks)) if masks else scenes[0].only([])
        )

    def _refined(self, scene: Scene) -> Scene:
        if isinstance(self.identifier, LibraryIdentifier):
            return zoom.sharpen(self.model, join_parts(self.model, scene, self.identifier.known))
        # A clump may yet prove to be one object, and a closer look at its halves would cut its waist.
        return zoom.sharpen(self.model, scene, [k for clump in find_clumps(scene) for k in clump])

    def second_looks(self, image: np.ndarray, first: Scene, known: Scene) -> Iterator[Scene]:
        """Other readings of an image in which the known objects were not found."""
        if len(first) < len(known):
            yield from zoom.with_overlooked(self.model, first)
            yield self.see(image, overhanging=True)
        yield first.without_doubtful(len(known))
        for turns in range(1, 4):
            scene = self.see(image, turns)
            # A look that merely misses a solid newcomer must not let the work go on.
            if len(scene) >= len(first) or _area(scene) > (1 - DISPUTED) * _area(first):
                yield scene

    def as_known(self, scene: Scene, known: Scene) -> Scene:
        """The scene, regrouped if that makes its slots more like the known objects."""
        worst = misfit(scene, known)
        mended = share_out(self.model, scene, known) if worst > SURE_BELOW else None
        if mended is None:
            return scene
        # A slot that was made to fit proves less than one that the encoder found.
        return mended if misfit(mended, known) < min(worst, DIFFERENT_ABOVE) else scene

    def without_parallax(self, scene: Scene, heights: ArrayLike) -> Scene:
        """Frames are rectified to one height. Move the objects that are known to have another."""
        calibration = self.model.setup.calibration
        if calibration is None:
            return scene
        below, slots = calibration.camera_position[:2], scene.slots.copy()
        for slot, height in zip(slots, np.asarray(heights, float), strict=True):
            if np.isfinite(height):
                scale = magnification(self.model, height)
                slot[:2] = below + (slot[:2] - below) / scale
                slot[scene.layout.outline] /= scale
        return replace(scene, slots=slots)


def _area(scene: Scene) -> float:
    assert scene.masks is not None
    return float(scene.masks[scene.masks > 0.9].sum())


def describe(scene: Scene, identities: list[Identity]) -> list[SeenObject]:
    # A library's outline shows a symmetry that one look may blur.
    orders = [
        seen if identity.template is None else symmetry_order(strengths(identity.template))
        for identity, seen in zip(identities, scene.symmetry, strict=True)
    ]
    return [
        SeenObject(
            identity.name,
            float(slot[0]),
            float(slot[1]),
            float(wrap_angle(identity.yaw, symmetry)) + 0.0,
            int(symmetry),
            float(radius),
            tuple((255 * slot[COLOR]).round().astype(int).tolist()),
            slot,
        )
        for slot, identity, symmetry, radius in zip(scene.slots, identities, orders, scene.radii, strict=True)
    ]
