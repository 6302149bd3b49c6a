"""The planner node's parameters. It needs no ROS."""

import math
from dataclasses import dataclass, field
from typing import Any


def setting(default: Any, description: str, limits: tuple[float, float] | None = None) -> Any:
    """A dataclass field that `parameters.declare` turns into a ROS parameter."""
    return field(default=default, metadata={"description": description, "limits": limits})


@dataclass(frozen=True)
class Settings:
    # These are read when the node is configured.
    autostart: bool = setting(True, "Configure and activate at start, with no lifecycle manager.")
    setup: str = setting("", "The setup file. Without one, frames are top-down and nothing can move.")
    library: str = setting("", "A library file, to name your own objects.")
    bundle: str = setting("", "compact, everyday or a folder. By default, everyday with a calibration.")
    record: str = setting("", "A folder to record each push in, with the table before and after it.")
    compressed: bool = setting(False, "Subscribe to the image topic's /compressed form.")
    use_depth: bool = setting(False, "Subscribe to `depth`, which is aligned with the image.")
    use_masks: bool = setting(False, "Subscribe to `masks`, a segmenter's label image.")
    push_action: str = setting("push", "The name of the robot's action. Remapping does not reach actions.")
    time_limit: float = setting(2.0, "Seconds of search for each push, at most.", (0.01, 60.0))
    threads: int = setting(1, "onnxruntime's threads.", (1, 64))
    seed: int = setting(0, "Draws the search's samples.", (0, 2**31))
    # These take effect at once.
    dry_run: bool = setting(True, "Plan and show one push, and send nothing to the robot.")
    require_hover: bool = setting(True, "Make no push until the tip has hovered over the corners.")
    tool_rpy: tuple[float, ...] = setting((math.pi, 0.0, 0.0), "The tool's orientation in the table frame.")
    facing: bool = setting(False, "An object's print must face as it does in a goal image.")
    use_stamps: bool = setting(True, "False if the camera stamps its frames with a clock of its own.")
    settle_time: float = setting(0.2, "Seconds from a push's end to the first usable frame.", (0.0, 10.0))
    patience: float = setting(15.0, "Seconds to wait out a refusal that may pass.", (0.0, 3600.0))
    camera_timeout: float = setting(2.0, "Seconds without a new frame that end a goal.", (0.1, 600.0))
    executor_timeout: float = setting(5.0, "Seconds without word from the robot that end it.", (0.1, 600.0))
    preview: bool = setting(True, "Between goals, publish what the camera sees once a second.")
