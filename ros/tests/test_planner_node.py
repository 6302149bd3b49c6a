"""planner.launch.xml beside the simulator, with a camera and a robot that can be made to fail."""

import array
import itertools
import signal
from dataclasses import asdict

import cv2
import numpy as np
import pytest
import rclpy
from action_msgs.msg import GoalStatus
from bench import Bench
from diagnostic_msgs.msg import DiagnosticStatus
from launcher import SETUP, Process, launch, parameters
from rcl_interfaces.srv import GetParameters
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from slotpush.core.camera.images import read_image, write_image
from slotpush.core.camera.messages import to_rgb
from slotpush.core.formats.recording import Recording
from slotpush.core.geometry import distance_to_segment
from slotpush_msgs.action import Arrange, Hover, Push, Rearrange
from slotpush_msgs.msg import Graspable, Inside, SeenObjects, Target, Which
from slotpush_ros import messages
from slotpush_ros.camera import SENSOR_QOS
from slotpush_ros.settings import Settings

SPACE = "bench"
SEED = 1
DONE, FAILED, UNREACHABLE = Push.Result.DONE, Push.Result.FAILED, Push.Result.UNREACHABLE
LIVE = {key: value for key, value in asdict(Settings()).items() if key != "bundle"} | {
    "setup": str(SETUP),
    "dry_run": False,
    "require_hover": False,
    "camera_timeout": 10.0,  # a test machine may be busy
}


def in_base(poses):
    """Table x and y -> those in base_link, as sim_calibration.yaml relates them."""
    return np.stack([0.45 - poses[..., 1], poses[..., 0]], -1)


def xyz(pose):
    return np.array([pose.position.x, pose.position.y, pose.position.z])


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, bundle):
    folder = tmp_path_factory.mktemp("logs")
    started = launch(
        "planner.launch.xml",
        SPACE,
        folder,
        bundle,
        setup=SETUP,
        image="relayed",
        camera_info="relayed_info",
        depth="camera/depth",
        masks="camera/masks",
    )
    started["simulator"] = Process("simulator", SPACE, folder, *parameters(setup=SETUP, push_time=0.1))
    rclpy.init(args=["--ros-args", "-r", f"__ns:=/{SPACE}"])
    try:
        bench = Bench()
        request = {"names": ["dry_run", "require_hover"]}
        bench.at_start = [
            v.bool_value for v in bench.call(GetParameters, "slotpush/get_parameters", **request).values
        ]
        yield bench, started
    finally:
        for process in started.values():
            process.stop()
        rclpy.shutdown()
    assert not any("Traceback" in process.output for process in started.values())


@pytest.fixture
def bench(nodes):
    bench, started = nodes
    bench.mend()
    assert bench.configure(**LIVE)
    bench.set("simulator", push_time=0.1)
    bench.goal = bench.lay("place", SEED)
    bench.start_poses = bench.truth()["poses"]
    bench.moved = lambda: not np.array_equal(bench.truth()["poses"], bench.start_poses)
    yield bench
    print(started["planner"].output[-2000:])


@pytest.fixture
def scripted(bench):
    assert bench.configure(push_action="scripted")
    return bench


def test_a_robot_starts_in_a_dry_run_then_hovers_and_only_then_pushes(scripted):
    bench = scripted
    assert bench.at_start == [True, True]
    bench.set("slotpush", dry_run=True, require_hover=True)
    assert bench.result(bench.goal).code == "dry_run"
    assert bench.finish(bench.send(bench.hover, Hover.Goal())).result.code == "dry_run"
    bench.set("slotpush", dry_run=False)
    assert bench.result(bench.goal).code == "hover_first"
    assert not bench.orders

    bench.outcomes = [DONE] + [UNREACHABLE] * 3
    assert bench.finish(bench.send(bench.hover, Hover.Goal())).result.code == "unreachable"
    assert bench.result(bench.goal).code == "hover_first"
    bench.orders, bench.outcomes = [], [DONE] * 4 + [FAILED]
    assert bench.finish(bench.send(bench.hover, Hover.Goal())).result.code == "hovered"
    corners = [(0.75, -0.3, 0.1), (0.75, 0.3, 0.1), (0.15, 0.3, 0.1), (0.15, -0.3, 0.1)]
    np.testing.assert_allclose([xyz(order.push) for order in bench.orders], corners, atol=1e-6)
    assert all(xyz(order.descend)[2] == pytest.approx(0.1) for order in bench.orders)

    assert bench.result(bench.goal).code == "executor_failed"
    order = bench.orders[4]
    assert (order.header.frame_id, order.tool_link, order.speed) == ("base_link", "pusher_tip", 0.05)
    points = np.array([xyz(pose) for pose in (order.approach, order.descend, order.push, order.lift)])
    assert points[1:3, 2] == pytest.approx(0.004) and 0.1 <= points[0, 2] == points[3, 2] < 0.15
    assert distance_to_segment(in_base(bench.start_poses), points[1, :2], points[2, :2]).min() < 0.05

    bench.set("slotpush", tool_rpy=[0.0, 0.0, 0.0])
    assert bench.result(bench.goal).code == "hover_first"


