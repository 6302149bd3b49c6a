from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from slotpush import SlotpushError
from slotpush.core.arm.kinematics import Kinematics
from slotpush.core.arm_calibration import ArmCalibration, arm_path
from slotpush.core.setup import Setup
from slotpush.core.transform import Transform
from slotpush.core.workspace import Workspace
from slotpush.sim.rendering.cameras import fixed_camera
from slotpush.workflows.calibrate.arm import points_to_touch
from slotpush.workflows.calibrate.touches import fit_touches
from slotpush.workflows.inspection import describe

TESTS = Path(__file__).parents[2]
ARM = Kinematics(TESTS / "robot" / "arms" / "five_joints.urdf", "base", "hand", (0, 0, 0.06))
TABLE = Transform.of("base", "table", Rotation.from_euler("z", -1.5), (0.21, 0.01, -0.02))
CAMERA = replace(fixed_camera(Workspace()), board_square=0.044)
POINTS = points_to_touch(Setup(calibration=CAMERA))
DOWN, READY = np.array([0, 0, -1.0]), np.array([0, 0.6, 1.7, 0.8, 0])
OFFSETS = np.array([0.04, -0.06, 0.08, -0.05, 0.0])


def fit(noise, order=slice(None)):
    points = np.array(list(POINTS.values()))
    tips = TABLE.apply(np.insert(points, 2, 0, axis=1)) + np.random.default_rng(0).normal(0, noise, (9, 3))
    angles = np.array([ARM.inverse(tip, DOWN, READY) for tip in tips]) - OFFSETS
    return fit_touches(ARM, angles[order], points[: len(angles[order])], list(POINTS))


def miss(table, offsets):
    """The root mean square of the true tip's error, at points that were not touched."""
    points = np.random.default_rng(1).uniform(-1, 1, (20, 3)) * (0.12, 0.08, 0)
    sent = [ARM.inverse(point, DOWN, READY) - offsets for point in table.apply(points)]
    tips = np.array([ARM.forward(angles + OFFSETS)[0] for angles in sent])
    return np.sqrt(np.square(tips - TABLE.apply(points)).sum(1).mean())


def test_the_offsets_bring_the_tip_from_over_10_mm_off_to_under_2():
    found = fit(0.0003)
    assert miss(TABLE, 0) > 0.01 and miss(found.table_pose, found.offsets) < 0.002
    assert found.residual < found.before / 2


def test_scatter_is_accepted_and_measured():
    found = fit(0.003 / np.sqrt(3))
    assert 0.002 < found.scatter < 0.0045 and miss(found.table_pose, found.offsets) < 0.003


@pytest.mark.parametrize(
    ("order", "words"),
    [([1, 0, *range(2, 9)], "fits worst"), ([0] * 9, "Put it on each point"), (slice(4), "6 are needed")],
)
def test_wrong_touches_are_refused(order, words):
    with pytest.raises(SlotpushError, match=words):
        fit(0, order)


def test_the_scatter_reaches_the_setup_whatever_becomes_of_the_table_pose(tmp_path):
    setup, file = tmp_path / "setup.yaml", tmp_path / "calibration.yaml"
    setup.write_text("calibration: calibration.yaml")
    replace(CAMERA, table_pose=TABLE).save(file)
    ArmCalibration({"pan": 0.04}, 0.003, TABLE).save(arm_path(file))
    assert Setup.load(setup).pusher.tip_error == 0.003
    replace(CAMERA, table_pose=replace(TABLE, xyz=(0.3, 0, 0))).save(file)
    assert Setup.load(setup).pusher.tip_error == 0.003


def test_the_first_version_of_the_file_opens_and_a_newer_one_is_refused(tmp_path):
    stored = TESTS / "fixtures" / "arm-v1" / "calibration.arm.yaml"
    found = ArmCalibration.load(stored)
    assert (found.joint_offsets["lift"], found.tip_error, found.table_pose.xyz) == (-0.06, 0.003, TABLE.xyz)
    assert describe(stored)["tip_error"] == 0.003
    (tmp_path / "new.yaml").write_text(stored.read_text().replace("version: 1", "version: 2"))
    with pytest.raises(SlotpushError, match="Upgrade"):
        ArmCalibration.load(tmp_path / "new.yaml")
