from dataclasses import replace

import cv2
import numpy as np
import pytest

from slotpush.planner.perception.camera_motion import common_shift


def test_masks_that_shift_are_a_moved_camera_but_masks_that_grow_to_one_side_are_not(planner, env):
    before = planner.goal_from_image(env.reset(seed=3)[0]["goal"]).scene
    shifted = before.of(replace(found, mask=np.roll(found.mask, 2, 1)) for found in before.objects)
    grown = before.of(
        replace(found, mask=cv2.dilate(found.mask, np.ones((1, 5), np.uint8), anchor=(4, 0)))
        for found in before.objects
    )
    assert common_shift(shifted, before) == pytest.approx(2 * before.segments.canvas.pitch)
    assert common_shift(grown, before) == 0
