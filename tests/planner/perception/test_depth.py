import numpy as np
import pytest

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import View
from slotpush.planner.perception.depth import solid_points, stands_apart


def tall_thing_and_neighbour(height):
    """Seen from 45 degrees, a top that is 0.2 m high, and a patch at this height that adjoins it."""
    top, patch = np.zeros((2, 64, 64), np.float32)
    top[20:44, 20:44], patch[20:30, 44:48] = 1, 1
    heights = (0.2 * top + height * patch).repeat(2, 0).repeat(2, 1)
    return (
        View(np.zeros((128, 128, 3), np.uint8), Canvas((128, 128), 0.002, eye=(0, -1, 1)), heights),
        top,
        patch,
    )


@pytest.mark.parametrize(("height", "far_behind"), [(0.19, False), (0.05, True)])
def test_what_peeps_out_from_far_behind_is_no_part_of_an_object(height, far_behind):
    view, top, patch = tall_thing_and_neighbour(height)
    assert stands_apart(view, patch, top) == far_behind
    own, both = (solid_points(view, mask, 0 * top) for mask in (top, top + patch))
    assert (len(both) > len(own) + 100) != far_behind
    assert np.ptp(both[:, 1]) < np.ptp(own[:, 1]) + 0.02
