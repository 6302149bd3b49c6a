"""`slotpush calibrate arm`: a person guides the tip onto the board, and the arm itself says where it is."""

import shutil
import sys
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from slotpush.core.arm_calibration import ArmCalibration, arm_path
from slotpush.core.camera.calibration import TABLE_FRAME, Calibration
from slotpush.core.errors import require
from slotpush.core.setup import Setup, calibration_path
from slotpush.robot.arms.settings import ArmSettings
from slotpush.robot.arms.urdf_arm import Joints
from slotpush.workflows.calibrate.board import MARKS
from slotpush.workflows.calibrate.robot import MAX_RESIDUAL, tilt
from slotpush.workflows.calibrate.touches import fit_touches

ROUND = "ABCDA"
INSET = 0.6  # of the workspace, for the points of a table that has no board


def points_to_touch(setup: Setup) -> dict[str, np.ndarray]:
    """Nine points of the table, under the words that tell a person where each is."""
    square = setup.calibration and setup.calibration.board_square
    half = square * np.array(MARKS["C"]) if square else (INSET * setup.workspace.half).round(2)
    corners, points = {mark: half * np.sign(place) for mark, place in MARKS.items()}, {}
    for a, b in pairwise(ROUND):
        points[f"on the cross {a}"] = corners[a]
        points[f"on the pattern's edge, halfway from {a} to {b}"] = (corners[a] + corners[b]) / 2
    points["at the pattern's centre"] = np.zeros(2)
    return (
        points if square else {f"at x = {x:g} m, y = {y:g} m": np.array([x, y]) for x, y in points.values()}
    )


def locate_arm(setup_file: Path, frame: str) -> dict[str, Any]:
    path, setup = calibration_path(setup_file), Setup.load(setup_file, calibrated=False)
    require(path.is_file(), f"There is no calibration at {path}. First run `slotpush calibrate table`.")
    require(frame != TABLE_FRAME, f"--frame is `{frame}`, which names the table. Give the robot's base link.")
    calibration = Calibration.load(path)
    points, settings = (
        points_to_touch(replace(setup, calibration=calibration)),
        ArmSettings.read(setup_file, setup, frame),
    )
    with closing(settings.connect()) as joints:
        touched = _touch(joints, list(points))
    arm, names = settings.kinematics, list(touched)
    angles, places = np.array(list(touched.values())), np.array([points[name] for name in names])
    fit = fit_touches(lambda row: arm.forward(row)[0], angles, places, names, frame)
    offsets, warnings = dict(zip(arm.joints, fit.offsets.tolist(), strict=True)), []
    if fit.scatter > MAX_RESIDUAL:
        warnings.append(
            f"The tip scatters by {fit.scatter * 1000:.1f} mm, so the pusher will land that much further "
            "from the objects. Ask for no tolerance under three times that."
        )
    if 2 * fit.scatter > setup.pusher.push_height:
        warnings.append(
            f"The tip could scrape the table. Raise push_height to {2 * fit.scatter + 0.0005:.3f}."
        )
    for file in filter(Path.exists, (path, arm_path(path))):
        shutil.copyfile(file, f"{file}.bak")
    ArmCalibration(offsets, fit.scatter, fit.table_pose).save(arm_path(path))
    replace(calibration, table_pose=fit.table_pose).save(path)
    return {
        "calibration": str(path),
        "previous": f"{path}.bak",
        "arm": str(arm_path(path)),
        "frame": frame,
        "touches": len(names),
        "table_xyz": np.round(fit.table_pose.xyz, 4).tolist(),
        "table_tilt_deg": round(tilt(fit.table_pose), 2),
        "joint_offsets": {name: round(offset, 4) for name, offset in offsets.items()},
        "before_mm": round(fit.before * 1000, 2),
        "residual_mm": round(fit.residual * 1000, 2),
        "error_mm": round(fit.scatter * 1000, 2),
        "warnings": warnings,
    }


def _touch(joints: Joints, names: list[str]) -> dict[str, np.ndarray]:
    relax, touched = getattr(joints, "relax", None), {}
    if relax:
        _ask("Hold the arm, which will go limp, and press Enter.")
        relax()
    for name in names:
        if (
            _ask(f"Put the tip {name}, as upright as it goes, and press Enter (or s and Enter to skip).")
            != "s"
        ):
            touched[name] = joints.read()
    if relax:
        print("Lay the arm down to rest. Its motors stay off.", file=sys.stderr)
    return touched


def _ask(question: str) -> str:
    print(question, end=" ", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    require(answer, "The input ended. This step needs a person at the terminal. Nothing was changed.")
    return answer.strip().lower()
