"""The paper's Shapes and Rush Hour as Gymnasium environments."""

from math import comb
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from slotpush.core.errors import require, require_choice
from slotpush.sim.grid.drawing import CELL, render
from slotpush.sim.grid.scenes import split_scenes
from slotpush.sim.grid.world import MOVES, GridWorld, Ints

Image = NDArray[np.uint8]


class GridEnv(gym.Env[Image, np.int64]):
    """K of N objects on a 5 x 5 grid. There is no task: the reward is 0, and `steps` moves end an episode.

    `split_seed` fixes the training scenes, and `split="test"` draws from all the others. `info` holds the
    truth, for scoring only: `objects` (K library ids), `cells` (K rows and columns) and `blocked`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012 (Gymnasium's convention)
    game: str

    def __init__(
        self,
        library_size: int = 10,
        scene_size: int = 5,
        split: str = "train",
        train_scenes: int | None = None,
        split_seed: int = 0,
        steps: int = 100,
        render_mode: str | None = None,
    ) -> None:
        require_choice("split", split, ("train", "test"))
        require(steps >= 1, f"steps must be at least 1, not {steps}.")
        require(split_seed >= 0, f"split_seed must be 0 or more, not {split_seed}.")
        if render_mode is not None:
            require_choice("render mode", render_mode, self.metadata["render_modes"])
        self.world = GridWorld(self.game, library_size, scene_size)
        self.seen = split_scenes(self.world, np.random.default_rng(split_seed), train_scenes).seen
        require(
            split == "train" or len(self.seen) < comb(library_size, scene_size),
            f"Nothing is unseen: training uses every scene of K = {scene_size} from N = {library_size}. "
            'Use split="train", a larger library or fewer training scenes.',
        )
        self.split, self.steps, self.render_mode = split, steps, render_mode
        pixels = self.world.side * CELL
        self.observation_space = gym.spaces.Box(0, 255, (pixels, pixels, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(MOVES * library_size)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Image, dict[str, Any]]:
        super().reset(seed=seed)
        self._ids = self._draw_scene()[None]
        self._cells = self.world.place(1, self.np_random)
        self._taken = 0
        return self._image(), self._info(blocked=False)

    def step(self, action: np.int64) -> tuple[Image, float, bool, bool, dict[str, Any]]:
        require(
            self.action_space.contains(action),
            f"{action!r} is not an action. Give 4 x library id + move: "
            f"a whole number below {MOVES * self.world.library_size}.",
        )
        self._cells, moved = self.world.step(self._ids, self._cells, np.array([action], np.int64))
        self._taken += 1
        return self._image(), 0.0, False, self._taken >= self.steps, self._info(blocked=not moved[0])

    def render(self) -> Any:
        return self._image() if self.render_mode else None

    def _draw_scene(self) -> Ints:
        if self.split == "train":
            return self.np_random.choice(self.seen)
        while True:
            scene = np.sort(self.np_random.permutation(self.world.library_size)[: self.world.scene_size])
            if not (self.seen == scene).all(1).any():
                return scene

    def _image(self) -> Image:
        return render(self.world, self._ids, self._cells)[0]

    def _info(self, blocked: bool) -> dict[str, Any]:
        return {"objects": self._ids[0].copy(), "cells": self._cells[0].copy(), "blocked": blocked}


class ShapesEnv(GridEnv):
    """Moves are north, east, south and west."""

    game = "shapes"


class RushHourEnv(GridEnv):
    """Moves are forward, right, backward and left, relative to each triangle's fixed heading."""

    game = "rush-hour"
