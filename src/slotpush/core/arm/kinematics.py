"""Forward and inverse kinematics of the pusher's tip, through mink. Points are in the robot's frame."""

from collections.abc import Sequence
from pathlib import Path

import mink
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from slotpush.core.arm.urdf import TIP, read_chain
from slotpush.core.errors import SlotpushError
from slotpush.core.transform import Transform

# The tip's place comes first. The pusher leans only where the arm could not get there upright, and the
# joints that are left over stay near where they were.
POSITION_COST, AXIS_COST, POSTURE_COST = 100.0, 0.5, 0.03
DAMPING = 0.03  # keeps a stretched arm from swinging between elbow up and elbow down
LIMIT_MARGIN = 0.02
# A stretched arm rolls its wrist all the way to gain a millimetre, and that joint's zero is the least known.
ROLL_MARGIN = 0.045  # the share of the last joint's range that is kept free at each end
MAX_STEP = 0.3  # of a joint, in one round
ROUNDS = 40
TOLERANCE = 0.0003  # m
SETTLED = 0.01  # a round that moves no joint further than this is the last
STUB = 0.03  # m; a shorter offset says nothing of where the pusher points
ASKEW = 0.25  # the cosine of the widest angle between the tool's z and the way to the tip


class Kinematics:
    """The pusher points along the z of `tool`, and its tip lies at `tip` in that link."""

    def __init__(
        self, urdf: Path, base: str, tool: str, tip: Sequence[float] = (0, 0, 0), leans: bool = True
    ) -> None:
        """Unless it `leans`, the pusher's direction counts nearly as much as the tip's place."""
        self.urdf, self.tip = urdf, np.array(tip, float)
        self.chain = chain = read_chain(urdf, base, tool, tip)
        try:
            self.model = model = mujoco.MjModel.from_xml_string(chain.urdf)
        except ValueError as error:
            raise SlotpushError(f"{urdf} cannot be read: {' '.join(str(error).split())}") from error
        self.joints, self.top_speeds = chain.joints, np.array(chain.top_speeds)
        self.lower, self.upper = np.where(model.jnt_limited, model.jnt_range.T, [[-np.inf], [np.inf]])
        self._endless = np.isinf(self.upper) & (model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE.value)
        model.jnt_range[-1] += ROLL_MARGIN * np.ptp(model.jnt_range[-1]) * np.array([1, -1])
        self._usable = np.where(model.jnt_limited, model.jnt_range.T, [[-np.inf], [np.inf]])
        self._state = mink.Configuration(model)
        self._tip, root = self._state.data.body(TIP), self._state.data.body(base)
        self._origin, self._axes = root.xpos.copy(), root.xmat.reshape(3, 3).copy()
        self.base = Transform.of("root", base, Rotation.from_matrix(self._axes), self._origin)
        self._place = mink.FrameTask(TIP, "body", POSITION_COST, 0.0)
        self._point = mink.AxisAlignTask(TIP, "body", cost=AXIS_COST if leans else POSITION_COST / 10)
        self._face = mink.AxisAlignTask(TIP, "body", axis=(1, 0, 0), cost=AXIS_COST)
        self._stay = mink.PostureTask(model, POSTURE_COST)
        self._limits = [
            mink.ConfigurationLimit(model, min_distance_from_limits=LIMIT_MARGIN),
            mink.VelocityLimit(model, dict.fromkeys(self.joints, MAX_STEP)),
        ]

    def within_limits(self, angles: np.ndarray) -> np.ndarray:
        return np.clip(angles, self._usable[0] + LIMIT_MARGIN, self._usable[1] - LIMIT_MARGIN)

    def nearest_turn(self, angles: np.ndarray, near: np.ndarray) -> np.ndarray:
        """The same pose, with each continuous joint within half a turn of `near`."""
        return angles - 2 * np.pi * np.round((angles - near) / (2 * np.pi)) * self._endless

    def points_along_z(self) -> bool:
        """Whether the way to the tip from the last link that is not right beside it suits the tool's z."""
        self._state.update(self.model.qpos0)
        for link in self.chain.links[::-1]:
            way = self._tip.xpos - self._state.data.body(link).xpos
            if np.linalg.norm(way) > STUB:
                return bool(way @ self._tip.xmat[2::3] > ASKEW * np.linalg.norm(way))
        return True

    def tool_axes(self, angles: np.ndarray) -> np.ndarray:
        """The tool's x, y and z, as columns."""
        self._state.update(angles)
        return self._axes.T @ self._tip.xmat.reshape(3, 3)

    def forward(self, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tip, and the unit vector along which the pusher points."""
        self._state.update(angles)
        return (self._tip.xpos - self._origin) @ self._axes, self._tip.xmat[2::3] @ self._axes

    def inverse(
        self, point: np.ndarray, along: np.ndarray, seed: np.ndarray, facing: np.ndarray | None = None
    ) -> np.ndarray | None:
        """Angles near `seed` with the tip at `point`, pointing as nearly `along` as it can. None: too far.

        The tool's x, which is the way that a blade faces, is as near to `facing` as it can be.
        """
        state, target = self._state, self._origin + self._axes @ point
        state.update(self.within_limits(seed))
        self._point.set_target(self._axes @ along)
        self._stay.set_target(state.q)
        tasks = [self._place, self._point, self._stay]
        if facing is not None:
            self._face.set_target(self._axes @ facing)
            tasks.append(self._face)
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
