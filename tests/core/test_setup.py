from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from slotpush import SlotpushError
from slotpush.core.camera.calibration import Calibration
from slotpush.core.setup import KeepOut, Pusher, Setup
from slotpush.core.transform import Transform
from slotpush.core.workspace import Workspace
from slotpush.sim.rendering.cameras import fixed_camera

SETUP = """\
workspace: {width: 0.5, height: 0.35}
pusher: {radius: 6e-3, tool_frame: no}
keep_out:
  - {x: [0.25, 0.2], y: [-0.1, 0.1]}
calibration: cell/calibration.yaml
"""
TABLE = Transform.of("base_link", "table", Rotation.from_euler("z", 2), (0.5, 0.1, -0.02))
CAMERA = replace(fixed_camera(Workspace(0.5, 0.35)), table_pose=TABLE, board_square=0.044)


@pytest.fixture
def path(tmp_path):
    CAMERA.save(tmp_path / "cell" / "calibration.yaml")
    (tmp_path / "setup.yaml").write_text(SETUP)
    return tmp_path / "setup.yaml"


def test_a_setup_brings_its_calibration(path):
    setup, points = Setup.load(path), np.array([[0.2, -0.1], [-0.25, 0.17]])
    expected = Setup(Workspace(0.5, 0.35), Pusher(0.006, "no"), (KeepOut(0.2, -0.1, 0.25, 0.1),))
    assert replace(setup, calibration=None) == expected
    assert np.allclose(setup.calibration.to_pixels(points), CAMERA.to_pixels(points), atol=1e-3)
    assert np.allclose(setup.calibration.table_pose.apply([0.1, 0, 0]), TABLE.apply([0.1, 0, 0]))
    assert setup.calibration.board_square == 0.044


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.5,", "500,", "`width` is 500.*millimetres"),
        ("6e-3", "6", "`radius` is 6.*millimetres"),
        ("6e-3", "6 mm", "no unit"),
        ("[0.25, 0.2]", "[200, 250]", "keep_out entry 1.*millimetres"),
        ("[0.25, 0.2]", "[0.2, 0.2]", "no area"),
        ("[0.25, 0.2]", "[0.45, 0.55]", "keep-out region at x: .0.45, 0.55.*wholly outside.*robot's frame"),
        ("keep_out:", "fixtures: [{x: [0, 0.1], y: [-0.3, -0.2]}]\nkeep_out:", "fixture at.*wholly outside"),
        (
            "keep_out:",
            "fixtures: [{x: [0, 0.1], y: [0, 0.1], height: 80}]\nkeep_out:",
            "80.*millimetres",
        ),
        ("[0.25, 0.2]", "[0.25 0.2]", "keep_out entry 1: `x` must be a list of 2 numbers"),
        (", y: [-0.1, 0.1]", "", "keep_out entry 1: `y` is missing"),
        ("  - {x", "  {x", "`keep_out` must be a list"),
        ("{width: 0.5, height: 0.35}", "0.5", "workspace: expected `key: value` pairs, such as width"),
        ("tool_frame: no", "lifts: maybe", "pusher: `lifts` is 'maybe'. Choose from: true, false"),
        ("tool_frame: no", "raduis: 1", "pusher: unknown key `raduis`. Did you mean `radius`"),
        ("keep_out", "keepout", "Did you mean `keep_out`"),
        ("pusher:", "workspace:", "given twice"),
        ("cell/", "", "no calibration at.*slotpush calibrate table"),
        ("height: 0.35", "height: 1.2", "outside the camera's frame"),
        ("tool_frame: no", "travel_height: 0.02", "above the object_height"),
        ("workspace:", "version: 99\nworkspace:", "Upgrade slotpush"),
    ],
)
def test_a_bad_setup_names_its_cause(path, old, new, cause):
    path.write_text(SETUP.replace(old, new))
    with pytest.raises(SlotpushError, match=cause):
        Setup.load(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[0.5, 0.1, -0.02]", "[500, 100, -20]", "table_pose.*millimetres"),
        ("xyzw: [0.0, 0.0, 0.84", "xyzw: [0.0, 0.0, 0.24", "unit quaternion"),
        ("child: table", "child: tool0", "must be `table`"),
        (" 0.704", " -0.704", "above the table"),
        ("camera:\n", "camera_matrix:\n", "only a lens.*--intrinsics"),
    ],
)
def test_a_bad_calibration_names_its_file_and_cause(path, old, new, cause):
    file = path.parent / "cell" / "calibration.yaml"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(SlotpushError, match=f"calibration.yaml.*{cause}"):
        Calibration.load(file)


@pytest.mark.parametrize(
    ("calibration", "frame", "cause"),
    [
        (CAMERA, np.zeros((720, 1280, 3), np.uint8), "calibration is for 640 x 480"),
        (CAMERA, np.zeros((480, 640), np.uint16), "uint16"),
        (CAMERA, np.zeros((32, 9000, 3), np.uint8), "32 to 8192"),
        (None, np.zeros((480, 640, 3), np.uint8), "not the shape.*calibration"),
    ],
)
def test_a_frame_that_does_not_suit_the_setup(calibration, frame, cause):
    with pytest.raises(SlotpushError, match=cause):
        Setup(Workspace(0.5, 0.35), calibration=calibration).top_down(frame)


def test_a_wall_may_stand_along_the_edge_but_a_region_in_millimetres_is_refused():
    assert Setup(keep_out=(KeepOut(0.3, -0.3, 0.32, 0.3),)).regions
    with pytest.raises(SlotpushError, match="millimetres"):
        Setup(keep_out=(KeepOut(-50, -50, 50, 50),))


def test_a_stroke_crosses_a_region_exactly_when_some_point_of_it_is_inside():
    region = KeepOut(-0.05, 0, 0.1, 0.08)
    start, end = np.random.default_rng(0).uniform(-0.2, 0.2, (2, 300, 2))
    nearest = region.distance(np.linspace(start, end, 500)).min(axis=0)
    clear = np.abs(nearest) > 0.001
    assert np.array_equal(region.crossed(start, end, 0)[clear], nearest[clear] < 0)


def test_transforms_chain_and_invert():
    point, camera = np.array([0.1, -0.2, 0.9]), CAMERA.camera_pose
    assert np.allclose((TABLE @ camera).apply(point), TABLE.apply(camera.apply(point)))
    assert np.allclose(camera.inverse().apply(camera.apply(point)), point)
    with pytest.raises(SlotpushError, match="do not chain"):
        camera @ TABLE
