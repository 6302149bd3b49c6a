from dataclasses import replace

import pytest

from slotpush.planner.perception.common_fate import CommonFate
from slotpush.planner.perception.readings import reconciled
from slotpush.planner.perception.segments import joined


def pair(x, gap=0.0):
    return ("green_square", x, 0, 0), ("yellow_bar", x, 0.038 + gap, 0)


@pytest.mark.parametrize(
    ("looks", "parts"),
    [
        ([(0.1, 0), (0.05, 0), (0, 0)], (0, 1)),
        ([(0.1, 0), (0.05, 0)], None),
        ([(0.1, 0), (0.1, 0), (0.1, 0)], None),
        ([(0.15, 0.05), (0.1, 0), (0.05, 0), (0, 0)], None),
    ],
    ids=["moved together twice", "once", "at rest", "apart at first"],
)
def test_slots_are_parts_of_one_object_only_if_they_always_move_together(lay, planner, looks, parts):
    fate, before = CommonFate(planner.goal_from_image(lay(*pair(-0.1))).scene), None
    for look in looks:
        fate.see(scene := planner.goal_from_image(lay(*pair(*look))).scene, before)
        before = scene
    assert fate.parts == parts


def test_two_objects_that_were_taken_for_one_are_two_again_once_they_part(lay, planner):
    goal = planner.goal_from_image(lay(*pair(-0.15)))
    counts = [len(planner.plan(lay(*pair(x)), goal).objects) for x in (0.15, 0.1, 0.05, 0)]
    assert counts == [2, 2, 2, 1]
    plan = planner.plan(lay(*pair(0, 0.08)), goal)
    assert plan.status == "push" and len(plan.objects) == 2


def test_two_objects_that_were_seen_apart_are_never_joined(lay, planner):
    known, apart, frame = (
        planner.goal_from_image(lay(*pair(*at))).scene for at in ((-0.1,), (0.1, 0.08), (0.1,))
    )
    fate, encoder = CommonFate(known), planner.model.encoder
    fate.see(apart, None)
    merged = frame.of([replace(joined(frame.objects, frame.segments, encoder), whole=True)])
    for distinct, count in (((), 1), (fate.distinct, 2)):
        assert len(reconciled(known, merged, encoder, planner.setup.workspace, True, distinct)[0]) == count
