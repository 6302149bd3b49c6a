"""Locate the table in the robot's frame."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from slotpush.core.camera.calibration import TABLE_FRAME, Calibration
from slotpush.core.errors import require
from slotpush.core.transform import Transform
from slotpush.core.workspace import Workspace
from slotpush.workflows.calibrate.hand_eye import read_hand_eye
from slotpush.workflows.calibrate.points import read_touched

MAX_TILT = 5.0  # degrees; more is a mistake, not a sloping table
MAX_RESIDUAL = 0.002  # m; a board printed 2% small leaves more
TOUCH_NOISE = 0.0005  # m; the least that a tip placed by eye is taken to be wrong by


class Location(NamedTuple):
    """Lengths are in metres. A hand-eye pose brings nothing to measure an error with."""

    table_pose: Transform
    residual: float | None = None  # root mean square, of the touches
    error: float | None = None  # expected at the workspace's worst corner: two standard deviations


def tilt(table_pose: Transform) -> float:
    """Degrees between the table's z and the robot frame's."""
    return float(np.degrees(np.arccos(np.clip(table_pose.rotation.as_matrix()[2, 2], -1, 1))))


def from_touches(path: Path, frame: str, calibration: Calibration, workspace: Workspace) -> Location:
    flat, tips = read_touched(path, calibration.board_square)
    points = np.insert(flat, 2, 0, axis=1)
    arms, reaches = points - points.mean(axis=0), tips - tips.mean(axis=0)
    scale = np.linalg.norm(reaches) / np.linalg.norm(arms)
    too_far = f"The touches in {path} are {scale:.3g} times as far apart as their table points."
    require(0.5 < scale < 2, f"{too_far} Give each its own position, in metres.")
    rotation = Rotation.align_vectors(reaches, arms)[0]
    pose = Transform.of(frame, TABLE_FRAME, rotation, tips.mean(axis=0) - rotation.apply(points.mean(axis=0)))
    misses = np.linalg.norm(pose.apply(points) - tips, axis=1)
    residual = float(np.sqrt(np.mean(misses**2)))
    scaled = np.linalg.norm(scale * rotation.apply(arms) - reaches) < np.linalg.norm(misses) / 2
    mend = (
        f"{too_far} If the board was not printed at 100%, give `slotpush calibrate table` its real --square."
        if scaled
        else f"Entry {misses.argmax() + 1} fits worst. Check that each position belongs to its point."
    )
    require(
        residual <= MAX_RESIDUAL,
        f"The touches miss their table points by {residual * 1000:.1f} mm, over the limit of "
        f"{MAX_RESIDUAL * 1000:g} mm. {mend}",
    )
    _require_level(pose, "Are two points swapped, or are the positions in another frame?")

    def slopes(at: np.ndarray) -> np.ndarray:
        """(N, 3, 6): how points move with a small shift and turn of the table."""
        turns = np.cross(np.eye(3), at[:, None]).swapaxes(1, 2)
        return np.concatenate([np.broadcast_to(np.eye(3), turns.shape), turns], axis=2)

    variance = max(TOUCH_NOISE**2, np.sum(misses**2) / (3 * len(points) - 6))
    touched, corners = slopes(points).reshape(-1, 6), slopes(np.insert(workspace.corners, 2, 0, axis=1))
    variances = variance * np.einsum("nij,jk,nik->n", corners, np.linalg.inv(touched.T @ touched), corners)
    return Location(pose, residual, float(2 * np.sqrt(variances.max())))


def from_hand_eye(path: Path, frame: str, calibration: Calibration) -> Location:
    require(
        not calibration.intrinsics.estimated,
        "A hand-eye pose needs a measured lens, and this calibration's is estimated. Use --touched, or run "
        "`slotpush calibrate table` again with --intrinsics.",
    )
    given = read_hand_eye(path)
    require(
        frame in (given.parent, given.child),
        f"{path}: it joins `{given.parent}` and `{given.child}`, but --frame is `{frame}`.",
    )
    camera = given if given.parent == frame else given.inverse()
    table = calibration.camera_pose.inverse()
    pose = Transform.of(frame, TABLE_FRAME, camera.rotation * table.rotation, camera.apply(table.xyz))
    _require_level(pose, f"Is `{camera.child}` the camera's optical frame, with z forward, and is w last?")
    return Location(pose)


def _require_level(pose: Transform, suspicion: str) -> None:
    require(
        tilt(pose) <= MAX_TILT,
        f"The table would be tilted by {tilt(pose):.0f} degrees in `{pose.parent}`; the limit is "
        f"{MAX_TILT:g}. {suspicion} For a robot on a wall or a ceiling, name a frame whose z is up.",
    )
