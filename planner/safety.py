"""The checks that stand between a camera and a moving arm. Each raises a `Refusal`."""

import cv2
import numpy as np

from slotpush.core.setup import MAX_OBJECTS, KeepOut, Setup
from slotpush.planner.assignment import partners
from slotpush.planner.perception.scene import Scene
from slotpush.planner.plan import Code, Refusal

# Grey levels, of 255.
DARK = 28
BRIGHT = 228
CLIPPED = 252
FLAT = 4
MIN_CONTRAST = 30
MAX_CLIPPED = 0.8  # the share of the frame
# Shares of the frame that the encoder calls foreign. A forearm 10 cm into the workspace covers 2%.
OCCLUDED_ABOVE = 0.008
UNFAMILIAR_ABOVE = 0.45
# How unlike the goal's an object may look: when both outlines are sharp, and at most when they are not.
UNLIKE_RANGE = (0.16, 0.5)
SHARP = 0.11  # of `Scene.blur`
UNLIKE_PER_BLUR = 4.0
POOR_VIEW = 0.35  # the most that is put down to a view in which all objects look odd
AT_WORK = 0.15  # more, once the objects have matched
CROWDED = 0.3  # and more again for one that a neighbour may partly hide


def check_age(age: float | None, setup: Setup) -> None:
    if age is not None and not age <= setup.max_frame_age:
        raise Refusal(
            Code.STALE_FRAME,
            f"The frame is stale: {age:.2f} s old, over the limit of {setup.max_frame_age} s.",
        )


def check_exposure(image: np.ndarray) -> None:
    """`image` is top-down, so that only the workspace counts."""
    small = cv2.resize(image, (64, 64), interpolation=cv2.INTER_AREA).reshape(-1, 3).T.copy()
    low, high = small.min(1), small.max(1)
    if high.max() < DARK or high.max() - low.min() < FLAT:
        raise Refusal(Code.BLANK_FRAME, "The frame is blank. Check the camera, its lens and the light.")
    faded = low.min() > BRIGHT and (high - low).max() < MIN_CONTRAST
    if faded or (small.min(0) >= CLIPPED).mean() > MAX_CLIPPED:
        raise Refusal(Code.WASHED_OUT, "The frame is washed out. Lower the exposure or the light.")


def check_scene(scene: Scene) -> None:
    if scene.foreign > UNFAMILIAR_ABOVE:
        raise Refusal(
            Code.UNFAMILIAR_FRAME,
            f"The frame is unlike training: {scene.foreign:.0%} of it "
            "looks like neither a table nor an object.",
        )
    if scene.foreign > OCCLUDED_ABOVE:
        raise Refusal(Code.OCCLUDED, "An arm or a hand is over the workspace.")
    if not len(scene):
        raise Refusal(Code.EMPTY_TABLE, "The image shows an empty table: no objects were found in it.")
    if len(scene) > MAX_OBJECTS:
        raise Refusal(Code.TOO_MANY_OBJECTS, f"The image shows more than the limit of {MAX_OBJECTS} objects.")


def check_objects(scene: Scene, known: Scene, first: bool) -> np.ndarray:
    """Return each object's row in `known`, the goal's. `first` says that no frame has matched them yet."""
    if len(scene) != len(known):
        raise Refusal(
            Code.OBJECTS_DIFFER if first else Code.COUNT_CHANGED,
            f"The image shows {len(scene)} objects, but {'the goal has' if first else 'there were'} "
            f"{len(known)}.",
        )
    rows, unlike = partners(scene, known)
    blur = np.maximum(scene.blur, known.blur[rows])
    allowed = np.clip(UNLIKE_RANGE[0] + UNLIKE_PER_BLUR * (blur - SHARP), *UNLIKE_RANGE)
    if len(scene) > 2:
        allowed = np.maximum(allowed, min(2.5 * np.median(unlike), POOR_VIEW))
    allowed += AT_WORK * (not first) + CROWDED * scene.near.any(1)
    if (unlike > allowed).any():
        x, y, _ = scene.poses[(unlike - allowed).argmax()]
        raise Refusal(
            Code.OBJECTS_DIFFER,
            "The goal has other objects than the scene: "
            f"nothing in it looks like the one at ({x:.3f}, {y:.3f}).",
        )
    return rows


def check_push(push: np.ndarray, setup: Setup, keep_out: tuple[KeepOut, ...]) -> None:
    """The last word on a push. It repeats the search's veto on purpose, and shares none of its state."""
    if not np.isfinite(push).all():
        raise Refusal(Code.NON_FINITE, "The search gave a push that is not finite.")
    outside = setup.workspace.clearance(push.reshape(2, 2)).min() < 0
    if outside or any(region.crossed(push[:2], push[2:], setup.pusher.radius) for region in keep_out):
        raise Refusal(Code.UNSAFE_PUSH, "The chosen push leaves the workspace or enters a keep-out region.")
