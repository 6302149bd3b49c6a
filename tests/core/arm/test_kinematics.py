import os
from pathlib import Path

import numpy as np
import pybullet_data
import pytest
from scipy.spatial.transform import Rotation

from slotpush import SlotpushError
from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.tool import Tool
from slotpush.core.transform import Transform
from slotpush.core.workspace import Workspace
from slotpush.sim.physics import Physics
from slotpush.sim.robots.urdf_robot import UrdfRobot

FIVE = Path(__file__).parents[2] / "robot" / "arms" / "five_joints.urdf"
ARMS = {
    "five": (FIVE, "base", "hand"),
    "panda": (Path(pybullet_data.getDataPath(), "franka_panda", "panda.urdf"), "panda_link0", "panda_link8"),
    "so101": (
        Path(os.environ.get("SLOTPUSH_SAMPLES", ""), "arms", "so101.urdf"),
        "base_link",
        "gripper_frame_link",
    ),
}
TIP = (0.01, 0.0, 0.06)


@pytest.mark.parametrize("name", ARMS)
def test_the_tip_is_where_pybullet_has_it_and_is_found_again_within_the_limits(name):
    urdf, base, tool = ARMS[name]
    if not urdf.is_file():
        pytest.skip("needs SLOTPUSH_SAMPLES")
    arm, rng, physics = Kinematics(urdf, base, tool, TIP), np.random.default_rng(0), Physics(Workspace())
    physics.reset([], np.zeros((0, 3)))
    origin = Transform.of("table", base, Rotation.identity(), np.zeros(3))
    robot = UrdfRobot(physics, urdf, origin, arm.joints, tool, TIP, Tool(0.005), np.zeros(len(arm.joints)))
    for _ in range(10):
        angles = rng.uniform(np.maximum(arm.lower, -3) + 0.3, np.minimum(arm.upper, 3) - 0.3)
        robot.place(angles)
        tip, along = arm.forward(angles)
        np.testing.assert_allclose(tip, robot.tip(), atol=1e-5)
        found = arm.inverse(tip, along, angles + rng.uniform(-0.15, 0.15, len(angles)))
        assert (arm.lower <= found).all() and (found <= arm.upper).all()
        np.testing.assert_allclose(arm.forward(found)[0], tip, atol=3e-4)
        assert arm.forward(found)[1] @ along > np.cos(0.03)
    assert arm.inverse(np.array([2.0, 0, 0]), along, angles) is None
    physics.close()


def test_the_robots_frame_may_be_any_link_that_stands_still():
    angles = np.array([0.3, 0.4, 1.5, 1.0, 0])
    tip, _ = Kinematics(FIVE, "base", "hand").forward(angles)
    turned = Kinematics(FIVE, "pendant", "hand")
    assert turned.joints == ("pan", "lift", "elbow", "flex", "roll")
    np.testing.assert_allclose(turned.forward(angles)[0], tip * (-1, -1, 1) - (0, 0, 0.02), atol=1e-7)
    np.testing.assert_allclose(
        turned.inverse(*turned.forward(angles), angles + 0.1)[:4], angles[:4], atol=0.01
    )


@pytest.mark.parametrize(
    ("old", "new", "base", "tool", "words"),
    [
        ("", "", "base", "tool0", "Choose from: base, pendant"),
        ("", "", "upper", "hand", "stands still"),
        ("", "", "base", "fore", "has 3 joints"),
        ("</robot>", "", "base", "hand", "not valid XML"),
        ('"0 0 0.05"', '"0 0 ${height}"', "base", "hand", "xacro"),
        ('"0 0 0.05"', '"0 0 tall"', "base", "hand", "cannot be read"),
        ('"continuous"', '"floating"', "base", "hand", "independent"),
        (
            '<parent link="base"/><child link="turret"/>',
            '<parent link="hand"/><child link="turret"/>',
            "base",
            "hand",
            "loop",
        ),
    ],
)
def test_a_bad_urdf_or_link_is_named(tmp_path, old, new, base, tool, words):
    (tmp_path / "arm.urdf").write_text(FIVE.read_text().replace(old, new))
    with pytest.raises(SlotpushError, match=words):
        Kinematics(tmp_path / "arm.urdf", base, tool)


@pytest.mark.parametrize(
    ("extra", "accepted"),
    [
        ('<xacro:property name="paint" value="${1 + 1}"/>', True),
        (
            '<xacro:arg name="port" default="1"/><xacro:macro name="spare"><link name="${n}"/></xacro:macro>',
            True,
        ),
        ('<gazebo><sensor:camera name="$(arg eye)"/></gazebo><drake:group name="g"/>', True),
        ('<link name="lamp" a:b="c"><visual><material name="${paint}"/></visual></link>', True),
        ('<xacro:include filename="gripper.xacro"/>', False),
        ('<link name="lamp"><xacro:shade/></link>', False),
    ],
)
def test_only_xacro_that_would_change_the_arm_is_refused(tmp_path, extra, accepted):
    (urdf := tmp_path / "arm.urdf").write_text(
        "\n" + FIVE.read_text().replace("</robot>", extra + "</robot>")
    )
    if accepted:
        assert Kinematics(urdf, "base", "hand").chain.joints == Kinematics(FIVE, "base", "hand").chain.joints
    else:
        with pytest.raises(SlotpushError, match="Expand"):
            Kinematics(urdf, "base", "hand")


def test_the_last_joint_keeps_well_off_its_limits(tmp_path):
    limited = '<limit lower="-2.8" upper="2.8" effort="5" velocity="3"/></joint>\n</robot>'
    text = FIVE.read_text().replace('"continuous"', '"revolute"').replace("</joint>\n</robot>", limited)
    (tmp_path / "arm.urdf").write_text(text)
    arm = Kinematics(tmp_path / "arm.urdf", "base", "hand", TIP)
    angles = arm.inverse(np.array([0.2, 0, 0.01]), np.array([0, 0, -1.0]), np.array([0, 0.6, 1.7, 0.8, 2.8]))
    assert arm.upper[-1] == 2.8 and angles[-1] < 2.55
