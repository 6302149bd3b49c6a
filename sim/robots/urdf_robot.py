"""An arm from a URDF, with a rod for a pusher, whose motors take joint positions as a real one's do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pybullet

from slotpush.core.errors import require, require_choice
from slotpush.core.transform import Transform
from slotpush.sim.physics import RATE, Physics
from slotpush.sim.robots.rod import ROD_FRICTION, ROD_LENGTH

POSITION_GAIN = 0.3
STRIDE = 4  # steps between two looks at what the rod is near
NEAR = 0.01  # m above the tallest object, or beside any, at which the rod wakes them
ASLEEP_AFTER = 0.5  # s with no new goal, after which nothing moves and steps are saved
LANDING = 0.7  # the least z of a contact's normal, for the rod to be on top of an object
_ROD = "slotpush_rod"


@dataclass(frozen=True)
class Flaws:
    """What makes a low-cost arm miss. Each is one number, or one for each joint."""

    offsets: float | Sequence[float] = 0.0  # rad that the true angle exceeds the reading by
    backlash: float | Sequence[float] = 0.0  # rad of play beyond the encoder, from end to end
    sag: float | Sequence[float] = 0.0  # rad for each N m of gravity; the encoder sees this


class UrdfRobot:
    """Only the rod has a shape, so the meshes may be missing. Joints that are not named are locked."""

    def __init__(
        self,
        physics: Physics,
        urdf: Path,
        base: Transform,
        joints: Sequence[str],
        tool: str,
        tip: Sequence[float],
        radius: float,
        angles: Sequence[float],
        flaws: Flaws | None = None,
    ) -> None:
        """Add the arm to a world that was just reset. `base` is its root link's pose in the table frame."""
        self._physics, self._radius, self._flaws, bullet = physics, radius, flaws or Flaws(), physics.bullet
        # It takes the place of the table's own robot. A floating rod would fall as the world is stepped.
        for body in {bullet.getBodyUniqueId(n) for n in range(bullet.getNumBodies())} - {
            physics.table,
            *physics.bodies,
        }:
            bullet.removeBody(body)
        file = physics.scratch / "arm.urdf"
        _with_rod(urdf, joints, tool, tip, radius).write(file)
        flags = pybullet.URDF_USE_IMPLICIT_CYLINDER | pybullet.URDF_USE_INERTIA_FROM_FILE
        self.body = bullet.loadURDF(str(file), base.xyz, base.xyzw, useFixedBase=True, flags=flags)
        about = [bullet.getJointInfo(self.body, index) for index in range(bullet.getNumJoints(self.body))]
        by_name = {info[1].decode(): info for info in about}
        self._joints, self._rod = [by_name[name][0] for name in joints], by_name[_ROD][0]
        require(self._joints == sorted(self._joints), "Name the joints from the base outwards.")
        self._torques = [by_name[name][10] or 100.0 for name in joints]
        bullet.changeDynamics(self.body, self._rod, lateralFriction=ROD_FRICTION)
        self._top = max((part.height for part in physics.parts), default=0.0) + NEAR
        self._play, self._owed = np.zeros(len(joints)), 0.0
        self._low = self._landed = False
        self.strokes = self.landings = 0  # times the rod went down among the objects, and onto one
        self.place(np.add(angles, self._flaws.offsets))

    def place(self, true_angles: np.ndarray, rng: np.random.Generator | None = None) -> None:
        """As a hand would. With `rng`, each joint's play is left at one end or the other."""
        if rng is not None:
            self._play = rng.choice([-0.5, 0.5], len(self._joints)) * self._flaws.backlash
        for joint, angle in zip(self._joints, true_angles, strict=True):
            self._physics.bullet.resetJointState(self.body, joint, angle)
        self._goal, self._idle = self.read(), ASLEEP_AFTER

    def read(self) -> np.ndarray:
        """The encoders."""
        return self._angles() - self._flaws.offsets - self._play

    def tip(self) -> np.ndarray:
        """Its true place in the table frame."""
        return np.array(
            self._physics.bullet.getLinkState(self.body, self._rod, computeForwardKinematics=True)[4]
        )

    def command(self, goal: np.ndarray) -> None:
        half = np.divide(self._flaws.backlash, 2)
        self._play = np.clip(self._play - (goal - self._goal), -half, half)
        self._goal, self._idle = goal, 0.0
        bullet, still = self._physics.bullet, [0.0] * len(goal)
        weight = bullet.calculateInverseDynamics(self.body, self._angles().tolist(), still, still)
        bullet.setJointMotorControlArray(
            self.body,
            self._joints,
            pybullet.POSITION_CONTROL,
            targetPositions=goal + self._flaws.offsets + self._play - np.multiply(self._flaws.sag, weight),
            forces=self._torques,
            positionGains=[POSITION_GAIN] * len(goal),
        )

    def advance(self, seconds: float) -> None:
        if self._idle >= ASLEEP_AFTER:
            return
        self._idle, self._owed = self._idle + seconds, self._owed + seconds * RATE
        while self._owed >= STRIDE:
            self._owed -= STRIDE
            self._watch_rod()
            for _ in range(STRIDE):
                self._physics.step()

    def _angles(self) -> np.ndarray:
        return np.array([state[0] for state in self._physics.bullet.getJointStates(self.body, self._joints)])

    def _watch_rod(self) -> None:
        physics, (x, y, z) = self._physics, self.tip()
        if z < self._top:
            physics.wake_along(np.array([x, y, x, y]), self._radius + NEAR)
            self.strokes += not self._low
            contacts = physics.bullet.getContactPoints(self.body)
            if not self._landed and any(
                c[2] in physics.bodies and c[7][2] > LANDING and c[9] > 0 for c in contacts
            ):
                self._landed, self.landings = True, self.landings + 1
            self._low = True
        elif self._low and z > self._top + NEAR / 2:
            physics.settle()
            self._low = self._landed = False


def _with_rod(
    urdf: Path, joints: Sequence[str], tool: str, tip: Sequence[float], radius: float
) -> ElementTree.ElementTree:
    robot = ElementTree.parse(urdf).getroot()
    require_choice("link", tool, [link.get("name", "") for link in robot.findall("link")])
    for name in joints:
        require_choice("joint", name, [joint.get("name", "") for joint in robot.findall("joint")])
    inertia = '<mass value="0.01"/><inertia ixx="1e-5" ixy="0" ixz="0" iyy="1e-5" iyz="0" izz="1e-5"/>'
    for link in robot.findall("link"):
        link[:] = link.findall("inertial") or [ElementTree.fromstring(f"<inertial>{inertia}</inertial>")]
    for joint in robot.findall("joint"):
        if joint.get("name") not in joints:
            joint.set("type", "fixed")
    cylinder = f'<cylinder radius="{radius}" length="{ROD_LENGTH}"/>'
    shape = f'<origin xyz="0 0 {-ROD_LENGTH / 2}"/><geometry>{cylinder}</geometry>'
    rod = f'<link name="{_ROD}"><inertial>{inertia}</inertial><collision>{shape}</collision></link>'
    mount = ElementTree.SubElement(robot, "joint", name=_ROD, type="fixed")
    ElementTree.SubElement(mount, "parent", link=tool)
    ElementTree.SubElement(mount, "child", link=_ROD)
    ElementTree.SubElement(mount, "origin", xyz=" ".join(map(str, tip)))
    robot.append(ElementTree.fromstring(rod))
    return ElementTree.ElementTree(robot)
