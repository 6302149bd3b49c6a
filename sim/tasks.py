"""The tasks: how their scenes are laid, and when they are solved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from slotpush.core.errors import SlotpushError
from slotpush.core.geometry import pose_errors
from slotpush.core.setup import Setup
from slotpush.sim import jobs, kits
from slotpush.sim.grasping import Gripper
from slotpush.sim.objects.part import Part

# Between bounding circles, in metres. They leave the pusher room on every side of a goal.
EDGE_MARGIN = 0.04
START_GAP = 0.01
GOAL_GAP = 0.03
MIN_TRAVEL = 0.10
WEIGHT_REACH = (0.3, 0.7)  # of the way from an object's centroid to its edge
OCCUPIED_WITHIN = 0.015  # an object this near another's goal stands on it
TURN_LEVER = 0.035  # m that one radian counts for in the dense reward
_LAYOUTS = 300
_SPOTS = 200


@dataclass(frozen=True)
class Task:
    objects: int
    movers: int | None  # None: all of them
    position_tolerance: float
    angle_tolerance: float | None
    pushes: int
    occupied_goals: int = 0
    far: int | None = None  # how many movers must start MIN_TRAVEL from their goals; None: all
    weight: float = 0.0  # that each object hides, in its own masses
    kit: Callable[[int, Setup, np.random.Generator], kits.Kit] | None = None  # in place of a split's objects
    gripper: Gripper | None = None  # the goal is then to make room for it round the first object
    fewest: int | None = None  # objects; each scene then has from this many to `objects`
    gathers: bool = False  # the goal is then to have every object in the square round their goal poses
    equip: Callable[[Setup], Setup] | None = None  # adds what the task needs to a setup that lacks it

    def solved(self, poses: np.ndarray, goals: np.ndarray, symmetry: np.ndarray) -> bool:
        distance, angle = pose_errors(poses, goals, symmetry)
        turned = self.angle_tolerance is None or (angle <= self.angle_tolerance).all()
        return bool(turned and (distance <= self.position_tolerance).all())

    def shortfall(self, poses: np.ndarray, goals: np.ndarray, symmetry: np.ndarray) -> float:
        """The metres of pushing that an object still needs, on average."""
        distance, angle = pose_errors(poses, goals, symmetry)
        return float(np.mean(distance + TURN_LEVER * angle * (self.angle_tolerance is not None)))

    def assign_twins(self, parts: Sequence[Part], poses: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """`goals`, reordered among identical twins: most are met, and then the total error is least."""
        distance, angle = pose_errors(poses[:, None], goals[None], [[part.symmetry] for part in parts])
        error = distance / self.position_tolerance + angle / (self.angle_tolerance or np.inf)
        error += 1e3 * ((distance > self.position_tolerance) | (angle > (self.angle_tolerance or np.inf)))
        twins = [[a is b or a.is_twin(b) for b in parts] for a in parts]
        return goals[linear_sum_assignment(np.where(twins, error, np.inf))[1]]


TASKS = {
    "place": Task(5, 1, 0.020, None, 10),
    "rearrange": Task(5, 3, 0.020, None, 30),
    "pose": Task(5, None, 0.010, np.radians(10), 60),
    "clutter": Task(8, None, 0.015, np.radians(15), 120, occupied_goals=2),
    "loaded": Task(5, None, 0.010, np.radians(10), 60, weight=2),
    "precise": Task(3, None, 0.002, np.radians(2), 60),
    "pack": Task(5, None, 0.004, np.radians(5), 100, kit=kits.tiles),
    "sort": Task(24, None, 0.040, None, 120, far=8, kit=kits.twins),
    "free": Task(11, None, 0.0, None, 8, gripper=Gripper(0.07, (0.022, 0.015)), fewest=6),
    "gather": Task(30, None, 0.0, None, 40, far=0, kit=jobs.pieces, gathers=True, equip=jobs.with_blade),
    "fence": Task(3, None, 0.003, np.radians(3), 40, kit=jobs.boxes, equip=jobs.with_wall),
}


def lay_scene(
    task: Task, parts: Sequence[Part], setup: Setup, rng: np.random.Generator, given: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Start poses and goal poses, (K, 3) each. The goals are drawn too, unless they are `given`."""
    for _ in range(_LAYOUTS):
        goals = _lay_goals(parts, setup, rng) if given is None else given
        starts = None if goals is None else _lay_starts(task, parts, goals, setup, rng)
        if goals is not None and starts is not None:
            return starts, goals
    table = setup.workspace
    raise SlotpushError(
        f"These {len(parts)} objects do not fit a workspace of {table.width} x {table.height} m with room "
        "to push them. Use fewer or smaller objects, or a larger workspace."
    )


def _lay_goals(parts: Sequence[Part], setup: Setup, rng: np.random.Generator) -> np.ndarray | None:
    goals = np.full((len(parts), 3), np.nan)
    for index in range(len(parts)):
        spots = rng.uniform(-setup.workspace.half, setup.workspace.half, (_SPOTS, 2))
        if not _put(index, spots, parts, goals, GOAL_GAP, setup, rng):
            return None
    return goals


def _lay_starts(
    task: Task, parts: Sequence[Part], goals: np.ndarray, setup: Setup, rng: np.random.Generator
) -> np.ndarray | None:
    """One attempt at start poses for these goals."""
    count = len(parts)
    movers = rng.permutation(count)[: task.movers]
    starts = goals.copy()
    starts[movers] = np.nan
    for turn, index in enumerate(movers):
        spots = rng.uniform(-setup.workspace.half, setup.workspace.half, (_SPOTS, 2))
        if turn < task.occupied_goals and not parts[index].is_twin(parts[movers[turn - 1]]):
            spots = goals[movers[turn - 1], :2] + rng.uniform(-1, 1, (_SPOTS, 2)) * OCCUPIED_WITHIN / 2**0.5
        elif turn < task.occupied_goals and any(not parts[index].is_twin(part) for part in parts):
            return None
        own = goals[[part is parts[index] or part.is_twin(parts[index]) for part in parts], :2]
        if task.far is None or turn < task.far:
            spots = spots[np.linalg.norm(spots[:, None] - own, axis=2).min(1) >= MIN_TRAVEL]
        if not _put(index, spots, parts, starts, START_GAP, setup, rng):
            return None
    return starts


def _put(
    index: int,
    spots: np.ndarray,
    parts: Sequence[Part],
    poses: np.ndarray,
    gap: float,
    setup: Setup,
    rng: np.random.Generator,
) -> bool:
    """Write the first free spot into `poses`, whose rows are NaN for objects not yet laid."""
    radii = np.array([part.radius for part in parts])
    free = setup.workspace.clearance(spots) >= radii[index] + EDGE_MARGIN
    for region in setup.regions:
        free &= region.distance(spots) >= radii[index] + EDGE_MARGIN
    for wall in setup.walls:  # nothing starts in the strip behind one
        free &= ~wall.crossed(spots, np.zeros(2), 0) | (wall.distance(np.zeros(2)) < radii[index])
    free &= ~(np.linalg.norm(spots[:, None] - poses[:, :2], axis=2) < radii + radii[index] + gap).any(1)
    if free.any():
        poses[index] = (*spots[free.argmax()], rng.uniform(-np.pi, np.pi))
    return bool(free.any())
