import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely

from slotpush.core.geometry import Push, pose_errors
from slotpush.core.setup import Pusher, Setup
from slotpush.planner import Code, KeepOut, Planner, Target
from slotpush.planner.goals.condition import Look
from slotpush.planner.history import History, LastPush
from slotpush.workflows.evaluate.episodes import Trial, play


@pytest.mark.parametrize(
    "trial",
    [
        Trial("place"),
        Trial("pose"),
        Trial("clutter"),
        Trial("loaded"),
        Trial("precise"),
        Trial("pack"),
        Trial("sort", objects=12),
        Trial("free", objects=6),
        Trial("pose", "novel"),
        Trial("rearrange", look="randomized"),
        Trial("place", robot="panda"),
        Trial("rearrange", "everyday", look="randomized"),
    ],
    ids=str,
)
def test_it_solves_the_tasks_and_says_so(trial):
    env = trial.make_env()
    planner = trial.make_planner(env)
    outcomes = [list(play(trial, env, planner, seed))[-1].outcome for seed in range(3)]
    env.close()
    assert outcomes.count("success") >= 2 and "false claim" not in outcomes


def test_it_takes_few_pushes_as_only_a_good_model_can(planner):
    """With a model of no motion, or with shuffled weights, these episodes are not solved at all."""
    trial = Trial("pose")
    env = trial.make_env()
    episodes = [list(play(trial, env, planner, seed)) for seed in range(10, 15)]
    env.close()
    assert {steps[-1].outcome for steps in episodes} == {"success"}
    assert np.mean([len(steps) - 1 for steps in episodes]) < 20


def test_a_met_goal_gives_no_push(env, planner):
    for seed in range(10):
        seen, _ = env.reset(seed=seed)
        plan = planner.plan(seen["goal"], planner.goal_from_image(seen["goal"]))
        assert (plan.status, plan.push) == ("reached", None)


def test_every_stroke_lies_in_the_workspace_and_starts_clear(env, planner):
    for seed in range(30):
        seen, _ = env.reset(seed=seed)
        push = planner.plan(seen["image"], planner.goal_from_image(seen["goal"])).push
        assert np.abs(push).max() <= 0.3
        assert shapely.distance(env.table.footprints(), shapely.Point(push[:2])).min() > 0.008


def test_a_new_goal_restarts_the_random_stream(env, planner):
    seen, _ = env.reset(seed=1)
    pushes = [planner.plan(seen["image"], planner.goal_from_image(seen["goal"])).push for _ in range(2)]
    other = Planner.load(seed=1)
    assert pushes[0] == pushes[1] != other.plan(seen["image"], other.goal_from_image(seen["goal"])).push


def test_pushes_that_move_nothing_end_in_stuck_but_a_dry_run_does_not(env, planner):
    seen, _ = env.reset(seed=2)
    goal = planner.goal_from_image(seen["goal"])
    assert {planner.plan(seen["image"], goal, executed=False).status for _ in range(25)} == {"push"}
    last = [planner.plan(seen["image"], goal) for _ in range(25)][-1]
    assert (last.status, last.code, last.push) == ("stuck", Code.NO_PROGRESS, None)


def test_strokes_that_fall_short_are_followed_further_through(env, lay, planner):
    image = lay(("green_square", 0, 0, 0))
    goal, shape = planner.goal_from_targets([Target("green_square", 0.015, 0)]), env.table.footprints()[0]
    ends = [planner.plan(image, goal).push.x1 for _ in range(5)]
    depths = np.array(ends) + 0.008 - shape.bounds[0]
    assert depths[0] < 0.022 and depths[-1] > depths[0] + 0.006


@pytest.mark.parametrize(("predicted", "missed"), [(0.001, False), (0.01, True)])
def test_a_push_that_moves_little_has_missed_only_if_it_was_to_move_more(lay, planner, predicted, missed):
    goal = planner.goal_from_image(lay(("green_square", 0, 0, 0)))
    history, (found,) = History(goal, np.random.default_rng(0)), goal.scene.objects
    history.last = LastPush(
        Push(-0.05, 0, -0.02, 0), goal.scene, goal.scene.poses + np.array([predicted, 0, 0])
    )
    after = found.moved(goal.scene.poses[0] + (0.0007, 0, 0), goal.scene.layout)
    history.record(Look(goal.scene.of([after]), (), planner.setup, ()), 1.0, executed=True)
    assert bool(history.failed_starts) == missed


def test_it_goes_round_a_keep_out_region(lay, planner, work):
    lay(("green_square", -0.17, 0, 0))
    region = KeepOut(-0.03, -0.07, 0.03, 0.07)
    plans, poses = work(
        planner, planner.goal_from_targets([Target("green_square", 0.17, 0)], keep_out=[region])
    )
    assert plans[-1].status == "reached"
    assert region.distance(poses[:, 0]).min() > 0.02
    assert not any(region.crossed(*np.reshape(plan.push, (2, 2)), 0.008) for plan in plans[:-1])


def test_a_named_target_is_reached_and_fixed_others_stay(lay, planner, work):
    lay(("yellow_t", -0.15, 0, 0.3), ("green_square", 0, 0.01, 0))
    plans, poses = work(planner, planner.goal_from_targets([Target("yellow_t", 0.15, 0, 2.0)], "fixed"))
    distance, angle = pose_errors(poses[-1], np.array([[0.15, 0, 2.0], poses[0, 1]]), [1, 4])
    assert plans[-1].status == "reached" and distance.max() <= 0.01 and angle.max() <= 0.17


