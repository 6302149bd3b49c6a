from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from slotpush.core.setup import Setup
from slotpush.core.transform import Transform
from slotpush.planner import Planner
from slotpush.robot import Frame
from slotpush.sim.env import TabletopEnv
from slotpush.sim.rendering.cameras import fixed_camera

TABLE_POSE = Transform.of("base", "table", Rotation.from_euler("z", 2.0), (0.4, -0.2, 0.1))


class Cell:
    """The simulator as a camera and an arm whose frame is turned and offset. `calls` lists what was asked."""

    def __init__(self, env):
        self.env, self.calls = env, []
        self.seen, self.info = env.reset(seed=1)
        self.planner = Planner.load("compact", setup=env.setup)
        self.goal = self.planner.goal_from_image(self.seen["goal"], 0.02, None)

    @property
    def steps(self):
        """The calls, with the reads of one look as one."""
        return [call for call, _ in groupby(self.calls)]

    def read(self):
        self.calls.append("read")
        return Frame(self.seen["image"])

    def follow(self, waypoints):
        self.calls.append("follow")
        points = TABLE_POSE.inverse().apply([waypoint[:3] for waypoint in waypoints])
        np.testing.assert_allclose(points[1:3, 2], self.env.setup.pusher.push_height, atol=1e-9)
        self.seen, *_, self.info = self.env.step(points[1:3, :2].ravel())

    def park(self):
        self.calls.append("park")

    def stop(self):
        self.calls.append("stop")


@pytest.fixture(scope="module")
def env():
    camera = replace(fixed_camera(Setup().workspace), table_pose=TABLE_POSE)
    setup = Setup(calibration=camera, max_frame_age=60)  # a busy machine may stall for a second
    env = TabletopEnv("rearrange", objects=3, frames="raw", setup=setup)
    yield env
    env.close()


@pytest.fixture
def cell(env):
    return Cell(env)
