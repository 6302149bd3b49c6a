from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from scipy.spatial.transform import Rotation

from slotpush import SlotpushError
from slotpush.core.transform import Transform
from slotpush.core.workspace import Workspace
from slotpush.robot import open_arm
from slotpush.sim.rendering.cameras import fixed_camera

ARM = {
    "driver": "lerobot",
    "urdf": str(Path(__file__).with_name("five_joints.urdf")),
    "park": [0, 0, 1, 1, 0],
}
TABLE = Transform.of("base", "table", Rotation.identity(), (0.3, 0, 0))


@pytest.mark.parametrize(
    ("change", "table", "words"),
    [
        ({}, None, "calibrate arm"),
        ({"driver": "ur5"}, TABLE, "Choose from: lerobot, joint_trajectory, sim, module:factory"),
        ({"urdf": "gone.urdf"}, TABLE, "no URDF at"),
        ({"park": None}, TABLE, "pan, lift, elbow, flex, roll"),
        ({"park": [0, 0, 90, 0, 0]}, TABLE, "in degrees"),
        ({"park": [0, 0, -1, 0, 0]}, TABLE, "elbow at -1, outside"),
        ({"tip": [0, 0, 30]}, TABLE, "millimetres"),
        ({"tip": [0.1, 0, 0]}, TABLE, "z axis of `hand`.*tool_frame"),
        ({"tip": [0, -0.08, 0.01]}, TABLE, "z axis"),
        ({"tip": [0, 0, -0.1]}, TABLE, "z axis"),
        ({"topic": "/arm"}, TABLE, "unknown key `topic`"),
        ({}, TABLE, "robot: `type` is missing"),
    ],
)
def test_a_mistake_is_named_before_the_robot_is_connected(tmp_path, change, table, words):
    replace(fixed_camera(Workspace()), table_pose=table).save(tmp_path / "calibration.yaml")
    setup = {"pusher": {"tool_frame": "hand"}, "calibration": "calibration.yaml", "arm": ARM | change}
    (tmp_path / "setup.yaml").write_text(yaml.safe_dump(setup))
    with pytest.raises(SlotpushError, match=words), open_arm(tmp_path / "setup.yaml"):
        pytest.fail("The arm was opened.")
