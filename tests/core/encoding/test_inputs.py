import numpy as np
import pytest

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import PLANE_CHANNELS, View, Window
from slotpush.planner.perception.detection import prism

SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * 0.03 + (0.05, 0.02)


@pytest.mark.parametrize("eye", [(0, -0.5, 0.8), (0.4, 0.3, 0.7)])
def test_the_two_planes_of_a_glimpse_overlap_on_the_footprint_alone(eye):
    canvas = Canvas((320, 320), 0.002, eye=eye)
    mask = prism(SQUARE, 0.1, canvas.scaled(0.5)).astype(np.float32)
    window = Window.guessed(mask, 0.1, canvas.scaled(0.5))
    assert (window.x, window.y) == pytest.approx((0.05, 0.02), abs=0.004)
    glimpse = window.glimpse(View(np.zeros((320, 320, 3), np.uint8), canvas), mask, 0 * mask)
    both, footprint = (
        np.minimum(glimpse[3], glimpse[PLANE_CHANNELS + 3]) > 0.5,
        prism(SQUARE, 0, window.canvas),
    )
    assert (both & footprint).sum() > 0.8 * (both | footprint).sum()
    # The object leans upwards, whichever side the camera is on.
    assert glimpse[3, 0].any() and not glimpse[3, -1].any()


def test_the_lean_is_given_along_the_pictures_own_axes():
    canvas = Canvas((64, 64), 0.002, turn=np.pi / 2, eye=(0.5, 0, 1))
    geometry = View(np.zeros((64, 64, 3), np.uint8), canvas).geometry()
    np.testing.assert_allclose(geometry.mean((1, 2)), (0, 0.5, 1, 0, 0), atol=1e-5)
