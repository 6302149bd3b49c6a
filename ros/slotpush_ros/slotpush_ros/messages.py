"""Arrays and dataclasses as ROS messages."""

import array
from collections.abc import Sequence

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from slotpush.core.transform import Transform
from slotpush.planner import SeenObject
from slotpush_msgs import msg


def seconds(time: Time) -> float:
    return time.sec + time.nanosec * 1e-9


def point(xyz: ArrayLike) -> Point:
    return Point(**dict(zip("xyz", np.asarray(xyz, float).tolist(), strict=True)))


def pose(xyz: ArrayLike, xyzw: ArrayLike) -> Pose:
    turn = Quaternion(**dict(zip("xyzw", np.asarray(xyzw, float).tolist(), strict=True)))
    return Pose(position=point(xyz), orientation=turn)


def pose_on(table: Transform, x: float, y: float, yaw: float) -> Pose:
    """A pose on the table, in the table's parent frame."""
    return pose(table.apply([x, y, 0]), (table.rotation * Rotation.from_rotvec([0, 0, yaw])).as_quat())


def image(rgb: np.ndarray, header: Header) -> Image:
    height, width = rgb.shape[:2]
    data = array.array("B", rgb.tobytes())  # rclpy checks any other type byte by byte
    return Image(header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data)


def seen_objects(objects: Sequence[SeenObject], table: Transform, stamp: Time) -> msg.SeenObjects:
    """`table` is the table's pose in the frame to publish in."""
    message = msg.SeenObjects(header=Header(stamp=stamp, frame_id=table.parent))
    for seen in objects:
        where = pose_on(table, seen.x, seen.y, seen.yaw)
        message.objects.append(
            msg.SeenObject(name=seen.name or "", pose=where, symmetry=seen.symmetry, radius=seen.radius)
        )
    return message
