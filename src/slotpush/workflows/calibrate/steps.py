"""The steps of `slotpush calibrate`, from files to files. Each returns its figures."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slotpush.core.arm_calibration import arm_path
from slotpush.core.camera.calibration import TABLE_FRAME, Calibration
from slotpush.core.camera.image_headers import read_header
from slotpush.core.camera.images import Image, read_image, write_image
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.camera.lens_files import read_lens
from slotpush.core.errors import require
from slotpush.core.setup import Setup, calibration_path, read_setup_file
from slotpush.workflows.calibrate.board import SQUARE, check_square, find_board
from slotpush.workflows.calibrate.camera import Fit, disagreement, fit_camera
from slotpush.workflows.calibrate.overlay import overlay
from slotpush.workflows.calibrate.points import read_seen
from slotpush.workflows.calibrate.robot import from_hand_eye, from_touches, tilt

MAX_IMAGES = 20
BOARD_NOISE, CLICK_NOISE = 0.03, 0.5  # pixels; the least that a corner, or a person's pick, is wrong by
BOARD_RESIDUAL, CLICK_RESIDUAL = 0.002, 0.005  # m; more than this is a mistake, not noise
GOOD_ERROR = 0.003  # m; beyond this, the 10 mm of a pose goal gets hard to meet
TOLERANCE = 0.005  # m on the table; a board laid back on its marks stays within this
CAMERA_TOLERANCE = 0.012  # m; one page tells the camera's own position less well than the table's


class Drift(NamedTuple):
    """How a new fit differs from a calibration, in metres."""

    table: float  # at the workspace's worst point
    camera: float
    moved: bool


def drift(fit: Fit, calibration: Calibration, setup: Setup, tolerance: float = TOLERANCE) -> Drift:
    """A camera that was moved and aimed again changes little on the table, so its position counts too."""
    table = disagreement(fit.calibration, calibration, setup)
    camera = float(np.linalg.norm(fit.calibration.camera_position - calibration.camera_position))
    allowed = max(CAMERA_TOLERANCE * tolerance / TOLERANCE, fit.position_error)
    return Drift(table, camera, table > tolerance or camera > allowed)


def find_table(
    images: Sequence[Path],
    setup_file: Path,
    intrinsics: Path | None = None,
    points: Path | None = None,
    square: float = SQUARE,
    keep_robot: bool = False,
) -> dict[str, Any]:
    setup, path = Setup.load(setup_file, calibrated=False), calibration_path(setup_file)
    check_square(square)
    # Only a calibration may be replaced: the setup might name the camera's own YAML by mistake.
    old = Calibration.load(path) if path.exists() else None
    robot = old.table_pose if old else None
    require(robot or not keep_robot, f"--keep-robot was given, but {path} has no robot in it.")
    frame, fit = _fit(images, intrinsics, points, square, setup)
    found = replace(
        fit.calibration, table_pose=robot if keep_robot else None, board_square=None if points else square
    )
    picture = path.with_suffix(".overlay.png")
    caption = f"Residual {fit.residual * 1000:.1f} mm; expected error up to {fit.error * 1000:.1f} mm"
    write_image(picture, overlay(frame, found, setup, fit.seen, caption))
    _require_fit(fit, points, picture)
    replace(setup, calibration=found)  # refuses a camera that misses part of the workspace
    warnings = []
    if found.intrinsics.estimated:
        warnings.append("The lens was estimated, so the error may be larger than this. Give --intrinsics.")
    if fit.error > GOOD_ERROR:
        mend = "more points, further apart" if points else "frames of the board near the workspace's corners"
        warnings.append(f"The expected error is over {GOOD_ERROR * 1000:g} mm. Add {mend}.")
    if points and read_header(images[0].read_bytes(), str(images[0])).orientation > 1:
        warnings.append(
            f"Viewers turn {images[0]} by its EXIF orientation, but --points is read in the stored pixels. "
            "Check that each point lies on its place in the overlay."
        )
    if robot and not keep_robot:
        warnings.append("The robot's location was dropped, since the table frame may have moved.")
    return {
        **_save(found, path),
        "overlay": str(picture),
        "points": len(fit.seen.points),
        "residual_mm": _mm(fit.residual),
        "error_mm": _mm(fit.error),
        "camera_xyz": found.camera_position.round(4).tolist(),
        "camera_tilt_deg": round(180 - tilt(found.camera_pose), 1),
        "next": None if found.table_pose else _robot_step(setup_file),
        "robot_frame": found.table_pose.parent if found.table_pose else None,
        "warnings": warnings,
    }


def locate_robot(
    setup_file: Path, frame: str, touched: Path | None = None, hand_eye: Path | None = None
) -> dict[str, Any]:
    require(
        re.fullmatch(r"[^\s/]\S*", frame) and frame != TABLE_FRAME,
        f"--frame is {frame!r}. Name the robot's tf frame, such as base_link, with no leading slash.",
    )
    setup, calibration, path = _calibrated(setup_file)
    source = touched or hand_eye
    require(source and not (touched and hand_eye), "Give either --touched or --hand-eye.")
    assert source
    pose, residual, error = (
        from_touches(source, frame, calibration, setup.workspace)
        if touched
        else from_hand_eye(source, frame, calibration)
    )
    corners = pose.apply(np.insert(setup.workspace.corners, 2, 0, axis=1))
    slope, clearance = float(np.ptp(corners[:, 2])), setup.pusher.push_height
    warnings = []
    if error is None:
        warnings.append("A hand-eye pose's error cannot be measured here. Check the table's height by hand.")
    if max(error or 0, slope / 2) > clearance:
        warnings.append(
            f"The table's height may be wrong by more than the push_height of {clearance * 1000:g} mm, so "
            "the pusher could scrape it. Touch points nearer the workspace's corners, or raise push_height."
        )
    saved = _save(replace(calibration, table_pose=pose), path)
    if (offsets := arm_path(path)).exists():
        kept = offsets.replace(f"{offsets}.bak")
        warnings.append(
            f"The joint offsets of `calibrate arm` do not hold for this pose. They are now {kept}."
        )
    x_axis = pose.rotation.apply([1, 0, 0])
    return {
        **saved,
        "frame": frame,
        "table_xyz": np.round(pose.xyz, 4).tolist(),
        "table_yaw_deg": round(float(np.degrees(np.arctan2(x_axis[1], x_axis[0]))), 1) or 0.0,
        "table_tilt_deg": round(tilt(pose), 2),
        "corners": corners.round(4).tolist(),
        "residual_mm": None if residual is None else _mm(residual),
        "error_mm": None if error is None else _mm(error),
        "warnings": warnings,
    }


def check(
    images: Sequence[Path], setup_file: Path, points: Path | None = None, tolerance: float = TOLERANCE
) -> dict[str, Any]:
    """Refuses if the camera has moved. The calibration is left as it is."""
    require(0.001 <= tolerance <= 0.1, f"--tolerance is {tolerance}, outside 0.001 to 0.1 metres.")
    setup, calibration, path = _calibrated(setup_file)
    require(
        points or calibration.board_square,
        f"{path} was not made from the board. Give --points, with the pixels of the new image.",
    )
    frame, fit = _fit(images, calibration.intrinsics, points, calibration.board_square or SQUARE, setup)
    table, camera, moved = drift(fit, calibration, setup, tolerance)
    picture = path.with_suffix(".check.png")
    caption = f"{'MOVED' if moved else 'Holds'}: up to {table * 1000:.1f} mm off over the workspace"
    write_image(picture, overlay(frame, calibration, setup, fit.seen, caption))
    _require_fit(fit, points, picture)
    require(
        not moved,
        f"The camera has moved by about {camera * 1000:.0f} mm, or the board has. {path} is up to "
        f"{table * 1000:.1f} mm off over the workspace; see {picture}. If the board is where it was, run "
        f"`slotpush calibrate table` again{' with --keep-robot' if calibration.table_pose else ''}.",
    )
    return {"overlay": str(picture), "error_mm": _mm(table), "camera_moved_mm": _mm(camera)}


def _robot_step(setup_file: Path) -> str:
    """An arm with a URDF can be located by guiding its tip, with no positions to write down."""
    arm = read_setup_file(setup_file).arm
    return f"slotpush calibrate {'arm' if isinstance(arm, dict) and 'urdf' in arm else 'robot'}"


def _calibrated(setup_file: Path) -> tuple[Setup, Calibration, Path]:
    path, setup = calibration_path(setup_file), Setup.load(setup_file)
    assert setup.calibration
    return setup, setup.calibration, path


def _fit(
    images: Sequence[Path], lens: Intrinsics | Path | None, points: Path | None, square: float, setup: Setup
) -> tuple[Image, Fit]:
    require(1 <= len(images) <= MAX_IMAGES, f"Give 1 to {MAX_IMAGES} images, not {len(images)}.")
    require(not points or len(images) == 1, "--points describes one image, so give only that one.")
    for path in images:
        require(path.is_file(), f"There is no image at {path}. Take it with `slotpush snapshot {path}`.")
    first = read_image(images[0])
    shape = first.shape[0], first.shape[1]
    if isinstance(lens, Path):
        lens = read_lens(lens, shape)
    if lens:
        lens.check_size(shape, str(images[0]))
    if points:
        return first, fit_camera([read_seen(points, shape)], lens or shape, setup, CLICK_NOISE)
    sightings = [find_board(first, square, str(images[0]))]
    for path in images[1:]:
        frame = read_image(path)
        require(frame.shape == first.shape, f"{path} is not the size of {images[0]}. Use one camera mode.")
        sightings.append(find_board(frame, square, str(path)))
    return first, fit_camera(sightings, lens or shape, setup, BOARD_NOISE)


def _require_fit(fit: Fit, points: Path | None, picture: Path) -> None:
    limit = CLICK_RESIDUAL if points else BOARD_RESIDUAL
    suspects = (
        "the points' measurements and pixels"
        if points
        else "that the board lay flat on the table and that the camera stood still"
    )
    require(
        fit.residual <= limit,
        f"The best camera misses the points by {fit.residual * 1000:.1f} mm, over the limit of "
        f"{limit * 1000:g} mm; see {picture}. Check {suspects}, and that the lens is this camera's.",
    )


def _save(calibration: Calibration, path: Path) -> dict[str, Any]:
    previous = shutil.copyfile(path, path.with_name(f"{path.name}.bak")) if path.exists() else None
    calibration.save(path)
    return {"calibration": str(path), "previous": previous and str(previous)}


def _mm(metres: float) -> float:
    return round(float(metres) * 1000, 2)
