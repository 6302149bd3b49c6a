"""From the planner's table frame to the robot's, and back. It needs no ROS."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from slotpush.core.camera.calibration import TABLE_FRAME
from slotpush.core.errors import require
from slotpush.core.geometry import Push
from slotpush.core.setup import Setup
from slotpush.core.transform import MAX_OFFSET, Transform

PHASES = ("approach", "descend", "push", "lift")
# The tip creeps onto each corner, which leaves a person five seconds to judge it or to stop it.
HOVER_LENGTH = 0.05  # m
HOVER_SPEED = 0.01  # m/s
CORNERS = ("-x -y", "+x -y", "+x +y", "-x +y")  # in the order of `Workspace.corners`
MAX_YAW = 6.3
LEVEL = 0.9  # the least cosine of the table's tilt, in a frame whose x and y can name a point on it


@dataclass(frozen=True)
class Waypoints:
    frame: str
    points: np.ndarray  # (4, 3): the tip, at the end of each of the PHASES
    xyzw: np.ndarray  # the tool's orientation throughout
    speed: float

    def __str__(self) -> str:
        start, end = (", ".join(f"{value:.3f}" for value in point) for point in self.points[1:3])
        return f"from ({start}) to ({end}) in `{self.frame}`"


def table_pose(setup: Setup) -> Transform:
    """The table in the frame that everything is published in: the robot's, once that is located."""
    located = setup.calibration and setup.calibration.table_pose
    return located or Transform.of(TABLE_FRAME, TABLE_FRAME, Rotation.identity(), np.zeros(3))


def require_robot(setup: Setup) -> None:
    """Neither frame may be guessed when an arm is to move."""
    require(
        setup.calibration and setup.calibration.table_pose,
        "The setup does not say where the robot is. Run `slotpush calibrate robot`.",
    )
    require(setup.pusher.tool_frame, "The setup names no link at the tip. Set `tool_frame` under `pusher`.")


def for_push(push: Push, setup: Setup, tool_rpy: Sequence[float]) -> Waypoints:
    return _stroke(push, setup.pusher.push_height, setup.pusher.speed, setup, tool_rpy)


def for_hover(setup: Setup, tool_rpy: Sequence[float]) -> dict[str, Waypoints]:
    """A stroke at travel height onto each corner, except where that would enter a keep-out region."""
    strokes, pusher = {}, setup.pusher
    for name, corner in zip(CORNERS, setup.workspace.corners, strict=True):
        start = corner * (1 - HOVER_LENGTH / np.linalg.norm(corner))
        if not any(region.crossed(start, corner, pusher.radius) for region in setup.keep_out):
            speed = min(HOVER_SPEED, pusher.speed)
            strokes[name] = _stroke(Push(*start, *corner), pusher.travel_height, speed, setup, tool_rpy)
    return strokes


def onto_table(setup: Setup, frame: str, x: float, y: float, yaw: float = 0.0) -> tuple[float, float, float]:
    """The pose on the table that has this x, y and yaw in `frame`."""
    require(
        abs(x) <= MAX_OFFSET and abs(y) <= MAX_OFFSET,
        f"A target is at ({x:g}, {y:g}). It must be in metres, not millimetres.",
    )
    require(abs(yaw) <= MAX_YAW, f"A target's yaw is {yaw:g}. It must be in radians, not degrees.")
    if frame == TABLE_FRAME:
        return x, y, yaw
    pose = table_pose(setup)
    known = " or ".join(f"`{name}`" for name in dict.fromkeys((TABLE_FRAME, pose.parent)))
    require(frame == pose.parent, f"The targets' frame_id is `{frame}`. It must be {known}.")
    axes = pose.rotation.as_matrix()[:2, :2]
    require(abs(np.linalg.det(axes)) >= LEVEL, f"The table is not level in `{frame}`. Use `{TABLE_FRAME}`.")
    place = np.linalg.solve(axes, np.subtract((x, y), pose.xyz[:2]))
    along = np.linalg.solve(axes, (math.cos(yaw), math.sin(yaw)))
    return float(place[0]), float(place[1]), math.atan2(along[1], along[0])


def _stroke(push: Push, height: float, speed: float, setup: Setup, tool_rpy: Sequence[float]) -> Waypoints:
    require(
        len(tool_rpy) == 3 and all(abs(angle) <= 2 * math.pi for angle in tool_rpy),
        f"tool_rpy is {list(tool_rpy)}. It must be roll, pitch and yaw, in radians.",
    )
    pose, above = table_pose(setup), setup.pusher.travel_height
    points = [(*push[:2], above), (*push[:2], height), (*push[2:], height), (*push[2:], above)]
    turn = pose.rotation * Rotation.from_euler("xyz", tool_rpy)
    return Waypoints(pose.parent, pose.apply(points), turn.as_quat(), speed)
