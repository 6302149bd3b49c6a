import numpy as np
import pytest

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.inputs import View
from slotpush.planner.perception.occlusion import rejoined


@pytest.mark.parametrize(
    ("hider_top", "right_color", "count"),
    [(10, (190, 40, 30), 2), (24, (190, 40, 30), 3), (10, (30, 90, 200), 3)],
    ids=["cut in two", "meet above it", "a red thing and a blue one"],
)
def test_slots_are_joined_behind_a_nearer_object_only_if_they_may_be_one(hider_top, right_color, count):
    left, right, hider = masks = np.zeros((3, 64, 64), np.float32)
    left[20:40, 10:32], right[20:40, 32:54], hider[hider_top:60, 26:38] = 1, 1, 1
    masks[:2] *= 1 - hider
    heights = (0.03 * (left + right) + 0.3 * hider).repeat(2, 0).repeat(2, 1)
    image = np.full((128, 128, 3), (200, 30, 30), np.uint8)
    image[:, 64:] = right_color
    view = View(image, Canvas((128, 128), 0.002, eye=(0, -1, 1)), heights)
    assert len(rejoined(list(masks), view)) == count
