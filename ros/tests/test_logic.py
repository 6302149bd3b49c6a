"""The modules that need no ROS."""

from dataclasses import asdict, replace
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from launcher import SETUP, SHARE
from scipy.spatial.transform import Rotation

from slotpush.core.errors import SlotpushError
from slotpush.core.geometry import Push
from slotpush.core.setup import KeepOut, Setup
from slotpush.core.transform import Transform
from slotpush.planner.waypoints import lifted_stroke
from slotpush.robot.hover import corner_paths
from slotpush_ros import waypoints
from slotpush_ros.frames import FrameGate
from slotpush_ros.layers import Heard, Synchronizer, to_depth, to_masks
from slotpush_ros.settings import Settings

CELL = Setup.load(SETUP)
DOWN = Settings.tool_rpy


@pytest.mark.parametrize("seed", range(20))
def test_waypoints_follow_the_table_wherever_the_robot_stands(seed):
    rng = np.random.default_rng(seed)
    turn = Rotation.from_euler("xyz", rng.uniform(-1, 1, 3) * (0.05, 0.05, np.pi))
    pose = Transform.of("base", "table", turn, rng.uniform(-1, 1, 3))
    setup, push = (
        replace(CELL, calibration=replace(CELL.calibration, table_pose=pose)),
        rng.uniform(-0.3, 0.3, 4),
    )
    path = waypoints.for_action(lifted_stroke(Push(*push), setup, 0.1), setup, DOWN)
    wanted = [(*push[:2], 0.1), (*push[:2], 0.004), (*push[2:], 0.004), (*push[2:], 0.1)]
    assert path.frame == "base"
    np.testing.assert_allclose(pose.inverse().apply(path.points), wanted, atol=1e-9)
    np.testing.assert_allclose(
        Rotation.from_quat(path.xyzw).apply([0, 0, 1]), turn.apply([0, 0, -1]), atol=1e-9
    )

    x, y, yaw = *push[:2], rng.uniform(-3, 3)
    along = turn.apply([np.cos(yaw), np.sin(yaw), 0])
    found = waypoints.onto_table(setup, "base", *pose.apply([x, y, 0])[:2], np.arctan2(along[1], along[0]))
    assert found == pytest.approx((x, y, yaw))


def test_a_hover_stays_at_travel_height_and_out_of_keep_out_regions():
    paths = corner_paths(replace(CELL, keep_out=(KeepOut(0.2, 0.2, 0.4, 0.4),)), 0.1)
    assert list(paths) == ["-x -y", "+x -y", "-x +y"]
    np.testing.assert_allclose(
        [waypoints.for_action(path, CELL, DOWN).points[:, 2] for path in paths.values()], np.full((3, 4), 0.1)
    )


def test_no_frame_is_guessed():
    with pytest.raises(SlotpushError, match="calibrate robot"):
        waypoints.require_robot(replace(CELL, calibration=replace(CELL.calibration, table_pose=None)))
    with pytest.raises(SlotpushError, match="tool_frame"):
        waypoints.require_robot(replace(CELL, pusher=replace(CELL.pusher, tool_frame=None)))
    with pytest.raises(SlotpushError, match="radians"):
        waypoints.for_action(corner_paths(CELL, 0.1)["-x -y"], CELL, (180.0, 0.0, 0.0))


@pytest.mark.parametrize(("clock", "use_stamps"), [(0, True), (500, True), (None, True), (-90, False)])
def test_no_frame_from_before_a_push_ended_is_given_out(clock, use_stamps):
    """`clock` is how far the camera's is ahead; with None it leaves its stamps at zero."""
    rng, ended = np.random.default_rng(0), 101.0
    for latency in rng.uniform(0, 1, 50):
        gate, given = FrameGate(max_age=1.0), []
        for taken in np.arange(100, 103, 0.1) + rng.uniform(0, 0.1):
            gate.offer(taken, 0 if clock is None else taken + clock, taken + latency, use_stamps)
            given += [frame.message for frame in (gate.take(ended), gate.take(ended)) if frame]
        assert min(given) > ended
        assert len(given) == len(set(given))


def test_a_late_segmenter_is_paired_with_its_own_frame():
    sets = Synchronizer(["image", "depth", "masks"])
    for n in range(10):
        assert sets.add("image", Heard(n, n / 30, 0)) is None
        assert sets.add("depth", Heard(n, n / 30 + 0.004, 0)) is None
    assert [heard.message for heard in sets.add("masks", Heard(3, 3 / 30, 0)).values()] == [3, 3, 3]
    assert sets.add("masks", Heard(1, 1 / 30, 0)) is None


def test_depth_and_labels_are_read_with_padding_and_either_byte_order():
    values = np.array([[0, 700, 9], [700, 2, 9]], ">u2")
    message = SimpleNamespace(
        encoding="16UC1", is_bigendian=1, width=2, height=2, step=6, data=values.tobytes()
    )
    assert to_depth(message).dtype == np.uint16 and to_depth(message).tolist() == [[0, 700], [700, 2]]
    assert to_masks(message).astype(int).tolist() == [[[0, 0], [0, 1]], [[0, 1], [1, 0]]]
    for change, words in (({"encoding": "rgb8"}, "must be one of"), ({"height": 3}, "do not fit")):
        with pytest.raises(SlotpushError, match=words):
            to_depth(SimpleNamespace(**vars(message) | change))


def test_the_parameter_file_holds_the_defaults():
    found = yaml.safe_load((SHARE / "config" / "planner.yaml").read_text())["/**"]["ros__parameters"]
    optional = {"setup": "", "use_depth": False, "use_masks": False, "facing": False}
    assert optional | found == asdict(Settings()) | {"tool_rpy": list(DOWN)}


def test_a_frame_from_before_the_clock_jumped_back_is_not_given_out():
    gate = FrameGate(1.0)
    gate.offer("old", 1000.0, 1000.1)
    assert gate.take(0.2, now=0.0) is None and gate.take(0.2, now=2000.0) is None
    gate.offer("new", 0.5, 0.6)
    assert gate.take(0.2, now=0.7).message == "new"
