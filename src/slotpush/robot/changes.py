"""Whether two pictures show the same table, judged from their pixels and not by perception."""

import cv2
import numpy as np

SIDE = 160  # pixels along a thumbnail's longer side; each averages enough of a frame's to hide their noise
CHANGE_RANGE = (10.0, 50.0)  # grey levels: less is never a change, and more is never noise
DEVIATIONS = 7.0  # of the noise; no pixel of a still picture strays this far
GRAINY = 0.25  # the share of pixels that a sensor's noise changes, at the least


def thumbnail(top_down: np.ndarray) -> np.ndarray:
    scale = min(1.0, SIDE / max(top_down.shape))
    small = cv2.resize(top_down, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.blur(small.astype(np.float32), (2, 2))


def differ(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two thumbnails differ by more than noise, exposure and white balance explain."""
    if one.shape != other.shape:
        return True
    gain = np.median((one[::4, ::4] + 1) / (other[::4, ::4] + 1), axis=(0, 1)).clip(0.5, 2)
    gaps = np.abs(one - np.minimum(gain * other, 255))
    deviation = 1.48 * np.median(gaps[::3, ::3])
    return bool(gaps.max() > np.clip(DEVIATIONS * deviation, *CHANGE_RANGE))


def mostly_unequal(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two arrays of pixels are unequal all over, as noise makes them."""
    return one.shape == other.shape and bool((one[::4] != other[::4]).mean() > GRAINY)
