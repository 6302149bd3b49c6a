"""Score a model, or a baseline that learns nothing, on the paper's benchmark."""

from collections.abc import Callable
from statistics import fmean

import torch
from torch import Tensor

from slotpush.sim.grid.episodes import OUTCOMES
from slotpush.workflows.reproduce.data import Benchmark, Moves, Trial
from slotpush.workflows.reproduce.protocol import HORIZONS
from slotpush.world_model.equivariance import equivariance_error, likelihood
from slotpush.world_model.grid.models import GridModel
from slotpush.world_model.grid.ranking import bound_correctly, nearer, ranking_scores
from slotpush.world_model.grid.slots import Frames

CHUNK = 500  # episodes through the model at once
SPREAD = 0.5  # of the likelihood in the equivariance error, in units of one free move

Scores = dict[str, float | None]
# For each horizon, the predicted and the true state of every episode of a trial.
Dynamics = Callable[[Trial], dict[int, tuple[Tensor, Tensor]]]


def no_motion(trial: Trial) -> dict[int, tuple[Tensor, Tensor]]:
    """The true cells as the state, and the prediction that nothing moves."""
    cells = torch.from_numpy(trial.episodes.cells).flatten(2).float()
    return {k: (cells[:, 0], cells[:, k]) for k in HORIZONS}


def constant(trial: Trial) -> dict[int, tuple[Tensor, Tensor]]:
    """An encoder that gives every frame the same state. Its predictions are all exactly right."""
    state = torch.ones(len(trial.episodes.ids), 1)
    return dict.fromkeys(HORIZONS, (state, state))


BASELINES: dict[str, Dynamics] = {"no-motion": no_motion, "constant": constant}


def rank_scenes(dynamics: Dynamics, benchmark: Benchmark) -> Scores:
    """Rank within each scene, then average. Plain keys are for the tested scenes; gaps need unseen ones."""

    def mean_over(trials: list[Trial]) -> dict[str, float]:
        scenes = [
            {
                f"{name}_{k}": value
                for k, states in dynamics(trial).items()
                for name, value in ranking_scores(*states).items()
            }
            for trial in trials
        ]
        return {key: fmean(scene[key] for scene in scenes) for key in scenes[0]}

    seen = mean_over(benchmark.seen)
    tested = mean_over(benchmark.unseen) if benchmark.unseen else seen
    return {
        **tested,
        **{f"seen_{key}": value for key, value in seen.items()},
        **{f"gap_{key}": seen[key] - tested[key] if benchmark.unseen else None for key in seen},
    }


@torch.no_grad()
def score_model(model: GridModel, benchmark: Benchmark) -> Scores:
    def dynamics(trial: Trial) -> dict[int, tuple[Tensor, Tensor]]:
        predicted = _rollout(model, trial.start, torch.from_numpy(trial.episodes.actions))
        return {k: (predicted[:, k], _state(model, trial.after[k])) for k in HORIZONS}

    # What each probe's move does to the model's own state when nothing is in the way.
    stride = _state(model, benchmark.free.after) - _state(model, benchmark.free.before)
    spread = SPREAD * stride.norm(dim=1).median().clamp(min=1e-9)
    beliefs = (_belief(model, moves, spread) for moves in (benchmark.sampled, benchmark.replaced))
    return {
        **rank_scenes(dynamics, benchmark),
        **_move_scores(model, benchmark, stride),
        "binding": _binding_accuracy(model, benchmark) if model.binds_centroids else None,
        "equivariance_error": equivariance_error(*beliefs),
    }


def _move_scores(model: GridModel, benchmark: Benchmark, stride: Tensor) -> Scores:
    """How often a prediction is nearer the true outcome than the other: staying, or moving by `stride`."""
    stay, predicted = _rollout(model, benchmark.probed, benchmark.free.actions[:, None]).unbind(1)
    outcomes = torch.from_numpy(benchmark.probes.outcomes)
    free, wall, obstacle = (outcomes == OUTCOMES.index(name) for name in ("free", "wall", "object"))
    right = torch.where(free, nearer(predicted, stay + stride, stay), nearer(predicted, stay, stay + stride))
    kinds = {"free": free, "blocked": ~free, "blocked_by_wall": wall, "blocked_by_object": obstacle}
    return {name: right[kind].double().mean().item() if kind.any() else None for name, kind in kinds.items()}


def _binding_accuracy(model: GridModel, benchmark: Benchmark) -> float:
    shares = []
    for trial in benchmark.tested:
        ids, cells = torch.from_numpy(trial.episodes.ids), torch.from_numpy(trial.episodes.cells[:, 0])
        places = cells.flip(2) - (benchmark.world.side - 1) / 2
        right = bound_correctly(model.binding(trial.start), trial.start.position, ids, places)
        shares.append(right.double().mean().item())
    return fmean(shares)


def _belief(model: GridModel, moves: Moves, spread: Tensor) -> Tensor:
    predicted = _rollout(model, moves.before, moves.actions[:, None])[:, 1]
    return likelihood(predicted, _state(model, moves.after), spread)


def _state(model: GridModel, frames: Frames) -> Tensor:
    return _rollout(model, frames, torch.empty(len(frames.present), 0, dtype=torch.long))[:, 0]


def _rollout(model: GridModel, frames: Frames, actions: Tensor) -> Tensor:
    chunks = (slice(start, start + CHUNK) for start in range(0, len(actions), CHUNK))
    return torch.cat([model.rollout(frames[chunk], actions[chunk]) for chunk in chunks])
