from dataclasses import replace

import numpy as np
import pytest

from slotpush.core.setup import Setup
from slotpush.core.workspace import Workspace
from slotpush.sim.rendering.cameras import fixed_camera, random_camera

LENSES = [
    ("plumb_bob", (-0.3, 0.1, 0.002, -0.001, 0.0)),
    ("rational_polynomial", (0.5, -0.2, 0.001, 0.002, 0.05, 0.7, -0.1, 0.1)),
    ("equidistant", (-0.03, 0.02, -0.01, 0.002)),
]


def spot(centre, shape, width):
    rows, columns = np.indices(shape)
    light = 255 * np.exp(-((columns - centre[0]) ** 2 + (rows - centre[1]) ** 2) / (2 * width**2))
    return np.repeat(light.round().astype(np.uint8)[..., None], 3, axis=2)


@pytest.mark.parametrize("seed", range(6))
def test_a_point_at_the_objects_height_lands_on_its_place(seed):
    rng, workspace = np.random.default_rng(seed), Workspace(0.6, 0.6 if seed < 3 else 0.4)
    camera, (model, distortion) = random_camera(workspace, rng), LENSES[seed % 3]
    camera = replace(camera, intrinsics=replace(camera.intrinsics, model=model, distortion=distortion))
    setup, point = Setup(workspace, calibration=camera), 0.85 * workspace.corners[seed % 4]
    view = setup.top_down(spot(camera.to_pixels(point, setup.object_height), (480, 640), 2))[..., 0]
    centroid = (np.indices(view.shape) * view).sum(axis=(1, 2))[::-1] / view.sum()
    assert np.linalg.norm(workspace.to_points(centroid, view.shape) - point) < 0.0003


def test_a_rectified_image_passes_through():
    setup = Setup(calibration=fixed_camera(Workspace()))
    view = setup.top_down(spot((300, 200), (480, 640), 20))
    assert view.shape == (256, 256, 3) and np.array_equal(setup.top_down(view), view)


def test_a_fine_frame_is_averaged_and_not_sampled():
    camera = fixed_camera(Workspace())
    sizes = {key: 4 * getattr(camera.intrinsics, key) for key in ("width", "height", "fx", "fy", "cx", "cy")}
    stripes = np.zeros((1920, 2560, 3), np.uint8)
    stripes[:, ::2] = 200
    view = Setup(calibration=replace(camera, intrinsics=replace(camera.intrinsics, **sizes))).top_down(
        stripes
    )
    assert view.mean() == pytest.approx(100, abs=2) and view.std() < 10


def test_an_unseen_corner_takes_the_tables_colour():
    frame = np.full((480, 640, 3), 120, np.uint8)
    frame[-1] = 0
    view = Setup(Workspace(0.6, 0.68), calibration=fixed_camera(Workspace())).top_down(frame)
    assert (view[-1] == 120).all() and view.min() < 120
