"""Cut a URDF down to the joints that carry the pusher."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from slotpush.core.errors import SlotpushError, require, require_choice

TIP = "slotpush_tip"
MOVING = ("revolute", "continuous", "prismatic")
JOINT_RANGE = (5, 10)  # three place the tip, and two hold the pusher upright


class Chain(NamedTuple):
    urdf: str  # bare links, so it needs no meshes
    joints: tuple[str, ...]  # the moving ones, from the base outwards
    top_speeds: tuple[float, ...]  # infinite where the file gives none


def read_chain(path: Path, base: str, tool: str, tip: Sequence[float]) -> Chain:
    """From `base` to a new link `TIP`, which lies at `tip` in the link `tool`."""
    robot = _read(path)
    links = [link.get("name", "") for link in robot.findall("link")]
    for link in (base, tool):
        require_choice(f"link of {path.name},", link, links)
    to_base, to_tool = _joints_above(robot, base, path), _joints_above(robot, tool, path)
    require(
        all(joint.get("type") == "fixed" for joint in to_base),
        f"`{base}` moves with the joints of {path}. The robot's frame must be a link that stands still.",
    )
    moving = [joint for joint in to_tool if joint.get("type") != "fixed"]
    for joint in moving:
        require(
            joint.get("type") in MOVING and joint.find("mimic") is None,
            f"The joint `{joint.get('name')}` of {path} carries `{tool}`, but is not an independent "
            f"{', '.join(MOVING)} or fixed joint. Name a `tool_frame` before it.",
        )
    require(
        JOINT_RANGE[0] <= len(moving) <= JOINT_RANGE[1],
        f"{path} has {len(moving)} joints before `{tool}`. An upright pusher needs {JOINT_RANGE[0]} to "
        f"{JOINT_RANGE[1]}. Is `tool_frame` the last link?",
    )
    bare, kept = Element("robot", name="chain"), list(dict.fromkeys(to_base + to_tool))
    # Kinematics need no masses, but MuJoCo insists on some.
    SubElement(SubElement(bare, "mujoco"), "compiler", fusestatic="false", boundmass="1", boundinertia="1")
    mount = SubElement(bare, "joint", name=TIP, type="fixed")
    SubElement(mount, "parent", link=tool)
    SubElement(mount, "child", link=TIP)
    SubElement(mount, "origin", xyz=" ".join(map(str, tip)))
    ends = (_link(joint, end) for joint in (*kept, mount) for end in ("parent", "child"))
    bare.extend([*(Element("link", name=name) for name in dict.fromkeys(ends)), *kept])
    return Chain(
        ElementTree.tostring(bare, encoding="unicode"),
        tuple(joint.get("name", "") for joint in moving),
        tuple(_top_speed(joint, path) for joint in moving),
    )


def _read(path: Path) -> Element:
    require(path.is_file(), f"There is no URDF at {path}.")
    try:
        robot = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise SlotpushError(f"{path} is not valid XML ({error}). Is it a web page of the file?") from error
    require(robot.tag == "robot", f"{path} is not a URDF: it starts with <{robot.tag}>, not <robot>.")
    require(
        not any("xacro" in part.tag or "${" in "".join(part.attrib.values()) for part in robot.iter()),
        f"{path} holds xacro macros. Expand them first: xacro {path.name} > arm.urdf",
    )
    return robot


def _link(joint: Element, end: str) -> str:
    return next((part.get("link", "") for part in joint.findall(end)), "")


def _joints_above(robot: Element, link: str, path: Path) -> list[Element]:
    """From the root down to `link`."""
    by_child, joints = {_link(joint, "child"): joint for joint in robot.findall("joint")}, []
    while link in by_child:
        joints.append(by_child[link])
        require(len(joints) <= len(by_child), f"The joints of {path} form a loop. A URDF must be a tree.")
        link = _link(joints[-1], "parent")
    return joints[::-1]


def _top_speed(joint: Element, path: Path) -> float:
    text = next((limit.get("velocity", "0") for limit in joint.findall("limit")), "0")
    try:
        return float(text) if float(text) > 0 else float("inf")  # exporters write 0 for "unknown"
    except ValueError as error:
        raise SlotpushError(f"{path} gives {text!r} as the velocity of `{joint.get('name')}`.") from error
