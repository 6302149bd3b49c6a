import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from slotpush.cli.main import main
from slotpush.core.arm_calibration import ArmCalibration
from slotpush.core.camera.calibration import Calibration
from slotpush.core.camera.images import read_image, write_image
from slotpush.core.camera.intrinsics import Intrinsics
from slotpush.core.camera.lens_files import read_lens
from slotpush.core.setup import Setup
from slotpush.core.transform import Transform
from slotpush.planner import Planner
from slotpush.sim.rendering.cameras import aim, fixed_camera
from slotpush.sim.rendering.randomization import random_look
from slotpush.workflows.calibrate.board import MARKS, SQUARE
from slotpush.workflows.calibrate.board_photos import photograph
from slotpush.workflows.calibrate.camera import disagreement

SETUP = Setup()
LOOK = random_look(Setup(calibration=fixed_camera(SETUP.workspace)), [], np.random.default_rng(0))
CAMERA, CORNERS = LOOK.camera, SETUP.workspace.corners
TABLE = Transform.of("base_link", "table", Rotation.from_euler("z", 2), (0.5, 0.1, -0.02))
TIPS = TABLE.apply(np.insert(SQUARE * np.array([*MARKS.values()]), 2, 0, axis=1))
PIXELS = CAMERA.to_pixels(CORNERS)
needs_samples = pytest.mark.skipif("SLOTPUSH_SAMPLES" not in os.environ, reason="needs SLOTPUSH_SAMPLES")


def write(name, content):
    Path(name).write_text(yaml.safe_dump(content))


