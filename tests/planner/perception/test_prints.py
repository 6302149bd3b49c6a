import pytest

from slotpush.planner import Planner
from slotpush.planner.perception.prints import printed_turn


@pytest.fixture(scope="module")
def turn_between(oblique, tabletop):
    planner = Planner.load("compact", setup=oblique)

    def turn_between(name, yaw):
        goal, now = (planner.goal_from_image(tabletop((name, 0.05, 0, each))).scene for each in (0.4, yaw))
        return printed_turn(*now.objects, now.segments, *goal.objects, goal.segments, goal.poses[0, :2])

    return turn_between


@pytest.mark.parametrize("turn", [-0.12, 0.0, 0.05])
def test_a_print_shows_a_small_turn_finely(turn_between, turn):
    assert turn_between("card_deck", 0.4 - turn) == pytest.approx(turn, abs=0.02)


@pytest.mark.parametrize(
    ("name", "yaw"), [("card_deck", 3.54), ("sauce_bottle", 0.45)], ids=["end for end", "tall"]
)
def test_a_print_that_differs_or_lies_on_a_wall_shows_none(turn_between, name, yaw):
    assert turn_between(name, yaw) is None
