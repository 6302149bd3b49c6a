"""The pose that a printed top shows. Among packed neighbours, rims are guesses, but a print is sharp."""

import cv2
import numpy as np

from slotpush.core.camera.canvas import Canvas
from slotpush.core.encoding.slot_layout import SIZE
from slotpush.planner.perception.detection import Detection, prism
from slotpush.planner.perception.segments import Segments, sampled

SIDE = 40  # pixels across a patch
SQUAT = 3.0  # in radii of gyration. A taller thing may show more wall than top, and a wall does not turn so
CONTRAST = 12.0  # the least deviation of a print's grey levels
ALIKE = 0.95  # the correlation of two views of one print


def printed_pose(
    found: Detection, now: Segments, wanted: Detection, then: Segments, place: np.ndarray
) -> np.ndarray | None:
    """The place near `place`, and the small turn, that lay an object's print on the goal's.

    None if it has no print, or if nothing so near does that.
    """
    if found.height > SQUAT * found.slot[SIZE]:
        return None
    pitch = 2 * float(np.linalg.norm(found.outline - found.slot[:2], axis=1).max()) / SIDE
    here, there = (Canvas((SIDE, SIDE), pitch, (float(x), float(y))) for x, y in (found.slot[:2], place))
    (ours, own), (theirs, _) = _top(found, now, here, found.height), _top(wanted, then, there, found.height)
    inside = cv2.erode((own & prism(found.outline, 0, here)).view(np.uint8), np.ones((3, 3), np.uint8))
    if inside.sum() < SIDE or ours[inside > 0].std() < CONTRAST:
        return None
    rounds = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4
    try:
        alike, warp = cv2.findTransformECC(
            theirs, ours, np.eye(2, 3, dtype=np.float32), cv2.MOTION_EUCLIDEAN, rounds, inside, 1
        )
    except cv2.error:  # which is how it says that it has found no fit
        return None
    centroid = cv2.invertAffineTransform(warp) @ np.append(here.to_pixels(found.slot[:2]), 1)
    return np.append(there.to_points(centroid), np.arcsin(warp[1, 0])) if alike > ALIKE else None


def _top(thing: Detection, segments: Segments, patch: Canvas, height: float) -> tuple[np.ndarray, np.ndarray]:
    """Grey levels on the plane of its top, and which of them are its own."""
    places = patch.to_points(patch.pixels)
    colors = sampled(segments.view.image, segments.view.canvas.to_pixels(places, height))
    return colors.mean(2, dtype=np.float32), sampled(
        thing.mask, segments.canvas.to_pixels(places, height)
    ) > 0.5