def write_points(**columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    write("points.yaml", {"points": [dict(zip(columns, row, strict=True)) for row in rows]})


def saved():
    return Setup.load("setup.yaml").calibration


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Returns the JSON object; or, for a command that must be refused, the message."""
    monkeypatch.chdir(tmp_path)
    write("setup.yaml", {"calibration": "calibration.yaml"})
    write("lens.yaml", CAMERA.intrinsics.content())
    write_image(Path("board.png"), photograph(LOOK))
    replace(CAMERA, board_square=SQUARE).save("calibration.yaml")

    def command(line, *paths, refused=False):
        before = Path("calibration.yaml").read_bytes()
        status = main(["calibrate", *line.split(), *map(str, paths), "--setup", "setup.yaml", "--json"])
        out, err = capfd.readouterr()
        assert status == (2 if refused else 0), err
        assert not refused or Path("calibration.yaml").read_bytes() == before
        return err if refused else json.loads(out)

    return command


def test_from_the_board_to_the_robot_with_the_base_install(run):
    write_points(mark=[*MARKS], robot=TIPS.round(4))
    Path("calibration.yaml").unlink()
    script = """
import sys
from slotpush.cli.main import main
assert not any(main(["calibrate", *line.split()]) for line in sys.argv[1:])
assert not set("torch pybullet gymnasium h5py matplotlib trimesh".split()) & set(sys.modules)
"""
    steps = [
        "table board.png --intrinsics lens.yaml",
        "robot --frame base_link --touched points.yaml",
        "check board.png",
    ]
    command = [sys.executable, "-c", script, "board", *(f"{step} --setup setup.yaml" for step in steps)]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "mm over the workspace" in text and "holds" in text and "Warning" not in text
    assert disagreement(CAMERA, saved(), SETUP) < 0.001
    corners, pose = np.insert(CORNERS, 2, 0, axis=1), saved().table_pose
    assert pose.parent == "base_link" and np.abs(pose.apply(corners) - TABLE.apply(corners)).max() < 0.0003
    assert (
        Path("board.pdf").is_file() and (read_image(Path("calibration.overlay.png")) == (255, 220, 0)).any()
    )


def test_more_frames_make_up_for_an_unknown_lens(run):
    for number, (x, y) in enumerate(CORNERS / 2):
        write_image(Path(f"{number}.png"), photograph(LOOK, (x, y, number)))
    one, five = run("table board.png"), run("table board.png 0.png 1.png 2.png 3.png")
    assert five["error_mm"] < one["error_mm"] and "estimated" in five["warnings"][0]
    assert disagreement(CAMERA, saved(), SETUP) < 0.001


@pytest.mark.parametrize("tilt", [0, 0.5])
@pytest.mark.parametrize("flags", ["", "--intrinsics lens.yaml"])
def test_four_points(run, tilt, flags):
    camera = Calibration(Intrinsics(640, 480, 500, 500, 319.5, 239.5), aim(tilt, 0.3, 1))
    write("lens.yaml", camera.intrinsics.content())
    write_points(pixel=camera.to_pixels(CORNERS).round(), table=CORNERS)
    found = run(f"table board.png --points points.yaml {flags}")
    assert disagreement(camera, saved(), SETUP) < min(0.003, found["error_mm"] / 1000)
    assert run("check board.png --points points.yaml")["error_mm"] < 0.1
    assert "Give --points" in run("check board.png", refused=True)


@pytest.mark.parametrize("shift", [(0.02, 0, 0), (0, 0.02, 0), (0, 0, 0.02)])
def test_a_camera_moved_by_two_centimetres_is_reported(run, shift):
    pose = CAMERA.camera_pose @ Transform(*[CAMERA.camera_pose.child] * 2, shift, (0, 0, 0, 1))
    write_image(Path("moved.png"), photograph(replace(LOOK, camera=replace(CAMERA, camera_pose=pose))))
    assert run("check board.png")["error_mm"] < 1
    message = run("check moved.png", refused=True)
    assert 17 <= int(message.partition("moved by about ")[2][:2]) <= 23


@pytest.mark.parametrize("inverted", [False, True])
def test_a_hand_eye_pose_in_either_direction(run, inverted):
    pose = TABLE @ CAMERA.camera_pose
    write("eye.yaml", (pose.inverse() if inverted else pose).content())
    found = run("robot --frame base_link --hand-eye eye.yaml")
    assert found["table_xyz"] == [0.5, 0.1, -0.02] and found["table_yaw_deg"] == 114.6
    assert "--frame is `base`" in run("robot --frame base --hand-eye eye.yaml", refused=True)


def test_a_hand_eye_pose_of_the_cameras_body_is_refused(run):
    body = Transform(CAMERA.camera_pose.child, "camera_link", (0, 0, 0), (0.5, -0.5, 0.5, 0.5))
    write("eye.yaml", (TABLE @ CAMERA.camera_pose @ body).content())
    assert "`camera_link` the camera's optical" in run(
        "robot --frame base_link --hand-eye eye.yaml", refused=True
    )


def test_the_robots_frame_must_be_named(run, capfd):
    with pytest.raises(SystemExit, match="2"):
        run("robot --touched points.yaml")
    assert "--frame" in "".join(capfd.readouterr())


def test_a_new_table_drops_the_robot_unless_told_and_keeps_the_old_file(run):
    replace(CAMERA, table_pose=TABLE).save("calibration.yaml")
    assert run("table board.png --intrinsics lens.yaml --keep-robot")["robot_frame"] == "base_link"
    found = run("table board.png --intrinsics lens.yaml")
    assert "dropped" in found["warnings"][0] and saved().table_pose is None
    assert Calibration.load(found["previous"]).table_pose.xyz == TABLE.xyz


def test_locating_the_robot_anew_retires_the_joint_offsets(run):
    ArmCalibration({"pan": 0.1}, 0.002, TABLE).save(Path("calibration.arm.yaml"))
    write_points(mark=[*MARKS], robot=TIPS)
    assert "joint offsets" in run("robot --frame base_link --touched points.yaml")["warnings"][-1]
    assert Setup.load("setup.yaml").pusher.tip_error == 0
    assert ArmCalibration.load(Path("calibration.arm.yaml.bak")).joint_offsets == {"pan": 0.1}


def test_each_step_names_the_next_or_the_one_that_it_lacks(run):
    assert "`slotpush snapshot gone.png`" in run("table gone.png", refused=True)
    assert run("table board.png --intrinsics lens.yaml")["next"] == "slotpush calibrate robot"
    write("setup.yaml", {"calibration": "calibration.yaml", "arm": {"urdf": "arm.urdf"}})
    assert run("table board.png --intrinsics lens.yaml")["next"] == "slotpush calibrate arm"
    Path("setup.yaml").unlink()
    assert "slotpush init" in run("table board.png", refused=True)


def test_touches_close_together_warn_of_the_tables_height(run):
    points = np.array([(0, 0), (0.05, 0), (0, 0.05)])
    write_points(table=points, robot=TABLE.apply(np.insert(points, 2, 0, axis=1)))
    assert "scrape" in run("robot --frame base_link --touched points.yaml")["warnings"][0]


@pytest.mark.parametrize(
    ("pixels", "points", "cause"),
    [
        (PIXELS, CORNERS * 1000, "millimetres"),
        (PIXELS, np.outer([0, 1, 2, 3], [0.1, 0.05]), "`table` points lie on a line"),
        (PIXELS, [*CORNERS[:3], (0, 0)], "three of them"),
        (np.outer([1, 2, 3, 4], [100, 50]), CORNERS, "`pixel` points lie on a line"),
        (PIXELS[:3], CORNERS[:3], "at least 4"),
        (PIXELS, CORNERS * (1, -1), "mirrored"),
        (PIXELS[[0, 1, 3, 2]], CORNERS, "out of order"),
        (PIXELS * 2, CORNERS, "outside the 640 x 480 image"),
        (PIXELS / 640, CORNERS, "shares of the image"),
        (PIXELS, CORNERS * (1, 0.7), "misses the points by"),
        (PIXELS, CORNERS + 0.3, "outside the camera's frame"),
        (np.tile(PIXELS, (6, 1)), np.tile(CORNERS, (6, 1)), "limit of 20"),
    ],
)
def test_bad_points_name_their_cause(run, pixels, points, cause):
    write_points(pixel=pixels, table=points)
    assert cause in run("table board.png --intrinsics lens.yaml --points points.yaml", refused=True)


@pytest.mark.parametrize(
    ("marks", "tips", "cause"),
    [
        ("ABCD", TIPS * 1000, "millimetres"),
        ("ABCD", TIPS * 0.96, "not printed at 100%"),
        ("ABCD", TIPS * 0, "its own position"),
        ("DCBA", TIPS, "180 degrees"),
        ("ABDC", TIPS, "belongs to its point"),
        ("ABCE", TIPS, "Choose from: A, B, C, D"),
        ("ABA", TIPS[:3], "on a line"),
        ("AB", TIPS[:2], "at least 3"),
    ],
)
def test_bad_touches_name_their_cause(run, marks, tips, cause):
    write_points(mark=[*marks], robot=tips)
    assert cause in run("robot --frame base_link --touched points.yaml", refused=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("table board.png --square 44", "millimetres"),
        ("table small.png --intrinsics lens.yaml", "calibration is for 640 x 480"),
        ("table board.png small.png", "not the size of"),
        ("table board.png --keep-robot", "no robot"),
        ("table lens.yaml", "not an image"),
        ("table", "1 to 20 images"),
        ("robot --frame base_link", "either --touched or --hand-eye"),
        ("robot --frame table --touched points.yaml", "robot's tf frame"),
        ("check board.png --tolerance 5", "metres"),
    ],
)
def test_bad_flags_name_their_cause(run, line, cause):
    write_image(Path("small.png"), LOOK.backdrop[::2, ::2])
    assert cause in run(line, refused=True)


@needs_samples
@pytest.mark.parametrize("name", ["usb_cam", "isaac"])
def test_boards_seen_through_real_lenses(run, name):
    path = Path(os.environ["SLOTPUSH_SAMPLES"], "calibrations", f"{name}.yaml")
    camera = Calibration(read_lens(path), aim(0.5, 0.2, 1 if name == "isaac" else 0.75))
    look = random_look(Setup(calibration=camera), [], np.random.default_rng(0))
    write_image(Path("board.png"), photograph(look))
    run("table board.png --intrinsics", path)
    assert disagreement(look.camera, saved(), SETUP) < 0.002


@needs_samples
def test_a_real_photograph_with_no_lens_calibration(run):
    """The pixels are model-labelled: the corners of a wooden board, taken to be 24 x 18 inches."""
    photo = Path(os.environ["SLOTPUSH_SAMPLES"], "photos", "language_table.jpg")
    write("setup.yaml", {"calibration": "calibration.yaml", "workspace": {"width": 0.61, "height": 0.457}})
    pixels = [(14, 310), (636.5, 308), (517, 25), (125, 26.5)]
    write_points(pixel=pixels, table=np.sign(CORNERS) * (0.305, 0.2286))
    assert run("table", photo, "--points", "points.yaml")["residual_mm"] < 2
    red, green, blue = Setup.load("setup.yaml").top_down(read_image(photo)).astype(int).transpose(2, 0, 1)
    round_block = ((green > red + 60) & (green > blue + 40))[:, :100]
    assert round_block.any(axis=0).sum() * 610 / 256 == pytest.approx(42, abs=5)  # mm across


@needs_samples
@pytest.mark.parametrize(
    ("bundle", "size"),
    [
        ("everyday", (0.6, 0.4)),
        ("everyday", (0.61, 0.457)),
        pytest.param(
            "everyday", (0.64, 0.5), marks=pytest.mark.xfail(reason="it lists a sheen on the board")
        ),
        pytest.param("compact", (0.6, 0.4), marks=pytest.mark.xfail(reason="it misreads this view")),
        ("compact", (0.61, 0.457)),
        ("compact", (0.64, 0.5)),
    ],
)
def test_the_photographs_free_blocks_are_found_and_its_arm_is_not(run, size, bundle):
    """The board's true size is not known. The blocks' pixels are model-labelled."""
    photo = Path(os.environ["SLOTPUSH_SAMPLES"], "photos", "language_table.jpg")
    write(
        "setup.yaml", {"calibration": "calibration.yaml", "workspace": {"width": size[0], "height": size[1]}}
    )
    write_points(pixel=[(14, 310), (636.5, 308), (517, 25), (125, 26.5)], table=np.sign(CORNERS) * size / 2)
    run("table", photo, "--points", "points.yaml")
    seen = sorted(
        (found.x, found.y) for found in Planner.load(bundle, setup="setup.yaml").observe(read_image(photo))
    )
    blocks = [(44, 288), (105, 293), (214, 291), (300, 288)]
    pixels = saved().to_pixels(np.array(seen), 0.027)
    red = np.linalg.norm(pixels - (318, 59), axis=1) < 20  # a block that the arm half hides may be listed too
    assert pixels[~red] == pytest.approx(np.array(blocks), abs=12)
