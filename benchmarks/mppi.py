"""The usual planner: pytorch_mppi on the torch model, with slotpush's own cost and vetoes."""

from dataclasses import dataclass

import numpy as np
import torch
from pytorch_mppi import MPPI
from pytorch_mppi.mppi import SpecificActionSampler

from slotpush.planner.search.cem import RISK_WEIGHT
from slotpush.planner.search.choice import EFFORTS, Problem, _recalled
from slotpush.planner.search.costs import remaining
from slotpush.planner.search.parameters import MOVE_SPREAD, draw_likely_moves
from slotpush.world_model.dynamics import PushDynamics
from slotpush.world_model.push_frame import Action

VETO = 1.0  # m of cost
PRIMED = "moves, with our prior and warm start"
# What an action is, and the mean and the spread of its four numbers.
ACTIONS = {
    # Start x, start y, heading, length.
    "strokes": ((0, 0, 0, 0.08), (0.12, 0.12, 1.5, 0.03)),
    # slotpush's proposals: at any unfinished object, or at the one with the farthest to go.
    "moves": ((0, 0, 0, 0), (1.5, 0.7, 0.4, 0.3)),
    "moves, one object": ((0, 0, 0, 0), (1.5, 0.7, 0.4, 0.3)),
    # The first iteration samples as slotpush's search does. Later ones keep the object, and our own spread.
    PRIMED: ((0, 0, 0, 0), np.maximum(EFFORTS[0].spread * MOVE_SPREAD, 1e-3)),
}


@dataclass(frozen=True)
class Setting:
    actions: str
    samples: int
    iterations: int
    temperature: float


class _FirstIteration(SpecificActionSampler):
    """Gives MPPI the samples of its first iteration, and none after that."""

    def __init__(self, moves: np.ndarray) -> None:
        super().__init__()
        self._moves = torch.from_numpy(moves).float()

    def sample_trajectories(self, state: torch.Tensor, info: object) -> torch.Tensor:
        moves, self._moves = self._moves, self._moves[:0]
        return moves


@torch.inference_mode()
def mppi_push(
    dynamics: PushDynamics | None, setting: Setting, problem: Problem, rng: np.random.Generator
) -> np.ndarray | None:
    """MPPI's mean, or its best sample where that scores better: a mean of good pushes is often a poor one.

    With no `dynamics` in torch, it calls the very function that slotpush's search does.
    """
    sampler, cost, unmet = problem.sampler, problem.cost, problem.unmet
    scene, slots = sampler.scene, torch.from_numpy(sampler.scene.slots)
    objects = np.flatnonzero(unmet)
    if setting.actions == "moves, one object":
        objects = objects[[remaining(sampler.assignment, scene.poses)[objects].argmax()]]
    first = None
    if setting.actions == PRIMED:
        warm = _recalled(problem.warm_start, sampler.assignment.poses[:, :2], unmet)
        drawn = draw_likely_moves(
            objects, sampler.needs(scene.poses), sampler.turns, setting.samples - len(warm), rng
        )
        objects, first = np.arange(len(scene)), _FirstIteration(np.concatenate([drawn, warm]))
    best = [VETO + cost(scene.poses[None])[0], None]

    def outcome(_: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        """The state is the cost after the push, since the horizon is one."""
        u, poses = actions.numpy().astype(float), np.tile(scene.poses, (len(actions), 1, 1))
        if setting.actions == "strokes":
            along = u[:, 3:].clip(0.005, sampler.max_length) * np.column_stack(
                [np.cos(u[:, 2]), np.sin(u[:, 2])]
            )
            pushes = np.hstack([u[:, :2], u[:, :2] + along])
            u[:, 0] = np.linalg.norm(pushes[:, None, 2:] - scene.poses[:, :2], axis=2).argmin(1)
        else:
            u[:, 0] = objects[u[:, 0].round().astype(int) % len(objects)]
            pushes = sampler.propose(poses, u)
        aimed = u[:, 0].astype(int)
        if dynamics is None:
            after, error = problem.dynamics(poses, pushes)
        else:
            radius = torch.full((len(u),), sampler.setup.pusher.radius)
            action = Action.of_rod(torch.from_numpy(pushes).float(), radius)
            motion, errors, _ = dynamics(slots.expand(len(u), -1, -1), action)
            after, error = poses + motion.numpy(), errors.numpy()
        allowed = sampler.allowed(poses, pushes) & sampler.allowed_outcome(poses, pushes, after, aimed, error)
        scores = cost(after) + RISK_WEIGHT * np.linalg.norm(error, axis=1) + VETO * ~allowed
        if scores.min() < best[0] and allowed[scores.argmin()]:
            best[:] = scores.min(), pushes[scores.argmin()]
        return torch.from_numpy(scores).float()[:, None]

    mean, spread = (torch.tensor(values, dtype=torch.float32) for values in ACTIONS[setting.actions])
    controller = MPPI(
        outcome,
        lambda state, _: state[:, 0],
        1,
        spread.square().diag(),
        setting.samples,
        horizon=1,
        lambda_=setting.temperature,
        U_init=mean[None],
        specific_action_sampler=first,
    )
    state = torch.zeros(1)
    for _ in range(setting.iterations):
        action = controller.command(state, shift_nominal_trajectory=False)
    outcome(state, action[None])
    return best[1]
