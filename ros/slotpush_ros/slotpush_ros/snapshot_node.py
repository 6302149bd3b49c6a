"""Save one raw frame, for a calibration or as a goal image."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rclpy.node import Node

from slotpush.core.camera.images import write_image
from slotpush.core.camera.messages import to_rgb
from slotpush.core.errors import require
from slotpush_ros import parameters, spinning
from slotpush_ros.camera import SENSOR_QOS, image_topic
from slotpush_ros.settings import setting


@dataclass(frozen=True)
class Settings:
    out: str = setting("frame.png", "The PNG file to write. It must not exist yet.")
    compressed: bool = setting(False, "Subscribe to the image topic's /compressed form.")
    timeout: float = setting(10.0, "Seconds to wait for a frame.", (0.1, 600.0))


def _save(interrupted: Callable[[], bool]) -> None:
    node = Node("snapshot")
    parameters.declare(node, Settings)
    settings = parameters.read(node, Settings)
    out = Path(settings.out).expanduser()
    require(out.suffix.lower() == ".png", f"The frame is saved as PNG, so {out} must end in .png.")
    require(not out.exists(), f"{out} exists already. Remove it, or give another name with -p out:=NAME.png.")
    kind, topic = image_topic(node, settings.compressed)
    frames: list[Any] = []
    node.create_subscription(kind, topic, lambda message: frames.append(message), SENSOR_QOS)
    deadline = time.monotonic() + settings.timeout
    spinning.spin_until(node, lambda: frames or interrupted() or time.monotonic() > deadline)
    require(frames, f"No frame came on {topic}. Name the camera's topic with -r image:=TOPIC.")
    write_image(out, to_rgb(frames[0]))
    print(f"Wrote {out.resolve()}.")


def main() -> None:
    spinning.run(_save)
