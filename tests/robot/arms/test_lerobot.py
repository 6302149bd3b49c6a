"""LeRobot's own SO-101 class, with PyBullet behind its serial port. `make test-drivers` runs this."""

import importlib
import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.setup import Setup
from slotpush.planner.waypoints import lifted_stroke
from slotpush.robot import open_arm
from slotpush.robot.watchdog import Watchdog

pytest.importorskip("lerobot")
URDF = Path(os.environ.get("SLOTPUSH_SAMPLES", ""), "arms", "so101.urdf")
pytestmark = pytest.mark.skipif(not URDF.is_file(), reason="needs SLOTPUSH_SAMPLES")


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
        so101 = importlib.import_module("so101")
    bench = so101.Bench(
        URDF, tmp_path_factory.mktemp("so101"), so101.FLAWED, so101.CELLS["blocks"], lerobot=True
    )
    bench.fitted = bench.calibrate()
    yield bench
    bench.close()


def stroke(bench, *push):
    setup = Setup.load(bench.file)
    return lifted_stroke(push, setup, setup.pusher.travel_height)


def test_the_newcomers_steps_end_in_a_push(bench):
    assert 2 < bench.fitted["error_mm"] < 5 and "scatters" in bench.fitted["warnings"][0]
    bench.lay(0)
    written = bench.bus.goals_written
    assert (
        bench.run("dry", bundle=Path("compact"))["status"] == "dry_run" and bench.bus.goals_written == written
    )
    result = bench.run("first", move=True, max_pushes=1, bundle=Path("compact"))
    assert (result["status"], result["pushes"], bench.robot.strokes) == ("out_of_pushes", 1, 1)
    assert np.abs(bench.env.table.physics.poses() - bench.info["poses"])[:, :2].max() > 0.01
    assert bench.bus.powered


def test_ctrl_c_in_the_middle_of_a_motion_stops_the_servos(bench):
    bench.lay(0)
    parked = bench.robot.read()

    def interrupt():
        while np.abs(bench.robot.read() - parked).max() < 0.3:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    with open_arm(bench.file) as arm:
        threading.Thread(target=interrupt, daemon=True).start()
        with pytest.raises(KeyboardInterrupt), Watchdog(arm) as watchdog:
            watchdog.follow(stroke(bench, -0.1, 0, -0.05, 0))
        time.sleep(0.3)
        written, stopped = bench.bus.goals_written, bench.robot.tip()
        time.sleep(0.5)
        assert bench.bus.goals_written == written and np.linalg.norm(bench.robot.tip() - stopped) < 0.001
        assert np.abs(bench.robot.read() - parked).max() < 1
        arm.park()  # the port is still usable
    np.testing.assert_allclose(bench.robot.read(), parked, atol=0.02)


def test_a_joint_that_does_not_follow_ends_the_motion(bench, monkeypatch):
    bench.lay(0)
    monkeypatch.setattr(bench.robot, "advance", lambda _: None)
    with open_arm(bench.file) as arm, pytest.raises(OSError, match=r"shoulder_pan is .* in its way"):
        arm.follow(stroke(bench, -0.1, 0, -0.05, 0))


@pytest.mark.parametrize(
    ("old", "new", "error", "words"),
    [
        ("id: my_arm", "id: other", SlotpushError, "lerobot-calibrate"),
        ("type: so101_follower", "type: so101", SlotpushError, "Choose from.*so101_follower"),
        ("id: my_arm", "name: my_arm", SlotpushError, "LeRobot refuses.*name"),
        ("port: ", "port: FOLDER", ConnectionError, "could not connect"),
    ],
)
def test_a_mistake_in_lerobots_settings_is_named(bench, old, new, error, words):
    wrong = bench.folder / "wrong.yaml"
    wrong.write_text(bench.file.read_text().replace(old, new.replace("FOLDER", str(bench.folder))))
    with pytest.raises(error, match=words), open_arm(wrong):
        pytest.fail("The arm was opened.")
