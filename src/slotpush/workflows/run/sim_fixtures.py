"""A setup's fixtures on the simulated table: boxes that stop objects and links, and that the camera sees."""

import cv2
import numpy as np
import pybullet

from slotpush.core.setup import Fixture, Setup
from slotpush.sim.physics import Physics

TOP_COLOR, SIDE_COLOR = (130, 135, 140), (95, 100, 105)


def build_fixtures(physics: Physics, setup: Setup) -> None:
    for fixture in setup.fixtures:
        low, high = np.r_[fixture.corners[0], 0], np.r_[fixture.corners[2], _height(fixture, setup)]
        box = physics.bullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=(high - low) / 2)
        body = physics.bullet.createMultiBody(0, box, basePosition=(high + low) / 2)
        physics.bullet.changeVisualShape(body, -1, rgbaColor=(0, 0, 0, 0))  # the table renders only objects


def with_fixtures(image: np.ndarray, setup: Setup) -> np.ndarray:
    """A copy of a frame with the fixtures painted over it."""
    image, camera = image.copy(), setup.calibration
    for fixture in setup.fixtures:
        foot, top = (
            camera.to_pixels(fixture.corners, z)
            if camera
            else setup.workspace.to_pixels(fixture.corners, image.shape)
            for z in (0, _height(fixture, setup))
        )
        for pixels, color in ((np.vstack([foot, top]), SIDE_COLOR), (top, TOP_COLOR)):
            if len(seen := pixels[np.isfinite(pixels).all(1)]):
                cv2.fillConvexPoly(image, cv2.convexHull(seen.round().astype(np.int32)), color)
    return image


def _height(fixture: Fixture, setup: Setup) -> float:
    return fixture.height or setup.object_height
