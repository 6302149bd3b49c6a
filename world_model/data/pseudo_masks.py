"""Masks from pixels alone, for training slots with no labels. They assume a background of one colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

CONTRAST = 24  # of 255, in any channel: less than this is the same colour
SPECK = 6  # pixels; a smaller region is noise


def pseudo_masks(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Label each region of one colour that stands out from the image's median colour, from 1 up."""
    background = np.median(image[::4, ::4].reshape(-1, 3), axis=0)
    solid = _differs(image, cv2.merge([np.full(image.shape[:2], c, np.uint8) for c in background]))
    core = solid.copy()
    core[1:] &= ~(solid[:-1] & _differs(image[1:], image[:-1]))
    core[:, 1:] &= ~(solid[:, :-1] & _differs(image[:, 1:], image[:, :-1]))
    _, regions, stats, _ = cv2.connectedComponentsWithStats(core.view(np.uint8), connectivity=4)
    keep = stats[:, cv2.CC_STAT_AREA] >= SPECK
    keep[0] = False
    labels = (np.minimum(keep.cumsum(), 255) * keep).astype(np.uint8)[regions]
    # The cut between two colours took a line of pixels from the lower or right-hand region.
    grown = cv2.dilate(labels, np.ones((2, 2), np.uint8), anchor=(0, 0))
    return np.where(solid & (labels == 0), grown, labels).astype(np.uint8)


def _differs(a: np.ndarray, b: np.ndarray) -> NDArray[np.bool_]:
    return cv2.inRange(cv2.absdiff(a, b), (0, 0, 0), (CONTRAST,) * 3) == 0
