"""`slotpush calibrate arm`: a person guides the tip onto the board, and the arm itself says where it is."""

import shutil
import sys
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.arm_calibration import ArmCalibration, arm_path
from slotpush.core.camera.calibration import TABLE_FRAME, Calibration
from slotpush.core.errors import require
from slotpush.core.geometry import wrap_angle
from slotpush.core.setup import Setup, calibration_path
from slotpush.robot.arms.servos import ServoJoints
from slotpush.robot.arms.settings import ArmSettings
from slotpush.robot.drivers import ARMS, driver_name, is_jointed, own_driver, require_methods
from slotpush.workflows.calibrate.board import MARKS
from slotpush.workflows.calibrate.robot import MAX_RESIDUAL, tilt
from slotpush.workflows.calibrate.touches import fit_touches

ROUND = "ABCDA"
INSET = 0.6  # of the workspace, for the points of a table that has no board
LEAST_LEVER = 0.001  # m from the last joint's axis to the tip, below which that joint's zero does not matter
LEAST_TURN = 0.5  # rad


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


def locate_arm(setup_file: Path, frame: str | None = None) -> dict[str, Any]:
    """`frame` is the link that the arm stands on, by default the URDF's root."""
    path, setup = calibration_path(setup_file), Setup.load(setup_file, calibrated=False)
    require(path.is_file(), f"There is no calibration at {path}. First run `slotpush calibrate table`.")
    driver, calibration = driver_name(setup_file, "arm"), Calibration.load(path)
    require(driver != "sim", "A `sim` arm cannot be guided by hand. It stands where the calibration says.")
    settings = ArmSettings.read(setup_file, setup, frame, parks=driver in ARMS)
    arm, points = settings.kinematics, points_to_touch(replace(setup, calibration=calibration))
    frame = arm.base.child
    require(frame != TABLE_FRAME, f"--frame is `{frame}`, which names the table. Give the robot's base link.")
    with ExitStack() as opened:
        if driver in ARMS:
            joints, corrected = settings.listen(), True
        else:
            own = opened.enter_context(own_driver(setup_file, "arm"))
            require_methods(own, setup_file, "arm", "joint_positions")
            joints, corrected = ServoJoints(own, arm.joints), is_jointed(own)
        opened.callback(joints.close)
        touched = _touch(joints, list(points), arm.joints[-1] if _swings_tip(arm) else None)
    names = list(touched)
    angles, places = np.array(list(touched.values())), np.array([points[name] for name in names])
    fit = fit_touches(arm, angles, places, names, corrected)
    if corrected and settings.motion.park and _swings_tip(arm):
        turns = wrap_angle(angles[:, -1] - settings.motion.park[-1])
        require(
            np.abs(turns).min() < LEAST_TURN or np.abs(wrap_angle(turns - turns[0])).max() > LEAST_TURN,
            f"Every touch had {arm.joints[-1]} about {np.degrees(np.abs(turns).mean()):.0f} degrees from "
            "where the arm pushes, so its zero cannot be checked. Start again, and move that joint where "
            "asked.",
        )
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


def _swings_tip(arm: Kinematics) -> bool:
    """Whether the last joint rolls the pusher, and the tip lies beside that joint's axis."""
    joints = len(arm.joints)
    (tip, along), (opposite, rolled) = (arm.forward(np.eye(joints)[-1] * angle) for angle in (0, np.pi))
    return bool(along @ rolled > 0.9 and np.linalg.norm(tip - opposite) > 2 * LEAST_LEVER)


def _touch(joints: Any, names: list[str], roll: str | None) -> dict[str, np.ndarray]:
    """Only touches with the joint `roll` at several angles show where its zero is."""
    limp, touched = getattr(joints, "relaxes", False), {}
    if limp:
        _ask("Hold the arm, which will go limp, and press Enter.")
        joints.relax()
    for number, name in enumerate(names):
        side = "left" if number % 4 == 1 else "right"
        turned = f" with {roll} a quarter turn to the {side} of its middle," if roll and number % 2 else ""
        if (
            _ask(
                f"Put the tip {name},{turned} as upright as it goes, and press Enter (or s and Enter to "
                "skip)."
            )
            != "s"
        ):
            touched[name] = joints.read()
    if limp:
        print("Lay the arm down to rest. Its motors stay off.", file=sys.stderr)
    return touched


def _ask(question: str) -> str:
    print(question, end=" ", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    require(answer, "The input ended. This step needs a person at the terminal. Nothing was changed.")
    return answer.strip().lower()
