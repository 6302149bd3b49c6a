import cv2
import numpy as np
import pytest

from slotpush.planner.perception.detection import Detection, touch


@pytest.mark.parametrize("gap", [0, 1, 2])
def test_masks_touch_if_no_more_than_the_gap_lies_between_them(gap):
    rng, outcomes = np.random.default_rng(gap), set()
    for _ in range(300):
        masks = np.zeros((2, 20, 24), np.float32)
        for mask in masks:
            cv2.circle(mask, rng.integers(0, 20, 2).tolist(), int(rng.integers(1, 6)), 1)
        a, b = (Detection(np.zeros(5), np.zeros(0), np.zeros((0, 2)), mask, 0, 0, 1) for mask in masks)
        apart = np.abs(np.argwhere(a.mask)[:, None] - np.argwhere(b.mask)).max(2).min(0)
        assert touch(a, b, gap) == ((apart <= gap + 1).sum() > 1)
        outcomes.add(touch(a, b, gap))
    assert outcomes == {True, False}
