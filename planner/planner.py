"""The model-predictive loop: look, match, search, and say when to stop."""

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from slotpush.core.errors import SlotpushError, require, require_choice
from slotpush.core.geometry import Push
from slotpush.core.setup import KeepOut, Setup
from slotpush.planner import safety
from slotpush.planner.assignment import Assignment, bind_goal
from slotpush.planner.goal import ANGLE_TOLERANCE, POSITION_TOLERANCE, Goal, Target, read_goal
from slotpush.planner.history import History
from slotpush.planner.model import SHIPPED_BUNDLE, Model
from slotpush.planner.perception.merge_split import join_parts
from slotpush.planner.perception.perceiver import Perceiver, describe
from slotpush.planner.perception.scene import Scene, SeenObject
from slotpush.planner.plan import Code, Plan, Refusal
from slotpush.planner.search import costs
from slotpush.planner.search.choice import Choice, Problem, choose
from slotpush.planner.search.dynamics import learned_dynamics
from slotpush.planner.search.sampler import PushSampler


class Planner:
    """Make one with `Planner.load`. It serves many episodes, one goal at a time."""

    def __init__(
        self, model: Model, seed: int = 0, time_limit: float | None = None, library: Path | None = None
    ) -> None:
        require(seed >= 0, f"The seed must be zero or more, not {seed}.")
        require(
            time_limit is None or time_limit > 0, f"time_limit must be above zero seconds, not {time_limit}."
        )
        self.model, self._setup, self._seed, self._time_limit = model, model.setup, seed, time_limit
        self._perceiver = Perceiver(model, library)
        self._history: History | None = None
        self._warn_outside("pusher_radius", [self._setup.pusher.radius])

    @classmethod
    def load(
        cls,
        bundle: Path | str | None = None,
        *,
        seed: int = 0,
        setup: Path | str | Setup | None = None,
        library: Path | str | None = None,
        time_limit: float | None = None,
        providers: Sequence[str] | None = None,
        threads: int = 1,
    ) -> "Planner":
        """Open a bundle; the shipped one by default. `time_limit` is in seconds for each decision."""
        model = Model(
            SHIPPED_BUNDLE if bundle is None else Path(bundle), Setup.load(setup), providers, threads
        )
        return cls(model, seed, time_limit, None if library is None else Path(library))

    def observe(self, image: np.ndarray) -> list[SeenObject]:
        """The objects in an image. An arm or a hand is not among them, nor is what it half hides."""
        with _as_error("The image"):
            scene = self._perceiver.study(self._setup.top_down(image), overhanging=True)
        identities = self._perceiver.identifier(scene)
        return describe(self._perceiver.without_parallax(scene, [n.height for n in identities]), identities)

    def goal_from_image(
        self,
        image: np.ndarray,
        position_tolerance: float = POSITION_TOLERANCE,
        angle_tolerance: float | None = ANGLE_TOLERANCE,
        *,
        keep_out: Iterable[KeepOut] = (),
    ) -> Goal:
        """Every object as the image shows it. With `angle_tolerance=None`, only positions count."""
        with _as_error("The goal image"):
            scene = self._look(self._setup.top_down(image, "The goal image"), unchecked=True)
        return Goal(scene, (), "fixed", tuple(keep_out), position_tolerance, angle_tolerance)

    def goal_from_targets(
        self, targets: Iterable[Target], others: str = "free", *, keep_out: Iterable[KeepOut] = ()
    ) -> Goal:
        """Some objects to given poses. `others` are "free" to move, or "fixed" where first seen."""
        return self._with_known_names(Goal(None, tuple(targets), others, tuple(keep_out)))

    def goal_from_file(self, path: Path | str) -> Goal:
        return self._with_known_names(read_goal(Path(path), self._setup))

    def plan(self, image: np.ndarray, goal: Goal, executed: bool = True, *, age: float | None = None) -> Plan:
        """The next push, or why there is none.

        `executed=False` says that the last push was not made. `age` is how many seconds old the frame is.
        """
        deadline = time.perf_counter() + (self._time_limit or np.inf)
        require(isinstance(goal, Goal), "The goal must come from one of the planner's goal_from_... methods.")
        if self._history is None or self._history.goal is not goal:
            self._history = History(goal, np.random.default_rng(self._seed))
        top_down = self._setup.top_down(image)
        try:
            safety.check_age(age, self._setup)
            scene, assignment = self._match(top_down, self._history)
            plan = self._decide(scene, assignment, self._history, executed, deadline)
            return replace(
                plan, objects=tuple(describe(scene, self._perceiver.identifier(scene))), _scene=scene
            )
        except Refusal as refusal:
            return Plan(refusal.code, str(refusal))

    def _look(self, image: np.ndarray, unchecked: bool) -> Scene:
        """`unchecked` says that no other image tells which objects to expect."""
        safety.check_exposure(image)
        scene = self._perceiver.study(image) if unchecked else self._perceiver.see(image)
        safety.check_scene(scene)
        return scene

    def _recognise(
        self, image: np.ndarray, scene: Scene, looks: Scene, first: bool
    ) -> tuple[Scene, np.ndarray]:
        """The first reading of the image that shows the objects in `looks`, and each one's row there."""
        refusals = []
        for reading in chain([scene], self._perceiver.second_looks(image, scene, looks)):
            try:
                safety.check_scene(reading)
                found = self._perceiver.as_known(reading, looks)
                return found, safety.check_objects(found, looks, first)
            except Refusal as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _match(self, image: np.ndarray, history: History) -> tuple[Scene, Assignment]:
        """The image as the goal's objects, and where each must go."""
        perception, first = self._perceiver, history.goal_slots is None
        scene = self._look(image, unchecked=first and history.goal.scene is None)
        if history.goal_slots is not None:
            looks = history.goal_slots.looks
        else:
            looks = join_parts(self.model, history.goal.scene, scene) if history.goal.scene else scene
            looks = looks.without_doubtful(len(scene))
        scene, rows = self._recognise(image, scene, looks, first)
        if history.goal_slots is None:
            identities = perception.identifier(looks)
            wanted = perception.without_parallax(looks, [identity.height for identity in identities])
            history.goal_slots = bind_goal(
                history.goal, wanted, scene if history.goal.scene else wanted, identities
            )
            self._warn_outside("object_size", 2 * scene.radii)
        scene = perception.without_parallax(scene, history.goal_slots.heights[rows])
        return scene, history.goal_slots.match(scene)

    def _decide(
        self, scene: Scene, assignment: Assignment, history: History, executed: bool, deadline: float
    ) -> Plan:
        errors, unmet = assignment.errors(scene.poses), ~assignment.met(scene.poses)
        if not unmet.any():
            history.finish()
            return Plan(Code.REACHED, "Every object is within tolerance of its goal.", errors=errors)
        left = f"{unmet.sum()} of {len(scene)} objects are not at their goals"
        regions, workspace = (*self._setup.keep_out, *history.goal.keep_out), self._setup.workspace
        room = np.min(
            [
                workspace.clearance(assignment.poses),
                *(region.distance(assignment.poses) for region in regions),
            ],
            axis=0,
        )
        if (barred := unmet & (room < 0)).any():
            x, y, _ = assignment.poses[barred.argmax()]
            reason = f"The goal at ({x:.3f}, {y:.3f}) lies outside the workspace or in a keep-out region."
            return Plan(Code.UNREACHABLE_GOAL, reason, errors=errors)

        cost = costs.total(
            [
                costs.distance_to_goal(assignment),
                costs.obstruction(assignment, scene.radii),
                costs.near_edge(assignment, scene.radii, workspace),
                *([costs.around_regions(assignment, scene.radii, regions, workspace)] if regions else []),
            ]
        )
        now = float(cost(scene.poses[None])[0])
        history.record(scene, now, executed)
        if count := history.wasted():
            return Plan(
                Code.NO_PROGRESS, f"The last {count} pushes made no progress, and {left}.", errors=errors
            )

        longest = self.model.ranges["stroke_length"][1]
        sampler = PushSampler(scene, assignment, self._setup, regions, longest, history.failed_starts)
        choice = self._choose(Problem(sampler, cost, now, unmet, history.warm_start), history.rng, deadline)
        if choice is None:
            return Plan(
                Code.NO_SAFE_PUSH, f"The pusher has no room for any stroke, and {left}.", errors=errors
            )
        safety.check_push(choice.push, self._setup, regions)
        push = Push(*choice.push.tolist())
        history.last, history.warm_start = (push, scene), choice.warm_start
        return Plan(Code.PUSH, f"{left}.", push, errors, choice.poses)

    def _choose(self, problem: Problem, rng: np.random.Generator, deadline: float) -> Choice | None:
        return choose(problem, learned_dynamics(self.model, problem.sampler.scene), rng, deadline)

    def _with_known_names(self, goal: Goal) -> Goal:
        for target in goal.targets:
            if isinstance(target.object, str):
                require_choice("object", target.object, self._perceiver.identifier.names)
        return goal

    def _warn_outside(self, key: str, values: Iterable[float]) -> None:
        low, high = self.model.ranges[key]
        # A bounding circle about the centroid may exceed an object's width by a quarter.
        if stray := [value for value in values if not 0.8 * low <= value <= 1.25 * high]:
            warnings.warn(
                f"The {key.replace('_', ' ')} of {stray[0]:.3f} m is outside the trained range, "
                f"{low} to {high} m. Predictions may be poor.",
                stacklevel=3,
            )


@contextmanager
def _as_error(name: str) -> Iterator[None]:
    """Outside `plan`, there is no plan to carry a refusal."""
    try:
        yield
    except Refusal as refusal:
        raise SlotpushError(f"{name} cannot be used. {refusal}") from refusal
