import pytest

from slotpush import SlotpushError
from slotpush.core.transform import Transform
from slotpush.workflows.calibrate.hand_eye import read_hand_eye

POSE = Transform("base", "optical", (0.5, -0.25, 0.9), (0.8, 0.4, -0.2, 0.4))
FRAMES = "robot_base_frame: /base, robot_effector_frame: tool0, tracking_base_frame: optical"
FLAT = "transformation: {qw: 0.4, qx: 0.8, qy: 0.4, qz: -0.2, x: 0.5, y: -0.25, z: 0.9}"
NESTED = "transform: {translation: {x: 0.5, y: -0.25, z: 0.9}, rotation: {w: 0.4, x: 0.8, y: 0.4, z: -0.2}}"
FILES = {
    "ours.yaml": "{parent: base, child: optical, xyz: [0.5, -0.25, 0.9], xyzw: [0.8, 0.4, -0.2, 0.4]}",
    "easy.yaml": f"parameters: {{eye_on_hand: false, {FRAMES}}}\n{FLAT}",
    "early.yaml": f"{{eye_on_hand: false, {FRAMES}, {FLAT}}}",
    "easy2.calib": f"parameters: {{calibration_type: eye_on_base, {FRAMES}}}\n{NESTED}",
    "stamped.yaml": f"header: {{frame_id: base}}\nchild_frame_id: optical\n{NESTED}\n---\n",
    "moveit.launch": """<launch><!-- args="0 0 0" -->
        <node pkg="tf2_ros" type="static_transform_publisher" name="camera"
              args="0.5 -0.25 0.9   0.8 0.4 -0.2 0.4 base optical" /></launch>""",
    "moveit.launch.py": '''""" EYE-TO-HAND: base -> optical """
Node(executable="static_transform_publisher", arguments=[
    "--frame-id", "base", "--child-frame-id", "optical", "--x", "0.5", "--y", "-0.25", "--z", "0.9",
    "--qx", "0.8", "--qy", "0.4", "--qz", "-0.2", "--qw", "0.4",
    # "--roll", "3.1",
])''',
}


@pytest.mark.parametrize("name", FILES)
def test_every_tools_file_gives_the_same_pose(tmp_path, name):
    (tmp_path / name).write_text(FILES[name])
    assert read_hand_eye(tmp_path / name) == POSE


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("easy.yaml", "false", "True", "fixed camera"),
        ("easy2.calib", "eye_on_base", "eye_in_hand", "fixed camera"),
        ("moveit.launch.py", "EYE-TO-HAND", "EYE-IN-HAND", "fixed camera"),
        ("moveit.launch", "0.8 0.4 -0.2 0.4", "0 0 3.14", "with a quaternion"),
        ("easy.yaml", "z: 0.9", "z: 900", "millimetres"),
        ("easy2.calib", "w: 0.4, ", "", "`w` is missing"),
    ],
)
def test_a_pose_that_cannot_serve_is_refused(tmp_path, name, old, new, cause):
    (tmp_path / name).write_text(FILES[name].replace(old, new))
    with pytest.raises(SlotpushError, match=f"{name}.*{cause}"):
        read_hand_eye(tmp_path / name)
