"""An arm from a URDF, with a rod for a pusher, whose motors take joint positions as a real one's do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import cv2
import numpy as np
import pybullet
import trimesh
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.arm.shapes import Hulls, Shapes
from slotpush.core.arm.urdf import TIP, read_urdf, root_link
from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import Image
from slotpush.core.errors import require
from slotpush.core.tool import Tool
from slotpush.core.transform import Transform
from slotpush.sim.physics import RATE, Physics
from slotpush.sim.robots.rod import ROD_FRICTION, tool_shape

POSITION_GAIN = 0.3
STRIDE = 4  # steps between two looks at what the rod is near
NEAR = 0.01  # m above the tallest object, or beside any, at which the rod wakes them
ASLEEP_AFTER = 0.5  # s with no new goal, after which nothing moves and steps are saved
LIFTED = 0.005  # m above its lowest, from which the tip is on its way up
LANDING = 0.7  # the least z of a contact's normal, for the rod to be on top of an object
LINK_COLOR, PUSHER_COLOR = (235, 235, 230), (120, 90, 60)
_LIGHT = '<mass value="0.01"/><inertia ixx="1e-5" ixy="0" ixz="0" iyy="1e-5" iyz="0" izz="1e-5"/>'


@dataclass(frozen=True)
class Flaws:
    """What makes a low-cost arm miss. Each is one number, or one for each joint."""

    offsets: float | Sequence[float] = 0.0  # rad that the true angle exceeds the reading by
    backlash: float | Sequence[float] = 0.0  # rad of play beyond the encoder, from end to end
    sag: float | Sequence[float] = 0.0  # rad for each N m of gravity; the encoder sees this


class UrdfRobot:
    """Each moving link has its URDF's shapes, or a capsule. Joints off the way to the pusher are locked."""

    def __init__(
        self,
        physics: Physics,
        urdf: Path,
        base: Transform,
        joints: Sequence[str],
        tool: str,
        tip: Sequence[float] | np.ndarray,
        pusher: Tool,
        angles: Sequence[float],
        flaws: Flaws | None = None,
    ) -> None:
        """Add the arm to a world that was just reset. `base` is its root link's pose in the table frame."""
        self._near = Tool(np.hypot(pusher.radius, pusher.width / 2) + NEAR)
        self._physics, self._flaws, bullet = physics, flaws or Flaws(), physics.bullet
        # It takes the place of the table's own robot. A floating rod would fall as the world is stepped.
        for body in {bullet.getBodyUniqueId(n) for n in range(bullet.getNumBodies())} - {
            physics.table,
            *physics.bodies,
        }:
            bullet.removeBody(body)
        for wall in physics.walls:
            physics.fix(wall)
        arm = Kinematics(urdf, root_link(urdf), tool, list(tip))
        require(tuple(joints) == arm.joints, f"The joints before `{tool}` are {', '.join(arm.joints)}.")
        shapes = Shapes(arm, pusher)
        hulls = {**shapes.links, TIP: [shapes.pusher]}
        file = _with_shapes(arm, hulls, tool, pusher, physics.scratch)
        flags = pybullet.URDF_USE_IMPLICIT_CYLINDER | pybullet.URDF_USE_INERTIA_FROM_FILE
        self.body = bullet.loadURDF(str(file), base.xyz, base.xyzw, useFixedBase=True, flags=flags)
        about = [bullet.getJointInfo(self.body, index) for index in range(bullet.getNumJoints(self.body))]
        by_name = {info[1].decode(): info for info in about}
        self._joints, self._rod = [by_name[name][0] for name in joints], by_name[TIP][0]
        self._hulls = {info[0]: hulls[name] for info in about if (name := info[12].decode()) in hulls}
        for link in self._hulls:  # the table's renderer draws only objects; `drawn` adds the arm
            bullet.changeVisualShape(
                self.body, link, rgbaColor=(*np.divide(LINK_COLOR, 255), float(physics.gui))
            )
        # The first link turns on the spot, where a capsule may reach into the table.
        bullet.setCollisionFilterPair(self.body, physics.table, self._joints[0], -1, False)
        self._torques = [by_name[name][10] or 100.0 for name in joints]
        bullet.changeDynamics(self.body, self._rod, lateralFriction=ROD_FRICTION)
        self._top = max((part.height for part in physics.parts), default=0.0) + NEAR
        self._play, self._owed = np.zeros(len(joints)), 0.0
        self._low = self._landed = False
        self._lowest = 0.0  # of the tip, since it went down
        self.strokes = self.landings = 0  # times the rod went down among the objects, and onto one
        self.touched: set[str] = set()  # the links, other than the pusher, that have touched anything
        self._names = {info[0]: info[12].decode() for info in about}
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
            self._watch_links()
            for _ in range(STRIDE):
                self._physics.step()

    def drawn(self, frame: Image, camera: Calibration) -> Image:
        """A raw frame with the arm painted over it, face by face from the back."""
        faces, colors = [], []
        for link, hulls in self._hulls.items():
            place, turn = self._physics.bullet.getLinkState(self.body, link, computeForwardKinematics=True)[
                4:6
            ]
            for hull in hulls:
                points = hull @ Rotation.from_quat(turn).as_matrix().T + place
                faces.append(points[ConvexHull(points).simplices])
                colors += [PUSHER_COLOR if link == self._rod else LINK_COLOR] * len(faces[-1])
        corners, painted = np.vstack(faces), frame.copy()
        shades = 0.55 + 0.45 * np.abs(trimesh.util.unitize(trimesh.triangles.cross(corners))[:, 2])
        pixels = camera.to_pixels(corners[..., :2], corners[..., 2])
        for face in np.argsort(-np.linalg.norm(corners.mean(1) - camera.camera_position, axis=1)):
            if (np.abs(pixels[face]) < 10_000).all():
                color = np.multiply(colors[face], shades[face]).tolist()
                cv2.fillConvexPoly(painted, pixels[face].round().astype(np.int32), color)
        return painted

    def _watch_links(self) -> None:
        """A link that meets a sleeping object is counted, and is stopped by it as by a fixture."""
        for contact in self._physics.bullet.getContactPoints(self.body):
            if contact[3] != self._rod and contact[8] <= 0:
                self.touched.add(self._names[contact[3]])

    def _angles(self) -> np.ndarray:
        return np.array([state[0] for state in self._physics.bullet.getJointStates(self.body, self._joints)])

    def _watch_rod(self) -> None:
        physics, (x, y, z) = self._physics, self.tip()
        if z < self._top:
            physics.wake_along(np.array([x, y, x, y]), self._near)
            self.strokes += not self._low
            contacts = physics.bullet.getContactPoints(self.body)
            self._lowest = min(self._lowest, z) if self._low else z
            rising = z > self._lowest + LIFTED  # it may brush the edge of what it has just pushed
            if not (self._landed or rising) and any(
                c[2] in physics.bodies and c[7][2] > LANDING and c[9] > 0 for c in contacts
            ):
                self._landed, self.landings = True, self.landings + 1
            self._low = True
        elif self._low and z > self._top + NEAR / 2:
            physics.settle()
            self._low = self._landed = False


