"""Pictures of what the planner saw and chose."""

import cv2
import numpy as np

from slotpush.core.geometry import place
from slotpush.core.setup import Setup
from slotpush.planner.perception.scene import Scene

INK = (30, 30, 30)
PAPER = (250, 250, 250)
SLOT_COLORS = np.array(
    [
        (230, 159, 0),
        (86, 180, 233),
        (0, 158, 115),
        (240, 228, 66),
        (0, 114, 178),
        (213, 94, 0),
        (204, 121, 167),
        (255, 255, 255),
        (140, 110, 255),
        (150, 220, 120),
    ]
)
CAPTION_HEIGHT = 24
_SHIFT = 4  # bits of sub-pixel precision in OpenCV's drawing


def _pixels(points: np.ndarray, image: np.ndarray, setup: Setup) -> list[list[int]]:
    return (setup.workspace.to_pixels(points, image.shape) * 2**_SHIFT).round().astype(int).tolist()


def with_push(image: np.ndarray, push: object, setup: Setup) -> np.ndarray:
    """A copy of a top-down image with the keep-out regions, and the stroke if there is one."""
    image = image.copy()
    for region in setup.keep_out:
        cv2.polylines(
            image, [np.array(_pixels(region.corners, image, setup))], True, (200, 0, 0), 1, shift=_SHIFT
        )
    if push is not None:
        start, end = _pixels(np.asarray(push, float).reshape(2, 2), image, setup)
        radius = round(setup.pusher.radius / setup.workspace.width * image.shape[1] * 2**_SHIFT)
        tip = min(0.5, 7 * 2**_SHIFT / max(float(np.linalg.norm(np.subtract(end, start))), 1))
        for color, width in ((PAPER, 3), (INK, 1)):
            cv2.circle(image, start, radius, color, width, cv2.LINE_AA, _SHIFT)
            cv2.arrowedLine(image, start, end, color, width, cv2.LINE_AA, _SHIFT, tip)
    return image


def with_prediction(image: np.ndarray, scene: Scene, predicted: np.ndarray, setup: Setup) -> np.ndarray:
    """A copy with the predicted outline of each object that is expected to move."""
    image = image.copy()
    now, after = place(scene.outlines, scene.poses), place(scene.outlines, predicted)
    for point in _pixels(after[np.abs(after - now).max((1, 2)) > 0.001].reshape(-1, 2), image, setup):
        cv2.circle(image, point, 2**_SHIFT // 2, INK, -1, cv2.LINE_AA, _SHIFT)
    return image


def slot_picture(scene: Scene, shape: tuple[int, ...], setup: Setup, span: float) -> np.ndarray:
    """Each slot's mask in a colour of its own. The masks cover a square `span` metres wide."""
    assert scene.masks is not None
    # Slots have no order. Sorting by colour and size keeps an object's shade from frame to frame.
    order = np.lexsort(np.round(scene.slots[:, 4:8] * (500, 4, 4, 4)).T)
    square = scene.masks[order].transpose(1, 2, 0) @ SLOT_COLORS[np.arange(len(scene)) % len(SLOT_COLORS)]
    side = round(shape[1] * span / setup.workspace.width)
    square = cv2.resize(square.clip(0, 255).astype(np.uint8), (side, side))
    top, left = (side - shape[0]) // 2, (side - shape[1]) // 2
    return square[top : top + shape[0], left : left + shape[1]]


def captioned(image: np.ndarray, text: str) -> np.ndarray:
    image = cv2.copyMakeBorder(image, CAPTION_HEIGHT, 2, 2, 2, cv2.BORDER_CONSTANT, value=PAPER)
    cv2.putText(image, text, (4, CAPTION_HEIGHT - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.45, INK, 1, cv2.LINE_AA)
    return image
