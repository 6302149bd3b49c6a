"""The last word on a push. It repeats the search's vetoes on purpose, and shares none of their state."""

from collections.abc import Sequence

import numpy as np
import shapely

from slotpush.core.setup import KeepOut, Setup
from slotpush.planner.perception.detection import polygon
from slotpush.planner.perception.scene import Scene
from slotpush.planner.plan import Code, Refusal
from slotpush.planner.search.jamming import Jamming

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
    pusher = setup.pusher
    rods, landing = pusher.tool.rods(push), pusher.tool.outline(push)
    outside = setup.workspace.clearance(rods.reshape(-1, 2)).min() < 0
    if outside or any(region.crossed(rods[:, :2], rods[:, 2:], pusher.radius).any() for region in keep_out):
        raise Refusal(Code.UNSAFE_PUSH, "The chosen push leaves the workspace or enters a keep-out region.")
    if not clear_to_land(push, scene, setup):
        raise Refusal(Code.UNSAFE_PUSH, "The chosen push would come down where the table may not be bare.")
    for found in (*scene.objects, *scene.obstacles):
        if shapely.dwithin(landing, polygon(found.outline), pusher.tip_error + found.error):
            raise Refusal(Code.UNSAFE_PUSH, "The chosen push would come down on an object.", found.mask > 0.5)
    longest = Jamming(scene, pusher.tool, setup.walls).longest(scene.poses[None], push[None])[0]
    if np.linalg.norm(push[2:] - push[:2]) > longest + 1e-5:
        raise Refusal(Code.UNSAFE_PUSH, "The chosen push would press an object into a wall.")


def travel_height(scene: Scene, setup: Setup) -> float:
    """The height at which the tip clears all that is on the table."""
    heights = [max(found.height, found.ceiling) for found in scene.objects if found.hidden]
    heights += [
        scene.hazards.ceiling if scene.hazards else 0,
        *(fixture.height for fixture in setup.fixtures),
    ]
    return max(setup.pusher.travel_height, max(heights) + HEADROOM)


def clear_to_land(pushes: np.ndarray, scene: Scene, setup: Setup) -> np.ndarray:
    """Which of the pushes (..., 4) start where the look shows bare table, whatever the slots say."""
    if scene.hazards is None:
        return np.ones(pushes.shape[:-1], bool)
    room = scene.hazards.room(setup.pusher.tool.rods(pushes)[..., :2]).min(-1)
    return room >= setup.pusher.radius + setup.pusher.tip_error + LANDING_ROOM
