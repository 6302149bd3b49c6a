"""pybullet_data's Franka Panda with a rod on its flange. Only its joint motors move it."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pybullet
import pybullet_data

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.geometry import rotate, wrap_angle
from slotpush.core.tool import Tool
from slotpush.sim.physics import RATE, Physics
from slotpush.sim.robots.rod import ROD_FRICTION, ROD_LENGTH, SPEED, TIP_HEIGHT, tool_shape

JOINTS = 7
# Franka's own limits, which are tighter than those of pybullet_data's file.
LOWER = np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973])
UPPER = np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973])
TOP_SPEED = np.array([2.175] * 4 + [2.61] * 3)  # rad/s
TOP_TORQUE = (87.0,) * 4 + (12.0,) * 3  # N m
# The usual posture holds the flange 0.26 to 0.80 m from the base. With the wrist flipped by as near half a
# turn as it goes, that is 0.13 m to about 0.4 m.
POSTURES = np.array([[0, 0.4, 0, -2.2, 0, 2.6, 0], [0, 0.0, 0, -2.8, 2.8, 3.4, 0]])
SPACING = 0.008  # m between the points of a line that are solved
MAX_LEAN = 0.004  # rad
MAX_TWIST = 0.3  # rad of the wrist from its posture; any more, and the elbow swings out to the side
# From the workspace's centre and from its edge, in metres. The far corners of 0.6 m are then at full stretch.
BASE_DISTANCE = 0.45
BASE_GAP = 0.15
# Leaning back behind its own base, the arm hides nothing that the base does not.
PARKED = np.array([0.0, -1.4, 0.0, -1.6, 0.0, 0.2, 0.0])
HEADROOM = 0.02  # m over the tallest object, for the travelling tip and for the pushing flange
HIGHEST_FLANGE = 0.16  # m over the base, for the flipped wrist; among tall objects the base is raised
LIFT_SPEED = 0.5  # m/s
PUSH_ACCELERATION = 6.0  # m/s^2, about half of what the real arm is rated for
TRAVEL_RAMP = 0.25  # s to reach top speed between the table and the parked pose
TRAVEL_STRIDE = 6  # steps taken as one while the arm is clear of every object
POSITION_GAIN = 0.3
_ARM = list(range(JOINTS))
_ROD = JOINTS
_DOWN = np.array([0, 0, -1.0])


class Panda:
    def __init__(self, physics: Physics, tool: Tool) -> None:
        """Add the arm, parked, to a world that was just reset. It stands by a long edge: +y or +x."""
        self._physics, self._tool, self.overrun = physics, tool, 0.0
        self._hover = (
            max([0, *(p.height for p in physics.parts), *(w.height for w in physics.walls)]) + HEADROOM
        )
        self._rod = max(ROD_LENGTH, self._hover)
        self._mount = max(0.0, self._rod + self._hover - HIGHEST_FLANGE)
        half = physics.workspace.half
        self._heading = -np.pi / 2 if half[1] <= half[0] else np.pi
        self._base = rotate(np.array([-max(BASE_DISTANCE, half.min() + BASE_GAP), 0]), self._heading)
        urdf = physics.scratch / "panda.urdf"
        _with_rod(tool, self._rod).write(urdf)
        self._arm, bullet = Kinematics(urdf, "panda_link0", "panda_link8", leans=False), physics.bullet
        self.body = bullet.loadURDF(
            str(urdf),
            (*self._base, self._mount),
            pybullet.getQuaternionFromEuler((0, 0, self._heading)),
            useFixedBase=True,
            flags=pybullet.URDF_USE_IMPLICIT_CYLINDER,
        )
        bullet.changeDynamics(self.body, _ROD, lateralFriction=ROD_FRICTION)
        for joint in _ARM:
            bullet.resetJointState(self.body, joint, PARKED[joint])
        self._command(PARKED.tolist(), [0.0] * JOINTS)

    def stroke(self, push: np.ndarray) -> bool:
        """Approach, descend, push, lift and park. False means out of reach, and then nothing moves."""
        path = self._plan(push)
        if path is None:
            return False
        self._travel(PARKED, path[0])
        self._physics.wake_along(push, self._tool)
        self._follow(path)
        self._physics.settle()
        self._travel(path[-1], PARKED)
        return True

    def _plan(self, push: np.ndarray) -> np.ndarray | None:
        """Joint angles for each step, from above the stroke's start to above its end."""
        start, end = rotate(push.reshape(2, 2) - self._base, -self._heading)
        corners = np.array(
            [[*start, self._hover], [*start, TIP_HEIGHT], [*end, TIP_HEIGHT], [*end, self._hover]]
        )
        corners[:, 2] += self._rod - self._mount
        paths = (self._through(corners, posture) for posture in POSTURES)
        path = next((path for path in paths if path is not None), None)
        return None if path is None else _within_top_speed(path)

    def _through(self, corners: np.ndarray, posture: np.ndarray) -> np.ndarray | None:
        """Angles for each step that carry the upright flange straight from corner to corner."""
        legs: list[np.ndarray] = []
        angles = np.r_[np.arctan2(corners[0, 1], corners[0, 0]), posture[1:]]
        for a, b, speed in zip(corners, corners[1:], (LIFT_SPEED, SPEED, LIFT_SPEED), strict=False):
            length, solved = float(np.linalg.norm(b - a)), []
            marks = np.linspace(0, 1, 2 + int(length / SPACING))
            for point in a + marks[:, None] * (b - a):
                found = self._arm.inverse(point, _DOWN, angles)
                if found is None or abs(found[4] - posture[4]) > MAX_TWIST:
                    return None
                if self._arm.forward(found)[1] @ _DOWN < np.cos(MAX_LEAN):
                    return None
                solved.append(angles := found)
            shares = _progress(length / speed, speed / PUSH_ACCELERATION, RATE)[bool(legs) :]
            legs.append(np.stack([np.interp(shares, marks, joint) for joint in np.transpose(solved)], axis=1))
        path = np.vstack(legs)
        # The last joint undoes the turning of the others, since a rod that spins drags objects sideways.
        headings = np.unwrap([np.arctan2(*self._arm.tool_axes(angles)[1::-1, 0]) for angles in path])
        path[:, -1] += headings - headings[0] - path[0, -1]
        if self._tool.width:  # and a blade must be square to the stroke
            x, y = self._arm.tool_axes(path[0])[:2, 0]
            path[:, -1] += wrap_angle(np.arctan2(y, x) - np.arctan2(*(corners[2] - corners[1])[1::-1]), 2)
        return path if (np.abs(path[:, -1]) <= UPPER[-1]).all() else None

    def _travel(self, start: np.ndarray, end: np.ndarray) -> None:
        """A straight line between joint angles. To or from PARKED, it keeps the tip above where it hovers."""
        shares = _progress(np.abs((end - start) / TOP_SPEED).max(), TRAVEL_RAMP, RATE / TRAVEL_STRIDE)
        with self._physics.striding(TRAVEL_STRIDE):
            self._follow(start + shares[:, None] * (end - start), TRAVEL_STRIDE)

    def _follow(self, path: np.ndarray, stride: int = 1) -> None:
        velocities = np.diff(path, axis=0, append=path[-1:]) * RATE / stride
        for angles, velocity in zip(path.tolist(), velocities.tolist(), strict=True):
            self._command(angles, velocity)
            self._physics.step()

    def _command(self, angles: list[float], velocity: list[float]) -> None:
        self._physics.bullet.setJointMotorControlArray(
            self.body,
            _ARM,
            pybullet.POSITION_CONTROL,
            targetPositions=angles,
            targetVelocities=velocity,
            forces=TOP_TORQUE,
            positionGains=(POSITION_GAIN,) * JOINTS,
        )


