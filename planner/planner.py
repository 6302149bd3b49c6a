"""The model-predictive loop: perceive, assign, stop or search, check."""

import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path

import numpy as np

from slotpush.core.errors import SlotpushError, require, require_choice
from slotpush.core.formats.schema import located
from slotpush.core.geometry import Push
from slotpush.core.setup import KeepOut, Setup
from slotpush.planner import safety
from slotpush.planner.assignment import Assignment, bind_goal
from slotpush.planner.drawing import Picture
from slotpush.planner.goal import Goal, GoalPart
from slotpush.planner.goals.arguments import listed
from slotpush.planner.goals.condition import Look, Verdict
from slotpush.planner.goals.file import read_goal
from slotpush.planner.goals.target import ANGLE_TOLERANCE, POSITION_TOLERANCE
from slotpush.planner.history import History, LastPush
from slotpush.planner.memory import Memory
from slotpush.planner.model import Model
from slotpush.planner.perception.identity import Identifier, KeyIdentifier, LibraryIdentifier, describe
from slotpush.planner.perception.perceiver import Perceiver
from slotpush.planner.perception.scene import Scene, SeenObject
from slotpush.planner.perception.tracking import Tracker
from slotpush.planner.perception.views import Frame
from slotpush.planner.plan import Code, Plan, Refusal
from slotpush.planner.search.agenda import UNBLOCK, Agenda, Objective
from slotpush.planner.search.choice import EFFORTS, WIDE_EFFORTS, Choice, Problem, choose, confirmed
from slotpush.planner.search.dynamics import Dynamics, learned_dynamics
from slotpush.planner.search.extensions import CostFactory, DynamicsFactory, own_cost, own_dynamics
from slotpush.planner.search.reach import Reach, Reachable
from slotpush.planner.search.sampler import PushSampler
from slotpush.planner.stopping import stop

BLADE_REACH = 1.5  # times the longest stroke of training


