import numpy as np
import pytest

from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.encoding.inputs import SIDE
from slotpush.core.setup import Setup, Workspace
from slotpush.sim.rendering.cameras import aim


@pytest.mark.parametrize("side", [0.3, 0.6, 1.5])
@pytest.mark.parametrize(("tilt", "azimuth"), [(0, 0), (30, 2), (65, -0.8)])
def test_the_canvas_holds_any_workspace_in_a_bounded_number_of_pixels(planner, side, tilt, azimuth):
    camera = Calibration(
        Intrinsics(640, 480, 500, 500, 319.5, 239.5), aim(np.radians(tilt), azimuth, 1.7 * side)
    )
    setup = Setup(Workspace(side, side), calibration=camera)
    canvas = planner.model.on(setup).encoder.canvas
    pixels = canvas.to_pixels(setup.workspace.corners)
    assert max(canvas.shape) <= SIDE and (pixels > 0).all() and (pixels < canvas.shape[::-1]).all()
    base, top = (canvas.to_pixels(np.array(canvas.centre), height) for height in (0, 0.05))
    assert abs(top[0] - base[0]) <= 0.1 * (base[1] - top[1]) + 0.01
