"""The table and its objects in PyBullet."""

import functools
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pybullet

from slotpush.core.errors import require
from slotpush.core.geometry import as_complex, rotate
from slotpush.core.setup import Fixture, Workspace
from slotpush.core.tool import Tool, stroke_frame
from slotpush.sim.objects.meshes import collision_obj, write_visual
from slotpush.sim.objects.part import Part

# At these settings and the pushers' speed, outcomes lie about 2 mm and 2 degrees from a slow 1 kHz run.
RATE = 240
SOLVER_ITERATIONS = 20
STIFFNESS_PER_KG = 30_000
DAMPING_PER_KG = 300
GRAVITY = 9.81
SETTLE_STEPS = 12
AT_REST = 0.05  # rad/s
TOPPLED = np.radians(30)
WAKE_EVERY = 8  # steps, in which the pusher moves 3 mm
WAKE_MARGIN = 0.006  # m between bounding circles
TABLE_COLOR = (222, 214, 198)
WALL_FRICTION = 0.7
WALL_HEIGHT = 0.03  # m, where a fixture gives none


class Client:
    """pybullet's functions, bound to one connection. Unlike `BulletClient`, it prints nothing."""

    def __init__(self, gui: bool) -> None:
        self.id = pybullet.connect(pybullet.GUI if gui else pybullet.DIRECT)
        require(self.id >= 0, "PyBullet could not open its window. Only one can be open at a time.")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        bound = functools.partial(getattr(pybullet, name), physicsClientId=self.id)
        setattr(self, name, bound)
        return bound


