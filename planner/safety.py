"""The last word on a push. It repeats the search's vetoes on purpose, and shares none of their state."""

from collections.abc import Sequence

import cv2
import numpy as np

from slotpush.core.setup import KeepOut, Setup
from slotpush.planner.perception.scene import Scene
from slotpush.planner.plan import Code, Refusal

HEADROOM = 0.02  # m between the travelling tip and the tallest object
LANDING_ROOM = 0.0015  # m between the tip and all that is not known to be bare table


def check_age(age: float | None, setup: Setup) -> None:
    if age is not None and not age <= setup.max_frame_age:
        raise Refusal(
            Code.STALE_FRAME,
            f"The frame is stale: {age:.2f} s old, over the limit of {setup.max_frame_age} s.",
        )


def check_push(push: np.ndarray, scene: Scene, setup: Setup, keep_out: Sequence[KeepOut]) -> None:
    if not np.isfinite(push).all():
        raise Refusal(Code.NON_FINITE, "The search gave a push that is not finite.")
    outside = setup.workspace.clearance(push.reshape(2, 2)).min() < 0
    if outside or any(region.crossed(push[:2], push[2:], setup.pusher.radius) for region in keep_out):
        raise Refusal(Code.UNSAFE_PUSH, "The chosen push leaves the workspace or enters a keep-out region.")
    if not clear_to_land(push[:2], scene, setup):
        raise Refusal(Code.UNSAFE_PUSH, "The chosen push would come down where the table may not be bare.")
    for found in (*scene.objects, *scene.obstacles):
        room = -cv2.pointPolygonTest(found.outline.astype(np.float32), push[:2].tolist(), True)
        if room < setup.pusher.radius + setup.pusher.tip_error + found.error:
            raise Refusal(Code.UNSAFE_PUSH, "The chosen push would come down on an object.", found.mask > 0.5)


def travel_height(scene: Scene, setup: Setup) -> float:
    """The height at which the tip clears all that is on the table."""
    heights = [max(found.height, found.ceiling) for found in scene.objects if found.hidden]
    heights += [
        scene.hazards.ceiling if scene.hazards else 0,
        *(fixture.height for fixture in setup.fixtures),
    ]
    return max(setup.pusher.travel_height, max(heights) + HEADROOM)


def clear_to_land(starts: np.ndarray, scene: Scene, setup: Setup) -> np.ndarray:
    """Which of the places (..., 2) the look shows to be bare table, whatever the slots say."""
    if scene.hazards is None:
        return np.ones(starts.shape[:-1], bool)
    return scene.hazards.room(starts) >= setup.pusher.radius + setup.pusher.tip_error + LANDING_ROOM
