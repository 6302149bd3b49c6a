"""The planner's side of the camera topics."""

import math
import time
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from slotpush.core.camera.messages import check_camera_info, to_rgb
from slotpush.core.setup import Setup
from slotpush_ros.frames import Frame, FrameGate
from slotpush_ros.losses import LossMeter
from slotpush_ros.messages import seconds

# A reliable subscriber would get nothing from a best-effort camera, and a queue would hold old frames.
SENSOR_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


def image_topic(node: Node, compressed: bool) -> tuple[Any, str]:
    """The message type and the name. As with image_transport, `image` is remapped before the suffix."""
    name = node.resolve_topic_name("image")
    return (CompressedImage, f"{name}/compressed") if compressed else (Image, name)


class Camera:
    def __init__(self, node: Node, setup: Setup, compressed: bool) -> None:
        self._node, self._setup = node, setup
        self.gate = FrameGate(setup.max_frame_age)
        self.heard = -math.inf  # when the last new frame came, on the monotonic clock
        self.info: CameraInfo | None = None
        self.losses = LossMeter()
        kind, self.topic = image_topic(node, compressed)
        self._subscriptions = [
            node.create_subscription(kind, self.topic, self._on_image, SENSOR_QOS),
            node.create_subscription(CameraInfo, "camera_info", self._on_info, SENSOR_QOS),
        ]

    def now(self) -> float:
        return self._node.get_clock().now().nanoseconds * 1e-9

    def top_down(self, frame: Frame) -> np.ndarray:
        calibration, raw = self._setup.calibration, to_rgb(frame.message)
        if self.info is not None:
            check_camera_info(self.info, calibration)
        if calibration is not None:
            calibration.intrinsics.check_size(raw.shape, "The frame")
        return self._setup.top_down(raw, "The frame")

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _on_image(self, message: Image | CompressedImage) -> None:
        self.losses.frame_arrived()
        use_stamps = self._node.get_parameter("use_stamps").value
        if self.gate.offer(message, seconds(message.header.stamp), self.now(), use_stamps):
            self.heard = time.monotonic()

    def _on_info(self, message: CameraInfo) -> None:
        self.info = message
        self.losses.info_arrived()