def test_a_goal_is_reached_from_jpeg_frames_and_recorded(bench, tmp_path):
    assert bench.configure(compressed=True, record=str(tmp_path / "log"))
    bench.frame = lambda _: None
    write_image(tmp_path / "goal.png", to_rgb(bench.goal.goal_image))
    bench.goal.goal_image, bench.goal.goal_file = Image(), str(tmp_path / "goal.png")
    answer = bench.finish(bench.start(bench.goal))
    result, truth = answer.result, bench.truth()
    assert (answer.status, result.code, truth["solved"]) == (GoalStatus.STATUS_SUCCEEDED, "reached", True)
    assert bench.feedback.count("push") == result.pushes > 0
    for seen, error in zip(result.seen.objects, result.position_errors, strict=True):
        row = np.linalg.norm(in_base(truth["poses"]) - xyz(seen.pose)[:2], axis=1).argmin()
        assert error == pytest.approx(
            np.linalg.norm((truth["poses"] - truth["goal_poses"])[row, :2]), abs=0.005
        )

    recording = Recording.load(tmp_path / "log")
    assert len(recording.pushes) == result.pushes
    before, after = recording.images(0)
    rows, columns = np.nonzero(cv2.absdiff(before, after).max(2) > 40)
    changed = recording.workspace.to_points(np.stack([columns, rows], 1), before.shape)
    assert np.median(distance_to_segment(changed, *np.reshape(recording.pushes[0].push, (2, 2)))) < 0.07


def test_one_frame_that_shows_the_goal_is_not_enough_for_reached(scripted):
    bench, pictures = scripted, [scripted.goal.goal_image.data]
    bench.set("slotpush", dry_run=True, preview=False, settle_time=0.0)
    bench.frame = lambda _: None
    running = bench.start(bench.goal)
    bench.idle(0.5)

    def once(message):
        message.data, bench.frame = pictures.pop(), lambda _: None
        return message

    bench.frame = once
    bench.idle(2.0)
    bench.frame = lambda message: message
    assert not pictures and bench.finish(running).result.code == "dry_run"


def test_masks_and_depth_of_a_frames_stamp_reach_the_planner(bench):
    assert bench.configure(use_masks=True, dry_run=True, camera_timeout=2.0, patience=0.0)
    silent = bench.result(bench.goal)
    assert silent.code == "camera_silent" and "masks" in silent.reason
    topics = {
        name: bench.create_publisher(Image, f"camera/{name}", SENSOR_QOS) for name in ("masks", "depth")
    }
    kept = {"objects": 5}

    def segment(message):
        rgb = to_rgb(message)
        unlike_table = np.abs(rgb - np.median(rgb[::8, ::8], axis=(0, 1))).max(2) > 50
        labels = cv2.connectedComponents(np.uint8(unlike_table))[1]
        labels[~np.isin(labels, np.bincount(labels.ravel()).argsort()[-1 - kept["objects"] :])] = 0
        for name, pixels in (("masks", labels.astype("<u2")), ("depth", np.full((48, 64), 900, "<u2"))):
            layer = Image(header=message.header, encoding="16UC1", data=array.array("B", pixels.tobytes()))
            (layer.height, layer.width), layer.step = pixels.shape, pixels.strides[0]
            topics[name].publish(layer)
        return message

    bench.frame = segment
    bench.set("slotpush", camera_timeout=10.0, patience=3.0)
    assert bench.result(bench.goal).code == "dry_run"
    kept["objects"] = 0
    bench.set("slotpush", patience=0.5)
    assert bench.result(bench.goal).code == "empty_table"
    assert bench.configure(use_masks=False, use_depth=True, patience=3.0)
    small = bench.result(bench.goal)
    assert small.code == "bad_input" and "depth" in small.reason.lower()


