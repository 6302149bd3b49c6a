"""Blades, walls and rows of objects, with the shipped model in the simulator."""

import pickle
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.setup import Fixture, Pusher, Setup
from slotpush.planner import Code, Inside, Planner, Target
from slotpush.planner.search.jamming import Jamming
from slotpush.planner.search.sweep import Sweep
from slotpush.sim.env import TabletopEnv
from slotpush.sim.objects.part import Part
from slotpush.sim.objects.solids import rectangle
from slotpush.sim.table import Table
from slotpush.workflows.evaluate.episodes import Trial, play

WALLED = Setup(fixtures=(Fixture(0.1, -0.25, 0.12, 0.25, 0.03, contact=True),))
BLADED = Setup(pusher=Pusher(width=0.1))
COLORS = (200, 40, 40), (40, 70, 200), (30, 150, 60), (230, 190, 30)


def laid(setup, poses, size=0.04):
    table = Table(setup)
    table.reset(
        [Part("box", rectangle(size, size), color, 0.02) for color, _ in zip(COLORS, poses, strict=False)],
        np.array(poses),
    )
    return closing(table)


@pytest.mark.parametrize(
    ("setup", "poses", "push"),
    [
        (Setup(), [(-0.045, 0, 0), (0, 0, 0), (0.045, 0, 0)], (-0.08, 0, -0.035, 0)),
        (BLADED, [(0, -0.03, 0), (0.01, 0.03, 0), (0.05, 0.03, 0)], (-0.04, 0, 0.05, 0)),
        (WALLED, [(0.055, 0, 0.3)], (0.015, 0, 0.052, 0)),
        (WALLED, [(0.075, 0, 0)], (0.07, -0.04, 0.08, 0.03)),
    ],
    ids=["a row of three", "a blade", "flush against a wall", "along a wall"],
)
def test_the_model_predicts_each_kind_of_contact(setup, poses, push):
    model = Planner.load(setup=setup).model
    with laid(setup, poses) as table:
        slots = model.encode(table.frame())
        order = np.linalg.norm(np.array(poses)[:, None, :2] - slots[:, :2], axis=2).argmin(1)
        predicted = model.predict(slots[order], push)
        table.push(np.array(push))
        truth = table.physics.poses()
    assert np.linalg.norm((truth - poses)[:, :2], axis=1).min() > 0.02
    assert np.linalg.norm((predicted[:, :3] - truth)[:, :2], axis=1).max() < 0.007


def test_action_attention_binds_a_blade_to_all_that_it_touches():
    model = Planner.load(setup=BLADED).model
    with laid(BLADED, [(0, -0.03, 0), (0, 0.03, 0), (0, 0.12, 0)]) as table:
        slots = model.encode(table.frame())
    attention = model.step(slots[None, slots[:, 1].argsort()], np.array([[-0.04, 0, 0, 0]])).attention[0]
    assert (attention > 0.5).tolist() == [True, True, False]


@pytest.mark.parametrize("poses", [[(0.07, 0, 0.2)], [(0.078, 0, 0), (0.03, 0.005, 0)]], ids=["one", "a row"])
def test_no_stroke_that_is_allowed_jams(poses):
    planner, problems = Planner.load(setup=WALLED), []
    planner._choose = lambda problem, *_: problems.append(problem)
    with laid(WALLED, poses) as table:
        goal = planner.goal_from_targets([Target(planner.observe(table.frame())[0], 0.08, 0.1)])
        planner.plan(table.frame(), goal)
        sampler, rng = problems[0].sampler, np.random.default_rng(0)
        starts = rng.uniform((-0.02, -0.03), (0.04, 0.03), (600, 2))
        pushes = np.hstack([starts, starts + rng.uniform((0.01, -0.02), (0.07, 0.02), (600, 2))])
        before = np.tile(sampler.scene.poses, (600, 1, 1))
        after, errors = problems[0].dynamics(before, pushes)
        allowed = sampler.allowed(before, pushes)
        allowed &= sampler.allowed_outcome(before, pushes, after, np.zeros(600, int), errors)
        overruns = []
        for push in (*pushes[allowed][:60], (-0.02, 0, 0.08, 0)):
            table.physics.set_poses(np.array(poses))
            table.push(np.array(push))
            overruns.append(table.robot.overrun)
    assert len(overruns) > 10 and max(overruns[:-1]) <= 0.002 < overruns[-1]


