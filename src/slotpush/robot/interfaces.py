"""What a camera and an arm must do."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from slotpush.planner.waypoints import Waypoint


class Frame(NamedTuple):
    """An RGB image, with the planner's optional inputs for the same pixels."""

    image: np.ndarray
    depth: np.ndarray | None = None
    masks: np.ndarray | None = None
    taken: float | None = None  # on time.monotonic(), if the camera knows


class Camera(Protocol):
    def read(self) -> Frame:
        """A frame that was taken after this call began."""


class Arm(Protocol):
    """It may also have `reachable(pushes)`, which `run` hands to the planner."""

    def follow(self, waypoints: Sequence[Waypoint]) -> None:
        """Move the tip in straight lines. Block until it is done, and raise if it fails."""

    def park(self) -> None:
        """Leave the camera's view, as far as the arm can."""

    def stop(self) -> None:
        """Stop at once. It may be called twice, and from another thread while the arm moves."""


class Unreachable(Exception):
    """Raised by `Arm.follow` before anything has moved. The planner then picks another push."""