def test_an_object_is_pushed_into_a_region_and_its_grasp_is_given(bench):
    truth = bench.truth()
    mover = np.linalg.norm((truth["poses"] - truth["goal_poses"])[:, :2], axis=1).argmax()
    (x, y), centre = in_base(truth["poses"][mover]).tolist(), in_base(truth["goal_poses"][mover])
    xs, ys = (centre + 0.08 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])).T.tolist()
    goal = Arrange.Goal(
        frame_id="base_link",
        inside=[Inside(objects=[Which(x=x, y=y)], x=xs, y=ys)],
        graspable=[
            Graspable(object=Which(x=x, y=y), opening=0.11, finger_width=0.01, finger_thickness=0.005)
        ],
    )
    result = bench.finish(bench.send(bench.arrange, goal)).result
    place = in_base(bench.truth()["poses"][mover])
    assert result.code == "reached" and result.pushes > 0, result.reason
    assert np.abs(place - centre).max() < 0.07 and np.linalg.norm(xyz(result.grasp[0])[:2] - place) < 0.005


@pytest.mark.parametrize("named", [True, False])
def test_targets_in_the_robots_frame(bench, named):
    truth = bench.truth()
    row = np.linalg.norm((truth["poses"] - truth["goal_poses"])[:, :2], axis=1).argmax()
    (from_x, from_y), (x, y) = (in_base(truth[key][row]).tolist() for key in ("poses", "goal_poses"))
    target = (
        Target(name=str(truth["objects"][row]), x=x, y=y)
        if named
        else Target(from_x=from_x, from_y=from_y, x=x, y=y)
    )
    goal = Rearrange.Goal(targets=[target], frame_id="base_link", keep_others=True, position_tolerance=0.015)
    assert bench.result(goal).code == "reached"
    assert bench.truth()["solved"]


def test_the_budget_and_the_timeout_end_a_goal(scripted):
    scripted.outcomes, scripted.goal.max_pushes = [DONE] * 2, 2
    result = scripted.result(scripted.goal)
    assert (result.code, result.pushes, len(scripted.orders)) == ("budget_spent", 2, 2)
    assert max(result.position_errors) > 0.09
    scripted.goal.timeout = 3.0
    assert scripted.result(scripted.goal).code == "timeout"
    assert scripted.canceled == 1


def test_cancel_stops_the_push_under_way(bench):
    bench.set("simulator", push_time=60.0)
    handle = bench.start(bench.goal)
    bench.wait(lambda: bench.feedback, "a push")
    bench.idle(0.3)
    assert not bench.send(bench.rearrange, bench.goal).accepted
    handle.cancel_goal_async()
    answer = bench.finish(handle, 4)
    assert (answer.status, answer.result.code) == (GoalStatus.STATUS_CANCELED, "canceled")
    assert "did not confirm" not in answer.result.reason
    assert not bench.moved()
    bench.set("simulator", push_time=0.1)
    assert bench.result(bench.goal).code == "reached"


@pytest.mark.parametrize("how", ["deactivate", "dry_run"])
def test_the_node_can_be_taken_out_of_service_during_a_push(scripted, how):
    handle = scripted.start(scripted.goal)
    scripted.wait(lambda: scripted.orders, "a push")
    scripted.transition(how) if how == "deactivate" else scripted.set("slotpush", dry_run=True)
    assert (scripted.finish(handle).result.code, scripted.canceled) == ("deactivated", 1)
    if how == "deactivate":
        assert not scripted.start(scripted.goal).accepted


@pytest.mark.parametrize("how", ["dead", "frozen"])
def test_a_silent_camera_stops_the_push_under_way(scripted, how):
    handle, first = scripted.start(scripted.goal), []
    scripted.wait(lambda: scripted.orders, "a push")
    scripted.frame = lambda message: None if how == "dead" else first.append(message) or first[0]
    scripted.set("slotpush", camera_timeout=0.6)
    answer = scripted.finish(handle, 5)
    assert (answer.status, answer.result.code) == (GoalStatus.STATUS_ABORTED, "camera_silent")
    assert (len(scripted.orders), scripted.canceled) == (1, 1)
    scripted.diagnostics = {}
    scripted.wait(lambda: scripted.diagnostics, "diagnostics")
    assert scripted.diagnostics["slotpush: camera"].level == DiagnosticStatus.ERROR


