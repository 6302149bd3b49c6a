"""Read the result of a hand-eye calibration: ours, easy_handeye's, easy_handeye2's or MoveIt's."""

import re
from pathlib import Path

from slotpush.core.errors import require
from slotpush.core.formats.schema import OpenSection, parse
from slotpush.core.formats.yaml_text import read_text, read_yaml
from slotpush.core.transform import Pose, Transform

_MOVING = "its camera rides on the arm (eye in hand). slotpush needs a fixed camera: calibrate eye on base."
_FLAGS = ("x", "y", "z", "qx", "qy", "qz", "qw", "frame-id", "child-frame-id")


class _Vector(OpenSection):
    x: str
    y: str
    z: str


class _Quaternion(_Vector):
    w: str


class _FlatPose(_Vector):
    qx: str
    qy: str
    qz: str
    qw: str


class _RosPose(OpenSection):
    translation: _Vector
    rotation: _Quaternion


class _EasyHandeye(OpenSection):
    robot_base_frame: str
    tracking_base_frame: str
    eye_on_hand: bool = False
    calibration_type: str = ""


class _Header(OpenSection):
    frame_id: str


class _Stamped(OpenSection):
    header: _Header
    child_frame_id: str


def read_hand_eye(path: Path) -> Transform:
    """Between a frame of the robot and one of the camera, in the direction that the file gives."""
    if path.suffix.lower() in (".launch", ".xml", ".py"):
        return _launch_file(path)
    content = read_yaml(path)
    if not isinstance(content, dict) or not {"transformation", "transform"} & set(content):
        return parse(Pose, content, path).transform()
    if "child_frame_id" in content:  # a geometry_msgs/TransformStamped
        stamped = parse(_Stamped, content, path)
        frames = stamped.header.frame_id, stamped.child_frame_id
    else:  # early releases of easy_handeye have no `parameters` level
        easy = parse(_EasyHandeye, content.get("parameters") or content, path)
        require(not easy.eye_on_hand and easy.calibration_type != "eye_in_hand", f"{path}: {_MOVING}")
        frames = easy.robot_base_frame, easy.tracking_base_frame
    if "transformation" in content:
        flat = parse(_FlatPose, content["transformation"], f"{path}, transformation")
        return _transform([*dict(flat).values(), *frames], path)
    pose = parse(_RosPose, content["transform"], f"{path}, transform")
    return _transform([*dict(pose.translation).values(), *dict(pose.rotation).values(), *frames], path)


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


def _transform(values: list[str], path: Path) -> Transform:
    """From values in the order of `_FLAGS`. ROS 1 frames may start with a slash, which tf2 drops."""
    parent, child = (name.removeprefix("/") for name in values[7:])
    content = {"parent": parent, "child": child, "xyz": values[:3], "xyzw": values[3:7]}
    return parse(Pose, content, path).transform()
