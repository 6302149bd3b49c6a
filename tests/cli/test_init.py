"""`slotpush init`, and the simulated cell that it can write."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml

from slotpush import SlotpushError
from slotpush.cli.main import main
from slotpush.core.setup import Setup
from slotpush.planner import Planner, Target
from slotpush.robot import open_arm, open_camera, run
from slotpush.sim.rendering.fixtures import TOP_COLOR

ROOT = Path(__file__).parents[2]


@pytest.fixture
def slotpush(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def command(line):
        capfd.readouterr()
        status, (out, err) = main([*shlex.split(line.removeprefix("slotpush")), "--json"]), capfd.readouterr()
        return status, json.loads(out) if out else err

    return command


def test_the_commands_that_it_names_rehearse_a_whole_run(slotpush):
    _, started = slotpush("init --camera sim --arm sim")
    snapshot, push = started["next"]
    assert "slotpush snapshot goal.png" in slotpush(push)[1]
    Path("setup.yaml").write_text(
        Path("setup.yaml").read_text().replace("  seed:", "  speedup: 999\n  seed:")
    )
    assert slotpush(snapshot)[0] == 0
    status, result = slotpush(push)
    assert (status, result["status"]) == (0, "reached") and result["pushes"] >= 3


@pytest.mark.parametrize("camera", ["opencv", "realsense", "mine:camera"])
@pytest.mark.parametrize("arm", ["lerobot", "joint_trajectory", "mine:arm"])
def test_every_setup_loads_and_names_the_step_that_it_lacks(slotpush, camera, arm):
    Path("board.pdf").write_text("mine")
    assert slotpush(f"init --camera {camera} --arm {arm} --workspace 0.4 0.3")[0] == 0
    assert Setup.load("setup.yaml", calibrated=False).workspace.height == 0.3
    assert Path("board.pdf").read_text() == "mine"
    assert "slotpush calibrate table" in slotpush("run goal.png")[1]


def test_the_guide_shows_what_init_writes_and_has_at_most_eight_commands(slotpush):
    blocks = (ROOT / "docs" / "so101.md").read_text().split("```")[1::2]
    commands = [line for block in blocks if block.startswith("sh") for line in block.splitlines()[1:]]
    (init,) = (line for line in commands if line.startswith("slotpush init"))
    _, started = slotpush(init)
    assert len(commands) <= 8 and Path("board.pdf").read_bytes().startswith(b"%PDF")
    assert commands[-4:] == started["next"]
    (shown,) = (block.removeprefix("yaml") for block in blocks if block.startswith("yaml"))
    assert yaml.safe_load(shown).items() <= yaml.safe_load(Path("setup.yaml").read_text()).items()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--camera webcam --arm sim", "Choose from: opencv"),
        ("--camera opencv --arm sim", "go together"),
        ("--camera sim --arm lerobot", "go together"),
        ("--camera sim --arm sim --workspace 600 400", "millimetres"),
        ("--camera sim --arm sim --urdf gone.urdf", "no URDF"),
        ("--camera sim --arm sim --out mine.yaml", "left as it is"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(slotpush, flags, words):
    Path("mine.yaml").write_text("mine")
    status, message = slotpush(f"init {flags}")
    assert status == 2 and words in message
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_a_simulated_camera_never_guides_another_arm(slotpush):
    Path("setup.yaml").write_text("camera: {driver: sim}\narm: {driver: 'builtins:object'}")
    with pytest.raises(SlotpushError, match="sim"), open_arm("setup.yaml"):
        pytest.fail("The arm was opened.")


def test_a_fixture_shows_and_is_solid(slotpush):
    fixtures = "fixtures: [{x: [0.2, 0.25], y: [-0.3, 0.3], height: 0.05}]"
    Path("setup.yaml").write_text(f"{fixtures}\ncamera: {{driver: sim, objects: 1}}\narm: {{driver: sim}}")
    with open_camera("setup.yaml") as camera, open_arm("setup.yaml"):
        image, physics = camera.read().image, camera.env.table.physics
        column, row = Setup().workspace.to_pixels(np.array([0.225, 0]), image.shape).astype(int)
        assert tuple(image[row, column]) == TOP_COLOR
        assert len(Planner.load("compact", setup="setup.yaml").observe(image)) == 1
        (hit,) = physics.bullet.rayTest((0.225, 0, 1), (0.225, 0, -1))
        assert hit[3][2] == pytest.approx(0.05, abs=0.002)


def test_an_arm_from_a_urdf_is_rehearsed_in_its_own_frame(slotpush):
    urdf = ROOT / "tests" / "robot" / "arms" / "five_joints.urdf"
    flags = "--workspace 0.4 0.26 --tool-frame hand --tip 0 0 0.06 --park 1.8 0.2 1.6 1 0"
    flags += " --base 0 -0.23 0 1.5"
    assert slotpush(f"init --camera sim --arm sim --urdf {urdf} {flags}")[0] == 0
    Path("setup.yaml").write_text(
        Path("setup.yaml").read_text().replace("objects: 3", "objects: 1\n  speedup: 999")
    )
    planner = Planner.load("compact", setup="setup.yaml")
    with open_camera("setup.yaml") as camera, open_arm("setup.yaml") as arm:
        (seen,) = planner.observe(camera.read().image)
        result = run(planner, planner.goal_from_targets([Target(seen, 0, 0, None, 0.02)]), camera, arm)
        assert result.status == "reached" and result.pushes > 0
        assert np.linalg.norm(camera.env.table.physics.poses()[0, :2]) < 0.02