def test_a_dead_executor_ends_the_goal(bench, tmp_path):
    hidden = ["-r", "__node:=arm", "-r", "image:=unused", "-r", "camera_info:=unused_info"]
    arm = Process(
        "simulator",
        SPACE,
        tmp_path,
        *hidden,
        *parameters(setup=SETUP, push_action="arm_push", push_time=60.0),
    )
    try:
        assert bench.configure(push_action="nobody", executor_timeout=1.0)
        result = bench.result(bench.goal)
        assert (result.code, result.reason) == (
            "executor_silent",
            "No node serves /bench/nobody. Start the robot's executor.",
        )

        bench.set("arm", push_time=60.0)
        assert bench.configure(push_action="arm_push", executor_timeout=1.5)
        handle = bench.start(bench.goal)
        result = handle.get_result_async()
        bench.wait(lambda: bench.feedback, "a push")
        bench.idle(2.0)
        assert not result.done()  # its feedback keeps a long push alive
        arm.signal(signal.SIGKILL)
        result = bench.finish(handle, 6).result
        assert result.code == "executor_silent"
        assert "may still be moving" in result.reason
    finally:
        arm.stop()


def test_a_push_that_a_hung_executor_accepts_late_is_canceled(bench, nodes):
    bench.set("simulator", push_time=1.0)
    bench.set("slotpush", executor_timeout=0.5, settle_time=0.0)
    last = []
    bench.frame = lambda message: last.append(message)
    bench.wait(lambda: last, "a frame")
    nodes[1]["simulator"].signal(signal.SIGSTOP)

    def again():
        last[-1].header.stamp = bench.get_clock().now().to_msg()
        bench._frames.publish(last[-1])

    timer = bench.create_timer(0.1, again)
    try:
        assert bench.result(bench.goal).code == "executor_silent"
        assert bench.feedback == ["push"]
    finally:
        bench.destroy_timer(timer)
        nodes[1]["simulator"].signal(signal.SIGCONT)
    bench.idle(1.5)
    assert not bench.moved()


def test_a_failed_push_stops_and_an_unreachable_one_is_replaced(scripted):
    scripted.outcomes = [UNREACHABLE] * 3 + [FAILED]
    result = scripted.result(scripted.goal)
    assert (result.code, result.reason, result.pushes) == (
        "executor_failed",
        "The push failed: Protective stop.",
        0,
    )
    starts = np.array([xyz(order.descend) for order in scripted.orders])
    apart = np.linalg.norm(starts[:, None] - starts, axis=2)[np.triu_indices(4, 1)]
    assert len(starts) == 4 and apart.min() > 0.009


def test_a_slow_camera_is_not_planned_on_until_it_shows_the_push(bench, tmp_path):
    assert bench.configure(record=str(tmp_path / "log"), settle_time=0.0)
    bench.delay, bench.goal.max_pushes = 0.6, 1
    bench.result(bench.goal)
    assert bench.moved()
    before, after = Recording.load(tmp_path / "log").images(0)
    assert cv2.absdiff(before, after).max() > 40


def test_stale_frames_move_nothing(bench):
    bench.set("slotpush", patience=1.5)
    bench.delay = 1.3
    result = bench.result(bench.goal)
    assert (result.code, bench.feedback) == ("stale_frame", ["stale_frame"])
    assert not bench.moved()


def test_a_camera_with_a_clock_of_its_own_works_once_its_stamps_are_ignored(bench):
    def restamp(message):
        message.header.stamp.sec -= 1000
        return message

    bench.frame = restamp
    bench.idle(0.2)
    bench.set("slotpush", patience=0.5, dry_run=True)
    result = bench.result(bench.goal)
    assert result.code == "stale_frame" and "use_stamps" in result.reason
    bench.set("slotpush", use_stamps=False, patience=5.0)
    assert bench.result(bench.goal).code == "dry_run"


def test_sim_time_is_honoured(bench):
    bench.set("slotpush", use_sim_time=True, patience=0.0)
    try:
        assert bench.result(bench.goal).code == "stale_frame"  # nothing publishes /clock, so no time passes
    finally:
        bench.set("slotpush", use_sim_time=False)
    assert not bench.moved()


def test_a_hand_is_waited_out(bench):
    def with_hand(message):
        frame = to_rgb(message)
        cv2.line(frame, (0, 330), (290, 260), (60, 60, 70), 60)
        cv2.ellipse(frame, (310, 255), (50, 36), -15, 0, 360, (224, 172, 140), -1)
        return messages.image(frame, message.header)

    bench.frame = with_hand
    handle = bench.start(bench.goal)
    bench.wait(lambda: bench.feedback, "a refusal")
    bench.idle(0.5)
    assert bench.feedback == ["occluded"] and not bench.moved()
    bench.frame = lambda message: message
    assert bench.finish(handle).result.code == "reached"


def changing(**fields):
    def change(message):
        for key, value in fields.items():
            setattr(message, key, value)
        return message

    return change


