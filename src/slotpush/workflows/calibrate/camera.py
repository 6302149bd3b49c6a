"""Fit a camera to points of the table, and say how far the result can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.optimize import approx_fprime, least_squares
from scipy.spatial.transform import Rotation

from slotpush.core.camera.calibration import CAMERA_FRAME, TABLE_FRAME, Calibration
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.errors import require
from slotpush.core.geometry import place
from slotpush.core.setup import Setup
from slotpush.core.transform import Transform
from slotpush.workflows.calibrate.board import Sighting

# An unmeasured lens is taken to be an ordinary one, where the points do not say otherwise.
USUAL_FOCAL = 0.9  # image widths
LENS_SPREADS = (0.4, 0.2, 0.1)  # standard deviations of log(focal length), k1 and k2
POINTS_FOR_DISTORTION = 10
FOCAL_ERROR = 0.003  # the share by which a measured lens's focal length may be wrong
MAX_DISTANCE = 5.0  # m; a camera further off than this is a mistake of unit
_UNSEEN = 1e4  # pixels of error, for a point that a trial camera cannot see


@dataclass(frozen=True)
class Fit:
    """Lengths are in metres."""

    calibration: Calibration
    seen: Sighting  # every point, in the table frame
    residual: float  # root mean square, on the table
    error: float  # expected at the workspace's worst point: two standard deviations
    position_error: float  # the same, of the camera's position


def disagreement(camera: Calibration, calibration: Calibration, setup: Setup) -> float:
    """The furthest that `calibration` misplaces an object in the workspace, if frames come from `camera`."""
    points, pixels = _grid(camera, setup)
    return float(np.linalg.norm(calibration.to_points(pixels, setup.object_height) - points, axis=1).max())


def fit_camera(
    sightings: Sequence[Sighting], lens: Intrinsics | tuple[int, int], setup: Setup, noise: float
) -> Fit:
    """The first sighting is in the table frame. The others lie anywhere on the table.

    `lens` is a frame's rows and columns if the lens is to be estimated. `noise` is the least that the
    pixels are taken to be wrong by.
    """
    pixels = np.concatenate([sighting.pixels for sighting in sightings])
    if isinstance(lens, Intrinsics):
        first, spreads = lens, np.zeros(0)
    else:
        (height, width), focal = lens, USUAL_FOCAL * lens[1]
        first = Intrinsics(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2, estimated=True)
        spreads = np.array(LENS_SPREADS[: 3 if len(pixels) >= POINTS_FOR_DISTORTION else 1])
    end = 6 + len(spreads)

    # The unknowns are the table's pose in the camera's frame, the lens, and each further sighting's pose.
    def lens_of(x: np.ndarray, zoom: float) -> Intrinsics:
        if not len(spreads):
            return first if zoom == 1 else replace(first, fx=first.fx * zoom, fy=first.fy * zoom)
        focal, distortion = float(first.fx * np.exp(x[6])), (*x[7:end].tolist(), *[0.0] * 5)[:5]
        return replace(first, fx=focal, fy=focal, distortion=distortion)

    def points_of(x: np.ndarray) -> np.ndarray:
        poses = [np.zeros(3), *x[end:].reshape(-1, 3)]
        return np.concatenate([place(s.points, pose) for s, pose in zip(sightings, poses, strict=True)])

    def misses(x: np.ndarray, zoom: float = 1) -> np.ndarray:
        ahead = Rotation.from_rotvec(x[:3]).apply(np.insert(points_of(x), 2, 0, axis=1)) + x[3:6]
        apart = np.nan_to_num(lens_of(x, zoom).project(ahead) - pixels, nan=_UNSEEN)
        return np.concatenate([apart.ravel(), noise * x[6:end] / spreads])

    def calibration_of(x: np.ndarray, zoom: float = 1) -> Calibration:
        table = Transform.of(CAMERA_FRAME, TABLE_FRAME, Rotation.from_rotvec(x[:3]), x[3:6])
        return Calibration(lens_of(x, zoom), table.inverse())

    starts = [np.insert(start, 6, 0 * spreads) for start in _starts(sightings, first)]
    require(starts, "No camera fits these points. Check that each pixel is paired with its own table point.")
    best = min((least_squares(misses, start, method="lm") for start in starts), key=lambda fit: fit.cost)
    distance = np.linalg.norm(best.x[3:6])
    require(
        distance <= MAX_DISTANCE,
        f"The points put the camera {distance:.1f} m away, past the limit of {MAX_DISTANCE:g} m. Are their "
        "lengths in metres, and is each pixel paired with its own table point?",
    )
    calibration, points = calibration_of(best.x), points_of(best.x)
    residual = np.sqrt(np.square(calibration.to_points(pixels) - points).sum(axis=1).mean())

    variance = max(noise**2, 2 * best.cost / (len(best.fun) - len(best.x)))
    covariance = variance * np.linalg.pinv(best.jac.T @ best.jac, 1e-14)
    grid = _grid(calibration, setup).pixels

    def outcome(x: np.ndarray, zoom: float = 1) -> np.ndarray:
        trial = calibration_of(x, zoom)
        return np.concatenate([trial.camera_position, trial.to_points(grid, setup.object_height).ravel()])

    slopes = approx_fprime(best.x, outcome, 1e-4)
    variances = np.einsum("ij,jk,ik->i", slopes, covariance, slopes)
    # No number of points removes a measured lens's own error: add what a wrong focal length would change.
    zoom = 1 + FOCAL_ERROR
    shift = np.linalg.lstsq(best.jac, best.fun - misses(best.x, zoom), rcond=None)[0]
    variances += np.square(outcome(best.x + shift, zoom) - outcome(best.x))
    worst, position = variances[3:].reshape(-1, 2).sum(axis=1).max(), variances[:3].sum()
    return Fit(calibration, Sighting(points, pixels), float(residual), 2 * worst**0.5, 2 * position**0.5)


def _grid(camera: Calibration, setup: Setup) -> Sighting:
    """Points all over the workspace, at the objects' height, but for those out of view."""
    shares = np.linspace(-1, 1, 7)
    points = np.stack(np.meshgrid(shares, shares), axis=-1).reshape(-1, 2) * setup.workspace.half
    pixels = camera.to_pixels(points, setup.object_height)
    inside = ((pixels >= 0) & (pixels < camera.intrinsics.shape[::-1])).all(axis=1)
    require(inside.any(), "The camera sees none of the workspace. Is the table frame's origin at its centre?")
    return Sighting(points[inside], pixels[inside])