def _with_shapes(arm: Kinematics, hulls: Hulls, tool: str, pusher: Tool, folder: Path) -> Path:
    """Write the URDF with these hulls for its shapes, a link for the pusher, and all other joints locked."""
    robot = read_urdf(arm.urdf)
    for joint in robot.findall("joint"):
        if joint.get("name") not in arm.joints:
            joint.set("type", "fixed")
    robot.append(Element("link", name=TIP))
    mount = SubElement(robot, "joint", name=TIP, type="fixed")
    SubElement(mount, "parent", link=tool)
    SubElement(mount, "child", link=TIP)
    SubElement(mount, "origin", xyz=" ".join(map(str, arm.tip)))
    for number, link in enumerate(robot.findall("link")):
        link[:] = link.findall("inertial") or [ElementTree.fromstring(f"<inertial>{_LIGHT}</inertial>")]
        for piece, hull in enumerate(hulls.get(link.get("name", ""), ())):
            collision = SubElement(link, "collision")
            if link.get("name") == TIP:  # the rod stays truly round
                length = np.ptp(hull[:, 2])
                SubElement(collision, "origin", xyz=f"0 0 {-length / 2}")
                SubElement(collision, "geometry").append(ElementTree.fromstring(tool_shape(pusher, length)))
            else:
                trimesh.convex.convex_hull(hull).export(mesh := folder / f"link-{number}-{piece}.obj")
                SubElement(SubElement(collision, "geometry"), "mesh", filename=str(mesh))
    ElementTree.ElementTree(robot).write(folder / "arm.urdf")
    return folder / "arm.urdf"
