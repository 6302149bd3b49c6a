"""Planners to compare with. They share slotpush's perception, vetoes and test for `reached`.

slotpush evaluate --task pose --planner benchmarks.baselines:scripted
"""

from dataclasses import replace

import numpy as np

from slotpush.core.encoding.slot_layout import SIZE
from slotpush.core.geometry import distance_to_segment, place, rotate, wrap_angle
from slotpush.planner import Planner
from slotpush.planner.assignment import Assignment
from slotpush.planner.history import History
from slotpush.planner.perception.scene import Scene
from slotpush.planner.search.choice import Choice, Problem, choose
from slotpush.planner.search.costs import TURN_LEVER, remaining
from slotpush.planner.search.dynamics import Dynamics
from slotpush.planner.search.parameters import draw_moves
from slotpush.planner.search.sampler import PushSampler
from slotpush.sim.env import TabletopEnv
from slotpush.sim.table import Table


class _Tireless(Planner):
    """It never gives up before the budget, since progress is measured by a cost that it does not pursue."""

    def _assign(self, scene: Scene, executed: bool, history: History) -> tuple[Scene, Assignment]:
        history.fruitless = 0
        return super()._assign(scene, executed, history)


class RandomPusher(_Tireless):
    """Any safe stroke at any object."""

    def _choose(self, problem: Problem, rng: np.random.Generator, deadline: float) -> Choice | None:
        sampler = problem.sampler
        poses = np.tile(sampler.scene.poses, (64, 1, 1))
        moves = draw_moves(np.arange(len(sampler.scene)), len(poses), 1, rng)[:, 0]
        moves[:, 1] = rng.uniform(-np.pi, np.pi, len(poses))
        pushes = sampler.propose(poses, moves)
        pushes = pushes[sampler.allowed(poses, pushes)]
        return Choice(pushes[0], poses[0]) if len(pushes) else None


