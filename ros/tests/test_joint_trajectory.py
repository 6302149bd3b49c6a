"""The setup file's `joint_trajectory` arm, over real DDS."""

import os
import signal
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import yaml
from controller import PARK, TIP, TOOL, URDF, Controller
from launcher import SETUP

from slotpush.core.setup import Setup
from slotpush.planner import Planner
from slotpush.planner.waypoints import lifted_stroke
from slotpush.robot import open_arm, run
from slotpush.robot.arms import joint_trajectory
from slotpush.robot.watchdog import Watchdog
from slotpush.sim.env import TabletopEnv

PUBLISHED_SEED = 1_000_000
CELL = {
    "workspace": {"width": 0.6, "height": 0.5},
    "pusher": {"tool_frame": TOOL, "speed": 0.1},
    "calibration": "calibration.yaml",
    "arm": {
        "driver": "joint_trajectory",
        "urdf": str(URDF),
        "tip": TIP,
        "park": PARK,
        "travel_speed": 0.6,
        "joint_speed": 2,
    },
}


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    file, calibration = tmp_path_factory.mktemp("panda") / "setup.yaml", Setup.load(SETUP).calibration
    table = replace(calibration.table_pose, parent="panda_link0", xyz=(0.52, 0, 0))
    replace(calibration, table_pose=table).save(file.with_name("calibration.yaml"))
    file.write_text(yaml.safe_dump(CELL))
    controller = Controller(TabletopEnv("place", frames="raw", setup=file))
    try:
        with open_arm(file) as arm:
            yield file, controller, arm
    finally:
        controller.close()
        controller.env.close()


def test_place_goals_are_reached(request, cell, bundle, report):
    file, controller, arm = cell
    episodes, needed, first = (1, 1, 0) if request.config.getoption("--short") else (20, 19, PUBLISHED_SEED)
    planner, env, solved, pushes, landings = Planner.load(bundle, setup=file), controller.env, 0, 0, 0
    for seed in range(first, first + episodes):
        controller.lay(seed)
        goal = planner.goal_from_image(controller.seen["goal"], env.task.position_tolerance, None)
        result = run(planner, goal, controller, arm, env.task.pushes)
        truth = env.task.solved(
            env.table.physics.poses(), controller.info["goal_poses"], controller.info["symmetry"]
        )
        solved += result.status == "reached" and truth
        pushes, landings = pushes + result.pushes, landings + controller.robot.landings
    report(f"place, JointTrajectory: {solved} of {episodes} goals, {pushes} pushes, {landings} landings")
    assert solved >= needed


@pytest.mark.parametrize(("fault", "raised"), [("ctrl-c", KeyboardInterrupt), ("silence", ConnectionError)])
def test_a_fault_in_the_middle_of_a_motion_stops_the_arm(cell, monkeypatch, fault, raised):
    _, controller, arm = cell
    controller.lay(0)
    monkeypatch.setattr(joint_trajectory, "SILENCE", 0.4)

    def act():
        while controller.robot.tip()[2] > 0.08:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT) if fault == "ctrl-c" else setattr(controller, "talking", False)

    threading.Thread(target=act, daemon=True).start()
    slow = [point._replace(speed=0.02) for point in lifted_stroke((0, 0, 0.1, 0), controller.env.setup, 0.1)]
    with pytest.raises(raised), Watchdog(arm) as watchdog:
        watchdog.follow(slow)
    time.sleep(0.5)
    stopped = controller.robot.tip()
    time.sleep(0.5)
    assert len(controller.received[-1].points) == 1
    assert stopped[2] > 0.06 and np.linalg.norm(controller.robot.tip() - stopped) < 0.001


def test_a_controller_that_ignores_the_trajectory_is_named(cell):
    _, controller, arm = cell
    controller.lay(0)
    controller.active = False
    with pytest.raises(OSError, match="inactive"):
        arm.follow(lifted_stroke((0, 0, 0.1, 0), controller.env.setup, 0.1))


@pytest.mark.parametrize(
    ("key", "words"), [("topic", "No controller listens"), ("joint_states", "no position for")]
)
def test_a_wrong_topic_is_named(cell, monkeypatch, key, words):
    wrong = cell[0].with_name("wrong.yaml")
    wrong.write_text(yaml.safe_dump(CELL | {"arm": CELL["arm"] | {key: "/elsewhere"}}))
    monkeypatch.setattr(joint_trajectory, "DISCOVERY", 3.0)
    with pytest.raises(ConnectionError, match=words), open_arm(wrong):
        pytest.fail("The arm was opened.")