@pytest.mark.parametrize(
    ("pose", "size", "push"),
    [
        ((0.075, 0, 0), 0.04, (0.045, -0.04, 0.0585, -0.01)),
        ((-0.03, 0, 0.6), 0.08, (-0.1, -0.07, 0.03, 0.02)),
    ],
    ids=["a rod wedges past a corner", "a diagonal fills the gap"],
)
def test_a_slanted_stroke_stops_short_of_a_jam(pose, size, push):
    with laid(WALLED, [pose], size) as table:
        scene = Planner.load(setup=WALLED).goal_from_image(table.frame()).scene
        start, end = np.reshape(push, (2, 2))
        along = (end - start) / np.linalg.norm(end - start)
        longest = Jamming(scene, WALLED.pusher.tool, WALLED.walls).longest(
            scene.poses[None], np.array([push])
        )[0]
        table.push(np.r_[start, start + longest * along])
        assert longest < np.linalg.norm(end - start) and table.robot.overrun <= 0.002


@pytest.mark.parametrize("yaw", [0.3, 0.45, -0.4])
def test_one_stroke_turns_a_box_most_of_the_way_flush_about_its_corner_at_a_wall(yaw):
    x, y = 0.0995 - 0.025 * np.cos(yaw) - 0.05 * abs(np.sin(yaw)), np.copysign(0.015, yaw)
    with closing(Table(WALLED)) as table:
        table.reset([Part("box", rectangle(0.05, 0.1), COLORS[0], 0.02)], np.array([(x, 0, yaw)]))
        scene = Planner.load(setup=WALLED).goal_from_image(table.frame()).scene
        push = np.array([[-0.03, y, 0.1, y]])
        longest = Jamming(scene, WALLED.pusher.tool, WALLED.walls).longest(scene.poses[None], push)[0]
        table.push(np.array([-0.03, y, longest - 0.03, y]))
        assert abs(table.physics.poses()[0, 2]) < 0.4 * abs(yaw) and table.robot.overrun <= 0.002


def test_a_blades_waypoints_face_along_the_stroke_and_still_unpack_into_four():
    planner = Planner.load(setup=BLADED)
    with laid(BLADED, [(-0.1, -0.1, 0)]) as table:
        goal = planner.goal_from_targets([Target(planner.observe(table.frame())[0], 0, 0)])
        plan = planner.plan(table.frame(), goal)
    x0, y0, x1, y1 = plan.push
    for waypoint in plan.waypoints:
        assert len(waypoint) == 4 and waypoint.yaw == pytest.approx(np.arctan2(y1 - y0, x1 - x0))
        assert waypoint._replace(z=1).yaw == pickle.loads(pickle.dumps(waypoint)).yaw == waypoint.yaw
    assert {waypoint.yaw for waypoint in replace(plan, _setup=Setup()).waypoints} == {None}


@pytest.mark.parametrize("setup", [BLADED, WALLED])
def test_an_older_bundle_refuses_a_blade_and_a_wall(setup):
    with pytest.raises(SlotpushError, match="neither a blade"):
        Planner.load(Path(__file__).parents[1] / "fixtures/v2/bundle", setup=setup)


@pytest.mark.parametrize(("task", "objects"), [("gather", 8), ("fence", 2)])
def test_the_task_is_solved(task, objects):
    trial = Trial(task, objects=objects)
    with closing(trial.make_env()) as env:
        assert list(play(trial, env, trial.make_planner(env), 0))[-1].outcome == "success"


