"""Fixtures in a picture. They are plain boxes, so they are painted and not rendered."""

from collections.abc import Sequence

import cv2
import numpy as np

from slotpush.core.camera.calibration import Calibration
from slotpush.core.setup import Fixture, Workspace
from slotpush.sim.physics import WALL_HEIGHT

TOP_COLOR, SIDE_COLOR = (130, 135, 140), (95, 100, 105)


def painted(
    image: np.ndarray, fixtures: Sequence[Fixture], workspace: Workspace, camera: Calibration | None
) -> np.ndarray:
    """A copy of a camera's frame, or of a top-down image, with the fixtures over it."""
    image = image.copy()
    for fixture in fixtures:
        foot, top = (
            camera.to_pixels(fixture.corners, z)
            if camera
            else workspace.to_pixels(fixture.corners, image.shape)
            for z in (0, fixture.height or WALL_HEIGHT)
        )
        for pixels, color in ((np.vstack([foot, top]), SIDE_COLOR), (top, TOP_COLOR)):
            if len(seen := pixels[np.isfinite(pixels).all(1)]):
                cv2.fillConvexPoly(image, cv2.convexHull(seen.round().astype(np.int32)), color)
    return image
