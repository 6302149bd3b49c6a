"""Read the result of a hand-eye calibration: ours, easy_handeye's, easy_handeye2's or MoveIt's."""

import re
from pathlib import Path
from typing import Any

from slotpush.core import transform
from slotpush.core.errors import require
from slotpush.core.formats.fields import Fields, read_text, read_yaml
from slotpush.core.transform import Transform

_MOVING = "its camera rides on the arm (eye in hand). slotpush needs a fixed camera: calibrate eye on base."
_FLAGS = ("x", "y", "z", "qx", "qy", "qz", "qw", "frame-id", "child-frame-id")


def read_hand_eye(path: Path) -> Transform:
    """Between a frame of the robot and one of the camera, in the direction that the file gives."""
    if path.suffix.lower() in (".launch", ".xml", ".py"):
        return _launch_file(path)
    content = read_yaml(path)
    fields = Fields(content, str(path), None)
    if "transformation" not in fields and "transform" not in fields:
        return Transform.read(Fields(content, str(path), transform.KEYS))
    if "child_frame_id" in fields:  # a geometry_msgs/TransformStamped
        frames = [fields.section("header", None).text("frame_id"), fields.text("child_frame_id")]
    else:  # early releases of easy_handeye have no `parameters` level
        settings = fields.section("parameters", None) if "parameters" in fields else fields
        if (
            settings.text("eye_on_hand", "").lower() == "true"
            or settings.text("calibration_type", "") == "eye_in_hand"
        ):
            fields.fail(_MOVING)
        frames = [settings.text("robot_base_frame"), settings.text("tracking_base_frame")]
    if "transformation" in fields:
        pose = fields.section("transformation", None)
        return _transform([*map(pose.raw, _FLAGS[:7]), *frames], path)
    shift, turn = (
        fields.section("transform", None).section(key, None) for key in ("translation", "rotation")
    )
    return _transform([*map(shift.raw, "xyz"), *map(turn.raw, "xyzw"), *frames], path)


def _launch_file(path: Path) -> Transform:
    """MoveIt saves a launch file that starts one static_transform_publisher. It is read, and never run."""
    text = read_text(path)
    require("EYE-IN-HAND" not in text, f"{path}: {_MOVING}")
    text = re.sub(r"(?s:<!--.*?-->)|#.*", "", text)
    found = re.findall(r"""\bargs\s*[=:]\s*["']([^"']*)|\barguments\s*=\s*\[([^\]]*)""", text)
    words = re.findall(r"""[^\s,"']+""", "".join(found[0])) if len(found) == 1 else []
    flags = {flag.removeprefix("--"): value for flag, value in zip(words[::2], words[1::2], strict=False)}
    values = [flags[flag] for flag in _FLAGS if flag in flags] if "frame-id" in flags else words[:9]
    require(
        "static_transform_publisher" in text and len(values) == len(_FLAGS),
        f"{path} does not start exactly one static_transform_publisher with a quaternion. Write the pose "
        "in a YAML file, as parent, child, xyz and xyzw.",
    )
    return _transform(values, path)


def _transform(values: list[Any], path: Path) -> Transform:
    """From values in the order of `_FLAGS`. ROS 1 frames may start with a slash, which tf2 drops."""
    parent, child = (name.removeprefix("/") for name in values[7:])
    content = {"parent": parent, "child": child, "xyz": values[:3], "xyzw": values[3:7]}
    return Transform.read(Fields(content, str(path), transform.KEYS))
