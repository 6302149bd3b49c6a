from dataclasses import replace
from pathlib import Path

import numpy as np
import pybullet_data
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from slotpush import SlotpushError
from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.arm.shapes import Shapes
from slotpush.core.setup import Fixture, Pusher, Setup
from slotpush.core.tool import Tool
from slotpush.core.transform import Transform
from slotpush.core.workspace import Workspace
from slotpush.planner.waypoints import lifted_stroke
from slotpush.robot import Unreachable
from slotpush.robot.arms.motions import Motion, Motions
from slotpush.sim.objects.part import Part
from slotpush.sim.physics import Physics
from slotpush.sim.rendering.cameras import fixed_camera
from slotpush.sim.robots.urdf_robot import UrdfRobot

URDF, TIP = Path(__file__).with_name("five_joints.urdf"), (0, 0, 0.06)
TABLE = Transform.of("base", "table", Rotation.from_euler("z", -np.pi / 2), (0.23, 0, 0))
WORKSPACE = Workspace(0.24, 0.2)
SETUP = Setup(WORKSPACE, Pusher(), calibration=replace(fixed_camera(WORKSPACE), table_pose=TABLE))
PARK = np.array([1.8, 0.2, 1.6, 1.0, 0.0])
SQUARE = 0.015 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
HAND = '<link name="hand"/>'


def solver(urdf=URDF, tip=TIP, setup=SETUP):
    return Motions(Kinematics(urdf, "base", "hand", tip), setup, Motion(tuple(PARK)), PARK, True)


def with_hand(folder, *shapes):
    collisions = "".join(
        f'<collision><origin xyz="{xyz}"/><geometry>{shape}</geometry></collision>' for xyz, shape in shapes
    )
    (folder / "arm.urdf").write_text(URDF.read_text().replace(HAND, f'<link name="hand">{collisions}</link>'))
    return folder / "arm.urdf"


@pytest.fixture(scope="module")
def motions():
    return solver()


@pytest.mark.parametrize(("height", "allowed"), [(0.03, True), (0.15, False)])
def test_the_wrist_may_pass_over_a_block_but_not_through_a_bottle(motions, height, allowed):
    push, strokes = (
        np.array([-0.05, 0, 0.05, 0]),
        motions.among([(SQUARE + np.array([0, 0.04]), height)], 0.19),
    )
    assert strokes(push[None])[0] == strokes.confirms(push) == allowed
    assert strokes(np.array([[-0.1, -0.05, -0.08, -0.05]]))[0]
    if not allowed:
        with pytest.raises(Unreachable, match=r"link `\w+` would touch the object at \(-?0.000, 0.040\)"):
            motions.through(lifted_stroke(push, SETUP, 0.19), PARK)


def test_no_confirmed_push_brings_a_link_into_an_object_as_pybullet_has_them(motions):
    rng, physics, counts = np.random.default_rng(0), Physics(WORKSPACE), [0, 0]
    for _ in range(4):
        places, heights = rng.uniform(-WORKSPACE.half, WORKSPACE.half, (2, 2)), rng.uniform(0.02, 0.15, 2)
        physics.reset(
            [Part("box", SQUARE, (0, 0, 0), height) for height in heights], np.insert(places, 2, 0, 1)
        )
        joints = ("pan", "lift", "elbow", "flex", "roll")
        robot = UrdfRobot(physics, URDF, TABLE.inverse(), joints, "hand", TIP, Tool(0.008), PARK)
        pusher = physics.bullet.getNumJoints(robot.body) - 1
        strokes = motions.among(
            [(SQUARE + at, height) for at, height in zip(places, heights, strict=True)], 0.18
        )
        for push in rng.uniform(-1, 1, (5, 4)) * np.tile(WORKSPACE.half, 2):
            counts[confirmed := strokes.confirms(push)] += 1
            legs = motions.through(lifted_stroke(push, SETUP, 0.18), PARK)[:-1] if confirmed else []
            for angles in (angles for leg in legs for angles in leg.path):
                robot.place(angles)
                for body in physics.bodies:
                    assert all(
                        near[3] == pusher for near in physics.bullet.getClosestPoints(robot.body, body, 0)
                    )
    physics.close()
    assert min(counts) >= 4


