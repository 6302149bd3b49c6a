"""`slotpush init`: a first setup file, with a comment on each line that a person may want to change."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from scipy.spatial.transform import Rotation

from slotpush.core.camera.calibration import TABLE_FRAME
from slotpush.core.errors import require, require_choice
from slotpush.core.formats.files import stamp, written_aside
from slotpush.core.setup import Pusher
from slotpush.core.transform import Transform
from slotpush.core.workspace import Workspace
from slotpush.workflows.calibrate.board import SQUARE
from slotpush.workflows.calibrate.board_page import write_board

CAMERAS = ("opencv", "realsense", "sim")
ARMS = ("lerobot", "so101", "joint_trajectory", "sim")
CALIBRATION, IMAGINED_CALIBRATION, BOARD = "calibration.yaml", "sim_calibration.yaml", "board.pdf"
COMMENT_COLUMN = 36

Line = tuple[str, Any, str]  # a key, indented as it is written; its value; and a comment
SECTION = object()  # the value of a key that only holds others


@dataclass(frozen=True)
class Choices:
    """The flags of `slotpush init`. None leaves a value to the arm's default, or to be filled in."""

    camera: str
    arm: str
    workspace: tuple[float, float] | None
    source: str | None
    port: str
    id: str
    urdf: Path | None
    tool_frame: str | None
    tip: tuple[float, float, float] | None
    park: tuple[float, ...] | None
    base: tuple[float, float, float, float] | None


# docs/so101.md says how to build the cell that these fit.
SO101 = {
    "workspace": (0.36, 0.2),
    "urdf": Path("so101_new_calib.urdf"),
    "tool_frame": "gripper_frame_link",
    "tip": (0, 0, 0.03),
    "park": (1.6, -0.6, 0, 1.3, 0),
    "base": (0, -0.2, 0.07, 1.5708),
}
SO101_PUSHER = Pusher(radius=0.006, push_height=0.01, travel_height=0.07)


def write_setup(path: Path, given: Choices) -> tuple[list[Path], list[str]]:
    """The files that were written, and the commands that come next."""
    for kind, name, names in (("camera", given.camera, CAMERAS), ("arm", given.arm, ARMS)):
        if not all(name.partition(":")):
            require_choice(kind, name, (*names, "module:factory"))
    simulated, so101 = given.camera == "sim", given.arm in ("lerobot", "so101")
    require(
        simulated == (given.arm == "sim") or (simulated and given.arm == "so101"),
        "A `sim` camera and a `sim` arm go together: one shows the table on which the other pushes.",
    )
    choices, pusher = given, SO101_PUSHER if so101 else Pusher()
    if given.urdf is not None:
        require(given.urdf.is_file(), f"There is no URDF at {given.urdf}.")
        urdf, folder = given.urdf.resolve(), path.parent.resolve()
        choices = replace(given, urdf=urdf.relative_to(folder) if urdf.is_relative_to(folder) else urdf)
    if so101:
        defaults: dict[str, Any] = {key: value for key, value in SO101.items() if getattr(given, key) is None}
        choices = replace(choices, arm="sim" if simulated else "lerobot", **defaults)
    workspace = Workspace(*choices.workspace or ())
    rehearsed = simulated and choices.urdf is not None
    written = [path, *[path.with_name(IMAGINED_CALIBRATION)] * rehearsed]
    for file in written:
        require(not file.exists(), f"{file} exists, and was left as it is. Move it, or choose another --out.")
    if rehearsed:
        _imagine_calibration(written[1], choices, workspace)
    with written_aside(path) as aside:
        aside.write_text("".join(map(_text, _lines(choices, workspace, pusher))), encoding="utf-8")
    if not simulated and not path.with_name(BOARD).exists():
        written.append(path.with_name(BOARD))
        write_board(written[-1], SQUARE)
    return written, _next_commands(path, choices)