class Physics:
    def __init__(self, workspace: Workspace, gui: bool = False) -> None:
        self.workspace = workspace
        self.gui = gui
        self.bullet = Client(gui)
        self.parts: tuple[Part, ...] = ()
        self.bodies: list[int] = []
        self.walls: tuple[Fixture, ...] = ()
        self.table = -1
        self._steps = 0
        self._stride = 1
        self._folder = tempfile.TemporaryDirectory(prefix="slotpush-")
        self.scratch = Path(self._folder.name)  # for the files that PyBullet reads bodies from
        if gui:
            self.bullet.configureDebugVisualizer(pybullet.COV_ENABLE_GUI, 0)
            self.bullet.resetDebugVisualizerCamera(0.8, 0, -55, (0, 0, 0))

    def reset(
        self,
        parts: Sequence[Part],
        poses: np.ndarray,
        walls: Sequence[Fixture] = (),
        wall_friction: float = WALL_FRICTION,
    ) -> None:
        """Rebuild the world. Nothing less repeats exactly: pooled bodies remember earlier contacts."""
        bullet = self.bullet
        bullet.resetSimulation()
        bullet.setGravity(0, 0, -GRAVITY)
        bullet.setPhysicsEngineParameter(
            fixedTimeStep=1 / RATE,
            numSolverIterations=SOLVER_ITERATIONS,
            enableFileCaching=0,
            deterministicOverlappingPairs=1,
        )
        # The top is wider than the workspace, so that an object can be brought back from the edge.
        box = bullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=(*(self.workspace.half + 0.2), 0.05))
        self.table = bullet.createMultiBody(0, box, basePosition=(0, 0, -0.05), useMaximalCoordinates=True)
        bullet.changeDynamics(self.table, -1, lateralFriction=1.0)
        # Images get their table in numpy, which is faster; only the window needs to draw it.
        bullet.changeVisualShape(self.table, -1, rgbaColor=(*np.divide(TABLE_COLOR, 255), float(self.gui)))
        self.parts = tuple(parts)
        self.bodies = [self._add(part, index) for index, part in enumerate(parts)]
        # PyBullet places a body by its centre of mass, and a pose is that of the centroid.
        self._offsets = np.array([part.centre_of_mass for part in parts]).reshape(-1, 2)
        self._radii = np.array([part.radius for part in parts]) + np.hypot(*self._offsets.T)
        self._awake = np.ones(len(parts), bool)
        self.set_poses(poses)
        self.walls = tuple(walls)
        for wall in walls:
            self.fix(wall, wall_friction)

    def fix(self, fixture: Fixture, friction: float = WALL_FRICTION) -> None:
        """Add a box that stops objects and links. Images get it painted in, so only the window draws it."""
        low, high = np.r_[fixture.corners[0], 0], np.r_[fixture.corners[2], fixture.height or WALL_HEIGHT]
        box = self.bullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=(high - low) / 2)
        body = self.bullet.createMultiBody(0, box, basePosition=(high + low) / 2, useMaximalCoordinates=True)
        self.bullet.changeDynamics(body, -1, lateralFriction=friction)
        self.bullet.changeVisualShape(body, -1, rgbaColor=(0.5, 0.53, 0.55, float(self.gui)))

    def _add(self, part: Part, index: int) -> int:
        collision, visual = (self.scratch / f"{index}-{kind}.obj" for kind in ("solid", "visual"))
        collision.write_text(collision_obj(part))
        write_visual(part, visual)
        color = (1, 1, 1, 1) if part.surface else (*np.divide(part.color, 255), 1)
        body = self.bullet.createMultiBody(
            part.mass,
            self.bullet.createCollisionShape(pybullet.GEOM_MESH, fileName=str(collision)),
            self.bullet.createVisualShape(pybullet.GEOM_MESH, fileName=str(visual), rgbaColor=color),
        )
        if part.surface:  # a scan's faces may wind either way
            self.bullet.changeVisualShape(body, -1, flags=pybullet.VISUAL_SHAPE_DOUBLE_SIDED)
        self.bullet.changeDynamics(
            body,
            -1,
            lateralFriction=part.friction,
            collisionMargin=0,
            contactStiffness=STIFFNESS_PER_KG * part.mass,
            contactDamping=DAMPING_PER_KG * part.mass,
            linearDamping=0,
            angularDamping=0,
        )
        return body

    def set_poses(self, poses: np.ndarray) -> None:
        for body, part, offset, (x, y, yaw) in zip(
            self.bodies, self.parts, self._offsets, poses, strict=True
        ):
            centre, turn = rotate(offset, yaw) + np.array([x, y]), (0, 0, np.sin(yaw / 2), np.cos(yaw / 2))
            self.bullet.resetBasePositionAndOrientation(body, (*centre, part.height / 2), turn)
        self._rest()

    def poses(self) -> np.ndarray:
        """(K, 3): each object's centroid and yaw."""
        states = [self.bullet.getBasePositionAndOrientation(body) for body in self.bodies]
        poses = np.array([(x, y, pybullet.getEulerFromQuaternion(turn)[2]) for (x, y, _), turn in states])
        if self._offsets.any():
            poses[:, :2] -= rotate(self._offsets, poses[:, 2])
        return poses

    def toppled(self) -> np.ndarray:
        """(K,): which objects lean too far to be standing."""
        turns = [self.bullet.getBasePositionAndOrientation(body)[1] for body in self.bodies]
        return np.array([pybullet.getMatrixFromQuaternion(turn)[8] < np.cos(TOPPLED) for turn in turns])

    def wake_along(self, push: np.ndarray, tool: Tool) -> None:
        """Free the objects that a stroke may touch. A robot calls this before it moves."""
        gaps = tool.gaps(*stroke_frame(as_complex(self.poses()), push[None]))[0]
        self._wake(gaps < self._radii + WAKE_MARGIN)

    def step(self) -> None:
        if self._steps % WAKE_EVERY == 0 and self._awake.any() and not self._awake.all():
            centres = np.array([self.bullet.getBasePositionAndOrientation(b)[0][:2] for b in self.bodies])
            apart = np.linalg.norm(centres[self._awake, None] - centres, axis=2)
            self._wake((apart < self._radii[self._awake, None] + self._radii + WAKE_MARGIN).any(0))
        self.bullet.stepSimulation()
        self._steps += 1
        if self.gui:
            time.sleep(self._stride / RATE)

    @contextmanager
    def striding(self, stride: int) -> Iterator[None]:
        """Make each step this many times longer, for a robot that moves while it touches nothing."""
        self._stride = stride
        self.bullet.setTimeStep(stride / RATE)
        try:
            yield
        finally:
            self._stride = 1
            self.bullet.setTimeStep(1 / RATE)

    def settle(self) -> None:
        for _ in range(SETTLE_STEPS):
            self.step()
        # A solid may still be rocking or falling.
        solids = [body for body, part in zip(self.bodies, self.parts, strict=True) if part.surface]
        calm = 0 if solids else SETTLE_STEPS
        for _ in range(2 * RATE):
            if calm >= SETTLE_STEPS:
                break
            self.step()
            still = all(np.abs(self.bullet.getBaseVelocity(body)[1]).max() < AT_REST for body in solids)
            calm = calm + 1 if still else 0
        self._rest()

    def _wake(self, chosen: np.ndarray) -> None:
        for index in np.flatnonzero(chosen & ~self._awake):
            part = self.parts[index]
            self.bullet.changeDynamics(
                self.bodies[index], -1, mass=part.mass, localInertiaDiagonal=part.inertia
            )
        self._awake |= chosen

    def _rest(self) -> None:
        """Fix every object until something nears it. A fixed one costs a fiftieth of a free one."""
        for index in np.flatnonzero(self._awake):
            self.bullet.resetBaseVelocity(self.bodies[index], (0, 0, 0), (0, 0, 0))
            self.bullet.changeDynamics(self.bodies[index], -1, mass=0)
        self._awake[:] = False
        self._steps = 0

    def close(self) -> None:
        if self.bullet.id >= 0:
            self.bullet.disconnect()
            self.bullet.id = -1
        self._folder.cleanup()
