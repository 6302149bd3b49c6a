"""Fit the table's pose and an arm's joint offsets to the angles at which its tip touched known points."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from slotpush.core.arm_calibration import MAX_OFFSET
from slotpush.core.camera.calibration import TABLE_FRAME
from slotpush.core.errors import require
from slotpush.core.transform import Transform
from slotpush.workflows.calibrate.robot import MAX_TILT, tilt

MIN_TOUCHES = 6
MAX_SCATTER = 0.008  # m; any more is a mistake, or an arm too loose to push with
# Standard deviations. Touches on one plane cannot tell some offsets from a shift or tilt of the table, and
# these say which is likelier.
TOUCH_NOISE = 0.002  # m, on each axis
OFFSET_PRIOR = 0.06  # rad
TILT_PRIOR = 0.02  # rad


class ArmFit(NamedTuple):
    """Lengths are root mean squares, in metres."""

    table_pose: Transform
    offsets: np.ndarray
    before: float  # how far the touches miss with no offsets
    residual: float
    scatter: float  # what a new touch would miss by: the residual, allowing for what was fitted


def fit_touches(
    tip_at: Callable[[np.ndarray], np.ndarray],
    angles: np.ndarray,
    points: np.ndarray,
    names: Sequence[str],
    frame: str,
) -> ArmFit:
    """`angles` (N, J) are the robot's readings with its tip on `points` (N, 2) of the table."""
    require(len(points) >= MIN_TOUCHES, f"{len(points)} points were touched, but {MIN_TOUCHES} are needed.")
    points, nominal = np.insert(points, 2, 0, axis=1), np.array([tip_at(row) for row in angles])
    arms, reaches = points - points.mean(0), nominal - nominal.mean(0)
    scale = np.linalg.norm(reaches) / np.linalg.norm(arms)
    require(
        0.5 < scale < 2,
        f"The tip moved {scale:.2g} times as far as the points lie apart. Put it on each point before you "
        "press Enter, and check that the URDF is this arm's.",
    )
    turn = Rotation.align_vectors(reaches, arms)[0]

    def pose(guess: np.ndarray) -> Transform:
        return Transform.of(frame, TABLE_FRAME, turn * Rotation.from_rotvec(guess[3:6]), guess[:3])

    def misses(guess: np.ndarray) -> np.ndarray:
        return np.array([tip_at(row + guess[6:]) for row in angles]) - pose(guess).apply(points)

    def errors(guess: np.ndarray) -> np.ndarray:
        slope = pose(guess).rotation.apply([0, 0, 1])[:2]
        return np.r_[misses(guess).ravel() / TOUCH_NOISE, guess[6:] / OFFSET_PRIOR, slope / TILT_PRIOR]

    start = np.r_[nominal.mean(0) - turn.apply(points.mean(0)), np.zeros(3 + angles.shape[1])]
    fit = least_squares(errors, start, x_scale=0.01)
    lengths, of_touches = np.linalg.norm(misses(fit.x), axis=1), fit.jac[: points.size]
    fitted = np.trace(of_touches @ np.linalg.pinv(fit.jac.T @ fit.jac) @ of_touches.T)
    residual = float(np.sqrt(np.mean(lengths**2)))
    scatter = residual * float(np.sqrt(points.size / (points.size - fitted)))
    require(
        scatter <= MAX_SCATTER,
        f"The touches scatter by {scatter * 1000:.0f} mm, over the limit of {MAX_SCATTER * 1000:g} mm. "
        f"The one {names[lengths.argmax()]} fits worst. Check the order of the points, `tip` and the URDF.",
    )
    require(
        np.abs(fit.x[6:]).max() <= MAX_OFFSET and tilt(pose(fit.x)) <= MAX_TILT,
        f"The touches fit only with a table tilted by {tilt(pose(fit.x)):.0f} degrees and a joint that is "
        f"{np.degrees(np.abs(fit.x[6:]).max()):.0f} degrees off. Check that the robot's zero is the URDF's, "
        f"and that the z of `{frame}` points up.",
    )
    before = float(np.sqrt(np.mean(np.square(misses(start)).sum(1))))
    return ArmFit(pose(fit.x), fit.x[6:], before, residual, scatter)
