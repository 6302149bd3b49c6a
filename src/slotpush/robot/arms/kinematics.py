"""Forward and inverse kinematics of the pusher's tip, through mink. Points are in the robot's frame."""

from collections.abc import Sequence
from pathlib import Path

import mink
import mujoco
import numpy as np

from slotpush.core.errors import SlotpushError
from slotpush.robot.arms.urdf import TIP, read_chain

# The tip's place comes first. The pusher leans only where the arm could not get there upright, and the
# joints that are left over stay near where they were.
POSITION_COST, AXIS_COST, POSTURE_COST = 100.0, 0.5, 0.03
DAMPING = 0.03  # keeps a stretched arm from swinging between elbow up and elbow down
LIMIT_MARGIN = 0.02
MAX_STEP = 0.3  # of a joint, in one round
ROUNDS = 40
TOLERANCE = 0.0003  # m
SETTLED = 0.01  # a round that moves no joint further than this is the last


class Kinematics:
    """The pusher points along the z of `tool`, and its tip lies at `tip` in that link."""

    def __init__(self, urdf: Path, base: str, tool: str, tip: Sequence[float] = (0, 0, 0)) -> None:
        chain = read_chain(urdf, base, tool, tip)
        try:
            model = mujoco.MjModel.from_xml_string(chain.urdf)
        except ValueError as error:
            raise SlotpushError(f"{urdf} cannot be read: {' '.join(str(error).split())}") from error
        self.joints, self.top_speeds = chain.joints, np.array(chain.top_speeds)
        self.lower, self.upper = np.where(model.jnt_limited, model.jnt_range.T, [[-np.inf], [np.inf]])
        self._state = mink.Configuration(model)
        self._tip, root = self._state.data.body(TIP), self._state.data.body(base)
        self._origin, self._axes = root.xpos.copy(), root.xmat.reshape(3, 3).copy()
        self._place = mink.FrameTask(TIP, "body", POSITION_COST, 0.0)
        self._point = mink.AxisAlignTask(TIP, "body", cost=AXIS_COST)
        self._stay = mink.PostureTask(model, POSTURE_COST)
        self._limits = [
            mink.ConfigurationLimit(model, min_distance_from_limits=LIMIT_MARGIN),
            mink.VelocityLimit(model, dict.fromkeys(self.joints, MAX_STEP)),
        ]

    def within_limits(self, angles: np.ndarray) -> np.ndarray:
        return np.clip(angles, self.lower + LIMIT_MARGIN, self.upper - LIMIT_MARGIN)

    def forward(self, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tip, and the unit vector along which the pusher points."""
        self._state.update(angles)
        return (self._tip.xpos - self._origin) @ self._axes, self._tip.xmat[2::3] @ self._axes

    def inverse(self, point: np.ndarray, along: np.ndarray, seed: np.ndarray) -> np.ndarray | None:
        """Angles near `seed` with the tip at `point`, pointing as nearly `along` as it can. None: too far."""
        state, target = self._state, self._origin + self._axes @ point
        state.update(self.within_limits(seed))
        self._point.set_target(self._axes @ along)
        self._stay.set_target(state.q)
        tasks = [self._place, self._point, self._stay]
        for _ in range(ROUNDS):
            # With the tip's own orientation in the target, the task's error is a plain distance.
            self._place.set_target(mink.SE3(np.concatenate([self._tip.xquat, target])))
            try:
                step = mink.solve_ik(state, tasks, 1.0, "daqp", DAMPING, limits=self._limits)
            except mink.NoSolutionFound:
                return None
            state.integrate_inplace(step, 1.0)
            if np.abs(step).max() < SETTLED:
                break
        return state.q if np.linalg.norm(self._tip.xpos - target) <= TOLERANCE else None