class Planner:
    """Make one with `Planner.load`. It serves many episodes, one goal at a time."""

    def __init__(
        self,
        model: Model,
        seed: int = 0,
        time_limit: float | None = None,
        library: Path | None = None,
        costs: Sequence[CostFactory] = (),
        dynamics: DynamicsFactory | None = None,
        reachable: Reachable | None = None,
    ) -> None:
        require(
            isinstance(seed, Integral) and seed >= 0,
            f"The seed must be zero or more, and whole, not {seed!r}.",
        )
        require(
            time_limit is None or (isinstance(time_limit, Real) and time_limit > 0),
            f"time_limit must be above zero seconds, not {time_limit!r}.",
        )
        require(reachable is None or callable(reachable), "reachable is a function.")
        require(isinstance(costs, Sequence) and all(map(callable, costs)), "costs is a list of functions.")
        require(dynamics is None or callable(dynamics), "dynamics is a function.")
        self._seed, self._time_limit, self._costs, self._dynamics = seed, time_limit, costs, dynamics
        self.reachable, self._lock = reachable, threading.Lock()
        self._identify: Identifier = (
            LibraryIdentifier(library, model.encoder, model.layout)
            if library
            else KeyIdentifier(model.names, model.templates)
        )
        self._memory = Memory(model)
        self._use(model)
        self._warn_outside("pusher_radius", [self.setup.pusher.radius])

    def _use(self, model: Model) -> None:
        self.model, self.setup = model, model.setup
        self._perceiver = Perceiver(model.encoder, model.layout, model.setup)
        self._history: History | None = None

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
        costs: Sequence[CostFactory] = (),
        dynamics: DynamicsFactory | None = None,
        reachable: Reachable | None = None,
    ) -> "Planner":
        """Open a bundle: a folder, `compact` or `everyday`. `time_limit` is in seconds for each decision."""
        model = Model.load(bundle, Setup.load(setup), providers, threads)
        return cls(
            model, seed, time_limit, None if library is None else Path(library), costs, dynamics, reachable
        )

    def observe(
        self, image: np.ndarray, *, depth: np.ndarray | None = None, masks: np.ndarray | None = None
    ) -> list[SeenObject]:
        """The objects in an image. An arm or a hand is not among them, nor is what it half hides."""
        with _as_error("The image"):
            scene = self._perceiver.look(Frame(image, depth, masks))
        scene = self._at_known_heights(self._perceiver.clear_of_arms(scene))
        return describe(scene, self._identify(scene))

    def goal_from_image(
        self,
        image: np.ndarray,
        position_tolerance: float = POSITION_TOLERANCE,
        angle_tolerance: float | None = ANGLE_TOLERANCE,
        *,
        keep_out: Iterable[KeepOut] = (),
        depth: np.ndarray | None = None,
        masks: np.ndarray | None = None,
        facing: bool = False,
        others: str = "refused",
    ) -> Goal:
        """Every object as the image shows it. With `angle_tolerance=None`, only positions count.

        With `facing`, prints must face as they do there. `others="free"` allows objects that it lacks.
        """
        require_choice("value of `others`", others, ("refused", "free"))
        with _as_error("The goal image"):
            scene = self._perceiver.reference(Frame(image, depth, masks, "The goal image"))
        require(
            not facing or scene.objects[0].pattern is not None,
            "`facing` needs a bundle of format version 2 or later.",
        )
        rule = "free" if others == "free" else "fixed"
        return Goal(scene, (), rule, self._regions(keep_out), position_tolerance, angle_tolerance, facing)

    def goal_from_targets(
        self, targets: Iterable[GoalPart], others: str = "free", *, keep_out: Iterable[KeepOut] = ()
    ) -> Goal:
        """Any mix of `Target`, `Inside`, `Graspable` and goals of your own.

        The `others`, of which these say nothing, are "free" to move, or "fixed" where first seen.
        """
        return self._with_known_names(Goal.of(targets, others, self._regions(keep_out)))

    def goal_from_file(self, path: Path | str) -> Goal:
        goal = read_goal(Path(path), self.setup)
        with located(path):
            self._regions(goal.keep_out)
            return self._with_known_names(goal)

    def plan(
        self,
        image: np.ndarray,
        goal: Goal,
        executed: bool = True,
        *,
        age: float | None = None,
        depth: np.ndarray | None = None,
        masks: np.ndarray | None = None,
    ) -> Plan:
        """The next push, or why there is none.

        `executed=False` says that the last push was not made. `age` is how many seconds old the frame is.
        """
        require(isinstance(goal, Goal), "The goal must come from one of the planner's goal_from_... methods.")
        require(age is None or isinstance(age, Real), f"`age` is a number of seconds, not {age!r:.60}.")
        frame, picture = (
            Frame(image, depth, masks),
            Picture(self.setup, (*self.setup.regions, *goal.keep_out)),
        )
        with self._lock:
            deadline = time.perf_counter() + (self._time_limit or np.inf)
            if self._history is None or self._history.goal is not goal:
                self._history = History(goal, np.random.default_rng(self._seed))
            try:
                scene = self._perceive(frame, age, executed, self._history)
                picture = replace(picture, view=scene.segments.view if scene.segments else None, scene=scene)
                scene, assignment = self._assign(scene, executed, self._history)
                self._remember(scene, executed, self._history)
                objects = tuple(describe(scene, self._identify(scene)))
                look = Look(scene, objects, self.setup, picture.regions)
                verdicts = self._history.judge(look)
                shapes = [ring for verdict in verdicts for ring in verdict.shapes]
                picture = replace(picture, scene=scene, goals=assignment.goals, shapes=shapes)
                plan = stop(look, assignment, verdicts, self._history) or self._search(
                    look, assignment, verdicts, self._history, executed, deadline
                )
            except Refusal as refusal:
                shown = replace(
                    picture,
                    view=refusal.view or picture.view,
                    scene=refusal.scene or picture.scene,
                    blamed=refusal.pixels,
                )
                return Plan(refusal.code, str(refusal), _setup=self.setup, _picture=shown)
        errors, height = assignment.errors(scene.poses), safety.travel_height(scene, self.setup)
        for verdict in verdicts:
            errors[:, 0] = np.maximum(errors[:, 0], verdict.errors)
        return replace(
            plan, errors=errors, objects=objects, travel_height=height, _setup=self.setup, _picture=picture
        )

    def try_again(self) -> None:
        """End `stuck`, once its cause is mended. The goal stays tied to the same objects."""
        with self._lock:
            if self._history:
                self._history.try_again()

    def save_memory(self, path: Path | str) -> None:
        """Write what pushing has shown of each object, such as where its weight lies."""
        with self._lock:
            self._memory.save(Path(path))

    def load_memory(self, path: Path | str) -> None:
        """Know what the file holds, in place of what is known now."""
        with self._lock:
            self._memory.load(Path(path))

    def forget(self) -> None:
        """Know nothing of any object but how it looks."""
        with self._lock:
            self._memory.forget()
            if self._history and self._history.last:
                self._history.last.instructive = False

    def _perceive(self, frame: Frame, age: float | None, executed: bool, history: History) -> Scene:
        """The goal's objects, in its order."""
        self.setup.is_raw(frame.image)
        safety.check_age(age, self.setup)
        if history.tracker is None or history.goal_slots is None:
            if history.goal.scene is None:
                history.tracker = self._perceiver.begin(frame)
                return history.tracker.known
            history.tracker = Tracker(history.goal.scene, others_allowed=history.goal.others == "free")
        if not executed:
            history.tracker.expected = history.tracker.last
        known = history.tracker.known
        try:
            return self._perceiver.look(frame, history.tracker)
        finally:  # the goal's picture may have been read anew by a look that is then refused
            if history.tracker.known is not known:
                history.unbind()

    def _assign(self, scene: Scene, executed: bool, history: History) -> tuple[Scene, Assignment]:
        """Where each object must go."""
        assert history.tracker is not None
        known = history.tracker.known
        scene = self._at_known_heights(scene, known)
        if history.goal_slots is None:
            history.goal_slots = bind_goal(
                history.goal, self._at_known_heights(known), scene, self._identify(known)
            )
            self._warn_outside("object_size", 2 * scene.radii)
            if len(rows := history.goal_slots.singled_out(history.goal)) < len(known):
                history.goal_slots, scene = history.goal_slots.only(rows), history.tracker.follow_only(rows)
        if history.goal_slots.pictured and history.last and executed:
            history.goal_slots.pictured.expect(history.last.predicted[:, 2])
        return scene, history.goal_slots.match(scene, history.fruitless >= history.patience.settling)

    def _remember(self, scene: Scene, executed: bool, history: History) -> None:
        """Learn from the last push, and recall what is known of these objects."""
        assert history.goal_slots is not None
        if self.model.has_codes and not self._dynamics:
            orders = history.goal_slots.orders
            if (last := history.last) and last.instructive:
                last.instructive = False
                if executed:
                    self._memory.learn(last.before, np.array(last.push), scene, orders)
                    history.sweep.learn(self.model, last.before, np.array(last.push), scene)
            history.codes = self._memory.recall(scene, np.r_[orders, scene.symmetry[len(orders) :]])

    def _search(
        self,
        look: Look,
        assignment: Assignment,
        verdicts: Sequence[Verdict],
        history: History,
        executed: bool,
        deadline: float,
    ) -> Plan:
        scene, setup, lacking = look.scene, self.setup, [v.lacking for v in verdicts if v.lacking]
        count = (~assignment.met(scene.poses)).sum()
        left = ", and ".join(
            [f"{count} of {len(scene)} objects are not at their goals"] * bool(count) + lacking
        )
        left = left or "an object that is hidden must be seen again"
        costs = [*(v.cost for v in verdicts), *(own_cost(factory, look.objects) for factory in self._costs)]
        history.agenda = history.agenda or Agenda(look, assignment)
        objective_after = partial(history.agenda.objective, look, assignment, costs, bool(lacking))
        objective, patient = objective_after(history.fruitless), history.fruitless < UNBLOCK
        history.enter(objective.stage)
        history.record(look, float(objective.cost(scene.poses[None])[0]), executed)
        if stuck := history.stuck(look, left):
            return stuck
        choice = self._best_push(look, objective, history, deadline)
        if patient and choice and not choice.moves_anything(scene.poses) and time.perf_counter() < deadline:
            # The model says that no push helps, so none need be made to find that out.
            history.fruitless = max(history.fruitless, UNBLOCK)
            choice = self._best_push(look, objective_after(history.fruitless), history, deadline) or choice
        if choice is None:
            reason, height = (
                f"The pusher has no room for any stroke, and {left}.",
                safety.travel_height(scene, setup),
            )
            lift = f" To clear the objects, the arm must lift its tip {height:.2f} m." * bool(
                self.reachable and setup.pusher.lifts
            )
            return Plan(Code.NO_SAFE_PUSH, reason + lift)
        safety.check_push(choice.push, scene, setup, look.regions)
        push = Push(*choice.push.tolist())
        history.last, history.warm_start = LastPush(push, scene, choice.poses), choice.warm_start
        history.begun = True
        assert history.tracker is not None
        history.tracker.expect(choice.push, choice.poses, setup.pusher.tool)
        return Plan(Code.PUSH, f"{left[:1].upper()}{left[1:]}.", push, predicted=choice.poses)

    def _best_push(
        self, look: Look, objective: Objective, history: History, deadline: float
    ) -> Choice | None:
        assert history.tracker is not None
        scene, setup, felt = look.scene, self.setup, history.dents.felt(look.scene)
        dynamics, centres = self._transition(felt, look.objects, history)
        height = safety.travel_height(scene, setup)
        reach = None if self.reachable is None else Reach(self.reachable, scene, height)
        sampler = PushSampler(
            scene,
            objective.aims,
            setup,
            look.regions,
            max_length=self._longest_stroke(),
            failed_starts=history.failed_starts,
            reachable=reach,
            centres=centres,
            known=history.tracker.known,
            leashes=history.responses.leashes(scene.poses),
            felt=None if felt is scene else felt,
            free=objective.free,
        )
        stalled = objective.open_ended or history.fruitless >= UNBLOCK
        problem = Problem(
            sampler,
            dynamics,
            objective.cost,
            float(objective.cost(scene.poses[None])[0]),
            sampler.targets(objective.unmet, stalled),
            history.warm_start,
            WIDE_EFFORTS if objective.open_ended else EFFORTS,
            stalled,
        )
        return confirmed(problem, partial(self._choose, problem, history.rng, deadline), reach)

    def _longest_stroke(self) -> float:
        """On a small table, a long push that goes astray leaves an object where the tip has no room.

        A blade keeps hold of what it sweeps, and is predicted a part at a time, so it may go further.
        """
        trained = self.model.ranges["stroke_length"][1] * (BLADE_REACH if self.setup.pusher.width else 1)
        return float(min(trained, self.setup.workspace.half.min()))

    def _transition(
        self, scene: Scene, objects: Sequence[SeenObject], history: History
    ) -> tuple[Dynamics, np.ndarray | None]:
        """The dynamics, and the centres of mass for the proposals to aim at."""
        if self._dynamics:
            return own_dynamics(self._dynamics, objects, self.setup.pusher.radius), None
        centres = None if history.codes is None else self.model.centres_of_mass(scene.slots, history.codes)
        return learned_dynamics(
            self.model, scene, history.codes, history.sweep.tool(self.setup.pusher.tool)
        ), centres

    def _choose(self, problem: Problem, rng: np.random.Generator, deadline: float) -> Choice | None:
        return choose(problem, rng, deadline)

    def _at_known_heights(self, scene: Scene, known: Scene | None = None) -> Scene:
        """A library gives its objects' heights, which beats seeing them."""
        if not isinstance(self._identify, LibraryIdentifier):
            return scene
        heights = [identity.height for identity in self._identify(known or scene)] + [np.nan] * len(scene)
        return scene.of(map(self.model.encoder.at_height, scene.objects, heights))

    def _with_known_names(self, goal: Goal) -> Goal:
        for name in goal.names:
            require_choice("object", name, self._identify.names)
        return goal

    def _regions(self, keep_out: Iterable[KeepOut]) -> tuple[KeepOut, ...]:
        regions = listed(keep_out, "`keep_out`")
        for region in regions:
            require(
                isinstance(region, KeepOut),
                f"`keep_out` holds {region!r:.60}. Give each region as KeepOut(x_min, y_min, x_max, y_max).",
            )
            region.check_on(self.setup.workspace)
        return regions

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
