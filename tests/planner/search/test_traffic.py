import numpy as np
import pytest

from slotpush.planner import KeepOut, Target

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
