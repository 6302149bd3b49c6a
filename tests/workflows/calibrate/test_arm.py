"""`calibrate arm`, and then the arm, through a driver of the user's own."""

import io
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from slotpush import SlotpushError
from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.camera.calibration import Calibration
from slotpush.core.setup import Setup
from slotpush.core.transform import Transform
from slotpush.core.workspace import Workspace
from slotpush.planner.waypoints import through
from slotpush.robot import open_arm
from slotpush.sim.rendering.cameras import fixed_camera
from slotpush.workflows.calibrate.arm import locate_arm, points_to_touch

URDF, TIP = Path(__file__).parents[2] / "robot" / "arms" / "five_joints.urdf", [0.008, 0, 0.06]
ARM, PARK = Kinematics(URDF, "base", "hand", TIP), [0.3, 0.4, 1.7, 1.0, 0.0]
TABLE = Transform.of("base", "table", Rotation.from_euler("z", -1.5), (0.21, 0.01, -0.02))
DOWN = np.array([0, 0, -1.0])


class Guided(io.StringIO):
    """An arm whose true angles exceed its readings by `zero`, and the person who guides it."""

    def __init__(self, file, zero, rolls):
        super().__init__()
        self.zero, self.angles = np.array(zero), np.array(PARK)
        self._touches, self._rng = (
            zip(points_to_touch(Setup.load(file)).values(), rolls * 9, strict=False),
            np.random.default_rng(0),
        )

    def readline(self, *_):
        point, roll = next(self._touches)
        place = TABLE.apply([*point, 0]) + self._rng.normal(0, 0.0004, 3)
        self.angles = ARM.inverse(place, DOWN, np.array([0, 0.6, 1.7, 0.8, roll])) - self.zero
        return "\n"

    def joint_positions(self):
        return dict(zip(ARM.joints, self.angles, strict=True))

    def simulate(self, seconds):
        pass

    def set_joint_positions(self, positions):
        self.angles = np.array(positions)


@pytest.fixture
def guide(tmp_path, monkeypatch):
    file, workspace = tmp_path / "setup.yaml", Workspace(0.2, 0.2)
    replace(fixed_camera(workspace), board_square=0.04).save(tmp_path / "calibration.yaml")
    arm = {"driver": "my_joints:make", "port": 7, "urdf": str(URDF), "tip": TIP, "park": PARK}
    pusher = {"tool_frame": "hand", "travel_height": 0.05}
    setup = {"workspace": {"width": 0.2, "height": 0.2}, "pusher": pusher, "calibration": "calibration.yaml"}
    file.write_text(yaml.safe_dump(setup | {"arm": arm | {"joint_speed": 3, "travel_speed": 1}}))

    def guide(zero, rolls=(0, 1.5, 0, -1.5), driver=lambda guided: guided):
        guided = Guided(file, zero, rolls)
        monkeypatch.setitem(sys.modules, "my_joints", SimpleNamespace(make=lambda port: driver(guided)))
        monkeypatch.setattr(sys, "stdin", guided)
        return file, guided

    return guide


def edit_table_pose(file, shift):
    calibration = Calibration.load(path := file.with_name("calibration.yaml"))
    pose = replace(calibration.table_pose, xyz=tuple(np.add(calibration.table_pose.xyz, shift).tolist()))
    replace(calibration, table_pose=pose).save(path)


def test_the_offsets_move_the_tip_and_outlive_a_small_edit_of_the_table_pose(guide):
    file, guided = guide([0.04, -0.06, 0.08, -0.05, 0.2])
    assert locate_arm(file)["frame"] == "base"
    edit_table_pose(file, (0, 0, 0.001))
    with open_arm(file) as arm:
        arm.follow(through([(0.05, 0.03, 0.05), (0.05, 0.03, 0.01)], 0.25, Setup.load(file)))
    assert (
        np.linalg.norm(ARM.forward(guided.angles + guided.zero)[0] - TABLE.apply([0.05, 0.03, 0.011])) < 0.002
    )
    edit_table_pose(file, (0.05, 0, 0))
    with pytest.raises(SlotpushError, match="another `table_pose`"), open_arm(file):
        pytest.fail("The arm was opened.")


@pytest.mark.parametrize(("joint", "degrees"), [(4, 90), (4, -45), (4, 180), (3, 90), (2, -90)])
def test_a_zero_that_is_far_off_is_named(guide, joint, degrees):
    file, _ = guide(np.radians(degrees) * np.eye(5)[joint])
    with pytest.raises(SlotpushError, match=f"zero of {ARM.joints[joint]} "):
        locate_arm(file)
    assert Setup.load(file).calibration.table_pose is None


def test_touches_that_cannot_show_the_last_joints_zero_are_refused(guide):
    with pytest.raises(SlotpushError, match=r"roll.*zero"):
        locate_arm(guide(np.pi / 2 * np.eye(5)[4], rolls=(0,))[0])


def test_a_driver_that_moves_the_tip_itself_gets_no_offsets(guide):
    def own(guided):
        return SimpleNamespace(joint_positions=guided.joint_positions, follow=print)

    found = locate_arm(guide(np.zeros(5), driver=own)[0])
    assert not any(found["joint_offsets"].values()) and found["table_xyz"] == pytest.approx(
        TABLE.xyz, abs=0.001
    )
    with pytest.raises(SlotpushError, match="no `joint_positions` method"):
        locate_arm(guide(np.zeros(5), driver=lambda _: SimpleNamespace(follow=print))[0])
