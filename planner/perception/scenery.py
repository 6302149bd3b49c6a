"""What two pictures show alike has not moved, and may be no more than a mark on the table."""

from functools import lru_cache

import cv2
import numpy as np

from slotpush.planner.perception.detection import Detection
from slotpush.planner.perception.scene import Scene
from slotpush.planner.perception.segments import Segments, grown

ALIKE = 15  # grey levels
NOISE = (2.5, 3.0)  # the grey levels by which a good camera's frames differ; and the most times that
LEAST_BARE = 0.15  # of a thing's pixels
SHADOW = (-0.9, 0.12)  # the log of how dark one is at most; and how uneven


def is_scenery(thing: Detection, scene: Scene, other: Scene, shadows: bool = True) -> bool:
    """It looks as that place does in the other picture, wherever no object stands on it there.

    With `shadows`, it may also look as a shadow on that place does.
    """
    now, then = scene.segments, other.segments
    if now is None or then is None or now.canvas != then.canvas:
        return False
    whole, (darkest, uneven) = thing.mask > 0.5 * thing.mask.max(), SHADOW
    own = whole & ~grown(sum((old.mask for old in other.objects), 0 * thing.mask) > 0.3, 2)
    if own.sum() <= LEAST_BARE * whole.sum():
        return False
    ratios = np.log((now.view.image[::2, ::2][own] + 20.0) / (then.view.image[::2, ::2][own] + 20.0))
    shade = np.median(ratios)
    shadow = darkest < shade < 0 and np.quantile(np.abs(ratios - shade), 0.8) < uneven and not thing.measured
    return bool((shadows and shadow) or np.quantile(change(now, then)[own], 0.9) <= ALIKE)


@lru_cache(maxsize=2)
def change(now: Segments, then: Segments) -> np.ndarray:
    """Grey levels, at the segmenter's pixels. A noisy camera's count for less."""
    halved = (
        cv2.resize(s.view.image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for s in (now, then)
    )
    levels = np.maximum.reduce(cv2.split(cv2.absdiff(*halved)))
    return np.asarray(levels / np.float32(np.clip(np.median(levels[::4, ::4]) / NOISE[0], 1, NOISE[1])))
