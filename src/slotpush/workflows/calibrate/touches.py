"""Fit the table's pose and an arm's joint offsets to the angles at which its tip touched known points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.arm_calibration import MAX_OFFSET
from slotpush.core.camera.calibration import TABLE_FRAME
from slotpush.core.errors import require
from slotpush.core.geometry import wrap_angle
from slotpush.core.transform import Transform
from slotpush.workflows.calibrate.robot import MAX_TILT, tilt

MIN_TOUCHES = 6
MAX_SCATTER = 0.008  # m; any more is a mistake, or an arm too loose to push with
# Standard deviations. Touches on one plane cannot tell some offsets from a shift or tilt of the table, and
# these say which is likelier.
TOUCH_NOISE = 0.002  # m, on each axis
OFFSET_PRIOR = 0.06  # rad
ROLL_PRIOR = 0.15  # rad, of the last joint, whose zero is the hardest to set by eye
TILT_PRIOR = 0.02  # rad
# A wrong zero is blamed if it leaves at most this share of a scatter that is at least this many metres.
EXPLAINED, LEAST_SCATTER = 0.75, 0.001
TILT_COST = 0.0001  # m of scatter that a degree of tilt counts as, between fits


class ArmFit(NamedTuple):
    """Lengths are root mean squares, in metres."""

    table_pose: Transform
    offsets: np.ndarray
    before: float  # how far the touches miss with no offsets
    residual: float
    scatter: float  # what a new touch would miss by: the residual, allowing for what was fitted
    worst: int  # which touch fits worst


def fit_touches(
    arm: Kinematics, angles: np.ndarray, points: np.ndarray, names: Sequence[str], offsets: bool = True
) -> ArmFit:
    """`angles` (N, J) are the robot's readings with its tip on `points` (N, 2) of the table.

    With `offsets=False` the readings are taken as true, for a driver that would not correct them.
    """
    require(len(points) >= MIN_TOUCHES, f"{len(points)} points were touched, but {MIN_TOUCHES} are needed.")
    touches, joints = _Touches(arm, angles, points), len(arm.joints)
    priors = np.r_[np.full(joints - 1, OFFSET_PRIOR), ROLL_PRIOR] if offsets else np.full(joints, 1e-7)
    fit = touches.fit(np.zeros(joints), priors)
    tilted, largest = tilt(fit.table_pose), np.abs(fit.offsets).max()
    sound = fit.scatter <= MAX_SCATTER and largest <= MAX_OFFSET and tilted <= MAX_TILT
    # The zero of the last joint hardly moves the tip, so it can be far off in a fit that looks sound.
    # That of the first only turns the table.
    suspects = [joints - 1] if sound else range(1, joints)
    other, joint = min(((touches.freeing(j, priors), j) for j in suspects), key=lambda pair: pair[0].scatter)
    stray = abs(float(wrap_angle(other.offsets[joint])))
    explains = (
        other.scatter <= min(MAX_SCATTER, EXPLAINED * fit.scatter) and tilt(other.table_pose) <= MAX_TILT
    )
    require(
        not (stray > MAX_OFFSET and explains and fit.scatter > LEAST_SCATTER),
        f"The zero of {arm.joints[joint]} seems to be {np.degrees(stray):.0f} degrees from the URDF's. Set "
        "the robot's zero to the URDF's, which for LeRobot is the middle pose of `lerobot-calibrate`. If "
        "the zero is right, check the x and y of `tip`.",
    )
    require(
        fit.scatter <= MAX_SCATTER,
        f"The touches scatter by {fit.scatter * 1000:.0f} mm, over the limit of {MAX_SCATTER * 1000:g} mm. "
        f"The one {names[fit.worst]} fits worst. Check the order of the points, `tip` and the URDF.",
    )
    require(
        sound,
        f"The touches fit only with a table tilted by {tilted:.0f} degrees and with "
        f"{arm.joints[np.abs(fit.offsets).argmax()]} {np.degrees(largest):.0f} degrees off. Check that the "
        f"robot's zero is the URDF's, and that the z of `{arm.base.child}` points up.",
    )
    return fit


class _Touches:
    def __init__(self, arm: Kinematics, angles: np.ndarray, points: np.ndarray) -> None:
        self._arm, self._angles, self._points = arm, angles, np.insert(points, 2, 0, axis=1)
        tips = self._tips(0 * angles[0])
        scale = np.linalg.norm(tips - tips.mean(0)) / np.linalg.norm(points - points.mean(0))
        require(
            0.2 < scale < 5,
            f"The tip moved {scale:.2g} times as far as the points lie apart. Put it on each point before "
            "you press Enter, and check that the URDF is this arm's.",
        )

    def freeing(self, joint: int, priors: np.ndarray) -> ArmFit:
        """The best fit in which this joint's zero may be anywhere."""
        only = np.arange(len(priors)) == joint
        fits = (
            self.fit(only * quarters * np.pi / 2, np.where(only, np.pi, priors)) for quarters in (0, 1, -1, 2)
        )
        return min(fits, key=lambda fit: fit.scatter + TILT_COST * tilt(fit.table_pose))

    def fit(self, expected: np.ndarray, priors: np.ndarray) -> ArmFit:
        """`expected` and `priors` are the offsets' means and standard deviations."""
        points, tips = self._points, self._tips(expected)
        turn = Rotation.align_vectors(tips - tips.mean(0), points - points.mean(0))[0]

        def pose(guess: np.ndarray) -> Transform:
            return Transform.of(
                self._arm.base.child, TABLE_FRAME, turn * Rotation.from_rotvec(guess[3:6]), guess[:3]
            )

        def misses(guess: np.ndarray) -> np.ndarray:
            return self._tips(expected + priors * guess[6:]) - pose(guess).apply(points)

        def errors(guess: np.ndarray) -> np.ndarray:
            slope = pose(guess).rotation.apply([0, 0, 1])[:2]
            return np.r_[misses(guess).ravel() / TOUCH_NOISE, guess[6:], slope / TILT_PRIOR]

        start = np.r_[tips.mean(0) - turn.apply(points.mean(0)), np.zeros(3 + len(priors))]
        fit = least_squares(errors, start, x_scale="jac", max_nfev=25)
        lengths, of_touches = np.linalg.norm(misses(fit.x), axis=1), fit.jac[: points.size]
        fitted = np.trace(of_touches @ np.linalg.pinv(fit.jac.T @ fit.jac) @ of_touches.T)
        residual = float(np.sqrt(np.mean(lengths**2)))
        scatter = residual * float(np.sqrt(points.size / (points.size - fitted)))
        before = float(np.sqrt(np.mean(np.square(misses(start)).sum(1))))
        return ArmFit(
            pose(fit.x), expected + priors * fit.x[6:], before, residual, scatter, int(lengths.argmax())
        )

    def _tips(self, offsets: np.ndarray) -> np.ndarray:
        return np.array([self._arm.forward(row + offsets)[0] for row in self._angles])
