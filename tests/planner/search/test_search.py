"""The search alone, on a problem that the planner set."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from slotpush import SlotpushError
from slotpush.core.geometry import place, rotate
from slotpush.planner import KeepOut, Planner, safety
from slotpush.planner.plan import Refusal
from slotpush.planner.search.cem import Effort, search
from slotpush.planner.search.choice import choose
from slotpush.planner.search.dynamics import learned_dynamics
from slotpush.planner.search.parameters import draw_moves

STROKE = np.array([-0.05, 0, 0, 0])


@pytest.fixture(scope="module")
def problem(env):
    planner, problems, (seen, _) = Planner.load(), [], env.reset(seed=3)
    planner._choose = lambda problem, *_: problems.append(problem)
    planner.plan(seen["image"], planner.goal_from_image(seen["goal"]))
    return problems[0]


def candidates(problem, seed, count=64):
    moves = draw_moves(np.arange(5), count, 1, np.random.default_rng(seed))
    return np.tile(problem.sampler.scene.poses, (count, 1, 1)), moves


def test_each_round_improves_on_the_proposals_and_the_best_comes_first(problem):
    moves, arguments = candidates(problem, 0)[1], (problem.sampler, problem.dynamics, problem.cost)
    first, last = (
        search(moves, *arguments, Effort(1, 64, 64, rounds, 5), np.random.default_rng(0)).scores
        for rounds in (0, 3)
    )
    assert last[0] < first[0] < problem.now and (np.diff(last) >= 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_one_rollout_scores_shorter_strokes_that_are_allowed_and_end_as_they_would_alone(problem, seed):
    sampler, rng = problem.sampler, np.random.default_rng(seed)
    moves = draw_moves(np.arange(5), 40, 1, rng, sweeping=True)
    tried = search(moves, sampler, problem.dynamics, problem.cost, Effort(1, 40, 0, 0, 0, stops=5), rng)
    poses = np.tile(sampler.scene.poses, (len(tried.pushes), 1, 1))
    assert len(poses) > 3 * len(np.unique(tried.pushes[:, :2], axis=0))
    assert sampler.allowed(poses, tried.pushes).all()
    gaps = np.abs(problem.dynamics(poses, tried.pushes)[0] - tried.poses)[..., :2].max((1, 2))
    assert np.median(gaps) < 0.002
    assert np.median(np.abs(sampler.propose(poses, tried.moves[:, 0]) - tried.pushes).max(1)) < 0.003


def test_a_run_up_gives_the_start_more_room_and_leaves_the_rest_of_the_stroke(problem):
    sampler, (poses, moves) = problem.sampler, candidates(problem, 0)
    pushes = sampler.propose(poses, moves[:, 0])
    shapes = shapely.union_all([shapely.Polygon(found.outline) for found in sampler.scene.objects])
    gains = []
    for push in pushes[sampler.allowed(poses, pushes)]:
        for longer in sampler.run_ups(push)[:1]:
            assert (longer[2:] == push[2:]).all()
            assert shapely.LineString(longer.reshape(2, 2)).distance(shapely.Point(push[:2])) < 1e-9
            gains.append(np.diff(shapes.distance(shapely.points([push[:2], longer[:2]]))))
    assert len(gains) > 20 and np.min(gains) > -0.001 and np.median(gains) > 0.005


@given(st.integers(0, 10_000))
def test_every_push_that_the_search_allows_passes_the_safety_check(problem, seed):
    sampler = replace(problem.sampler, keep_out=(KeepOut(-0.02, -0.1, 0.02, 0.1),))
    poses, moves = candidates(problem, seed)
    pushes = sampler.propose(poses, moves[:, 0])
    for push in pushes[sampler.allowed(poses, pushes)]:
        safety.check_push(push, sampler.scene, sampler.setup, sampler.keep_out)
    with pytest.raises(Refusal, match="would come down"):
        safety.check_push(
            np.tile(sampler.scene.objects[seed % 5].outline[0], 2), sampler.scene, sampler.setup, ()
        )


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(-3, 3), st.floats(-0.2, 0.2))
def test_moving_and_turning_the_table_moves_the_pushes_and_their_outcomes(problem, planner, turn, shift):
    def moved(points):
        return rotate(points[..., :2], turn) + shift

    sampler, (poses, moves) = problem.sampler, candidates(problem, 0, 16)
    sampler = replace(
        sampler, scene=replace(sampler.scene, hazards=None)
    )  # a map of the look, which stays put
    scene = sampler.scene.of(
        found.moved(np.r_[moved(found.slot), turn], sampler.scene.layout) for found in sampler.scene.objects
    )
    goals = np.column_stack([moved(sampler.assignment.poses), sampler.assignment.poses[:, 2]])
    other = replace(sampler, scene=scene, assignment=replace(sampler.assignment, poses=goals))
    there = np.tile(scene.poses, (16, 1, 1))
    pushes, theirs = sampler.propose(poses, moves[:, 0]), other.propose(there, moves[:, 0])
    np.testing.assert_allclose(moved(pushes.reshape(-1, 2, 2)), theirs.reshape(-1, 2, 2), atol=1e-4)
    after = learned_dynamics(planner.model, scene)(there, theirs)[0]
    np.testing.assert_allclose(moved(problem.dynamics(poses, pushes)[0]), after[..., :2], atol=1e-3)


def test_no_outcome_that_is_allowed_takes_an_outline_into_a_region(problem):
    scene = problem.sampler.scene
    x, y = scene.poses[0, :2] + (scene.radii[0] + 0.01, 0)
    sampler, (poses, _) = (
        replace(problem.sampler, keep_out=(region := KeepOut(x, y - 0.01, x + 0.01, y + 0.01),)),
        candidates(problem, 0, 200),
    )
    after = poses.copy()
    after[:, 0] += np.random.default_rng(0).normal(0, (0.03, 0.03, 0.5), (200, 3))
    allowed = sampler.allowed_outcome(
        poses, np.tile(STROKE, (200, 1)), after, np.zeros(200, int), np.zeros((200, 5))
    )
    shapes = shapely.polygons(place(scene.objects[0].outline - scene.poses[0, :2], after[:, 0]))
    inside = shapely.intersects(shapes, shapely.Polygon(region.corners))
    assert inside.any() and allowed.sum() > 50 and not (inside & allowed).any()


def test_an_unsure_outcome_keeps_further_from_the_edge(problem):
    poses = candidates(problem, 0, 2)[0]
    poses[:, 0, :2], after = 0, poses.copy()
    after[:, 0, :2] = 0.25, 0
    errors = np.outer([0.002, 0.03], np.arange(5) == 0)
    allowed = problem.sampler.allowed_outcome(poses, np.tile(STROKE, (2, 1)), after, np.zeros(2, int), errors)
    assert allowed.tolist() == [True, False]


def test_a_long_stroke_leaves_room_at_the_edge_for_two_objects_in_a_row(problem):
    poses = candidates(problem, 0, 3)[0]
    poses[..., :2] = np.linspace((-0.2, -0.2), (0.2, -0.2), poses.shape[1])
    poses[:, 0, :2], poses[1:, 1, :2] = (0.08, 0.1), (0.15, 0.1)
    pushes = np.array([[0.02, 0.1, end, 0.1] for end in (0.24, 0.24, 0.16)])
    assert problem.sampler.allowed(poses, pushes).tolist() == [True, False, True]


def test_the_tip_lands_further_behind_a_tall_object_whose_height_is_in_doubt(tabletop, oblique):
    planner, problems = Planner.load(setup=oblique), []
    planner._choose = lambda problem, *_: problems.append(problem)
    goal = planner.goal_from_image(tabletop(("soup_tin", 0, -0.1, 0)))
    planner.plan(tabletop(("soup_tin", 0, 0.1, 0)), goal)
    sure, (tin,) = replace(problems[0].sampler, known=None), problems[0].sampler.scene.objects
    unsure = replace(sure, known=sure.scene.of([replace(tin, height=tin.height + 0.15)]))
    poses, straight = sure.scene.poses[None], np.zeros((1, 4))
    near, far = sure.propose(poses, straight), unsure.propose(poses, straight)
    assert far[0, 1] - near[0, 1] > 0.01
    assert sure.allowed(poses, near) and unsure.allowed(poses, far) and not unsure.allowed(poses, near)


def test_only_what_the_arm_can_reach_is_chosen(env):
    seen, _ = env.reset(seed=3)
    for side in (1, -1):
        planner = Planner.load(reachable=lambda pushes, side=side: (side * pushes[:, ::2] > 0).all(1))
        assert (
            min(side * np.array(planner.plan(seen["image"], planner.goal_from_image(seen["goal"])).push[::2]))
            > 0
        )


def wrong_shape(objects, *_):
    return lambda poses, *_: np.zeros(3)


def not_finite(objects, *radius):
    return lambda poses, *_: np.nan * (poses if radius else poses[:, 0, 0])


def no_function(objects, *_):
    return 0.0


@pytest.mark.parametrize("door", ["costs", "dynamics"])
@pytest.mark.parametrize(
    ("function", "cause"),
    [(wrong_shape, r"shape \(3,\)"), (not_finite, "NaN"), (no_function, "must return a function")],
)
def test_a_users_function_that_returns_nonsense_is_named(env, door, function, cause):
    planner, (seen, _) = (
        Planner.load(**{door: [function] if door == "costs" else function}),
        env.reset(seed=0),
    )
    with pytest.raises(SlotpushError, match=f"`{function.__name__}`.*{cause}"):
        planner.plan(seen["image"], planner.goal_from_image(seen["goal"]))


def test_a_push_that_would_move_nothing_is_searched_for_again_as_if_the_work_had_stalled(lay):
    planner, problems = Planner.load(), []

    def idle_unless_stalled(problem, rng, deadline):
        problems.append(problem)
        choice = choose(problem, rng)
        return choice if problem.stalled else choice._replace(poses=problem.sampler.scene.poses)

    planner._choose = idle_unless_stalled
    goal = planner.goal_from_image(lay(("green_square", 0.1, 0, 0)))
    plan = planner.plan(lay(("green_square", 0, 0, 0)), goal)
    assert [problem.stalled for problem in problems] == [False, True] and plan.predicted[0, 0] > 0.05
