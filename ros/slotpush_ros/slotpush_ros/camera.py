"""The planner's side of the camera topics."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from slotpush import robot
from slotpush.core.camera.messages import check_camera_info, to_rgb
from slotpush.core.setup import Setup
from slotpush_ros.frames import Frame, FrameGate
from slotpush_ros.layers import Heard, Synchronizer, to_depth, to_masks
from slotpush_ros.losses import LossMeter
from slotpush_ros.messages import seconds

# A reliable subscriber would get nothing from a best-effort camera, and a queue would hold old frames.
SENSOR_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
READERS = {"depth": to_depth, "masks": to_masks}


def image_topic(node: Node, compressed: bool) -> tuple[Any, str]:
    """The message type and the name. As with image_transport, `image` is remapped before the suffix."""
    name = node.resolve_topic_name("image")
    return (CompressedImage, f"{name}/compressed") if compressed else (Image, name)


class Camera:
    def __init__(self, node: Node, setup: Setup, compressed: bool, layers: Sequence[str] = ()) -> None:
        """`layers` are those of `depth` and `masks` without which a frame does not count."""
        self._node, self._setup = node, setup
        self.gate = FrameGate(setup.max_frame_age)
        self.heard = -math.inf  # when the last new frame came, on the monotonic clock
        self.info: CameraInfo | None = None
        self.losses = LossMeter()
        kind, topic = image_topic(node, compressed)
        self.topic = " with a matching stamp on ".join([topic, *map(node.resolve_topic_name, layers)])
        self._sets = Synchronizer(["image", *layers])
        self._subscriptions = [
            node.create_subscription(kind, topic, partial(self._on_image, "image"), SENSOR_QOS),
            *(
                node.create_subscription(Image, name, partial(self._on_image, name), SENSOR_QOS)
                for name in layers
            ),
            node.create_subscription(CameraInfo, "camera_info", self._on_info, SENSOR_QOS),
        ]

    def now(self) -> float:
        return self._node.get_clock().now().nanoseconds * 1e-9

    def decode(self, frame: Frame) -> robot.Frame:
        calibration, raw = self._setup.calibration, to_rgb(frame.message)
        if self.info is not None:
            check_camera_info(self.info, calibration)
        if calibration is not None:
            calibration.intrinsics.check_size(raw.shape, "The frame")
        return robot.Frame(raw, **{name: READERS[name](message) for name, message in frame.layers.items()})

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _on_image(self, name: str, message: Image | CompressedImage) -> None:
        if name == "image":
            self.losses.frame_arrived()
        found = self._sets.add(name, Heard(message, seconds(message.header.stamp), self.now()))
        if found is None:
            return
        arrival, image = min(heard.arrival for heard in found.values()), found.pop("image")
        use_stamps = self._node.get_parameter("use_stamps").value
        layers = {key: heard.message for key, heard in found.items()}
        if self.gate.offer(image.message, image.stamp, arrival, use_stamps, **layers):
            self.heard = time.monotonic()

    def _on_info(self, message: CameraInfo) -> None:
        self.info = message
        self.losses.info_arrived()
