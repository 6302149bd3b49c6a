"""What the planner shows: object poses, RViz markers and a debug image."""

from collections.abc import Sequence

import cv2
import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Vector3
from rclpy.lifecycle import LifecycleNode
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from slotpush.core.camera.calibration import TABLE_FRAME
from slotpush.core.setup import Setup
from slotpush.planner import Plan, SeenObject
from slotpush.planner.drawing import INK, captioned, with_push
from slotpush.planner.waypoints import table_pose
from slotpush_msgs.msg import SeenObjects
from slotpush_ros import messages
from slotpush_ros.waypoints import Waypoints

WHITE, RED, ORANGE = (255, 255, 255), (220, 40, 40), (255, 160, 0)
LINE = 0.003  # m
TEXT = 0.02  # m
ZOOM = 2  # of the debug image, to make room for names


class Display:
    def __init__(self, node: LifecycleNode, setup: Setup) -> None:
        self._node, self._setup, self._table = node, setup, table_pose(setup)
        self._objects = node.create_lifecycle_publisher(SeenObjects, "~/objects", 1)
        self._markers = node.create_lifecycle_publisher(MarkerArray, "~/markers", 1)
        self._picture = node.create_lifecycle_publisher(Image, "~/debug_image", 1)
        self._plan: Plan | None = None
        self._paths: Sequence[Waypoints] = ()

    def intend(self, paths: Sequence[Waypoints] = (), plan: Plan | None = None) -> None:
        """Draw this motion from now on. That of a dry run stays until the next goal."""
        self._paths, self._plan = paths, plan

    def show(
        self, image: np.ndarray, objects: Sequence[SeenObject], stamp: Time, caption: str
    ) -> SeenObjects:
        """`image` is the camera's frame."""
        seen = messages.seen_objects(objects, self._table, stamp)
        self._objects.publish(seen)
        self.mark(objects)
        if self._picture.get_subscription_count():
            picture = captioned(self._drawn(self._setup.top_down(image), objects), caption)
            self._picture.publish(messages.image(picture, Header(stamp=stamp, frame_id=TABLE_FRAME)))
        return seen

    def mark(self, objects: Sequence[SeenObject] = ()) -> None:
        setup, height = self._setup, self._setup.object_height
        markers = [self._outline("workspace", setup.workspace.corners, WHITE)]
        markers += [self._outline("keep_out", region.corners, RED) for region in setup.regions]
        markers += [self._line("push", path.points, ORANGE) for path in self._paths]
        for seen in objects:
            size = (2 * seen.radius, 2 * seen.radius, max(height, LINE))
            markers.append(
                self._solid("objects", Marker.CYLINDER, (seen.x, seen.y, height / 2), size, seen.color)
            )
            if seen.name:
                above = (seen.x, seen.y, height + TEXT)
                markers.append(self._solid("names", Marker.TEXT_VIEW_FACING, above, (0.0, 0.0, TEXT), WHITE))
                markers[-1].text = seen.name
        for number, marker in enumerate(markers, 1):
            marker.id, marker.header.frame_id = number, self._table.parent
        self._markers.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers]))

    def close(self) -> None:
        for publisher in (self._objects, self._markers, self._picture):
            self._node.destroy_lifecycle_publisher(publisher)

    def _drawn(self, image: np.ndarray, objects: Sequence[SeenObject]) -> np.ndarray:
        picture = with_push(
            cv2.resize(image, None, fx=ZOOM, fy=ZOOM), self._plan and self._plan.push, self._setup
        )
        workspace = self._setup.workspace
        for seen in objects:
            column, row = workspace.to_pixels(np.array([seen.x, seen.y]), picture.shape).round().astype(int)
            radius = round(seen.radius / workspace.width * picture.shape[1])
            cv2.circle(picture, (column, row), radius, INK, 1, cv2.LINE_AA)
            corner = (column - radius, row - radius - 4)
            cv2.putText(picture, seen.name or "?", corner, cv2.FONT_HERSHEY_SIMPLEX, 0.4, INK, 1, cv2.LINE_AA)
        return picture

    def _outline(self, group: str, corners: np.ndarray, color: Sequence[int]) -> Marker:
        return self._line(group, self._table.apply(np.insert(corners[[0, 1, 2, 3, 0]], 2, 0, axis=1)), color)

    def _line(self, group: str, points: np.ndarray, color: Sequence[int]) -> Marker:
        marker = _marker(group, Marker.LINE_STRIP, (LINE, 0.0, 0.0), color)
        marker.points = [messages.point(xyz) for xyz in points]
        return marker

    def _solid(
        self, group: str, kind: int, at: Sequence[float], size: Sequence[float], color: Sequence[int]
    ) -> Marker:
        marker = _marker(group, kind, size, color)
        marker.pose = messages.pose(self._table.apply(at), self._table.xyzw)
        return marker


def _marker(group: str, kind: int, size: Sequence[float], color: Sequence[int]) -> Marker:
    red, green, blue = (value / 255 for value in color)
    scale = Vector3(x=size[0], y=size[1], z=size[2])
    return Marker(ns=group, type=kind, scale=scale, color=ColorRGBA(r=red, g=green, b=blue, a=1.0))
