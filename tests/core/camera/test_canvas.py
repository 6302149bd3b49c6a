import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slotpush.core.camera.canvas import Canvas

places = st.tuples(st.floats(-0.5, 0.5), st.floats(-0.5, 0.5))


@given(places, places, places, st.floats(-4, 4), st.floats(0, 0.2))
def test_points_and_pixels_round_trip_at_any_height_and_scale(point, centre, below, turn, height):
    canvas = Canvas((96, 160), 0.002, centre, turn, 0.027, (*below, 0.8))
    pixel = canvas.to_pixels(np.array(point), height)
    np.testing.assert_allclose(canvas.to_points(pixel, height), point, atol=1e-9)
    np.testing.assert_allclose(
        canvas.scaled(0.5).to_pixels(np.array(point), height), (pixel - 0.5) / 2, atol=1e-6
    )


def test_a_high_point_appears_farther_from_the_camera():
    canvas = Canvas((101, 101), 0.01, eye=(0, -1, 1))
    np.testing.assert_allclose(canvas.to_pixels(np.zeros(2), 0.2), (50, 25))
    np.testing.assert_allclose(canvas.lean(np.zeros(2)), (0, 1))


@pytest.mark.parametrize("seed", range(8))
def test_a_facing_canvas_is_a_pinhole_view_of_its_centre(seed):
    rng = np.random.default_rng(seed)
    eye, centre = (*rng.uniform(-0.8, 0.8, 2), rng.uniform(0.5, 1)), tuple(rng.uniform(-0.1, 0.1, 2))
    canvas = Canvas((100, 120), 0.002, centre, rng.uniform(-3, 3), 0.0, eye, facing=True)
    points, heights = rng.uniform(-0.2, 0.2, (9, 2)), rng.uniform(0, 0.3, 9)
    np.testing.assert_allclose(
        canvas.to_points(canvas.to_pixels(points, heights), heights), points, atol=1e-9
    )
    np.testing.assert_allclose(canvas.to_pixels(np.array(centre)), (59.5, 49.5), atol=1e-9)
    step = np.append(centre, 0) + 0.002 * canvas.axes[0]
    np.testing.assert_allclose(canvas.to_pixels(step[:2], step[2]), (60.5, 49.5), atol=1e-9)


@pytest.mark.parametrize("eye", [None, (0.1, -0.6, 0.8)])
def test_the_places_of_flagged_pixels_appear_at_those_pixels(eye):
    canvas, heights = Canvas((12, 20), 0.01, turn=0.3, eye=eye), np.array([[0], [0.1]])
    flags = np.random.default_rng(0).random(canvas.shape) < 0.3
    pixels = canvas.to_pixels(canvas.places(flags, heights), heights)
    np.testing.assert_allclose(pixels, [canvas.pixels[flags]] * 2, atol=1e-6)
