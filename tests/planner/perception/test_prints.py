import pytest

from slotpush.planner import Planner
from slotpush.planner.perception.prints import printed_pose


@pytest.fixture(scope="module")
def motion_between(oblique, tabletop):
    planner = Planner.load("compact", setup=oblique)

    def motion_between(name, yaw):
        goal, now = (planner.goal_from_image(tabletop((name, 0.05, 0, each))).scene for each in (0.4, yaw))
        pose = printed_pose(
            *now.objects, now.segments, *goal.objects, goal.segments, goal.poses[0, :2] + (0.003, -0.002)
        )
        return pose if pose is None else pose - now.poses[0]

    return motion_between


@pytest.mark.parametrize("turn", [-0.12, 0.0, 0.05])
def test_a_print_shows_a_pose_finely(motion_between, turn):
    pose = motion_between("card_deck", 0.4 - turn)
    assert pose[2] == pytest.approx(turn, abs=0.02) and pose[:2] == pytest.approx((0, 0), abs=0.001)


@pytest.mark.parametrize(
    ("name", "yaw"), [("card_deck", 3.54), ("sauce_bottle", 0.45)], ids=["end for end", "tall"]
)
def test_a_print_that_differs_or_lies_on_a_wall_shows_none(motion_between, name, yaw):
    assert motion_between(name, yaw) is None
