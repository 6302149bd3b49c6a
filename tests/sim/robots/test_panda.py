import numpy as np
import pybullet
import pytest

from slotpush.core.geometry import distance_to_segment, pose_errors, rotate
from slotpush.core.setup import Setup, Workspace
from slotpush.core.tool import Tool
from slotpush.sim.collection.exploration import random_push
from slotpush.sim.objects.library import load_library
from slotpush.sim.objects.part import Part
from slotpush.sim.physics import Physics
from slotpush.sim.robots.panda import JOINTS, LOWER, PARKED, TOP_SPEED, UPPER, Panda
from slotpush.sim.robots.rod import TIP_HEIGHT, FloatingPusher
from slotpush.sim.table import footprints
from slotpush.sim.tasks import TASKS, lay_scene

RADIUS = 0.008
ROD = JOINTS


@pytest.fixture
def physics():
    world = Physics(Workspace())
    yield world
    world.close()


def block(height):
    return Part("block", 0.02 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]), (200, 0, 0), height)


def scenes(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        parts = [load_library(None)[i] for i in rng.choice(30, 5, replace=False)]
        poses, _ = lay_scene(TASKS["pose"], parts, Setup(), rng)
        yield parts, poses, random_push(footprints(parts, poses), Tool(RADIUS), Workspace(), rng)


def after_each_step(physics, look):
    seen = []

    def step():
        Physics.step(physics)
        seen.append(look())

    physics.step = step
    return seen


def joints(physics, arm):
    return np.array([state[:2] for state in physics.bullet.getJointStates(arm.body, range(JOINTS))]).T


def test_outcomes_lie_close_to_the_floating_pushers(physics):
    gaps = []
    for parts, poses, push in scenes(12):
        outcomes = []
        for robot in (Panda, FloatingPusher):
            physics.reset(parts, poses)
            assert robot(physics, Tool(RADIUS)).stroke(push)
            outcomes.append(physics.poses())
        gaps.append(np.max(pose_errors(*outcomes, 1), axis=1))
    distance, angle = np.mean(gaps, axis=0)
    assert distance < 0.002 and angle < np.radians(2.5)


@pytest.mark.parametrize("push", [(0.1, 0, 0.2, -0.1), (-0.07, 0.29, 0.07, 0.29), (0.2, -0.2, 0.29, -0.29)])
def test_motors_alone_track_the_stroke_within_the_arms_limits(physics, push):
    physics.reset([block(0.04)], np.array([[-0.2, 0, 0]]))
    arm, push = Panda(physics, Tool(RADIUS)), np.array(push)
    physics.bullet.resetJointState = physics.bullet.resetBasePositionAndOrientation = None

    def look():
        middle, turn = physics.bullet.getLinkState(arm.body, ROD, computeForwardKinematics=True)[:2]
        return middle + 0.05 * np.array(pybullet.getMatrixFromQuaternion(turn)[2::3]), *joints(physics, arm)

    seen = after_each_step(physics, look)
    assert arm.stroke(push)
    tips, angles, speeds = (np.array(column) for column in zip(*seen, strict=True))
    low = tips[tips[:, 2] < 0.04]
    assert distance_to_segment(low[:, :2], push[:2], push[2:]).max() < 0.0005
    for end in push.reshape(2, 2):
        assert np.linalg.norm(low - (*end, TIP_HEIGHT), axis=1).min() < 0.0005
    assert ((angles >= LOWER) & (angles <= UPPER)).all() and (np.abs(speeds) < 1.05 * TOP_SPEED).all()
    assert angles[-1] == pytest.approx(PARKED, abs=0.01)


@pytest.mark.parametrize("height", [0.04, 0.15])
def test_the_arm_touches_nothing_beside_its_stroke(physics, height):
    pushes = np.array([[-0.05, 0.24, 0.05, 0.24], [-0.05, -0.2, 0.05, -0.2]])
    poses = np.array(
        [(x, y + side, 0) for y in pushes[:, 1] for x in (-0.05, 0.05) for side in (-0.035, 0.035)]
    )
    physics.reset([block(height)] * len(poses), poses)
    arm = Panda(physics, Tool(RADIUS))
    near = after_each_step(
        physics, lambda: any(physics.bullet.getClosestPoints(arm.body, b, 0.002) for b in physics.bodies)
    )
    assert all(arm.stroke(push) for push in pushes)
    assert not any(near)
    assert physics.poses() == pytest.approx(poses, abs=2e-4)


def test_a_stroke_out_of_reach_moves_nothing(physics):
    physics.reset([block(0.03)], np.array([[0.0, 0, 0]]))
    arm = Panda(physics, Tool(RADIUS))
    steps = after_each_step(physics, lambda: None)
    assert not arm.stroke(np.array([0, 0.05, 0, -0.45]))
    assert not steps


@pytest.mark.parametrize("workspace", [Workspace(), Workspace(0.5, 0.35), Workspace(0.35, 0.6)])
def test_nearly_every_stroke_is_in_reach(physics, workspace):
    physics.workspace, rng = workspace, np.random.default_rng(0)
    physics.reset([block(0.04)], np.zeros((1, 3)))
    arm = Panda(physics, Tool(RADIUS))
    starts = rng.uniform(-workspace.half, workspace.half, (120, 2))
    ends = starts + rotate(rng.uniform((0.005, 0), (0.15, 0), (120, 2)), rng.uniform(-np.pi, np.pi, 120))
    pushes = np.hstack([starts, ends])[workspace.clearance(ends) > 0]
    assert np.mean([arm._plan(push) is not None for push in pushes]) >= 0.98


def test_the_parked_arm_hides_nothing_from_above_or_from_30_degrees(physics):
    physics.reset([block(0.03)], np.zeros((1, 3)))
    arm = Panda(physics, Tool(RADIUS))
    assert arm.stroke(np.array([0.1, 0.1, 0.2, 0.1]))
    side = np.linspace(-0.3, 0.3, 13)
    points = [(x, y, 0.001) for x in side for y in side]
    oblique = [(0.5 * np.cos(a), 0.5 * np.sin(a), 0.866) for a in np.radians(range(0, 360, 15))]
    for camera in [(0, 0, 100), *oblique]:
        hits = physics.bullet.rayTestBatch([camera] * len(points), points)
        assert arm.body not in {hit[0] for hit in hits}
