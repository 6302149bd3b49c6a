"""Top-down images of the workspace."""

import numpy as np
import pybullet
from numpy.typing import NDArray

from slotpush.core.camera.rectification import IMAGE_SIZE
from slotpush.sim.physics import TABLE_COLOR, Physics
from slotpush.sim.rendering.fixtures import painted

CAMERA_HEIGHT = 100.0  # m; from this far, parallax is under 0.2 mm

Picture = tuple[NDArray[np.uint8], NDArray[np.uint8]]


def capture(
    physics: Physics, shape: tuple[int, int], view: object, projection: object, **light: object
) -> Picture:
    """RGB (H, W, 3) and labels (H, W), where object i is i + 1 and all else is 0."""
    height, width = shape
    _, _, rgba, _, bodies = physics.bullet.getCameraImage(
        width, height, view, projection, renderer=pybullet.ER_TINY_RENDERER, **light
    )
    # A pybullet built without numpy returns flat tuples.
    image = np.asarray(rgba, np.uint8).reshape(height, width, 4)[..., :3]
    numbers = np.zeros(max(physics.bodies, default=0) + 2, np.uint8)
    numbers[physics.bodies] = np.arange(1, len(physics.bodies) + 1)
    return image, numbers[np.asarray(bodies).reshape(shape).clip(-1, len(numbers) - 1)]


def render_top_down(physics: Physics, resolution: int = IMAGE_SIZE) -> Picture:
    workspace = physics.workspace
    shape = workspace.image_shape(resolution)
    # The renderer samples a pixel at its lower left corner, so aim half a pixel up and to the right.
    x, y = workspace.width / shape[1] / 2, workspace.height / shape[0] / 2
    view = pybullet.computeViewMatrix((x, y, CAMERA_HEIGHT), (x, y, 0), (0, 1, 0))
    near, far = CAMERA_HEIGHT - 0.5, CAMERA_HEIGHT + 0.5
    right, top = workspace.half * near / CAMERA_HEIGHT
    projection = pybullet.computeProjectionMatrix(-right, right, -top, top, near, far)
    rendered, labels = capture(
        physics,
        shape,
        view,
        projection,
        lightDirection=(0, 0, 1),
        lightAmbientCoeff=0.6,
        lightDiffuseCoeff=0.4,
        lightSpecularCoeff=0.0,
    )
    image = np.tile(np.array(TABLE_COLOR, np.uint8), (*shape, 1))
    image, solid = painted(image, physics.walls, workspace, None), labels.nonzero()
    image[solid] = rendered[solid]
    return image, labels
