"""A second look at twice the size. A 3 cm part spans six of the encoder's pixels, too few to tell its yaw."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from slotpush.planner.model import Model
from slotpush.planner.perception.mask_filter import SAME_SHARE, SMALL_FAINT_BELOW, bodies, solidity
from slotpush.planner.perception.scene import Scene

SMALL_RADIUS = 0.04  # of the square's width: 24 mm on the default table
NEW_BELOW = 0.6  # the share of a mask that lies on known ones, whose haze may have swept it in


def sharpen(model: Model, scene: Scene, skip: Sequence[int] = ()) -> Scene:
    """The scene with a closer look at each small object, except those in the rows `skip`."""
    small = [k for k in np.flatnonzero(scene.radii < SMALL_RADIUS * model.span) if k not in skip]
    if not small:
        return scene
    assert scene.masks is not None
    masks = scene.masks.copy()
    for k, found in zip(small, _around(model, scene, scene.poses[small, :2]), strict=True):
        for mask in found:
            if np.minimum(mask, scene.masks[k]).sum() > SAME_SHARE * max(mask.sum(), scene.masks[k].sum()):
                masks[k] = mask
    return scene.with_masks(model, masks)


def with_overlooked(model: Model, scene: Scene) -> Iterator[Scene]:
    """The scene plus each object that a closer look finds. A small one can pass for a neighbour's shadow."""
    assert scene.masks is not None
    taken = scene.masks.sum(0)
    for found in _around(model, scene, scene.poses[:, :2]):
        for mask in found:
            if solidity(mask) > SMALL_FAINT_BELOW and np.minimum(mask, taken).sum() < NEW_BELOW * mask.sum():
                yield scene.with_masks(model, np.concatenate([scene.masks * (1 - mask), mask[None]]))


def _around(model: Model, scene: Scene, places: np.ndarray) -> Iterator[list[np.ndarray]]:
    """The masks that lie whole in a window about each place. Four windows make one image for the encoder."""
    assert scene.masks is not None and scene.image is not None
    side = scene.masks.shape[1]
    window = side // 4
    image = cv2.resize(scene.image, (4 * side,) * 2, interpolation=cv2.INTER_LINEAR)
    corners = (
        ((places * (1, -1) / model.span + 0.5) * side - window / 2).round().astype(int).clip(0, side - window)
    )
    tiles = [image[4 * y : 4 * (y + window), 4 * x : 4 * (x + window)] for x, y in corners]
    for first in range(0, len(tiles), 4):
        a, b, c, d = (tiles[min(first + i, len(tiles) - 1)] for i in range(4))
        masks = model.perceive([np.vstack([np.hstack([a, b]), np.hstack([c, d])])])[2][0]
        found = [body for mask in masks for body in bodies(mask)]
        halved = np.array(found, np.float32).reshape(-1, side // 2, 2, side // 2, 2).mean((2, 4))
        quarters = (
            halved.reshape(-1, 2, window, 2, window).transpose(1, 3, 0, 2, 4).reshape(4, -1, window, window)
        )
        for (x, y), parts in zip(corners[first : first + 4], quarters, strict=False):
            whole = parts[:, 1:-1, 1:-1].sum((1, 2)) > 0.98 * halved.sum((1, 2))
            yield list(np.pad(parts[whole], ((0, 0), (y, side - window - y), (x, side - window - x))))
