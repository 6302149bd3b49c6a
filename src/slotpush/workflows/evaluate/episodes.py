"""One planner in one environment, and how an episode is scored."""

import importlib
import inspect
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from slotpush.core.camera.rectification import IMAGE_SIZE
from slotpush.core.errors import SlotpushError, require
from slotpush.core.geometry import pose_errors
from slotpush.core.setup import KeepOut, Setup, Workspace
from slotpush.planner import Graspable, Inside, Planner
from slotpush.planner.goals.file import read_goal
from slotpush.sim.env import TabletopEnv
from slotpush.sim.tasks import Task
from slotpush.workflows.evaluate.goal_episode import reset_for_goal

GRAZE = 0.002  # m that an outline may reach into a keep-out region


@dataclass(frozen=True)
class Trial:
    """What is tried, and on what. The paths are text, so that a trial can be saved as JSON."""

    task: str = "rearrange"
    split: str | None = None
    objects: int | None = None
    look: str = "plain"
    robot: str = "pusher"
    library: str | None = None
    setup: str | None = None
    goal: str | None = None
    bundle: str | None = None
    planner: str | None = None

    def make_env(self, render_mode: str | None = None) -> TabletopEnv:
        keys = ("task", "split", "objects", "look", "robot", "library", "setup")
        frames = "raw" if self.raw else "rectified"
        # A larger table gets more pixels. With a calibration, the planner takes rectified frames of one size.
        setup = Setup.load(self.setup)
        zoom = 1 if setup.calibration else max(1, setup.workspace.half.max() / Workspace().half.max())
        return TabletopEnv(
            **{key: getattr(self, key) for key in keys},
            frames=frames,
            render_mode=render_mode,
            resolution=round(zoom * IMAGE_SIZE),
        )

    @property
    def raw(self) -> bool:
        """Tall things lean, so a planner gets them as on a robot: in raw frames, with the
        camera's calibration.
        """
        solids = self.split == "everyday" or bool(self.library and not self.planner)
        return solids and self.look == "randomized"

    def make_planner(self, env: TabletopEnv) -> Any:
        """A user's factory gets those of the arguments that its signature names."""
        factory: Callable[..., Any] = Planner.load if self.planner is None else _import(self.planner)
        setup = env.setup if env.task.equip else self.setup
        offered = {"seed": 0, "bundle": self.bundle, "setup": setup, "library": self.library, "env": env}
        named = inspect.signature(factory).parameters
        planner = factory(**{key: value for key, value in offered.items() if key in named})
        placeless = env.task.gripper or env.task.gathers
        pictured = ("observe", "goal_from_targets") if placeless else ("goal_from_image",)
        for method in ("plan", *(pictured if self.goal is None else ("goal_from_file",))):
            require(hasattr(planner, method), f"The planner from {self.planner} has no `{method}` method.")
        return planner


def _import(name: str) -> Callable[..., Any]:
    module, _, attribute = name.partition(":")
    require(module and attribute, f"--planner is module:factory, such as my_planner:make, not {name!r}.")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        factory: Any = reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        raise SlotpushError(f"--planner {name} cannot be imported from {Path.cwd()}: {error}.") from error
    require(callable(factory), f"--planner {name} is not a function or a class.")
    return factory


class Step(NamedTuple):
    image: np.ndarray
    goal_image: np.ndarray
    info: dict[str, Any]
    plan: Any
    seconds: float
    outcome: str | None  # set on the last step
    reason: str = ""  # why there is no plan
    keep_out: bool = False  # an object is in a keep-out region


def _entered(env: TabletopEnv, regions: Sequence[KeepOut]) -> bool:
    cores = [shapely.Polygon(region.corners).buffer(-GRAZE) for region in regions]
    return any(shapely.intersects(env.table.footprints(), core).any() for core in cores)


def _pictured_goal(planner: Any, image: np.ndarray, task: Task, info: dict[str, Any]) -> Any:
    if task.gathers:
        return planner.goal_from_targets([Inside(None, info["region"])])
    if task.gripper is None:
        return planner.goal_from_image(image, task.position_tolerance, task.angle_tolerance)
    alone = planner.observe(image)
    require(len(alone) == 1, f"The goal image shows one object, but {len(alone)} were seen.")
    return planner.goal_from_targets([Graspable(alone[0], **asdict(task.gripper))])


def _grasps(plan: Any, env: TabletopEnv) -> bool:
    """Whether the plan's own grasp is clear, in a task that asks for one."""
    gripper, grasp = env.task.gripper, getattr(plan, "grasp", None)
    if gripper is None or grasp is None:
        return gripper is None
    return gripper.is_clear(env.table.footprints(), env.table.physics.poses()[0], grasp)


def play(trial: Trial, env: TabletopEnv, planner: Any, seed: int) -> Iterator[Step]:
    """Each look and the plan made from it. The planner gets images only, and one look after the last push."""

    def calibrate() -> None:
        if trial.raw and isinstance(planner, Planner):
            planner._use(planner.model.on(env.episode_setup))

    if isinstance(planner, Planner):  # an episode's objects are new ones, however familiar they look
        planner.forget()
    regions = env.setup.regions
    if trial.goal is None:
        seen, info = env.reset(seed=seed)
        calibrate()
        try:
            goal = _pictured_goal(planner, seen["goal"], env.task, info)
        except SlotpushError as error:
            yield Step(seen["image"], seen["goal"], info, None, 0.0, "refused: goal image", str(error))
            return
        solved: Callable[[dict[str, Any]], bool] = lambda info: info["is_success"]  # noqa: E731
    else:
        goal, wanted = planner.goal_from_file(trial.goal), read_goal(Path(trial.goal), env.setup)
        seen, info, solved = reset_for_goal(env, wanted, seed)
        regions += wanted.keep_out
        calibrate()
    fallen = spent = False
    while True:
        started = time.perf_counter()
        plan = planner.plan(seen["image"], goal)
        seconds, outcome = time.perf_counter() - started, None
        if fallen:
            outcome = "object toppled" if info["toppled"].any() else "object off the table"
        elif info["jammed"]:
            outcome = "jammed"
        elif plan.status == "reached":
            outcome = "success" if solved(info) and _grasps(plan, env) else "false claim"
        elif plan.status != "push":
            outcome = f"{plan.status}: {getattr(plan, 'code', 'no code')}"
        elif spent:
            outcome = "out of pushes"
        yield Step(seen["image"], seen["goal"], info, plan, seconds, outcome, keep_out=_entered(env, regions))
        if outcome:
            return
        seen, _, fallen, spent, info = env.step(np.asarray(plan.push))


def summary(steps: list[Step], seed: int, angles_count: bool) -> dict[str, Any]:
    """An episode as JSON. The errors are those of its worst object."""
    last = steps[-1]
    distance, angle = pose_errors(last.info["poses"], last.info["goal_poses"], last.info["symmetry"])
    return {
        "seed": seed,
        "objects": last.info["objects"],
        "outcome": last.outcome,
        "reason": str(getattr(last.plan, "reason", last.reason)),
        "pushes": len(steps) - 1,
        "blocked": sum(step.info["blocked"] for step in steps),
        "landings": sum(step.info["landed"] for step in steps),
        "toppled": int(last.info["toppled"].sum()),
        "keep_out_entries": sum(now.keep_out and not before.keep_out for before, now in pairwise(steps)),
        "position_error_mm": round(1000 * float(distance.max()), 2),
        "angle_error_deg": round(float(np.degrees(angle.max())), 2) if angles_count else None,
        "decision_ms": [round(1000 * step.seconds, 1) for step in steps],
    }
