import numpy as np
import pytest

from slotpush import SlotpushError


class Apart:
    def met(self, objects):
        first, second = objects
        return np.hypot(first.x - second.x, first.y - second.y) > 0.25

    def cost(self, objects):
        return lambda poses: np.maximum(0.27 - np.linalg.norm((poses[:, 0] - poses[:, 1])[:, :2], axis=1), 0)


@pytest.fixture
def image(lay):
    return lay(("green_square", -0.05, 0, 0), ("cyan_u", 0.05, 0, 0))


def test_a_goal_of_ones_own_is_reached(image, planner, work):
    plans, poses = work(planner, planner.goal_from_targets([Apart()]), 4)
    assert [plans[0].status, plans[-1].status] == ["push", "reached"]
    assert np.linalg.norm(poses[-1, 0, :2] - poses[-1, 1, :2]) > 0.248


@pytest.mark.parametrize(
    ("method", "wrong", "cause"),
    [
        ("met", lambda objects: None, "`Apart.met` must return True or False"),
        ("met", lambda objects: np.ones(2, bool), "`Apart.met` must return True or False"),
        ("cost", lambda objects: 0.0, "must return a function"),
        ("cost", lambda objects: lambda poses: poses, "shape"),
        ("cost", None, "methods `met` and `cost`"),
    ],
)
def test_a_mistake_in_it_is_named(image, planner, method, wrong, cause):
    goal = Apart()
    setattr(goal, method, wrong)
    with pytest.raises(SlotpushError, match=cause):
        planner.plan(image, planner.goal_from_targets([goal]))