class ScriptedPusher(_Tireless):
    """The textbook rule, with no learning.

    It takes an object whose way is clear and pushes it towards its goal, on a face that the pusher will
    not slide off. The stroke passes beside the centroid by the lever that gives the turn still needed.
    """

    FRICTION_CONE = 0.5  # rad
    MAX_TURN = 0.6  # rad in one stroke, beyond which the rule stops holding
    GAP = 0.005  # m between bounding circles

    def _choose(self, problem: Problem, rng: np.random.Generator, deadline: float) -> Choice | None:
        sampler, unmet = problem.sampler, problem.unmet
        scene, assignment = sampler.scene, sampler.assignment
        centres, need = scene.poses[:, :2], remaining(assignment, scene.poses)
        room = scene.radii[:, None] + scene.radii + self.GAP
        np.fill_diagonal(room, 0)
        in_way = (distance_to_segment(centres, centres[:, None], assignment.poses[:, None, :2]) < room).any(1)
        occupied = (
            np.linalg.norm(assignment.poses[:, None, :2] - centres, axis=2) < room - 2 * self.GAP
        ).any(1)
        order = [k for k in np.lexsort([need, in_way, occupied]) if unmet[k]]
        for k in order:
            if (push := self._stroke(sampler, k, self._waypoint(sampler, k, room[k]), rng)) is not None:
                return Choice(push, scene.poses)
        return RandomPusher._choose(self, problem, rng, deadline)

    def _waypoint(self, sampler: PushSampler, k: int, room: np.ndarray) -> np.ndarray:
        """The goal if the way is clear; else the spot in plain view from which it is nearest."""
        centres, goal = sampler.scene.poses[:, :2], sampler.assignment.poses[k]
        room = np.minimum(room, np.linalg.norm(centres - centres[k], axis=1) - 0.001)
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        ring = np.concatenate([rotate(np.array([step, 0.0]), angles) for step in (0.05, 0.1, 0.15)])
        spots = np.vstack([goal[:2], centres[k] + ring])
        free = (distance_to_segment(centres, centres[k], spots[:, None]) >= room).all(1)
        free &= sampler.setup.workspace.clearance(spots) > sampler.scene.radii[k] + 0.03
        if free[0] or not free.any() or np.linalg.norm(goal[:2] - centres[k]) < 0.03:
            return goal
        barred = (distance_to_segment(centres, spots[:, None], goal[:2]) < room).any(1)
        length = np.linalg.norm(spots - goal[:2], axis=1) + np.linalg.norm(spots - centres[k], axis=1)
        length += 0.1 * barred + 0.5 * np.linalg.norm(spots - goal[:2], axis=1)
        return np.array([*spots[np.where(free, length, np.inf).argmin()], goal[2]])

    def _stroke(
        self, sampler: PushSampler, k: int, target: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray | None:
        scene, assignment = sampler.scene, sampler.assignment
        goals = assignment.poses.copy()
        goals[k] = target
        sampler = replace(sampler, assignment=replace(assignment, poses=goals))
        headings, sides = np.meshgrid(np.pi * np.linspace(-1, 1, 31) ** 3, np.linspace(-0.85, 0.85, 15))
        moves = np.column_stack([0 * sides.ravel() + k, headings.ravel(), sides.ravel(), 0 * sides.ravel()])
        moves[:, 1:3] += rng.normal(0, 0.02, (len(moves), 2))  # so that a stroke that failed is not repeated
        poses = np.tile(scene.poses, (len(moves), 1, 1))
        pushes = sampler.propose(poses, moves)
        start, along = pushes[:, :2], pushes[:, 2:] - pushes[:, :2]
        along /= np.linalg.norm(along, axis=1, keepdims=True)

        # Where the pusher first touches, and the normal there.
        radius, heading = sampler.setup.pusher.radius, np.arctan2(along[:, 1], along[:, 0])
        local = rotate(place(scene.outlines[k], scene.poses[k]) - start[:, None], -heading[:, None])
        chord = radius**2 - local[..., 1] ** 2
        free = np.where((chord > 0) & (local[..., 0] > 0), local[..., 0] - np.sqrt(np.abs(chord)), 1.0)
        touch = local[np.arange(len(moves)), free.argmin(1)]
        slant = np.abs(np.arcsin(np.clip(touch[:, 1] / radius, -1, 1)))
        x, y = (touch - rotate(scene.poses[k, :2] - start, -heading)).T

        # A sticking contact at (x, y) from the centroid, for each metre of travel.
        gyration = scene.slots[k, SIZE] ** 2
        rates = np.stack([gyration + x * x, x * y, -y], 1) / (gyration + x * x + y * y)[:, None]
        turn = wrap_angle(target[2] - scene.poses[k, 2], assignment.symmetry[k])
        lever = TURN_LEVER * np.isfinite(assignment.tolerances[k, 1])
        wanted = np.column_stack([rotate(target[:2] - scene.poses[k, :2], -heading), 0 * x + lever * turn])
        weighted = rates * (1, 1, lever)
        travel = (weighted * wanted).sum(1) / (weighted**2).sum(1)
        longest = np.minimum(self.MAX_TURN / (np.abs(rates[:, 2]) + 1e-6), 0.12)
        travel = np.clip(travel, 0.002, longest)
        left = np.linalg.norm(wanted - travel[:, None] * weighted, axis=1)
        left += travel * 2 * np.maximum(slant - self.FRICTION_CONE, 0)
        pushes[:, 2:] = start + (np.minimum(free.min(1), 0.05) + travel)[:, None] * along
        usable = sampler.allowed(poses, pushes) & (free.min(1) < 0.05)
        return pushes[np.where(usable, left, np.inf).argmin()] if usable.any() else None


def simulated(table: Table, truth: np.ndarray, scene: Scene) -> Dynamics:
    """The simulator as the dynamics of a scene's slots. `table` holds the objects, whose poses are `truth`.

    Each object moves with the slot that is nearest it, and each slot with the object that is nearest it.
    """
    apart = np.linalg.norm(truth[:, None, :2] - scene.poses[:, :2], axis=2)

    def dynamics(poses: np.ndarray, pushes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        after = poses.copy()
        for row, push in enumerate(pushes):
            table.physics.set_poses(before := truth + (poses[row] - scene.poses)[apart.argmin(1)])
            table.robot.stroke(push)
            change = table.physics.poses() - before
            change[:, 2] = wrap_angle(change[:, 2])
            after[row] += change[apart.argmin(0)] * (np.abs(change[apart.argmin(0)]) > 1e-6)
        return after, np.zeros(poses.shape[:2])

    return dynamics


class SimulatorSearch(Planner):
    """slotpush's search, with the simulator and the true state in place of the learned transition."""

    env: TabletopEnv
    copy: Table

    def _choose(self, problem: Problem, rng: np.random.Generator, deadline: float) -> Choice | None:
        physics = self.env.table.physics
        self.copy.reset(physics.parts, physics.poses())
        dynamics = simulated(self.copy, physics.poses(), problem.sampler.scene)
        return choose(replace(problem, dynamics=dynamics), rng, deadline)


random = RandomPusher.load
scripted = ScriptedPusher.load


def simulator(env: TabletopEnv, seed: int, bundle: str | None, setup: str | None) -> Planner:
    planner = SimulatorSearch.load(bundle, seed=seed, setup=setup)
    planner.env, planner.copy = env, Table(env.setup)
    return planner
