"""Choose one push: start from the last decision's best moves, and search only as deep as it must."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slotpush.core.geometry import as_complex
from slotpush.planner.goals.cost import Cost
from slotpush.planner.search.cem import Effort, Tried, search
from slotpush.planner.search.dynamics import Dynamics
from slotpush.planner.search.parameters import draw_likely_moves, draw_moves
from slotpush.planner.search.reach import Reach
from slotpush.planner.search.sampler import PushSampler

# Most decisions need one push of foresight. The search looks further only when that gains too little.
EFFORTS = (Effort(1, 64, 44, 1, 3, 0.3, rough=0.08), Effort(2, 512, 192, 3, 16), Effort(3, 1024, 256, 3, 24))
# With no pose to push towards, the proposals are a rough guess, so the search starts wide.
WIDE_EFFORTS = (
    Effort(1, 80, 0, 0, 0, rollouts=36, stops=5, leaves=0.55),
    Effort(1, 192, 24, 2, 5, rollouts=64, stops=5),
    Effort(2, 1024, 96, 2, 12, rollouts=256),
)
ENOUGH_GAIN = 0.005  # m of cost
# What needs this many metres is stirred, with its neighbours; by this many; and at this worth for each.
STIR = (0.01, 0.04, 2.0)
UNTOUCHED, UNTURNED = (
    0.001,
    0.02,
)  # the metres and radians by which an object may be predicted to move at rest
CONFIRMATIONS = 6  # searches, before the arm is taken to have no way
WARM_STARTS = 3  # for each object


class WarmStart(NamedTuple):
    """Good moves for each object. A push leaves most objects alone, and so leaves their moves good."""

    goals: np.ndarray = np.zeros((0, 2))  # of each move's object, because slots have no lasting order
    moves: np.ndarray = np.zeros((0, 1, 4))


@dataclass(frozen=True)
class Problem:
    sampler: PushSampler
    dynamics: Dynamics
    cost: Cost
    now: float  # the cost with no push
    unmet: np.ndarray  # (K,): which objects are not at their goals
    warm_start: WarmStart
    efforts: tuple[Effort, ...] = EFFORTS
    stalled: bool = False  # the best push is likely to be one that changes nothing


class Choice(NamedTuple):
    push: np.ndarray
    poses: np.ndarray  # predicted, after the push
    aimed: int | None = None  # the object that it is meant for
    warm_start: WarmStart = WarmStart()

    def moves_anything(self, before: np.ndarray) -> bool:
        return bool((np.abs(self.poses - before) > (UNTOUCHED, UNTOUCHED, UNTURNED)).any())


def choose(problem: Problem, rng: np.random.Generator, deadline: float = np.inf) -> Choice | None:
    """None if every stroke is vetoed. Finished objects are aimed at only by the deeper searches."""
    unmet, goals = problem.unmet, problem.sampler.assignment.poses[:, :2]
    if not unmet.any():
        return None
    best, warm_start = None, WarmStart()
    for depth, effort in enumerate(problem.efforts):
        objects = np.flatnonzero(unmet)
        if depth or problem.efforts is not EFFORTS:
            objects = np.concatenate(
                [
                    objects.repeat(len(unmet) // len(objects) * 2),
                    np.flatnonzero(~unmet & ~problem.sampler.hidden),
                ]
            )
            moves = draw_moves(objects, effort.proposals, effort.horizon, rng, problem.efforts is not EFFORTS)
        else:
            needs = problem.sampler.needs(problem.sampler.scene.poses)
            moves = draw_likely_moves(objects, needs, problem.sampler.turns, effort.proposals, rng)
            moves = np.concatenate([moves, _recalled(problem.warm_start, goals, unmet)])
        tried = search(moves, problem.sampler, problem.dynamics, problem.cost, effort, rng, deadline)
        if not depth:
            warm_start = _warm_start(tried, goals)
        if best:  # a finished object is touched only for a real gain
            worthy = unmet[tried.moves[:, 0, 0].astype(int)] | (problem.now - tried.scores >= ENOUGH_GAIN)
            tried = Tried(*(column[worthy] for column in tried))
        if len(tried.scores) and (best is None or tried.scores[0] < best.scores[0]):
            best = tried
        enough = min(problem.now - ENOUGH_GAIN, effort.leaves * problem.now)
        if best and (best.scores[0] <= enough or time.perf_counter() >= deadline):
            break
    if best is None:
        return None
    if problem.stalled and problem.now - best.scores[0] < ENOUGH_GAIN and time.perf_counter() < deadline:
        best = _way_out(problem, rng, deadline) or best
    return Choice(best.pushes[0], best.poses[0], int(best.moves[0, 0, 0]), warm_start)


def _way_out(problem: Problem, rng: np.random.Generator, deadline: float) -> Tried | None:
    """In a local minimum the best push is one that changes nothing. Pay for stirring what is unfinished."""
    scene, (least, enough, worth) = problem.sampler.scene, STIR
    stuck = problem.unmet & (problem.sampler.needs(scene.poses) > least)
    places = as_complex(scene.poses)
    near = (np.abs(places[stuck, None] - places) < scene.radii[stuck, None] + scene.radii + least).any(0)
    if not (near := near & ~problem.sampler.hidden).any():
        return None

    def cost(poses: np.ndarray) -> np.ndarray:
        return problem.cost(poses) - worth * np.minimum(
            np.abs(as_complex(poses) - places)[:, near].sum(1), enough
        )

    moves = draw_moves(np.flatnonzero(near), WIDE_EFFORTS[1].proposals, 1, rng, sweeping=True)
    tried = search(moves, problem.sampler, problem.dynamics, cost, WIDE_EFFORTS[1], rng, deadline)
    return tried if len(tried.scores) else None


def confirmed(problem: Problem, search: Callable[[], Choice | None], reach: Reach | None) -> Choice | None:
    """The best push that passes the arm's exact check. One that fails it is vetoed in the next search."""
    for _ in range(CONFIRMATIONS):
        if (choice := search()) is None:
            break
        longer = lengthened(choice, problem)
        for one in (longer,) if np.array_equal(longer.push, choice.push) else (longer, choice):
            if reach is None or reach.confirms(one.push):
                return one
    return None


