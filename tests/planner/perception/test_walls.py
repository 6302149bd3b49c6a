"""Two cans that differ only in their labels."""

import numpy as np

from slotpush.planner import Planner
from slotpush.sim.objects.solids import Loft, oval


def can(label):
    texture = np.full((8, 4, 3), 180, np.uint8)
    texture[4:] = label
    return Loft(oval(0.07, 0.07), 0.1).part("can", texture)


def test_cans_with_plain_lids_are_not_taken_for_twins(tabletop, oblique):
    def frame(*xs):
        tabletop.table.reset([can((200, 40, 40)), can((40, 60, 200))], np.array([(x, 0.1, 0) for x in xs]))
        return tabletop.table.frame()

    planner = Planner.load(setup=oblique)
    goal = planner.goal_from_image(frame(-0.12, 0.12), 0.02, None)
    plan = planner.plan(frame(0.12, -0.12), goal)
    assert plan.status == "push" and plan.errors[:, 0].min() > 0.2
