"""Physics, robot and camera together: a table that can be laid, pushed on and looked at."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import shapely

from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import Image
from slotpush.core.camera.rectification import IMAGE_SIZE, rectifier
from slotpush.core.errors import require_choice
from slotpush.core.geometry import place
from slotpush.core.setup import Setup
from slotpush.core.tool import Tool
from slotpush.sim.objects.part import Part
from slotpush.sim.physics import Physics
from slotpush.sim.rendering.cameras import fixed_camera
from slotpush.sim.rendering.oblique import ObliqueView
from slotpush.sim.rendering.randomization import LOOKS, plain_look, random_look, random_materials
from slotpush.sim.rendering.top_down import Picture, render_top_down
from slotpush.sim.robots.rod import FloatingPusher

ROBOTS = ("pusher", "panda")
FRAMES = ("rectified", "raw")


class Robot(Protocol):
    overrun: float  # m by which the last stroke was to go into an object that a wall held

    def stroke(self, push: np.ndarray) -> bool: ...


def footprints(parts: Sequence[Part], poses: np.ndarray) -> np.ndarray:
    """One shapely polygon for each object, in the table frame."""
    return np.array([shapely.Polygon(place(p.outline, pose)) for p, pose in zip(parts, poses, strict=True)])


class Table:
    """`setup` is this episode's: its calibration is that of the camera in use, if the view is oblique."""

    def __init__(
        self,
        setup: Setup,
        gui: bool = False,
        look: str = "plain",
        robot: str = "pusher",
        frames: str = "rectified",
        resolution: int = IMAGE_SIZE,
    ) -> None:
        require_choice("look", look, LOOKS)
        require_choice("robot", robot, ROBOTS)
        require_choice("frames", frames, FRAMES)
        self._given, self._randomized, self._robot_name = setup, look == "randomized", robot
        self._raw, self._resolution = frames == "raw", resolution
        self.aim(setup.calibration or (fixed_camera(setup.workspace) if self._raw else None))
        self._rng = np.random.default_rng(0)
        self.physics = Physics(setup.workspace, gui)

    def aim(self, camera: Calibration | None) -> None:
        """See the plain look through this camera, or from straight above."""
        self.setup = replace(self._given, calibration=camera)
        self._view = ObliqueView(plain_look(camera), self.setup, self._resolution) if camera else None

    def reset(
        self,
        parts: Sequence[Part],
        poses: np.ndarray,
        pusher_radius: float | None = None,
        rng: np.random.Generator | None = None,
    ) -> None:
        """`rng` decides the look, but is not advanced: one seed gives the same layouts in either look."""
        if self._randomized:
            if rng is not None:
                self._rng = np.random.default_rng(copy.deepcopy(rng).integers(2**63, size=2))
            look = random_look(self._given, parts, self._rng)
            parts = random_materials(parts, self._rng)
            self.setup = replace(self._given, calibration=look.calibration)
            self._view = ObliqueView(look, self.setup, self._resolution)
        self.tool = Tool(pusher_radius) if pusher_radius else self.setup.pusher.tool
        self.physics.reset(parts, poses, self.setup.walls)
        self.robot: Robot
        if self._robot_name == "panda":
            from slotpush.sim.robots.panda import Panda

            self.robot = Panda(self.physics, self.tool)
        else:
            self.robot = FloatingPusher(self.physics, self.tool)

    def footprints(self) -> np.ndarray:
        return footprints(self.physics.parts, self.physics.poses())

    def push(self, push: np.ndarray) -> bool:
        """Make the stroke. False if it would start on an object or is out of reach; then nothing moves."""
        if self.setup.workspace.clearance(push.reshape(2, 2)).min() < -1e-6:
            return False
        return not self.lands(push) and self.robot.stroke(push)

    def lands(self, push: np.ndarray) -> bool:
        """Whether the stroke would start on an object."""
        return bool(shapely.intersects(self.footprints(), self.tool.outline(push)).any())

    def look(self) -> Picture:
        """The top-down image and its labels: i + 1 on what shows of object i's top face, and 0 elsewhere."""
        if self._view is None:
            return render_top_down(self.physics, self._resolution)
        raw, labels = self._view.capture(self.physics)
        rectify = rectifier(
            self._view.look.calibration, self.setup.workspace, self.setup.object_height, self._resolution
        )
        return rectify(raw), labels

    def frame(self) -> Image:
        """A new frame, raw or rectified as `frames` says."""
        return self._view.capture(self.physics)[0] if self._view and self._raw else self.look()[0]

    def close(self) -> None:
        self.physics.close()
