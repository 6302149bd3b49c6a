"""Read a URDF, and cut it down to the joints that carry the pusher."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat

from slotpush.core.errors import SlotpushError, require, require_choice

TIP = "slotpush_tip"
MOVING = ("revolute", "continuous", "prismatic")
JOINT_RANGE = (5, 10)  # three place the tip, and two hold the pusher upright
_DEFINITIONS = ("property", "arg", "macro")  # of xacro; they add nothing to the robot until they are used
_UNREAD = ("visual", "material", "gazebo", "transmission", "ros2_control")


class Chain(NamedTuple):
    urdf: str  # bare links, so it needs no meshes
    joints: tuple[str, ...]  # the moving ones, from the base outwards
    top_speeds: tuple[float, ...]  # infinite where the file gives none
    links: tuple[str, ...]  # from the first that moves to the tool
    collisions: dict[str, list[Element]]  # of those links, and of the links that branch off them


def read_urdf(path: Path) -> Element:
    """The file's links and joints. XML prefixes need not be declared, as ROS's own parser does not ask it."""
    require(path.is_file(), f"There is no URDF at {path}.")
    parser, builder = expat.ParserCreate(), ElementTree.TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    try:
        parser.Parse(path.read_bytes().lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise SlotpushError(f"{path} is not valid XML ({error}). Is it a web page of the file?") from error
    robot = builder.close()
    require(robot.tag == "robot", f"{path} is not a URDF: it starts with <{robot.tag}>, not <robot>.")
    declared = [key[6:] for key, value in robot.items() if key.startswith("xmlns:") and "xacro" in value]
    bare = Element("robot", name="robot")
    bare.extend(
        [part for part in _pruned(robot, {"xacro", *declared}, path) if part.tag in ("link", "joint")]
    )
    return bare


def root_link(path: Path) -> str:
    """The link that hangs from no other."""
    robot = read_urdf(path)
    children = {_link(joint, "child") for joint in robot.findall("joint")}
    roots = [name for joint in robot.findall("joint") if (name := _link(joint, "parent")) not in children]
    require(roots, f"The joints of {path} are missing or form a loop. A URDF must be a tree.")
    return roots[0]


def read_chain(path: Path, base: str, tool: str, tip: Sequence[float]) -> Chain:
    """From `base` to a new link `TIP`, which lies at `tip` in the link `tool`."""
    robot = read_urdf(path)
    links = {link.get("name", ""): link for link in robot.findall("link")}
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
    carried = [_link(joint, "child") for joint in to_tool[to_tool.index(moving[0]) :]]
    branches = [
        _fixed(joint.get("name", ""), _link(joint, "parent"), _link(joint, "child"), joint.findall("origin"))
        for joint in robot.findall("joint")
        if joint not in to_tool and moving[0] in _joints_above(robot, _link(joint, "child"), path)
    ]
    mount = _fixed(TIP, tool, TIP, [Element("origin", xyz=" ".join(map(str, tip)))])
    bare, kept = Element("robot", name="chain"), [*dict.fromkeys(to_base + to_tool), *branches, mount]
    # Kinematics need no masses, but MuJoCo insists on some.
    SubElement(SubElement(bare, "mujoco"), "compiler", fusestatic="false", boundmass="1", boundinertia="1")
    ends = (_link(joint, end) for joint in kept for end in ("parent", "child"))
    bare.extend([*(Element("link", name=name) for name in dict.fromkeys(ends)), *kept])
    shaped = [*carried, *(_link(joint, "child") for joint in branches)]
    return Chain(
        ElementTree.tostring(bare, encoding="unicode"),
        tuple(joint.get("name", "") for joint in moving),
        tuple(_top_speed(joint, path) for joint in moving),
        tuple(carried),
        {name: links[name].findall("collision") if name in links else [] for name in shaped},
    )


def _pruned(parent: Element, xacro: set[str], path: Path) -> Iterator[Element]:
    """Copies of the children that shape the robot. Any xacro that would change them is refused."""
    for part in parent:
        prefix, _, name = part.tag.rpartition(":")
        if part.tag in _UNREAD or (prefix and (prefix not in xacro or name in _DEFINITIONS)):
            continue
        given = {key: value for key, value in part.items() if ":" not in key}
        values = "".join(value for key, value in given.items() if key != "filename")
        require(
            not prefix and "${" not in values and "$(" not in values,
            f"{path} holds xacro macros. Expand them first: xacro {path.name} > arm.urdf",
        )
        copy = Element(part.tag, given)
        copy.extend(list(_pruned(part, xacro, path)))
        yield copy


def _fixed(name: str, parent: str, child: str, origins: list[Element]) -> Element:
    joint = Element("joint", name=name, type="fixed")
    joint.extend([Element("parent", link=parent), Element("child", link=child), *origins])
    return joint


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