def test_bad_input_is_named_and_moves_nothing(bench, tmp_path):
    def cause(goal):
        result = bench.result(goal)
        assert result.code == "bad_input"
        return result.reason

    name = str(bench.truth()["objects"][0])
    assert "exactly one" in cause(Rearrange.Goal())
    assert "no goal at" in cause(Rearrange.Goal(goal_file="missing.png"))
    assert "`table` or `base_link`" in cause(Rearrange.Goal(targets=[Target(name=name)], frame_id="base"))
    assert "Unknown object" in cause(Rearrange.Goal(targets=[Target(name="sofa")], frame_id="table"))
    assert "millimetres" in cause(Rearrange.Goal(targets=[Target(name=name, x=150.0)], frame_id="table"))
    bench.set("slotpush", patience=0.5)
    nowhere = bench.result(Rearrange.Goal(targets=[Target(from_x=1.0)], frame_id="table"))
    assert nowhere.code == "objects_differ" and "no object lies at (1, 0)" in nowhere.reason
    bench.set("slotpush", patience=15.0)
    for part, change, words in [
        ("frame", changing(encoding="16UC1"), "depth image"),
        ("frame", changing(height=481), "shorter than its header"),
        ("frame", changing(height=256, width=256), "calibration is for 640 x 480"),
        ("info", changing(k=np.zeros(9)), "K is zero"),
    ]:
        bench.mend()
        setattr(bench, part, change)
        assert words in cause(bench.goal)
    assert not bench.moved()
    assert not bench.configure(setup=str(tmp_path / "missing.yaml"))
    bench.wait(
        lambda: "missing.yaml" in getattr(bench.diagnostics.get("slotpush: planner"), "message", ""), "it"
    )


def test_lost_frames_are_reported(bench):
    numbers = itertools.count()
    bench.frame = lambda message: None if next(numbers) % 3 else message

    def lost():
        status = bench.diagnostics.get("slotpush: camera")
        return int(status.values[0].value) if status and status.values else 0

    bench.wait(lambda: 55 < lost() < 80, "a report of two frames in three")
    status = bench.diagnostics["slotpush: camera"]
    assert status.level == DiagnosticStatus.WARN and "fastdds.xml" in status.message


def test_between_goals_the_node_shows_what_it_sees(bench, tmp_path):
    got = {}
    subscriptions = [
        bench.create_subscription(kind, f"slotpush/{name}", lambda m, name=name: got.update({name: m}), 1)
        for name, kind in (("objects", SeenObjects), ("markers", MarkerArray), ("debug_image", Image))
    ]
    bench.set("slotpush", dry_run=True)
    assert bench.result(bench.goal).code == "dry_run"
    got.clear()
    bench.diagnostics = {}
    bench.wait(lambda: len(got) == 3 and bench.diagnostics, "a preview")
    for subscription in subscriptions:
        bench.destroy_subscription(subscription)
    assert got["objects"].header.frame_id == "base_link"
    seen, truth = {o.name: xyz(o.pose)[:2] for o in got["objects"].objects}, bench.truth()
    np.testing.assert_allclose([seen[name] for name in truth["objects"]], in_base(truth["poses"]), atol=0.008)
    groups = [marker.ns for marker in got["markers"].markers]
    assert [groups.count(name) for name in ("workspace", "objects", "push")] == [1, 5, 1]
    assert min(to_rgb(got["debug_image"]).shape[:2]) >= 512
    write_image(tmp_path / "debug.png", to_rgb(got["debug_image"]))  # for a person to look at
    assert [status.level for status in bench.diagnostics.values()] == [DiagnosticStatus.OK] * 3


def test_snapshot_saves_a_raw_frame_and_overwrites_nothing(bench, tmp_path):
    frames, out = [], tmp_path / "frame.png"
    bench.frame = frames.append
    bench.idle(0.3)
    assert Process("snapshot", SPACE, tmp_path, *parameters(out=out)).wait(60) == 0
    np.testing.assert_array_equal(read_image(out), to_rgb(frames[-1]))
    again = Process("snapshot", SPACE, tmp_path, *parameters(out=out))
    assert again.wait(60) == 2 and "exists already" in again.output


def test_ctrl_c_stops_the_push_under_way(scripted, nodes):
    """It ends the module's planner, so it comes last."""
    scripted.start(scripted.goal)
    scripted.wait(lambda: scripted.orders, "a push")
    nodes[1]["planner"].signal(signal.SIGINT)
    scripted.wait(lambda: nodes[1]["planner"].poll() is not None, "the planner to exit", 10)
    assert (scripted.canceled, nodes[1]["planner"].poll()) == (1, 0)
