import numpy as np
import pytest
import shapely

from slotpush.core.setup import KeepOut
from slotpush.core.workspace import Workspace
from slotpush.planner.routing import route

RADIUS, TABLE = 0.008, Workspace()


def outline(shape):
    return shapely.get_coordinates(shape.exterior)


@pytest.mark.parametrize("seed", range(5))
def test_a_route_touches_nothing_and_stays_in_the_workspace(seed):
    rng = np.random.default_rng(seed)
    centres = np.mgrid[-1:2, -1:2].reshape(2, -1).T * 0.16 + rng.uniform(-0.02, 0.02, (9, 2))
    shapes = [shapely.box(*centre - rng.uniform(0.02, 0.045, 2), *centre + 0.04) for centre in centres]
    start, end = np.array([-0.3, -0.3]), np.array([0.28, rng.uniform(0, 0.28)])
    path = route(start, end, [outline(shape) for shape in shapes], RADIUS, TABLE)
    np.testing.assert_array_equal(path[[0, -1]], [start, end])
    line = shapely.LineString(path)
    assert shapely.distance(shapes, line).min() > RADIUS + 0.003 and TABLE.clearance(path).min() >= 0
    assert line.length < 1.5 * np.linalg.norm(end - start)


def test_a_tip_that_touches_the_bottom_of_a_hollow_backs_out_of_it():
    cup = shapely.box(-0.05, -0.05, 0.05, 0.05) - shapely.box(-0.02, -0.02, 0.02, 0.06)
    path = route(np.array([0, -0.02 + RADIUS]), np.array([0, -0.07]), [outline(cup)], RADIUS, TABLE)
    assert cup.distance(shapely.LineString(path)) > RADIUS - 0.001 and path[:, 1].max() > 0.05


def test_a_clear_way_is_straight_and_a_wall_leaves_none():
    start, end = np.array([-0.2, 0.2]), np.array([0.2, 0.2])
    assert len(route(start, end, [KeepOut(-0.01, -0.3, 0.01, 0).corners], RADIUS, TABLE)) == 2
    assert route(start, end, [KeepOut(-0.01, -0.3, 0.01, 0.3).corners], RADIUS, TABLE) is None
