from itertools import pairwise

import numpy as np
import pytest
import shapely

from slotpush.core.setup import Pusher, Setup
from slotpush.planner import KeepOut, Planner
from slotpush.planner.waypoints import positions
from slotpush.robot import Frame, run
from slotpush.sim.env import TabletopEnv


def test_the_tip_travels_above_the_objects_and_a_plan_with_no_push_goes_nowhere(env):
    seen, _ = env.reset(seed=0)
    planner = Planner.load(setup=Setup(pusher=Pusher(travel_height=0.03)))
    goal = planner.goal_from_image(seen["goal"])
    plan = planner.plan(seen["image"], goal)
    start, end, above = plan.push[:2], plan.push[2:], plan.travel_height
    wanted = [(*start, above, 0.05), (*start, 0.004, 0.05), (*end, 0.004, 0.05), (*end, above, 0.05)]
    assert np.array(plan.waypoints) == pytest.approx(np.array(wanted)) and above > 0.04
    assert planner.plan(seen["goal"], goal).waypoints == ()


def test_a_tip_that_cannot_rise_goes_round_things_and_reaches_the_goal(tmp_path):
    (tmp_path / "setup.yaml").write_text("pusher: {lifts: false, home: [0, -0.33]}")
    env, region = TabletopEnv("rearrange", objects=4), KeepOut(-0.05, -0.28, 0.05, -0.22)
    seen, _ = env.reset(seed=0, options={"keep_out": [region]})
    planner, plans, solved = Planner.load(setup=tmp_path / "setup.yaml"), [], []

    def gap(path):
        return shapely.distance(env.table.footprints(), shapely.LineString(path)).min() - 0.008

    class Cell:
        def read(self):
            return Frame(env.table.frame())

        def follow(self, waypoints):
            path, heights = np.split(positions(waypoints), [2], axis=1)
            assert (heights == 0.004).all() and path[[0, -1]].tolist() == [[0, -0.33]] * 2
            assert not any(region.crossed(a, b, 0.005) for a, b in pairwise(path))
            at = np.linalg.norm(path - plans[-1].push[:2], axis=1).argmin()
            assert gap(path[: at + 1]) > 0
            solved.append(env.step(path[at : at + 2].ravel())[-1]["is_success"])
            assert (path[at + 2] == path[at]).all() and gap(path[at + 2 :]) > 0

        park = stop = staticmethod(lambda: None)

    goal = planner.goal_from_image(seen["goal"], 0.02, None, keep_out=[region])
    assert run(planner, goal, Cell(), Cell(), on_plan=plans.append).status == "reached" and solved[-1]
    env.close()
