from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.geometry import distance_to_segment, wrap_angle
from slotpush.core.setup import Fixture, Pusher, Setup
from slotpush.core.transform import Transform
from slotpush.core.workspace import Workspace
from slotpush.planner import Planner
from slotpush.planner.waypoints import lifted_stroke
from slotpush.robot import Frame, Unreachable, run
from slotpush.robot.arms.motions import Motion, Motions
from slotpush.robot.arms.paths import RATE, transit
from slotpush.robot.arms.urdf_arm import UrdfArm
from slotpush.sim.env import TabletopEnv
from slotpush.sim.rendering.cameras import fixed_camera
from slotpush.sim.robots.urdf_robot import Flaws, UrdfRobot

URDF, TIP = Path(__file__).with_name("five_joints.urdf"), (0, 0, 0.06)
TABLE = Transform.of("base", "table", Rotation.from_euler("z", -1.5), (0.23, 0, 0))
WORKSPACE = Workspace(0.4, 0.26)
SETUP = Setup(WORKSPACE, Pusher(speed=0.1), calibration=replace(fixed_camera(WORKSPACE), table_pose=TABLE))
PARK, OFFSETS = (1.8, 0.2, 1.6, 1.0, 0.0), np.array([0.05, -0.04, 0.03, 0.05, 0.0])
KINEMATICS = Kinematics(URDF, "base", "hand", TIP)


class Motors:
    """PyBullet's, stepped as each goal is sent. `tips` and `goals` trace the motion."""

    def reset(self, env):
        self.seen, self.info = env.reset(seed=0, options={"objects": ["red_disc"]})
        mount = (URDF, TABLE.inverse(), KINEMATICS.joints, "hand", TIP, SETUP.pusher.tool)
        self.robot = UrdfRobot(env.table.physics, *mount, PARK, Flaws(offsets=OFFSETS))
        self.tips, self.goals, self.on_step, self.held = [], [], lambda: None, False

    def read(self):
        return self.robot.read()

    def play(self, trajectory, stopped):
        for angles in trajectory.angles:
            if stopped.is_set():
                return
            self.robot.command(angles)
            self.robot.advance(1 / RATE)
            self.tips.append(self.robot.tip())
            self.goals.append(angles)
            self.on_step()

    def hold(self):
        self.held = True


@pytest.fixture(scope="module")
def bench():
    env, motors = TabletopEnv("place", "all", objects=1, frames="raw", setup=SETUP), Motors()
    yield env, motors, UrdfArm(KINEMATICS, motors, SETUP, Motion(PARK), OFFSETS)
    env.close()


@pytest.fixture
def parts(bench):
    bench[1].reset(bench[0])
    bench[2].reachable.among((), SETUP.pusher.travel_height)
    return bench


def stroke(*push):
    return lifted_stroke(push, SETUP, SETUP.pusher.travel_height)


def test_the_tip_goes_straight_within_its_limits_and_travels_high(parts):
    env, motors, arm = parts
    env.table.physics.set_poses(np.array([[0.3, 0.3, 0]]))
    arm.follow(stroke(-0.15, -0.05, 0.12, 0.02))
    arm.park()
    tips, goals = np.array(motors.tips), np.array(motors.goals)
    below = tips[tips[:, 2] < 0.095]
    corners = np.array([(-0.15, -0.05, 0.1), (-0.15, -0.05, 0.004), (0.12, 0.02, 0.004), (0.12, 0.02, 0.1)])
    assert distance_to_segment(below[:, None], corners[:-1], corners[1:]).min(1).max() < 0.0015
    assert np.linalg.norm(tips[:, None] - corners, axis=2).min(0).max() < 0.0015
    sent = np.array([KINEMATICS.forward(goal + OFFSETS)[0] for goal in goals])
    speeds = np.linalg.norm(np.diff(sent, axis=0), axis=1) * RATE
    assert speeds[sent[1:, 2] < 0.095].max() < 0.102 and speeds.max() < 0.204
    assert (np.abs(np.diff(goals, axis=0)).max(0) * RATE <= np.array([0.8, 1, 1, 1, 1]) + 1e-6).all()
    np.testing.assert_allclose(motors.read(), PARK, atol=0.01)


def test_what_the_planner_is_told_is_reachable_can_be_followed_and_the_rest_moves_nothing(parts, monkeypatch):
    _, motors, arm = parts
    pushes = np.random.default_rng(0).uniform(-1, 1, (12, 4)) * np.tile(WORKSPACE.half, 2)
    far = np.array([[0.0, 0.0, 0.2, 0.13], [0.0, 0.0, 0.0, 0.5]])
    assert 0.6 < arm.reachable.reach.share < 1 and not arm.reachable(far).any()
    for push in far:
        with pytest.raises(Unreachable):
            arm.follow(stroke(*push))
    assert not motors.goals
    ends = []
    monkeypatch.setattr(motors, "play", lambda trajectory, _: ends.append(trajectory.angles[-1] + OFFSETS))
    for push in pushes[arm.reachable(pushes)]:
        arm.follow(stroke(*push))
        tip = TABLE.inverse().apply(KINEMATICS.forward(ends[-1])[0])
        np.testing.assert_allclose(tip, [*push[2:], 0.1], atol=0.001)
    assert len(ends) > 20