def test_pieces_that_are_taken_away_do_not_count_as_gathered():
    with closing(TabletopEnv("gather", objects=6)) as env:
        seen, info = env.reset(seed=0)
        planner = Planner.load(setup=env.setup)
        goal = planner.goal_from_targets([Inside(None, info["region"])])
        assert planner.plan(seen["image"], goal).status == "push"
        poses = info["goal_poses"]
        poses[:, :2] = 0.7 * poses[:, :2] + 0.3 * info["region"].mean(0)
        env.table.physics.set_poses(poses + np.outer(np.arange(6) < 3, (5, 0, 0)))
        assert planner.plan(env.table.frame(), goal).code == Code.COUNT_CHANGED
        env.table.physics.set_poses(poses)
        assert planner.plan(env.table.frame(), goal).status == "reached"


@pytest.mark.parametrize("true_width", [0.1, 0.03])
def test_a_blade_whose_ends_pass_over_things_is_taken_to_be_narrower(true_width):
    planner, sweep, push = Planner.load(setup=BLADED), Sweep(), np.array([-0.04, 0, 0.08, 0])
    with laid(
        Setup(pusher=Pusher(width=true_width)), [(0, y, 0) for y in (-0.045, 0, 0.045)], 0.025
    ) as table:
        before = planner.goal_from_image(table.frame()).scene
        table.push(push)
        sweep.learn(planner.model, before, push, planner.goal_from_image(table.frame()).scene)
    assert sweep.tool(BLADED.pusher.tool).width == pytest.approx(true_width, abs=0.02)


@pytest.mark.parametrize(("setup", "longest"), [(Setup(), 0.22), (BLADED, 0.3)], ids=["rod", "blade"])
def test_a_blade_sweeps_further_in_one_stroke_than_a_rod(setup, longest):
    planner = Planner.load(setup=setup)
    with laid(setup, [(-0.2, 0, 0)]) as table:
        region = Inside(None, [(0.1, -0.1), (0.25, -0.1), (0.25, 0.1), (0.1, 0.1)])
        x0, y0, x1, y1 = planner.plan(table.frame(), planner.goal_from_targets([region])).push
    assert longest - 0.02 < np.hypot(x1 - x0, y1 - y0) <= longest + 1e-6


@pytest.mark.parametrize("placed", [True, False])
def test_a_top_heavy_object_is_only_nudged_by_another_if_it_has_a_goal(placed):
    planner, problems = Planner.load(), []
    planner._choose = lambda problem, *_: problems.append(problem)
    with laid(Setup(), [(0, 0, 0), (0.06, 0, 0)]) as table:
        seen = planner.observe(table.frame())
        region = Inside(seen, [(-0.1, 0.1), (0.1, 0.1), (0.1, 0.25), (-0.1, 0.25)])
        goals = [Target(o, o.x, 0.1) for o in seen] if placed else [region]
        planner.plan(table.frame(), planner.goal_from_targets(goals))
    scene, pushes = problems[0].sampler.scene, np.tile([-0.04, 0, 0.04, 0], (2, 1))
    before, aimed = np.tile(scene.poses, (2, 1, 1)), np.full(2, scene.poses[:, 0].argmin())
    after = before + np.reshape([(0.01, 0, 0), (0.04, 0, 0)], (2, 1, 3))
    for height, allowed in (0.02, [True, True]), (0.06, [True, not placed]):
        sampler = replace(
            problems[0].sampler, scene=scene.of(replace(o, height=height) for o in scene.objects)
        )
        assert sampler.allowed_outcome(before, pushes, after, aimed, np.zeros((2, 2))).tolist() == allowed


@pytest.mark.parametrize(("gap", "limited"), [(0.002, True), (0.012, False)])
def test_a_stroke_that_only_just_passes_a_corner_that_a_wall_holds_stops_before_it(gap, limited):
    with laid(WALLED, [(0.08, 0, 0)]) as table:
        scene = Planner.load(setup=WALLED).goal_from_image(table.frame()).scene
    along, tool = np.array([0.5, 0.75**0.5]), WALLED.pusher.tool
    left, points = along[::-1] * (-1, 1), scene.poses[0, :2] + scene.outlines[0]
    start = points[(points @ left).argmax()] + (tool.radius + gap) * left - 0.04 * along
    push = np.r_[start, start + 0.07 * along]
    assert (Jamming(scene, tool, WALLED.walls).longest(scene.poses[None], push[None])[0] < 0.045) == limited