def _starts(sightings: Sequence[Sighting], lens: Intrinsics) -> list[np.ndarray]:
    """A plane seen from afar has two poses that fit nearly alike, so the fit starts from both."""
    points, slopes = (
        np.insert(sightings[0].points, 2, 0, axis=1),
        lens.rays(sightings[0].pixels)[:, :2].copy(),
    )
    _, turns, shifts, _ = cv2.solvePnPGeneric(points, slopes, np.eye(3), np.zeros(5), flags=cv2.SOLVEPNP_IPPE)
    starts = []
    for turn, shift in zip(turns, shifts, strict=True):
        start = [np.ravel(turn), np.ravel(shift)]
        if not np.isfinite(start).all():
            continue
        back = Rotation.from_rotvec(start[0]).inv()
        eye = -back.apply(start[1])
        for sighting in sightings[1:]:
            rays = back.apply(lens.rays(sighting.pixels))
            start.append(_planar_pose(sighting.points, eye[:2] - rays[:, :2] * eye[2] / rays[:, 2:]))
        starts.append(np.concatenate(start))
    return starts


def _planar_pose(points: np.ndarray, placed: np.ndarray) -> np.ndarray:
    a, b = points @ (1, 1j), placed @ (1, 1j)
    yaw = np.angle(np.vdot(a - a.mean(), b - b.mean()))
    shift = b.mean() - a.mean() * np.exp(1j * yaw)
    return np.array([shift.real, shift.imag, yaw])
