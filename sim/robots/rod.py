"""A rod or a blade with no arm: the fastest robot to simulate."""

from collections.abc import Iterator

import numpy as np
import pybullet

from slotpush.core.tool import Tool
from slotpush.sim.physics import GRAVITY, RATE, Physics

SPEED = 0.1  # m/s; slow enough that objects stop when the rod does
TIP_HEIGHT = 0.004  # m above the table; this low, nothing topples
ROD_LENGTH = 0.1
ROD_FRICTION = 0.6
JAMMED = 0.0012  # m into an object. The tool stops there, as an arm's protective stop would stop it
_MASS = 1000.0  # so heavy that contact does not deflect it
_PARKED = (0.0, 0.0, 200.0)  # behind the camera
_UPRIGHT = (0, 0, 0, 1)


def tool_shape(tool: Tool, length: float) -> str:
    """Its geometry in a URDF. A blade's face looks along x."""
    if tool.width:
        return f'<box size="{2 * tool.radius} {tool.width} {length}"/>'
    return f'<cylinder radius="{tool.radius}" length="{length}"/>'


class FloatingPusher:
    def __init__(self, physics: Physics, tool: Tool, friction: float = ROD_FRICTION) -> None:
        """Add the tool to a world that was just reset."""
        self._physics, self._tool = physics, tool
        self.overrun = 0.0  # m by which the last stroke was to go into an object that a wall held
        bullet = physics.bullet
        shape = (
            bullet.createCollisionShape(
                pybullet.GEOM_BOX, halfExtents=(tool.radius, tool.span, ROD_LENGTH / 2)
            )
            if tool.width
            else bullet.createCollisionShape(pybullet.GEOM_CYLINDER, radius=tool.radius, height=ROD_LENGTH)
        )
        self._body = bullet.createMultiBody(_MASS, shape, basePosition=_PARKED)
        bullet.changeDynamics(
            self._body, -1, lateralFriction=friction, linearDamping=0, localInertiaDiagonal=(_MASS,) * 3
        )

    def stroke(self, push: np.ndarray) -> bool:
        """Make the push and leave the view. False means out of reach, which for this robot nothing is."""
        for _ in self.in_parts(push, 1):
            pass
        return True

    def in_parts(self, push: np.ndarray, parts: int) -> Iterator[None]:
        """Make the push, and pause after each equal part of it. After the last, all is at rest."""
        physics, along = self._physics, push[2:] - push[:2]
        bullet, length, half = physics.bullet, float(np.linalg.norm(along)), np.arctan2(*along[::-1]) / 2
        steps, self.overrun = max(1, round(length / SPEED * RATE / parts)), 0.0
        turn = (0, 0, np.sin(half), np.cos(half)) if self._tool.width else _UPRIGHT
        physics.wake_along(push, self._tool)
        bullet.resetBasePositionAndOrientation(self._body, (*push[:2], TIP_HEIGHT + ROD_LENGTH / 2), turn)
        bullet.resetBaseVelocity(self._body, (*(along * RATE / steps / parts), 0), (0, 0, 0))
        for step in range(parts * steps):
            if step and step % steps == 0:
                yield
            if self.overrun:
                continue
            bullet.applyExternalForce(self._body, -1, (0, 0, _MASS * GRAVITY), (0, 0, 0), pybullet.LINK_FRAME)
            physics.step()
            if physics.walls and any(point[8] < -JAMMED for point in bullet.getContactPoints(self._body)):
                self.overrun = JAMMED + length * (1 - (step + 1) / (parts * steps))
        bullet.resetBasePositionAndOrientation(self._body, _PARKED, _UPRIGHT)
        physics.settle()
        yield
