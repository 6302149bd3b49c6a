"""The setup file's `joint_trajectory` arm, over real DDS."""

import os
import signal
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import rclpy
import yaml
from controller import NAME, PARK, TIP, TOOL, URDF, Controller
from launcher import SETUP

from slotpush.core.setup import Setup
from slotpush.planner import Planner
from slotpush.planner.waypoints import lifted_stroke
from slotpush.robot import open_arm, run
from slotpush.robot.arms import joint_states
from slotpush.robot.watchdog import Watchdog
from slotpush.sim.env import TabletopEnv

pytestmark = pytest.mark.filterwarnings("ignore:`panda_hand`")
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
    report(
        f"place, FollowJointTrajectory: {solved} of {episodes} goals, {pushes} pushes, {landings} landings"
    )
    assert solved >= needed


def descend(arm, controller, speed=0.02):
    above, below = lifted_stroke((0, 0, 0.1, 0), controller.env.setup, 0.1)[:2]
    with Watchdog(arm) as watchdog:
        watchdog.follow([above, below._replace(speed=speed)])


def on_the_way_down(controller, act):
    def wait(robot):
        """It ends with the table that it was set for, so that one test's failure is not another's."""
        while True:
            with controller.lock:
                if controller.robot is not robot:
                    return
                if robot.tip()[2] <= 0.09:
                    break
            time.sleep(0.01)
        act()

    threading.Thread(target=wait, args=[controller.robot], daemon=True).start()


def assert_stopped(controller):
    stopped = controller.robot.tip()
    time.sleep(0.4)
    assert stopped[2] > 0.06 and np.linalg.norm(controller.robot.tip() - stopped) < 0.001


def variant(cell, **keys):
    file = cell[0].with_name("variant.yaml")
    file.write_text(yaml.safe_dump(CELL | {"arm": CELL["arm"] | keys}))
    return open_arm(file)


@pytest.mark.parametrize("preempts", [True, False])
def test_ctrl_c_brakes_the_arm_or_else_cancels_its_goal(cell, preempts):
    _, controller, arm = cell
    controller.lay(0)
    controller.preempts = preempts
    on_the_way_down(controller, lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        descend(arm, controller)
    assert_stopped(controller)
    assert len(controller.received[-1].points) == 1 if preempts else controller.cancels == 1


def test_a_stop_that_cannot_be_seen_is_sent_and_reported(cell, monkeypatch):
    _, controller, arm = cell
    controller.lay(0)
    monkeypatch.setattr(joint_states, "SILENCE", 0.4)
    on_the_way_down(controller, lambda: setattr(controller, "talking", False))
    with pytest.raises(ConnectionError), pytest.warns(UserWarning, match="not seen to come to rest"):
        descend(arm, controller)
    assert_stopped(controller)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("fault", "Aborted due to path tolerance violation", "code -4: Aborted due to path"),
        ("scaling", 0.0, "is the robot paused"),
    ],
)
def test_a_path_that_the_controller_does_not_finish_is_named(cell, key, value, words):
    _, controller, arm = cell
    controller.lay(0)
    on_the_way_down(controller, lambda: setattr(controller, key, value))
    with pytest.raises(OSError, match=words):
        descend(arm, controller)
    controller.scaling = 1.0
    assert_stopped(controller)


def test_an_answer_that_comes_before_rclpy_has_noted_the_request_is_not_lost(cell, monkeypatch):
    class Late(rclpy.task.Future):
        def __init__(self):
            time.sleep(0.3)
            super().__init__()

    _, controller, arm = cell
    controller.lay(0)
    monkeypatch.setattr("rclpy.action.client.Future", Late)
    descend(arm, controller, speed=0.2)
    assert controller.robot.tip()[2] < 0.02


def test_a_slowed_robot_has_all_the_time_that_it_needs(cell):
    _, controller, arm = cell
    controller.lay(0)
    controller.robot.place(np.add(PARK, [0.3, 0, 0, 0, 0, 0, 0]))
    controller.scaling, began = 0.06, time.monotonic()
    time.sleep(0.2)
    with Watchdog(arm, timeout=1.0) as watchdog:
        watchdog.park()
    assert time.monotonic() - began > 6.5 and controller.robot.read() == pytest.approx(PARK, abs=0.01)


def test_a_joint_that_rests_short_is_named_although_the_controller_succeeds(cell):
    _, controller, arm = cell
    controller.lay(0)
    controller.short = 0.02 * np.eye(7)[3]
    with pytest.raises(OSError, match=r"panda_joint4 .*`tolerance` under `arm`"):
        descend(arm, controller)


def test_an_inactive_controller_rejects_a_path_and_is_listed(cell):
    _, controller, arm = cell
    controller.lay(0)
    controller.active = False
    with pytest.raises(OSError, match=f"{NAME} rejected"):
        descend(arm, controller)
    with pytest.raises(ConnectionError, match=rf"fingers \(active\), {NAME} \(inactive\)"), variant(cell):
        pytest.fail("The arm was opened.")


def test_a_topic_still_works_and_a_lost_stop_is_sent_again(cell):
    _, controller, _ = cell
    controller.lay(0)

    def interrupt():
        controller.losses = 1
        os.kill(os.getpid(), signal.SIGINT)

    with variant(cell, topic=f"/{NAME}/joint_trajectory") as arm:
        on_the_way_down(controller, interrupt)
        with pytest.raises(KeyboardInterrupt):
            descend(arm, controller)
    assert_stopped(controller)


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("topic", "No controller listens"),
        ("controller", f"take paths: /{NAME}"),
        ("joint_states", "no position for"),
    ],
)
def test_a_wrong_name_is_named(cell, monkeypatch, key, words):
    monkeypatch.setattr(joint_states, "DISCOVERY", 8.0)  # on a busy machine, the right names take seconds
    with pytest.raises(ConnectionError, match=words), variant(cell, **{key: "/elsewhere"}):
        pytest.fail("The arm was opened.")
