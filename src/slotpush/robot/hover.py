"""Take the tip over the workspace's corners, so that a person can check the calibration."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

import numpy as np

from slotpush.core.setup import Setup
from slotpush.planner.waypoints import Waypoint, through

# The tip creeps onto each corner, which leaves a person five seconds to judge it or to stop it.
HOVER_LENGTH = 0.05  # m
HOVER_SPEED = 0.01  # m/s
CORNERS = ("-x -y", "+x -y", "+x +y", "-x +y")  # in the order of `Workspace.corners`
ENOUGH_CORNERS = 2  # they show an error of position or of angle; the far ones may be out of reach

Path = tuple[Waypoint, ...]


class Hovered(NamedTuple):
    enough: bool
    reason: str


def corner_paths(setup: Setup, height: float) -> dict[str, Path]:
    """A level stroke onto each corner, except where that would enter a keep-out region."""
    paths, speed = {}, min(HOVER_SPEED, setup.pusher.speed)
    for name, corner in zip(CORNERS, setup.workspace.corners, strict=True):
        start = corner * (1 - HOVER_LENGTH / np.linalg.norm(corner))
        if not any(region.crossed(start, corner, setup.pusher.tool.span) for region in setup.regions):
            paths[name] = through([(*start, height), (*corner, height)], speed, setup)
    return paths


async def hover(paths: dict[str, Path], move: Callable[[str, Path], Awaitable[bool]]) -> Hovered:
    """`move` takes a corner's name and path, and gives False if that is out of reach."""
    reached = [corner for corner, path in paths.items() if await move(corner, path)]
    missed = ", ".join(corner for corner in CORNERS if corner not in reached)
    reason = f"The tip hovered over {len(reached)} of the 4 corners."
    reason += f" Out of reach or in a keep-out region: {missed}." * bool(missed)
    return Hovered(len(reached) >= ENOUGH_CORNERS, reason)
