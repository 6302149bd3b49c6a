from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from slotpush import SlotpushError
from slotpush.core.transform import Transform
from slotpush.planner import Graspable, Inside, KeepOut, Target
from slotpush.planner.goals.arguments import At
from slotpush.planner.goals.file import read_goal, write_goal

VERSION_2 = Path(__file__).parents[2] / "fixtures" / "v2" / "goal.yaml"
CLEAN = """\
others: fixed
position_tolerance: 0.02
keep_out:
  - {x: [0.1, 0.2], y: [-0.1, 0.0]}
targets:
  - {object: yellow_t, x: 0.1, y: 0.15, yaw: 1.5, angle_tolerance: 0.3}
  - {object: cyan_u, frame: table, x: -1e-1, y: 0}
"""


@pytest.mark.parametrize(
    "saved",
    [CLEAN.encode(), CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), CLEAN.encode("utf-16")],
    ids=["clean", "windows", "utf-16"],
)
def test_a_goal_file_is_read(planner, tmp_path, saved):
    (tmp_path / "goal.yaml").write_bytes(saved)
    goal = planner.goal_from_file(tmp_path / "goal.yaml")
    assert goal.targets == (
        Target("yellow_t", 0.1, 0.15, 1.5, 0.02, 0.3),
        Target("cyan_u", -0.1, 0, None, 0.02),
    )
    assert (goal.others, goal.keep_out) == ("fixed", (KeepOut(0.1, -0.1, 0.2, 0.0),))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("x: 0.1, y", "x: 100, y", "metres"),
        ("yaw: 1.5", "yaw: 90", "radians"),
        ("yaw: 1.5", "yaw: .nan", "yaw"),
        ("yaw:", "jaw:", "jaw"),
        ("yellow_t", "yelow_t", "yelow_t"),
        ("frame: table", "frame: base_link", "base_link"),
        ("others: fixed", "version: 3", "newer"),
    ],
)
def test_a_mistake_in_a_goal_file_is_named(planner, tmp_path, old, new, cause):
    (tmp_path / "goal.yaml").write_text(CLEAN.replace(old, new))
    with pytest.raises(SlotpushError, match=cause):
        planner.goal_from_file(tmp_path / "goal.yaml")


def test_version_2_holds_regions_grasps_and_places(planner, lay):
    goal = planner.goal_from_file(VERSION_2)
    assert goal.targets == (Target("yellow_t", 0.1, -0.15, 1.5),)
    assert goal.conditions == (
        Inside(["cyan_u", At(-0.15, 0.15)], [(0, 0), (0.25, 0), (0.25, 0.25), (0, 0.25)]),
        Graspable("green_square", opening=0.07, finger=(0.022, 0.015)),
    )
    three = [("yellow_t", 0, -0.15, 0), ("cyan_u", 0.1, 0.1, 0), ("green_square", -0.15, -0.1, 0)]
    assert (
        "1 of 2 objects are not inside"
        in planner.plan(lay(*three, ("purple_l", -0.15, 0.15, 0)), goal).reason
    )
    absent = planner.plan(lay(*three), planner.goal_from_file(VERSION_2))
    assert absent.code == "objects_differ" and "(-0.150, 0.150)" in absent.reason


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("opening: 0.07", "opening: 70", r"graspable entry 1 \(green_square\).*millimetres"),
        ("[0.022, 0.015]", "0.022", "`finger` must be a list of 2"),
        ("[0.25, 0.0], [0.25, 0.25]", "[0.25, 0.25], [0.25, 0.0]", "crosses itself"),
        ("[0.25, 0.0]", "[250, 0]", "millimetres"),
        ("[cyan_u, [-0.15, 0.15]]", "", "`objects` is empty"),
        ("[-0.15, 0.15]", "[-150, 150]", r"\[x, y\] in metres"),
        ("cyan_u", "cyan_v", "cyan_v"),
        ("inside:", "keep_out: [{x: [0.45, 0.55], y: [0, 0.1]}]\ninside:", "robot's frame"),
    ],
)
def test_a_mistake_in_a_region_or_a_grasp_is_named(planner, tmp_path, old, new, cause):
    (tmp_path / "goal.yaml").write_text(VERSION_2.read_text().replace(old, new))
    with pytest.raises(SlotpushError, match=cause):
        planner.goal_from_file(tmp_path / "goal.yaml")


def test_a_written_goal_reads_back(planner, lay, tmp_path):
    goal = replace(planner.goal_from_file(VERSION_2), others="fixed", keep_out=(KeepOut(-0.3, 0, -0.2, 0.1),))
    write_goal(tmp_path / "goal.yaml", goal)
    assert vars(planner.goal_from_file(tmp_path / "goal.yaml")) == vars(goal)

    image = lay(("purple_l", 0.1, 0, 1))
    nameless = replace(planner.observe(image)[0], name=None, yaw=0.0)
    write_goal(tmp_path / "goal.yaml", planner.goal_from_targets([Target(nameless, 0.1, 0.05, 0.5)]))
    errors = planner.plan(image, planner.goal_from_file(tmp_path / "goal.yaml")).errors
    assert errors[0] == pytest.approx((0.05, 0.5), abs=0.002)


def test_a_region_may_be_given_in_the_robots_frame(oblique, tmp_path):
    table = Transform.of("base", "table", Rotation.from_euler("z", np.pi / 2), np.array([0.5, 0, 0]))
    setup = replace(oblique, calibration=replace(oblique.calibration, table_pose=table))
    entry = "{frame: base, objects: [[0.5, 0.1]], polygon: [[0.5, 0], [0.6, 0], [0.5, 0.2]]}"
    (tmp_path / "goal.yaml").write_text(f"inside: [{entry}]")
    (inside,) = read_goal(tmp_path / "goal.yaml", setup).conditions
    np.testing.assert_allclose(inside.polygon, [(0, 0), (0, -0.1), (0.2, 0)], atol=1e-9)
    assert astuple(inside.objects[0]) == pytest.approx((0.1, 0))
