"""The cross-entropy method over short sequences of pushes."""

import time
from dataclasses import dataclass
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
    tried = _ranked(_roll_out(moves, sampler, dynamics, cost, effort.rollouts))
    for round_ in range(effort.rounds):
        elites = tried.moves[: effort.elites]
        if not len(elites) or time.perf_counter() >= deadline:
            break
        # Squaring the draw gives the best elites the most samples.
        parents = elites[(rng.random(effort.samples) ** 2 * len(elites)).astype(int)]
        moves = rng.normal(parents, MOVE_SPREAD * effort.spread * NARROWING**round_)
        tried = _ranked(tried, _roll_out(moves, sampler, dynamics, cost))
    return tried


def _ranked(*batches: Tried) -> Tried:
    tried = Tried(*map(np.concatenate, zip(*batches, strict=True)))
    order = tried.scores.argsort()[: np.isfinite(tried.scores).sum()]
    return Tried(*(column[order] for column in tried))


def _roll_out(
    moves: np.ndarray, sampler: PushSampler, dynamics: Dynamics, cost: Cost, most: int | None = None
) -> Tried:
    """Score each sequence by its best prefix. A vetoed push ends its sequence."""
    poses = sampler.scene.poses[None].repeat(len(moves), 0)
    tried = Tried(np.full(len(moves), np.inf), moves, np.zeros((len(moves), 4)), poses.copy())
    rows, risk = np.arange(len(moves)), np.zeros(len(moves))
    for step in range(moves.shape[1]):
        pushes = sampler.propose(poses, moves[rows, step])
        allowed = np.flatnonzero(sampler.allowed(poses, pushes))[:most]
        rows, poses, pushes = rows[allowed], poses[allowed], pushes[allowed]
        after, error = dynamics(poses, pushes)
        if not np.isfinite(after.sum() + error.sum()):
            raise Refusal(Code.NON_FINITE, "The transition gave numbers that are not finite.")
        if step == 0:
            tried.pushes[rows], tried.poses[rows] = pushes, after
        risk[rows] += RISK_WEIGHT * np.linalg.norm(error, axis=1)
        allowed = sampler.allowed_outcome(poses, pushes, after, moves[rows, step, 0].astype(int), error)
        rows, poses = rows[allowed], after[allowed]
        tried.scores[rows] = np.minimum(tried.scores[rows], cost(poses) + risk[rows] + PUSH_PRICE * step)
    return tried
