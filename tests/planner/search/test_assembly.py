import numpy as np
import pytest
import shapely

from slotpush.planner import Planner
from slotpush.sim.env import TabletopEnv
from slotpush.sim.table import footprints


def first_look(task, seed):
    env, planner = TabletopEnv(task), Planner.load()
    seen, info = env.reset(seed=seed)
    planner.plan(seen["image"], planner.goal_from_image(seen["goal"], env.task.position_tolerance))
    parts = env.table.physics.parts
    env.close()
    return planner._history.agenda.assembly.steps, parts, info["goal_poses"]


@pytest.mark.parametrize("seed", range(4))
def test_each_piece_slides_in_past_those_before_it_and_waits_clear_of_the_block(seed):
    steps, parts, goals = first_look("pack", seed)
    rows = [np.linalg.norm(goals[:, :2] - step.goal, axis=1).argmin() for step in steps]
    block = shapely.buffer(footprints(parts, goals), -0.002)
    assert sorted(rows) == list(range(5))
    for turn, (row, step) in list(enumerate(zip(rows, steps, strict=True)))[1:]:
        way = np.column_stack([np.linspace(step.goal, step.entry, 8), [goals[row, 2]] * 8])
        assert not shapely.intersects(footprints([parts[row]] * 8, way)[:, None], block[rows[:turn]]).any()
        assert (
            shapely.distance(footprints([parts[row]], [np.r_[step.parking, goals[row, 2]]]), block).min()
            > 0.01
        )


@pytest.mark.parametrize("task", ["clutter", "sort"])
def test_goals_that_leave_room_or_are_loose_need_no_order(task):
    assert first_look(task, 0)[0] == []