def lengthened(choice: Choice, problem: Problem) -> Choice:
    """With a run-up that moves nothing. The search does without one, so that it can work in a crowd."""
    sampler = problem.sampler
    if choice.aimed is None or not len(pushes := sampler.run_ups(choice.push)):
        return choice
    before, after = (poses[None].repeat(len(pushes), 0) for poses in (sampler.scene.poses, choice.poses))
    run_ups = np.hstack([pushes[:, :2], np.tile(choice.push[:2], (len(pushes), 1))])
    allowed = np.abs(problem.dynamics(before, run_ups)[0] - before)[..., :2].max((1, 2)) < UNTOUCHED
    aimed, errors = np.full(len(pushes), choice.aimed), np.zeros(before.shape[:2], np.float32)
    allowed &= sampler.allowed_outcome(before, pushes, after, aimed, errors)
    return choice._replace(push=pushes[allowed.argmax()]) if allowed.any() else choice


def _warm_start(tried: Tried, goals: np.ndarray) -> WarmStart:
    objects = tried.moves[:, 0, 0].astype(int)
    place = (objects[:, None] == np.arange(len(goals))).cumsum(0)[np.arange(len(objects)), objects]
    return WarmStart(goals[objects[place <= WARM_STARTS]], tried.moves[place <= WARM_STARTS])


def _recalled(warm_start: WarmStart, goals: np.ndarray, unmet: np.ndarray) -> np.ndarray:
    objects, moves = (
        np.linalg.norm(warm_start.goals[:, None] - goals, axis=2).argmin(1),
        warm_start.moves.copy(),
    )
    moves[:, 0, 0] = objects
    return moves[unmet[objects]]