def _progress(seconds: float, ramp: float, rate: float) -> np.ndarray:
    """The share done at each step of a move of `seconds` at top speed, which takes `ramp` to reach."""
    steady, ramped = (np.ones(max(1, int(np.ceil(time * rate)))) for time in (seconds, ramp))
    speed = np.convolve(steady, ramped)
    return np.r_[0, speed.cumsum()] / speed.sum()


def _within_top_speed(path: np.ndarray) -> np.ndarray:
    """Slow down where a joint could not keep up, as near full stretch."""
    steps = np.maximum(1, (np.abs(np.diff(path, axis=0)) * RATE / TOP_SPEED).max(axis=1))
    times = np.r_[0, steps.cumsum()]
    even = np.linspace(0, times[-1], int(np.ceil(times[-1])) + 1)
    return np.stack([np.interp(even, times, joint) for joint in path.T], axis=1)


def _with_rod(tool: Tool, length: float) -> ElementTree.ElementTree:
    """The stock arm with a rod for its hand, drawn by its far lighter collision meshes."""
    folder = Path(pybullet_data.getDataPath(), "franka_panda")
    robot = ElementTree.parse(folder / "panda.urdf").getroot()
    kept = {f"panda_link{n}" for n in range(JOINTS + 1)} | {f"panda_joint{n + 1}" for n in range(JOINTS + 1)}
    robot[:] = [element for element in robot if element.get("name") in kept]
    for limit, lower, upper in zip(robot.iter("limit"), LOWER, UPPER, strict=True):
        limit.attrib |= {"lower": str(lower), "upper": str(upper)}
    for mesh in robot.iter("mesh"):
        mesh.set("filename", str(folder / "meshes" / "collision" / Path(mesh.attrib["filename"]).name))
    middle = f'<origin xyz="0 0 {length / 2}"/>'
    rod = f"{middle}<geometry>{tool_shape(tool, length)}</geometry>"
    inertia = '<inertia ixx="1e-4" ixy="0" ixz="0" iyy="1e-4" iyz="0" izz="1e-5"/>'
    robot.append(
        ElementTree.fromstring(
            f'<link name="panda_link8"><inertial>{middle}<mass value="0.1"/>{inertia}</inertial>'
            f'<visual>{rod}<material name="rod"><color rgba="0.3 0.3 0.3 1"/></material></visual>'
            f"<collision>{rod}</collision></link>"
        )
    )
    return ElementTree.ElementTree(robot)
