"""`slotpush calibrate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

Report = tuple[dict[str, Any], str]
SETUP = Path("setup.yaml")


@dataclass(frozen=True)
class Board:
    """Draw the board, to print at 100%."""

    out: Path = Path("board.pdf")
    """The PDF file to write."""
    square: float = 0.044
    """A square's side, in metres. The default fits A4 and Letter paper, and 0.062 fits A3."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> Report:
        from slotpush.workflows.calibrate.board import SQUARES
        from slotpush.workflows.calibrate.board_page import write_board

        page = [round(side * 1000) for side in write_board(self.out, self.square)]
        length = round(SQUARES[0] * self.square * 1000, 1)
        return {"board": str(self.out), "page_mm": page, "a_to_b_mm": length}, (
            f"Wrote {self.out}, {page[0]} x {page[1]} mm. Print it at 100%, and check that A to B measures "
            f"{length:g} mm. Tape it flat at the centre of the workspace."
        )


@dataclass(frozen=True)
class Table:
    """Find the table, from the board or from known points, and write the calibration."""

    images: tyro.conf.Positional[tuple[Path, ...]]
    """Raw frames. In the first, the board lies at the workspace's centre; in any others, anywhere."""
    setup: Path = SETUP
    """The setup file. It names the calibration file to write."""
    intrinsics: Path | None = None
    """The lens, as ROS, OpenCV, Kalibr, RealSense or MATLAB saved it. Without it the lens is estimated."""
    points: Path | None = None
    """A file of four or more table points and their pixels, in place of the board."""
    square: float = 0.044
    """A square's side as printed, in metres."""
    keep_robot: bool = False
    """Keep the robot's location. Only if the board has not moved since that was found."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> Report:
        from slotpush.workflows.calibrate.steps import find_table

        found = find_table(
            self.images, self.setup, self.intrinsics, self.points, self.square, self.keep_robot
        )
        return _report(
            found,
            f"The camera is {found['camera_xyz'][2]:.3f} m above the table, "
            f"{found['camera_tilt_deg']:.0f} degrees from vertical.",
            f"Look at {found['overlay']}." + (f" Next: {found['next']}" if found["next"] else ""),
        )


@dataclass(frozen=True, kw_only=True)
class Robot:
    """Locate the robot, from touched points or a hand-eye pose, and add it to the calibration."""

    setup: Path = SETUP
    """The setup file."""
    frame: str
    """The robot's frame that the positions are in, and that pushes will be stamped in."""
    touched: Path | None = None
    """A file of three or more table points, with the position of the pusher's tip on each."""
    hand_eye: Path | None = None
    """The pose of the camera's optical frame, from easy_handeye or MoveIt, or as a transform file."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> Report:
        from slotpush.workflows.calibrate.steps import locate_robot

        found = locate_robot(self.setup, self.frame, self.touched, self.hand_eye)
        return _report(
            found,
            f"In {self.frame}, the workspace's centre is at {found['table_xyz']} m, turned by "
            f"{found['table_yaw_deg']:g} degrees and tilted by {found['table_tilt_deg']:g}.",
            "Before the first push, hover over the workspace's corners.",
        )


@dataclass(frozen=True)
class Arm:
    """Locate the setup file's arm by guiding its tip onto the board, and fit its joint offsets."""

    setup: Path = SETUP
    """The setup file, with an `arm` that has a URDF."""
    frame: str | None = None
    """The URDF's link that the arm stands on. By default its root."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> Report:
        from slotpush.workflows.calibrate.arm import locate_arm

        found = locate_arm(self.setup, self.frame)
        lines = [
            f"Wrote {found['calibration']} and {found['arm']}.",
            f"In {found['frame']}, the workspace's centre is at {found['table_xyz']} m.",
            f"The touches missed by {found['before_mm']:.1f} mm without joint offsets, and by "
            f"{found['residual_mm']:.1f} mm with them. Expect the tip to miss by {found['error_mm']:.1f} mm.",
        ]
        return found, "\n".join([*lines, *(f"Warning: {warning}" for warning in found["warnings"])])


@dataclass(frozen=True)
class Check:
    """Check the calibration against a new frame. The exit status is 2 if the camera has moved."""

    images: tyro.conf.Positional[tuple[Path, ...]]
    """Raw frames. In the first, the board lies where it did when the table was found."""
    setup: Path = SETUP
    """The setup file."""
    points: Path | None = None
    """A file of table points and their pixels in the new frame, in place of the board."""
    tolerance: float = 0.005
    """The error allowed anywhere in the workspace, in metres."""
    json: bool = False
    """Print one JSON object."""

    def run(self) -> Report:
        from slotpush.workflows.calibrate.steps import check

        found = check(self.images, self.setup, self.points, self.tolerance)
        return found, (
            f"The calibration holds to {found['error_mm']:.1f} mm over the workspace. See {found['overlay']}."
        )


@dataclass(frozen=True)
class Command:
    """Print a board, find the table, locate the robot, or check that the camera has not moved."""

    step: Annotated[Board | Table | Robot | Arm | Check, tyro.conf.arg(name="")]

    @property
    def json(self) -> bool:
        return self.step.json

    def run(self) -> Report:
        return self.step.run()


def _report(found: dict[str, Any], summary: str, advice: str) -> Report:
    kept = f" The one before is now {found['previous']}." if found["previous"] else ""
    lines = [f"Wrote {found['calibration']}.{kept}", summary]
    if found["error_mm"] is not None:
        lines.append(
            f"The points fit to {found['residual_mm']:.1f} mm. Expect an error of up to "
            f"{found['error_mm']:.1f} mm over the workspace."
        )
    return found, "\n".join([*lines, *(f"Warning: {warning}" for warning in found["warnings"]), advice])
