"""Joint paths for the tip's motions, and their timing."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.transform import Transform
from slotpush.robot.interfaces import Unreachable

SPACING = 0.01  # m between the points of a line that are solved; joints move evenly between them
STRAIGHTNESS = 0.001  # m from the line, halfway between two such points
JOINT_SPACING = 0.05  # between the points of a swing that are checked
JUMP = 0.35  # between two of those, more than this is a change of posture
RATE = 50  # steps a second
RAMP = 0.2  # s to reach full speed


class Trajectory(NamedTuple):
    """From rest to rest, in even steps."""

    times: np.ndarray  # (T,) seconds, from 0
    angles: np.ndarray  # (T, J)


def line(
    arm: Kinematics, start: np.ndarray, end: np.ndarray, along: np.ndarray, facing: np.ndarray | None = None
) -> np.ndarray:
    """Angles (T, J) that take the tip straight from where the angles `start` have it to the point `end`."""
    origin, path = arm.forward(start)[0], [start]
    steps = max(1, int(np.ceil(np.linalg.norm(end - origin) / SPACING)))

    def extend(a: np.ndarray, b: np.ndarray, halvings: int) -> None:
        angles = arm.inverse(b, along, path[-1], facing)
        if angles is None:
            raise Unreachable(f"The tip cannot reach {b.round(3).tolist()}.")
        if np.linalg.norm(arm.forward((path[-1] + angles) / 2)[0] - (a + b) / 2) <= STRAIGHTNESS:
            path.append(angles)
        elif halvings:
            extend(a, (a + b) / 2, halvings - 1)
            extend((a + b) / 2, b, halvings - 1)
        else:
            raise Unreachable(f"The arm would have to change its posture at {b.round(3).tolist()}.")

    for a, b in pairwise(np.linspace(origin, end, steps + 1)):
        extend(a, b, 2)
    return np.array(path)


def transit(
    arm: Kinematics, start: np.ndarray, end: np.ndarray, table: Transform, floor: float
) -> list[np.ndarray]:
    """Paths between two sets of angles: straight up to `floor` above the table, across, and straight down."""
    up = table.rotation.apply([0, 0, 1])

    def raised(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        tip, along = arm.forward(angles)
        short = floor - (tip - table.xyz) @ up
        return (tip + short * up, along) if short > STRAIGHTNESS else None

    def rise(angles: np.ndarray) -> np.ndarray:
        # A limp arm may rest beyond the limits that the URDF gives.
        inside = arm.within_limits(angles)
        above = raised(inside)
        return np.vstack([angles, inside if above is None else line(arm, inside, *above)])

    first, last = rise(start), rise(end)[::-1]
    steps = max(1, int(np.ceil(np.abs(last[0] - first[-1]).max() / JOINT_SPACING)))
    swing = np.linspace(first[-1], last[0], steps + 1)
    for step in range(1, steps):
        if (above := raised(swing[step])) is not None:
            if (lifted := arm.inverse(*above, swing[step])) is None:
                raise Unreachable("The tip cannot stay at its travel height on the way.")
            swing[step] = lifted
    if np.abs(np.diff(swing, axis=0)).max() > JUMP:
        raise Unreachable("The arm would have to change its posture on the way.")
    return [first, swing, last]


def timed(arm: Kinematics, path: np.ndarray, tip_speed: float, joint_speeds: np.ndarray) -> Trajectory:
    """As fast as both limits allow, with a ramp at each end."""
    tips = np.array([arm.forward(angles)[0] for angles in path])
    by_tip = np.linalg.norm(np.diff(tips, axis=0), axis=1) / tip_speed
    by_joints = (np.abs(np.diff(path, axis=0)) / joint_speeds).max(1)
    marks = np.r_[0, np.maximum(np.maximum(by_tip, by_joints), 1e-9).cumsum()]
    pace = np.convolve(np.ones(int(np.ceil(marks[-1] * RATE))), np.ones(round(RAMP * RATE)))
    progress = marks[-1] * np.r_[0, pace.cumsum()] / pace.sum()
    angles = np.stack([np.interp(progress, marks, joint) for joint in path.T], axis=1)
    return Trajectory(np.arange(len(angles)) / RATE, angles)
