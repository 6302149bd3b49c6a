import numpy as np
import pybullet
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

    def depth_and_masks():
        """Of what was last put there. The depth is in metres."""
        camera, near, far = oblique.calibration, 0.3, 3
        eye, (_, down, ahead) = camera.camera_position, camera.camera_pose.rotation.as_matrix().T
        view = pybullet.computeViewMatrix(eye, eye + ahead, -down)
        projection = pybullet.computeProjectionMatrixFOV(
            np.degrees(2 * np.arctan(240 / 600)), 640 / 480, near, far
        )
        *_, buffer, bodies = table.physics.bullet.getCameraImage(640, 480, view, projection)
        masks = np.reshape(bodies, (480, 640)) == np.array(table.physics.bodies)[:, None, None]
        places = camera.to_points(np.indices((480, 640))[::-1].transpose(1, 2, 0).astype(float))
        solids = far * near / (far - (far - near) * np.reshape(buffer, (480, 640)))
        return np.where(masks.any(0), solids, (np.insert(places, 2, 0, 2) - eye) @ ahead), masks

    tabletop.depth_and_masks, tabletop.parts = depth_and_masks, parts
    tabletop.table = table = Table(oblique, frames="raw")
    yield tabletop
    table.close()