@pytest.mark.parametrize(
    ("start", "goal"),
    [
        pytest.param(
            [("purple_l", -0.1, 0, 0), ("cyan_u", 0.1, 0, 0)], [(0.1, 0, 1), (-0.1, 0, 1)], id="swap places"
        ),
        pytest.param(
            [("green_square", -0.0225, 0, 0), ("green_square", 0.0225, 0.01, 0)],
            [(-0.12, 0.1, 0.4), (0.12, -0.1, 0)],
            id="twins that touch",
        ),
        pytest.param([("green_square", 0.272, 0.1, 0.2)], [(0, 0, 0)], id="at the edge"),
    ],
)
def test_hard_starts(lay, planner, work, start, goal):
    wanted = planner.goal_from_image(
        lay(*[(name, *pose) for (name, *_), pose in zip(start, goal, strict=True)])
    )
    lay(*start)
    plans, poses = work(planner, wanted)
    assert plans[-1].status == "reached"
    assert np.linalg.norm(poses[-1][:, None, :2] - np.array(goal)[:, :2], axis=2).min(0).max() <= 0.01


def test_observe_names_objects_and_gives_their_poses(env, planner):
    for seed in range(10):
        seen, info = env.reset(seed=seed)
        found = {entry.name: entry for entry in planner.observe(seen["image"])}
        assert sorted(found) == sorted(info["objects"])
        poses = np.array([(found[name].x, found[name].y, found[name].yaw) for name in info["objects"]])
        distance, angle = pose_errors(poses, info["poses"], info["symmetry"])
        assert distance.max() < 0.002 and angle.max() < np.radians(5)
        assert [found[name].symmetry for name in info["objects"]] == info["symmetry"].tolist()


def test_an_observed_object_can_be_a_target(lay, planner, work):
    (seen,) = planner.observe(lay(("yellow_arrow", 0.1, 0.1, 1.0)))
    plans, poses = work(planner, planner.goal_from_targets([Target(seen, -0.05, 0, seen.yaw + 1)]))
    distance, angle = pose_errors(poses[-1], np.array([-0.05, 0, 2.0]), 1)
    assert plans[-1].status == "reached" and distance[0] <= 0.01 and angle[0] <= 0.17


def test_a_time_limit_returns_the_best_push_so_far(env):
    seen, _ = env.reset(seed=0)
    planner, steps = Planner.load(time_limit=1e-6), []
    step = planner.model.step
    planner.model.step = lambda slots, *others: steps.append(len(slots)) or step(slots, *others)
    goal, started = planner.goal_from_image(seen["goal"]), time.perf_counter()
    assert planner.plan(seen["image"], goal).status == "push"
    assert sum(steps) <= 128 and time.perf_counter() - started < 2


def test_a_pusher_outside_the_trained_range_warns_and_still_plans(env):
    seen, _ = env.reset(seed=0)
    with pytest.warns(UserWarning, match="pusher radius"):
        planner = Planner.load(setup=Setup(pusher=Pusher(radius=0.025)))
    assert planner.plan(seen["image"], planner.goal_from_image(seen["goal"])).status == "push"


def test_stuck_ends_when_someone_moves_the_objects(lay, planner):
    goal, image = planner.goal_from_image(lay(("cyan_u", 0, 0, 0))), lay(("cyan_u", 0.2, 0, 0))
    assert [planner.plan(image, goal).status for _ in range(12)][-1] == "stuck"
    assert planner.plan(lay(("cyan_u", -0.2, 0.1, 0)), goal).status == "push"


def test_two_threads_never_see_each_others_goals(env, planner):
    seen, _ = env.reset(seed=0)
    goals = [
        planner.goal_from_image(seen["goal"], keep_out=regions)
        for regions in ([], [KeepOut(-0.3, -0.3, 0.3, 0.3)])
    ]
    with ThreadPoolExecutor(2) as pool:
        statuses = pool.map(
            lambda goal: {planner.plan(seen["image"], goal, False).status for _ in range(8)}, goals
        )
        assert list(statuses) == [{"push"}, {"stuck"}]


def test_every_status_is_drawn_and_a_refusal_marks_its_cause(lay, planner):
    def red(plan):
        picture = plan.draw().astype(int)
        return (picture[..., 0] - picture[..., 2] > 80).sum()

    home, goal = lay(("cyan_u", 0, 0, 0)), planner.goal_from_image(lay(("cyan_u", 0, 0, 0)))
    reached, push = planner.plan(home, goal), planner.plan(lay(("cyan_u", 0.2, 0, 0)), goal)
    extra = planner.plan(lay(("cyan_u", 0, 0, 0), ("green_square", 0.2, 0, 0)), goal)
    assert [plan.status for plan in (reached, push, extra)] == ["reached", "push", "refused"]
    assert not np.array_equal(reached.draw(), push.draw()) and red(reached) > 0
    blamed = extra._picture.blamed
    assert blamed.mean() == pytest.approx((0.044 / 0.6) ** 2, rel=0.25)
    assert red(planner.plan(255 + 0 * home, goal)) > 100 * red(reached)
    assert planner.plan(home, goal, age=9).draw().dtype == np.uint8
    absent = planner.plan(home, planner.goal_from_targets([Target("green_square", 0.1, 0.1)]))
    assert absent.code == Code.OBJECTS_DIFFER
    assert absent._picture.view is not None and len(absent._picture.scene) == 1
