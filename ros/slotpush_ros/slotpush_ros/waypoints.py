"""From the planner's table frame to the robot's, and back. It needs no ROS."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from slotpush.core.camera.calibration import TABLE_FRAME
from slotpush.core.errors import require
from slotpush.core.geometry import wrap_angle
from slotpush.core.setup import Setup
from slotpush.core.transform import MAX_OFFSET
from slotpush.planner.waypoints import Waypoint, positions, table_pose

PHASES = ("approach", "descend", "push", "lift")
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


def require_robot(setup: Setup) -> None:
    """Neither frame may be guessed when an arm is to move."""
    require(
        setup.calibration and setup.calibration.table_pose,
        "The setup does not say where the robot is. Run `slotpush calibrate robot`.",
    )
    require(setup.pusher.tool_frame, "The setup names no link at the tip. Set `tool_frame` under `pusher`.")


def for_action(path: Sequence[Waypoint], setup: Setup, tool_rpy: Sequence[float]) -> Waypoints:
    """A push's four waypoints, or a hover's two, as the poses of the push action."""
    require(
        len(tool_rpy) == 3 and all(abs(angle) <= 2 * math.pi for angle in tool_rpy),
        f"tool_rpy is {list(tool_rpy)}. It must be roll, pitch and yaw, in radians.",
    )
    pose, points = table_pose(setup), positions(path).repeat(len(PHASES) // len(path), axis=0)
    x, y, _ = pose.rotation.inv().apply(points[-1] - points[0])
    # A blade pushes with either face, so the wrist need never turn by more than a quarter turn.
    heading = 0.0 if path[0].yaw is None else float(wrap_angle(math.atan2(y, x), 2))
    turn = pose.rotation * Rotation.from_euler("z", heading) * Rotation.from_euler("xyz", tool_rpy)
    return Waypoints(pose.parent, points, turn.as_quat(), min(waypoint.speed for waypoint in path))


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
