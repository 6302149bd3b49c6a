"""The cross-entropy method over short sequences of pushes."""

import time
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from slotpush.planner.goals.cost import Cost
from slotpush.planner.plan import Code, Refusal
from slotpush.planner.search.dynamics import Dynamics
from slotpush.planner.search.parameters import MOVE_SPREAD
from slotpush.planner.search.sampler import PushSampler

RISK_WEIGHT = 0.5  # of the model's expected error; without it the search seeks out the model's mistakes
PUSH_PRICE = 0.002  # m for each push after the first, so that of two equal plans the shorter wins
NARROWING = 0.55  # of the spread, in each round


@dataclass(frozen=True)
class Effort:
    horizon: int
    proposals: int  # in the first round
    samples: int  # in each further round
    rounds: int
    elites: int
    spread: float = 1.0  # of `MOVE_SPREAD`, in the first of those rounds
    rollouts: int | None = None  # the most proposals that are tried, of those that pass the vetoes
    stops: int = 1  # each proposal of one push is scored at the end of so many equal parts of its stroke
    rough: float = np.inf  # m; a best push that moves its object further is too unsure to be worth refining
    leaves: float = 1.0  # the share of the cost that its best may leave, if no greater effort is to follow


class Tried(NamedTuple):
    """One row for each sequence."""

    scores: np.ndarray
    moves: np.ndarray
    pushes: np.ndarray  # the first of the sequence
    poses: np.ndarray  # predicted, after it


def search(
    moves: np.ndarray,
    sampler: PushSampler,
    dynamics: Dynamics,
    cost: Cost,
    effort: Effort,
    rng: np.random.Generator,
    deadline: float = np.inf,
) -> Tried:
    """Improve on the proposed `moves`. Return all sequences that passed the vetoes, the best first.

    Good pushes come in several kinds at once, so each round samples from a mixture with one Gaussian on
    each elite, where a single Gaussian would average them. At the deadline it returns what it has.
    """
    tried = _ranked(_roll_out(moves, sampler, dynamics, cost, effort.rollouts, effort.stops))
    for round_ in range(effort.rounds):
        elites = tried.moves[: effort.elites]
        if not len(elites) or time.perf_counter() >= deadline:
            break
        aimed, before = int(elites[0, 0, 0]), sampler.scene.poses
        if np.hypot(*(tried.poses[0] - before)[aimed, :2]) > effort.rough:
            break
        # Squaring the draw gives the best elites the most samples.
        parents = elites[(rng.random(effort.samples) ** 2 * len(elites)).astype(int)]
        moves = rng.normal(parents, MOVE_SPREAD * effort.spread * NARROWING**round_)
        tried = _ranked(tried, _roll_out(moves, sampler, dynamics, cost))
    return tried


def _ranked(*batches: Tried) -> Tried:
    tried = Tried(*map(np.concatenate, zip(*batches, strict=True)))
    # Of strokes that end alike, the shortest comes first.
    order = tried.scores.argsort(kind="stable")[: np.isfinite(tried.scores).sum()]
    return Tried(*(column[order] for column in tried))


def _roll_out(
    moves: np.ndarray,
    sampler: PushSampler,
    dynamics: Dynamics,
    cost: Cost,
    most: int | None = None,
    stops: int = 1,
) -> Tried:
    """Score each sequence by its best prefix. A vetoed push ends its sequence."""
    poses, rows = sampler.scene.poses[None].repeat(len(moves), 0), np.arange(len(moves))
    for step in range(moves.shape[1]):
        pushes = sampler.propose(poses, moves[rows, step])
        allowed = np.flatnonzero(sampler.allowed(poses, pushes))[:most]
        rows, poses, pushes = rows[allowed], poses[allowed], pushes[allowed]
        pushes, after, error = _in_parts(dynamics, poses, pushes, stops)
        if step == 0:
            moves, poses = np.tile(moves[rows], (stops, 1, 1)), np.tile(poses, (stops, 1, 1))
            if stops > 1:
                moves[:, 0, 3] = sampler.travels(moves[:, 0, 0].astype(int), pushes)
            tried = Tried(np.full(len(moves), np.inf), moves, pushes, after)
            rows, risk = np.arange(len(moves)), np.zeros(len(moves))
        risk[rows] += RISK_WEIGHT * np.linalg.norm(error, axis=1)
        allowed = sampler.allowed_outcome(poses, pushes, after, moves[rows, step, 0].astype(int), error)
        rows, poses = rows[allowed], after[allowed]
        tried.scores[rows] = np.minimum(tried.scores[rows], cost(poses) + risk[rows] + PUSH_PRICE * step)
    return tried


def _in_parts(
    dynamics: Dynamics, poses: np.ndarray, pushes: np.ndarray, parts: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The strokes that stop after each part, with their poses and errors: (parts x C, ...) each.

    A slow stroke passes through the outcomes of all shorter ones, so one rollout tries several lengths.
    """
    starts, error, stopped = pushes[:, :2], np.zeros(poses.shape[:2], np.float32), []
    for here, end in pairwise(np.linspace(starts, pushes[:, 2:], parts + 1)):
        poses, more = dynamics(poses, np.hstack([here, end]))
        stopped.append((np.hstack([starts, end]), poses, error := error + more))
    pushes, poses, error = map(np.concatenate, zip(*stopped, strict=True))
    if not np.isfinite(poses.sum() + error.sum()):
        raise Refusal(Code.NON_FINITE, "The transition gave numbers that are not finite.")
    return pushes, poses, error
