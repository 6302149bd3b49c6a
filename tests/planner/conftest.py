import numpy as np
import pytest

from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.setup import Setup
from slotpush.planner import Planner
from slotpush.sim.env import TabletopEnv
from slotpush.sim.objects.everyday import everyday_parts
from slotpush.sim.rendering.cameras import aim
from slotpush.sim.table import Table


@pytest.fixture(scope="module")
def env():
    env = TabletopEnv("pose")
    yield env
    env.close()


@pytest.fixture(scope="module")
def planner():
    return Planner.load()


@pytest.fixture
def lay(env):
    """Put named objects at poses, and return the image."""

    def lay(*objects):
        env.reset(seed=0, options={"objects": [name for name, *_ in objects]})
        env.table.physics.set_poses(np.array([pose for _, *pose in objects]))
        return env.table.frame()

    return lay


@pytest.fixture
def work(env):
    """Plan and push until the planner stops. Return its plans, and the true poses at each."""

    def work(planner, goal, budget=40):
        plans, poses = [], []
        while len(plans) <= budget and (not plans or plans[-1].status == "push"):
            if plans:
                assert env.table.push(np.array(plans[-1].push))
            plans.append(planner.plan(env.table.frame(), goal))
            poses.append(env.table.physics.poses())
        return plans, np.array(poses)

    return work


@pytest.fixture(scope="session")
def oblique():
    """A setup whose calibrated camera looks from 30 degrees off the vertical."""
    lens = Intrinsics(640, 480, 600, 600, 319.5, 239.5)
    return Setup(calibration=Calibration(lens, aim(np.radians(30), 0, 1.0)))


@pytest.fixture(scope="module")
def tabletop(oblique):
    """Put everyday objects at poses, and return the raw frame. `tabletop.table` is what they stand on."""
    parts = {part.name: part for part in everyday_parts()}

    def tabletop(*objects):
        table.reset([parts[name] for name, *_ in objects], np.array([pose for _, *pose in objects], float))
        return table.frame()

    tabletop.table = table = Table(oblique, frames="raw")
    yield tabletop
    table.close()
