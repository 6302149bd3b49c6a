import numpy as np

from slotpush.planner import Planner
from slotpush.planner.assignment import Assignment
from slotpush.planner.search.sight import Sight


def test_it_costs_to_stand_behind_a_taller_object_unless_the_goal_is_there(oblique, tabletop):
    image = tabletop(("sauce_bottle", 0, 0.1, 0), ("bottle_cap", -0.2, 0, 0))
    scene = Planner.load("compact", setup=oblique).goal_from_image(image).scene
    scene = scene.of(sorted(scene.objects, key=lambda found: -found.height))
    behind, before, beside = np.array(
        [[(0, 0.1, 0), (x, y, 0)] for x, y in ((0, 0.16), (0, 0.04), (0.08, 0.16))]
    )
    costs = Sight(scene, Assignment(before, np.full((2, 2), 0.01), np.ones(2)), np.zeros(2, bool))(
        np.stack([behind, before, beside])
    )
    assert costs[0] > 0.03 and not costs[1:].any()
    assert (
        Sight(scene, Assignment(behind, np.full((2, 2), 0.01), np.ones(2)), np.zeros(2, bool))(behind[None])
        == 0
    )
