"""A rod with no arm: the fastest robot to simulate."""

import numpy as np
import pybullet

from slotpush.sim.physics import GRAVITY, RATE, Physics

SPEED = 0.1  # m/s; slow enough that objects stop when the rod does
TIP_HEIGHT = 0.004  # m above the table; this low, nothing topples
ROD_LENGTH = 0.1
ROD_FRICTION = 0.6
_MASS = 1000.0  # so heavy that contact does not deflect it
_PARKED = (0.0, 0.0, 200.0)  # behind the camera
_UPRIGHT = (0, 0, 0, 1)


class FloatingPusher:
    def __init__(self, physics: Physics, radius: float, friction: float = ROD_FRICTION) -> None:
        """Add the rod to a world that was just reset."""
        self._physics, self._radius = physics, radius
        bullet = physics.bullet
        rod = bullet.createCollisionShape(pybullet.GEOM_CYLINDER, radius=radius, height=ROD_LENGTH)
        self._body = bullet.createMultiBody(_MASS, rod, basePosition=_PARKED)
        bullet.changeDynamics(
            self._body, -1, lateralFriction=friction, linearDamping=0, localInertiaDiagonal=(_MASS,) * 3
        )

    def stroke(self, push: np.ndarray) -> bool:
        """Make the push and leave the view. False means out of reach, which for this robot nothing is."""
        bullet, along = self._physics.bullet, push[2:] - push[:2]
        steps = max(1, round(float(np.linalg.norm(along)) / SPEED * RATE))
        self._physics.wake_along(push, self._radius)
        bullet.resetBasePositionAndOrientation(self._body, (*push[:2], TIP_HEIGHT + ROD_LENGTH / 2), _UPRIGHT)
        bullet.resetBaseVelocity(self._body, (*(along * RATE / steps), 0), (0, 0, 0))
        for _ in range(steps):
            bullet.applyExternalForce(self._body, -1, (0, 0, _MASS * GRAVITY), (0, 0, 0), pybullet.LINK_FRAME)
            self._physics.step()
        bullet.resetBasePositionAndOrientation(self._body, _PARKED, _UPRIGHT)
        self._physics.settle()
        return True