def test_over_a_tall_object_the_planner_proposes_only_what_the_arm_reaches_that_high(parts, monkeypatch):
    env, motors, arm = parts
    monkeypatch.setattr(motors, "play", lambda *_: None)
    pushes = np.random.default_rng(0).uniform(-1, 1, (30, 4)) * np.tile(WORKSPACE.half, 2)
    high = arm.reachable.among((), 0.32)(pushes)
    assert 0 < high.sum() < arm.reachable(pushes).sum()
    for push in pushes[high]:
        arm.follow(lifted_stroke(push, SETUP, 0.32))

    asked, setup = [], replace(SETUP, fixtures=(Fixture(0.18, 0.11, 0.2, 0.13, height=0.3),))
    among = arm.reachable.among
    monkeypatch.setattr(arm.reachable, "among", lambda seen, at: asked.append(at) or among(seen, at))
    planner = Planner.load(setup=setup, reachable=arm.reachable)
    plan = planner.plan(env.table.frame(), planner.goal_from_image(motors.seen["goal"]))
    assert asked == [plan.travel_height] == [pytest.approx(0.32)]


def test_after_a_stop_nothing_is_sent_and_parking_rises_first(parts):
    _, motors, arm = parts
    motors.on_step = lambda: motors.tips[-1][2] < 0.01 and arm.stop()
    with pytest.raises(InterruptedError):
        arm.follow(stroke(-0.17, -0.05, -0.1, -0.05))
    assert motors.held and sum(tip[2] < 0.01 for tip in motors.tips) == 1
    motors.tips, motors.on_step = [], lambda: None
    arm.park()
    tips = np.array(motors.tips)
    assert np.abs(tips[tips[:, 2] < 0.095, :2] - (-0.17, -0.05)).max() < 0.002


def test_the_arm_pushes_an_object_to_its_goal(parts):
    env, motors, arm = parts
    planner, camera = (
        Planner.load(setup=SETUP),
        type("Camera", (), {"read": lambda _: Frame(env.table.frame())})(),
    )
    plans, goal = [], planner.goal_from_image(motors.seen["goal"], 0.02, None)
    result = run(planner, goal, camera, arm, 10, on_plan=lambda plan: plans.append(planner.reachable))
    assert result.status == "reached" and plans[0] is arm.reachable and planner.reachable is None
    assert np.linalg.norm((env.table.physics.poses() - motors.info["goal_poses"])[0, :2]) <= 0.02
    assert (motors.robot.strokes, motors.robot.landings) == (result.pushes, 0)


@pytest.mark.parametrize("roll", [-3.0, 3.1, 9.0])
def test_a_continuous_joint_takes_the_short_way(parts, roll):
    _, motors, _ = parts
    motors.robot.place(np.add([*PARK[:4], roll], OFFSETS))
    setup = replace(SETUP, workspace=Workspace(0.2, 0.2))
    UrdfArm(KINEMATICS, motors, setup, Motion((*PARK[:4], 2.9)), OFFSETS).park()
    assert abs(motors.read()[4] - roll) < 0.4 and abs(wrap_angle(motors.read()[4] - 2.9)) < 0.01


def test_the_simulator_counts_a_link_that_touches_and_draws_the_arm(parts):
    env, motors, arm = parts
    arm.follow(stroke(-0.1, -0.05, -0.09, -0.05)[:2])
    frame = env.table.frame()
    column, row = SETUP.calibration.to_pixels(np.array([-0.1, -0.05]), 0.02).astype(int)
    assert np.abs(motors.robot.drawn(frame, SETUP.calibration).astype(int) - frame)[row, column].sum() > 20
    assert not motors.robot.touched
    motors.robot.place(np.array([0, 1.6, 0, 0, 0]))
    motors.robot.command(np.array([0, 1.7, 0.3, -0.3, 0]))
    motors.robot.advance(0.4)
    assert motors.robot.touched


def test_the_simulator_counts_a_landing(parts):
    _, motors, arm = parts
    x, y, _ = motors.info["poses"][0]
    arm.follow(stroke(x, y, x + 0.001, y))
    assert motors.robot.landings == 1


def test_an_arm_at_full_stretch_parks_though_it_has_sagged_below_its_travel_height(parts, monkeypatch):
    _, motors, arm = parts
    motors.robot.place(np.array([0, 1.55, 0, 0, 0]))
    monkeypatch.setattr(arm, "_floor", KINEMATICS.forward(arm._angles())[0][2] + 0.008)
    with pytest.raises(Unreachable):
        transit(KINEMATICS, arm._angles(), arm.reachable.park, TABLE, arm._floor)
    arm.park()
    assert motors.read() == pytest.approx(PARK, abs=0.05)


@pytest.mark.parametrize("push", [(-0.1, 0, 0.05, 0), (0, -0.05, 0, 0.05), (0.1, 0.05, 0.02, -0.03)])
def test_a_blade_stays_square_to_the_stroke(push):
    setup = replace(SETUP, pusher=Pusher(width=0.06))
    motions = Motions(KINEMATICS, setup, Motion(PARK), np.array(PARK), True)
    *_, down, along, _ = motions.through(lifted_stroke(push, setup, 0.1), np.array(PARK))
    heading = TABLE.rotation.apply([push[2] - push[0], push[3] - push[1], 0])
    for angles in (*down.path, *along.path):
        assert abs(KINEMATICS.tool_axes(angles)[:, 1] @ heading) < 0.02 * np.linalg.norm(heading)