def test_a_fixture_on_the_way_from_park_is_passed_over_or_named():
    def post(height):
        return solver(setup=replace(SETUP, fixtures=(Fixture(-0.19, -0.1, -0.119, -0.09, height),)))

    waypoints, arm = lifted_stroke((0, 0, 0.02, 0), SETUP, 0.1), Kinematics(URDF, "base", "hand", TIP)
    swing = post(0.13).through(waypoints, PARK)[1].path
    assert min(arm.forward(angles)[0][2] for angles in swing) > 0.14
    with pytest.raises(Unreachable, match="the fixture at"):
        post(0.5).through(waypoints, PARK)


def test_a_link_is_kept_out_of_the_table(tmp_path):
    urdf = with_hand(tmp_path, ("0.05 0 0.04", '<box size="0.02 0.02 0.06"/>'))
    assert not solver(urdf)(np.array([[0, 0, 0.02, 0]]))[0]
    with pytest.raises(Unreachable, match="`hand` would touch the table"):
        solver(urdf).through(lifted_stroke((0, 0, 0.02, 0), SETUP, 0.1), PARK)


def test_a_pusher_that_the_urdf_draws_may_touch_what_it_pushes(tmp_path):
    rod = trimesh.creation.cylinder(0.008, segment=[[0, 0, 0], [0, 0, 0.1]])
    (rod + trimesh.creation.box((0.08, 0.08, 0.01))).apply_scale(1000).export(tmp_path / "tool.stl")
    urdf = with_hand(tmp_path, ("0 0 0", '<mesh filename="package://mine/tool.stl" scale=".001 .001 .001"/>'))
    motions, push = solver(urdf, (0, 0, 0.1)), np.array([-0.04, 0, 0.02, 0])
    assert motions.among([(SQUARE, 0.06)], 0.1).confirms(push)
    assert not motions.among([(SQUARE, 0.1)], 0.14).confirms(push)  # the plate would hit this one


def test_meshes_are_read_and_a_gripper_that_reaches_past_the_tip_is_left_out():
    panda = Path(pybullet_data.getDataPath(), "franka_panda", "panda.urdf")
    with pytest.warns(UserWarning, match="`panda_hand` .* past the pusher's tip"):
        shapes = Shapes(Kinematics(panda, "panda_link0", "panda_link8", (0, 0, 0.1)), Tool(0.008))
    assert not shapes.guessed and list(shapes.links) == [f"panda_link{n}" for n in range(1, 8)]
    assert (
        "panda_leftfinger"
        in Shapes(Kinematics(panda, "panda_link0", "panda_link8", (0, 0, 0.2)), Tool(0.008)).links
    )


def test_a_missing_mesh_becomes_a_capsule_and_a_broken_shape_is_named(tmp_path):
    gone = '<mesh filename="$(find mine)/gone.stl"/>'
    urdf = with_hand(tmp_path, ("0 0 0", gone))
    urdf.write_text(
        urdf.read_text().replace(
            '<link name="upper"/>',
            f'<link name="upper"><collision><geometry>{gone}</geometry></collision></link>',
        )
    )
    shapes = Shapes(Kinematics(urdf, "base", "hand", TIP), Tool(0.008))
    assert shapes.guessed == ["upper", "hand"]
    assert np.ptp(shapes.links["upper"][0], axis=0) == pytest.approx((0.074, 0.074, 0.254), abs=0.002)
    with pytest.raises(SlotpushError, match="collision"):
        Shapes(
            Kinematics(with_hand(tmp_path, ("0 0 0", '<box size="big"/>')), "base", "hand", TIP), Tool(0.008)
        )


def test_an_arm_that_lies_on_the_table_may_rise_from_it(motions):
    motions.among((), 0.1)
    lying = np.array([0.5, 1.48, 0.8, -0.7, 0.0])
    assert not motions._around.clear(lying[None])[0]
    np.testing.assert_allclose(motions.home(lying, 0.1)[-1].path[-1], PARK)
