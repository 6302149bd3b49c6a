"""`slotpush/Tabletop-v0`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
import shapely
from gymnasium import spaces

from slotpush.core.camera.rectification import IMAGE_SIZE
from slotpush.core.errors import require, require_choice
from slotpush.core.setup import MAX_OBJECTS, Setup
from slotpush.sim.grasping import lay_pile, pile_parts
from slotpush.sim.jobs import square
from slotpush.sim.objects.hidden import with_weight
from slotpush.sim.objects.library import split_library
from slotpush.sim.objects.part import Part
from slotpush.sim.splits import check_split, draw_ids
from slotpush.sim.table import Table
from slotpush.sim.tasks import TASKS, WEIGHT_REACH, lay_scene

Observation = dict[str, np.ndarray]

RESOLUTIONS = (64, 2048)
OUTLINE_POINTS = 32
OUT_OF_VIEW = 50.0  # m
JAM = 0.002  # m by which a stroke may be sent on into an object that a wall holds


class TabletopEnv(gymnasium.Env[Observation, np.ndarray]):
    """Push objects to the arrangement in a goal image. docs/simulator.md describes every keyword."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array", "human"], "render_fps": 2}  # type: ignore[misc]

    _parts: list[Part]
    _goals: np.ndarray

    def __init__(
        self,
        task: str = "rearrange",
        split: str | None = None,
        library: Path | str | None = None,
        objects: int | None = None,
        look: str = "plain",
        robot: str = "pusher",
        frames: str = "rectified",
        setup: Setup | Path | str | None = None,
        render_mode: str | None = None,
        resolution: int = IMAGE_SIZE,
        obs_type: str = "pixels",
        reward: str = "sparse",
    ) -> None:
        require_choice("obs_type", obs_type, ("pixels", "state"))
        require_choice("reward", reward, ("sparse", "dense"))
        self._pixels, self._dense = obs_type == "pixels", reward == "dense"
        low, high = RESOLUTIONS
        require(
            isinstance(resolution, int) and low <= resolution <= high,
            f"resolution must be {low} to {high} pixels, not {resolution!r}.",
        )
        require_choice("task", task, TASKS)
        self.task = TASKS[task]
        self.split = split or ("test" if library is None else "all")
        self.library = split_library(self.split, library)
        self.count = self.task.objects if objects is None else objects
        self._fewest = self.task.fewest if objects is None else None
        whole = isinstance(self.count, int | np.integer)
        require(
            whole and 1 <= self.count <= MAX_OBJECTS, f"objects must be 1 to {MAX_OBJECTS}, not {objects!r}."
        )
        if self.task.kit is None and self.task.gripper is None:
            check_split(self.split, len(self.library), self.count, library)
        else:
            own = library is None and split in (None, "test")
            require(own, f"The task `{task}` brings its own objects: omit the library and the split.")
        self.setup = self.task.equip(Setup.load(setup)) if self.task.equip else Setup.load(setup)
        self.render_mode = render_mode
        self.table = Table(self.setup, render_mode == "human", look, robot, frames, resolution)
        camera = self.table.setup.calibration
        shape = (
            camera.intrinsics.shape
            if camera and frames == "raw"
            else self.setup.workspace.image_shape(resolution)
        )
        frame = spaces.Box(0, 255, (*shape, 3), np.uint8)
        self.observation_space: spaces.Space[Any] = spaces.Dict(
            {"image": frame, "goal": frame} if self._pixels else _state_spaces(self.count)
        )
        reach = np.tile(self.setup.workspace.half, 2)
        self.action_space = spaces.Box(-reach, reach, dtype=np.float64)

    @property
    def episode_setup(self) -> Setup:
        """The setup with this episode's calibration. A planner needs it for raw frames."""
        return self.table.setup

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Options: `objects`, the names in the scene, of which a repeated one makes twins; `goal_poses`
        (K, 3) for them; and `keep_out`, further regions in which no object starts.
        """
        super().reset(seed=seed)
        options = options or {}
        setup = replace(self.setup, keep_out=(*self.setup.keep_out, *options.get("keep_out", ())))
        lay = self._lay_pile if self.task.gripper else self._lay_scene
        starts = lay(options, setup)
        require(
            self._pixels or len(self._parts) <= self.count,
            f"A state has rows for {self.count} objects. Make one with objects={len(self._parts)}.",
        )
        if self.task.weight:
            rng = self.np_random
            self._parts = [
                with_weight(p, self.task.weight, rng.uniform(*WEIGHT_REACH), rng) for p in self._parts
            ]
        self.table.reset(self._parts, self._goals, rng=self.np_random)
        if self._pixels:
            self._goal_image = self.table.frame()
        self.table.physics.set_poses(starts)
        self._pushes = 0
        return self._observe(blocked=False, landed=False)

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        push = np.asarray(action, dtype=float)
        require(push.shape == (4,) and np.isfinite(push).all(), f"An action is x0, y0, x1, y1, not {push}.")
        landed, executed = self.table.lands(push), self.table.push(push)
        self._pushes += 1
        observation, info = self._observe(not executed, landed)
        fallen = bool(
            (self.setup.workspace.clearance(info["poses"][:, :2]) < 0).any() or info["toppled"].any()
        )
        reward = float(info["is_success"]) - self._dense * self._shortfall
        return observation, reward, fallen, self._pushes >= self.task.pushes, info

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return None
        return self._image.copy() if self._pixels else self.table.frame()

    def close(self) -> None:
        self.table.close()

    def _lay_scene(self, options: dict[str, Any], setup: Setup) -> np.ndarray:
        """Choose the objects and their goals, and return their start poses."""
        if self.task.kit and "objects" not in options:
            self._parts, goals = self.task.kit(self.count, setup, self.np_random)
        else:
            self._parts, goals = self._choose(options.get("objects")), None
        goals = options.get("goal_poses", goals)
        if goals is not None:
            goals = np.array(goals, float)
            fits = goals.shape == (len(self._parts), 3) and np.isfinite(goals).all()
            require(fits, f"goal_poses needs x, y and yaw for each of the {len(self._parts)} objects.")
        starts, self._goals = lay_scene(self.task, self._parts, setup, self.np_random, goals)
        return starts

    def _lay_pile(self, options: dict[str, Any], setup: Setup) -> np.ndarray:
        """The same for a task with a gripper. Its goal image shows the first object alone."""
        gripper, rng = self.task.gripper, self.np_random
        assert gripper is not None
        require(
            "goal_poses" not in options, "This task has no goal poses. Omit them, or choose another task."
        )
        if "objects" in options:
            self._parts = self._choose(options["objects"])
        else:
            self._parts = pile_parts(
                int(rng.integers(self._fewest or self.count, self.count + 1)), gripper, rng
            )
        starts = lay_pile(self._parts, gripper, setup, rng)
        self._goals = starts.copy()
        self._goals[1:, 0] += OUT_OF_VIEW
        return starts

    def _choose(self, names: list[str] | None) -> list[Part]:
        if names is None:
            return [
                self.library[i] for i in draw_ids(self.split, len(self.library), self.count, self.np_random)
            ]
        by_name = {part.name: part for part in self.library}
        require(
            1 <= len(names) <= MAX_OBJECTS, f"A scene holds 1 to {MAX_OBJECTS} objects, not {len(names)}."
        )
        for name in names:
            require_choice("object", name, by_name)
        return [by_name[name] for name in names]

    def _observe(self, blocked: bool, landed: bool) -> tuple[Observation, dict[str, Any]]:
        poses = self.table.physics.poses()
        symmetry = np.array([part.symmetry for part in self._parts])
        if self.task.gripper:
            self._goals, self._shortfall = (
                poses,
                self.task.gripper.shortfall(self.table.footprints(), poses[0]),
            )
            solved = self._shortfall == 0
        elif self.task.gathers:
            region, shapes = square(self._goals), self.table.footprints()
            outside = ~shapely.contains(region, shapes)
            way = shapely.distance(region.centroid, shapely.centroid(shapes))
            self._shortfall, solved = float(np.mean(way * outside)), not outside.any()
        else:
            self._goals = self.task.assign_twins(self._parts, poses, self._goals)
            self._shortfall = self.task.shortfall(poses, self._goals, symmetry)
            solved = self.task.solved(poses, self._goals, symmetry)
        info = {
            "objects": [part.name for part in self._parts],
            "poses": poses,
            "goal_poses": self._goals.copy(),
            "symmetry": symmetry,
            "is_success": solved,
            "blocked": blocked,
            "landed": landed,
            "toppled": self.table.physics.toppled(),
            "jammed": not blocked and self.table.robot.overrun > JAM,
        }
        if self.task.gathers:
            info["region"] = shapely.get_coordinates(region)[:-1]
        if not self._pixels:
            return self._state(poses), info
        self._image = self.table.frame()  # `render` shows this one: a new frame would use up random draws
        return {"image": self._image.copy(), "goal": self._goal_image.copy()}, info

    def _state(self, poses: np.ndarray) -> Observation:
        shares = np.arange(OUTLINE_POINTS) / OUTLINE_POINTS
        outlines = [
            shapely.get_coordinates(
                shapely.line_interpolate_point(part.polygon.exterior, shares, normalized=True)
            )
            for part in self._parts
        ]
        state = {"poses": poses, "goal_poses": self._goals, "outlines": np.array(outlines)}
        spare = self.count - len(poses)
        return {
            key: np.concatenate([rows, np.zeros((spare, *rows.shape[1:]))]).astype(np.float32)
            for key, rows in state.items()
        }


def _state_spaces(count: int) -> dict[str, spaces.Space[Any]]:
    shapes = {"poses": (count, 3), "goal_poses": (count, 3), "outlines": (count, OUTLINE_POINTS, 2)}
    return {key: spaces.Box(-np.inf, np.inf, shape, np.float32) for key, shape in shapes.items()}
