import numpy as np
import pytest

from slotpush.planner import KeepOut, Target
from slotpush.planner.assignment import Assignment
from slotpush.planner.search.traffic import Traffic

WALL = KeepOut(-0.02, -0.12, 0.02, 0.3)  # it leaves one passage


@pytest.mark.parametrize(
    ("start", "goal"),
    [
        pytest.param((0.15, -0.05), (-0.17, 0.1), id="the other goes the opposite way"),
        pytest.param((0, -0.2), (0, -0.2), id="the other's goal is in the passage"),
    ],
)
def test_two_objects_share_one_passage(lay, planner, work, start, goal):
    lay(("green_square", -0.15, -0.05, 0), ("purple_l", *start, 0))
    targets = [Target("green_square", 0.17, 0.1, None, 0.02), Target("purple_l", *goal, None, 0.02)]
    plans, poses = work(planner, planner.goal_from_targets(targets, keep_out=[WALL]), 25)
    assert plans[-1].status == "reached" and WALL.distance(poses).min() > 0.015
    assert np.linalg.norm(poses[-1, :, :2] - [(0.17, 0.1), goal], axis=1).max() < 0.02


def test_an_obstructed_object_gets_the_right_of_way_once_pushes_no_longer_help(lay, planner):
    scene = planner.goal_from_image(lay(("green_square", -0.2, 0, 0), ("purple_l", -0.1, 0, 0))).scene
    scene = scene.of(sorted(scene.objects, key=lambda found: found.slot[0]))
    assignment = Assignment(
        scene.poses + np.array([(0.3, 0, 0), (0, 0, 0)]), np.full((2, 2), 0.01), np.ones(2)
    )
    traffic = Traffic((), planner.setup.workspace)
    assert traffic.passage(scene, assignment, stalled=False) is None
    assert [traffic.passage(scene, assignment, stalled).row for stalled in (True, False)] == [0, 0]