def _imagine_calibration(path: Path, choices: Choices, workspace: Workspace) -> None:
    """An arm can be rehearsed only once it has a place, and that is part of a calibration."""
    from slotpush.core.arm.urdf import root_link
    from slotpush.sim.rendering.cameras import fixed_camera

    require(
        choices.base and choices.tool_frame and choices.park,
        "To rehearse an arm from a URDF, also give --base, --tool-frame and --park.",
    )
    assert choices.base is not None and choices.urdf is not None
    *place, yaw = choices.base
    root = root_link(path.parent / choices.urdf)
    base = Transform.of(TABLE_FRAME, root, Rotation.from_euler("z", yaw), place)
    replace(fixed_camera(workspace), table_pose=base.inverse()).save(path)


def _lines(choices: Choices, workspace: Workspace, pusher: Pusher) -> list[Line]:
    jointed = choices.urdf is not None or choices.arm == "joint_trajectory"
    lines: list[Line] = [
        *((key, value, "") for key, value in stamp("setup").items()),
        ("workspace", SECTION, "where objects may lie; its centre is the table frame's origin"),
        ("  width", workspace.width, "metres along x"),
        ("  height", workspace.height, "metres along y"),
        ("pusher", SECTION, ""),
        ("  radius", pusher.radius, "of the round tool, in metres"),
        ("  # width", 0.1, "of a blade, in place of a round tool"),
        ("  push_height", pusher.push_height, "of its tip above the table, during a stroke"),
        ("  travel_height", pusher.travel_height, "between strokes, unless the objects need more"),
        *[("  tool_frame", choices.tool_frame, "the URDF's link that holds the pusher")] * jointed,
        ("# keep_out", [{"x": [-0.05, 0.05], "y": [0.06, 0.1]}], "where nothing may go"),
        ("# fixtures", [{"x": [0.1, 0.15], "y": [0.06, 0.1], "height": 0.05}], "what is fixed to the table"),
    ]
    if choices.camera != "sim":
        lines.append(("calibration", CALIBRATION, "`slotpush calibrate` writes it"))
    elif jointed:
        lines.append(("calibration", IMAGINED_CALIBRATION, "made up; never use it with real hardware"))
    lines += [("camera", SECTION, ""), ("  driver", choices.camera, ""), *_camera_lines(choices)]
    lines += [("arm", SECTION, ""), ("  driver", choices.arm, "")]
    if choices.arm == "lerobot":
        robot = {"type": "so101_follower", "port": choices.port, "id": choices.id}
        lines.append(("  robot", robot, "as for lerobot-calibrate"))
    if jointed:
        lines += [
            ("  urdf", choices.urdf and str(choices.urdf), "a path from this file's folder"),
            ("  tip", list(choices.tip or (0, 0, 0)), "the pusher's end in tool_frame, in metres"),
            ("  park", choices.park and list(choices.park), "joint angles out of the camera's view"),
        ]
    return lines


def _camera_lines(choices: Choices) -> list[Line]:
    source = int(choices.source) if choices.source and choices.source.isdecimal() else choices.source
    known: dict[str, list[Line]] = {
        "opencv": [
            ("  source", source or 0, "a number, a device or a stream's address"),
            ("  size", [640, 480], "pixels; calibrate again after a change"),
        ],
        "realsense": [
            ("  source", choices.source, "a serial number, if there are several"),
            ("  size", [640, 480], "pixels; calibrate again after a change"),
        ],
        "sim": [
            ("  objects", 3, "how many lie on the simulated table"),
            ("  seed", 0, "draws them and their places"),
        ],
    }
    return known.get(choices.camera, [])


def _text(line: Line) -> str:
    key, value, comment = line
    text = f"{key}:"
    if value is not SECTION and value is not None:
        text += (
            " " + yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=999).strip()[1:-1]
        )
    return f"{text:<{COMMENT_COLUMN}}  # {comment}\n" if comment else f"{text}\n"


def _next_commands(path: Path, choices: Choices) -> list[str]:
    setup = f"--setup {shlex.quote(str(path))}"
    if choices.camera == "sim":
        return [f"slotpush snapshot goal.png {setup}", f"slotpush run goal.png {setup} --move --skip-hover"]
    own = ":" in choices.arm and choices.urdf is None
    return [
        f"slotpush snapshot board.png --extra 4 {setup}",
        f"slotpush calibrate table board.png board-?.png {setup}",
        f"slotpush calibrate {'robot --frame FRAME --touched FILE' if own else 'arm'} {setup}",
        f"slotpush run --view --move {setup}",
    ]
