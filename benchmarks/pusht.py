"""Push-T, from the `gym-pusht` package as it is, with its own success rule and its limit of 300 steps.

Beside each step's pixels and the agent's position, both pushers are told:
- the goal, as a picture of the T lying on it;
- a colour key, which keeps the T and drops the green goal, the walls and the agent;
- the agent's radius and its controller's gains. One unit is taken to be a millimetre.

It needs `pip install gym-pusht`.
"""

import os
from collections.abc import Iterator
from json import dumps
from typing import Literal

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import cv2
import gym_pusht  # noqa: F401 (it registers the environment)
import gymnasium
import numpy as np
import tyro
from scipy.optimize import minimize_scalar
from tqdm import trange

from slotpush.core.geometry import rotate
from slotpush.core.setup import Pusher, Setup
from slotpush.planner import Planner
from slotpush.planner.routing import route

SIDE, WALL, AGENT, UNIT = 512, 9, 15, 0.001  # the arena, in its own units, and metres in one of those
BORDER = 1.5  # the T is drawn this much larger than it is, so the agent must seem that much smaller
MARGIN = 44  # of bare table round the arena, which makes it the default workspace
SETUP = Setup(pusher=Pusher(radius=(AGENT - BORDER) * UNIT, lifts=False))
PICTURE, TABLE, PAINT = 300, np.array([222, 214, 198]), np.array([200, 40, 40])
TOLERANCES = 0.001, np.radians(1)  # about what the pixels can show
TRAVEL, STROKE = 90, 30  # units in one step


def keyed(observation: dict[str, np.ndarray]) -> np.ndarray:
    """How much of each pixel is T. Its green is 163 or less; that of the floor and the goal, 238 or more."""
    green = observation["pixels"][..., 1]
    centres = (np.mgrid[: len(green), : len(green)][::-1].transpose(1, 2, 0) + 0.5) * SIDE / len(green)
    elsewhere = np.linalg.norm(centres - observation["agent_pos"], axis=2) > AGENT + 1
    inside = (np.abs(centres - SIDE / 2) < SIDE / 2 - WALL).all(2)
    share = np.clip((238.0 - green) / (238 - 163), 0, 1) * elsewhere * inside
    smooth = cv2.GaussianBlur(cv2.resize(share, (SIDE, SIDE)), (0, 0), 0.4 * SIDE / len(green))
    solid = np.pad(smooth > 0.5, MARGIN).astype(np.float32)
    return cv2.resize(solid, (PICTURE, PICTURE), interpolation=cv2.INTER_AREA)


def to_table(place: np.ndarray) -> np.ndarray:
    return (place - SIDE / 2) * (UNIT, -UNIT)


def in_arena(pushes: np.ndarray) -> np.ndarray:
    return (np.abs(pushes) <= SIDE / 2 * UNIT).all(1)


def outline(mask: np.ndarray) -> np.ndarray:
    contours = cv2.findContours(np.uint8(mask > 0.5), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return SETUP.workspace.to_points(max(contours, key=len)[:, 0], mask.shape)


class Learned:
    """slotpush's planner, on the keyed picture."""

    def __init__(self, goal: np.ndarray, bundle: str | None) -> None:
        self._planner = Planner.load(bundle, setup=SETUP, reachable=in_arena)
        self._mask = goal

    def reset(self) -> None:
        self._planner.forget()
        self._rng = np.random.default_rng(0)
        self._aim(np.zeros(2))

    def __call__(self, mask: np.ndarray) -> np.ndarray | None:
        plan = self._planner.plan(self._painted(mask), self._goal)
        if plan.status == "reached":  # the episode goes on, so the T is off by less than the pixels show
            self._aim(self._rng.normal(0, 0.4, 2))
        return plan.push and np.array(plan.push)

    def _aim(self, shift: np.ndarray) -> None:
        shifted = cv2.warpAffine(self._mask, np.c_[np.eye(2), shift], self._mask.shape)
        self._goal = self._planner.goal_from_image(self._painted(shifted), *TOLERANCES)

    @staticmethod
    def _painted(mask: np.ndarray) -> np.ndarray:
        return (TABLE + mask[..., None] * (PAINT - TABLE)).round().astype(np.uint8)


class Scripted:
    """Push along the normal where the quasi-static formula says that most of the error goes."""

    LONGEST, STANDOFF, SAMPLE = 0.06, 0.006, 3

    def __init__(self, goal: np.ndarray) -> None:
        self._goal, self._rng = goal, np.random.default_rng(0)

    def reset(self) -> None:
        self._rng = np.random.default_rng(0)

    def __call__(self, mask: np.ndarray) -> np.ndarray | None:
        edge, (centre, wanted) = outline(mask), (self._centroid(m) for m in (mask, self._goal))
        shift = np.subtract(*(SETUP.workspace.to_points(c, mask.shape) for c in (wanted, centre)))
        along = np.roll(edge, -self.SAMPLE, 0) - np.roll(edge, self.SAMPLE, 0)
        inward = rotate(along / np.linalg.norm(along, axis=1, keepdims=True).clip(1e-9), np.pi / 2)
        arms = edge - SETUP.workspace.to_points(centre, mask.shape)
        gyration = np.linalg.norm(arms, axis=1).mean()
        lever = (arms[:, 0] * inward[:, 1] - arms[:, 1] * inward[:, 0]) / gyration
        # Per metre of stroke: the centroid's motion, and the turn times the radius of gyration.
        twists = np.c_[inward, lever] / (1 + lever**2)[:, None]
        error = np.r_[shift, gyration * self._turn(mask, centre, wanted)]
        lengths = np.clip(twists @ error / np.square(twists).sum(1), 0, self.LONGEST / (1 + 2 * lever**2))
        left = np.linalg.norm(error - lengths[:, None] * twists, axis=1)
        radius = SETUP.pusher.radius
        pushes = np.c_[edge - inward * (radius + self.STANDOFF), edge + inward * (lengths[:, None] - radius)]
        free = np.linalg.norm(pushes[:, None, :2] - edge, axis=2).min(1) > radius + 0.8 * self.STANDOFF
        rows = np.flatnonzero(free & in_arena(pushes))
        return pushes[self._rng.choice(rows[left[rows].argsort()[:3]])] if len(rows) else None

    @staticmethod
    def _centroid(mask: np.ndarray) -> np.ndarray:
        moments = cv2.moments(mask)
        return np.array([moments["m10"], moments["m01"]]) / moments["m00"]

    def _turn(self, mask: np.ndarray, centre: np.ndarray, wanted: np.ndarray) -> float:
        def unlike(degrees: float) -> float:
            motion = cv2.getRotationMatrix2D(centre, degrees, 1) + np.c_[np.zeros((2, 2)), wanted - centre]
            return cv2.norm(cv2.warpAffine(mask, motion, mask.shape), self._goal)

        rough = min(range(-180, 180, 20), key=unlike)
        return np.radians(minimize_scalar(unlike, bounds=(rough - 20, rough + 20), options={"xatol": 0.1}).x)


class Agent:
    """The environment's PD controller lags its target. These targets bring it to rest in two steps."""

    def __init__(self, env: gymnasium.Env) -> None:
        dt, k_p, k_v = (getattr(env.unwrapped, name) for name in ("dt", "k_p", "k_v"))
        # Position, velocity and target, over one step of physics and then over one of the environment.
        tick = np.array([[1, dt, 0], [0, 1, 0], [0, 0, 1]]) @ [
            [1, 0, 0],
            [-k_p * dt, 1 - k_v * dt, k_p * dt],
            [0, 0, 1],
        ]
        self._step = np.linalg.matrix_power(tick, round(1 / (dt * env.unwrapped.control_hz)))
        a, b = self._step[:2, :2], self._step[:2, 2]
        self._gains = np.linalg.inv(np.c_[b, a @ b])[1] @ a @ a  # Ackermann's formula, with both poles at 0
        self._velocity = np.zeros(2)

    def action(self, position: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        target = np.clip(wanted - self._gains @ [position - wanted, self._velocity], 0, SIDE)
        self._velocity = self._step[1] @ [position, self._velocity, target]
        return target


def places(mask: np.ndarray, position: np.ndarray, push: np.ndarray | None) -> Iterator[np.ndarray]:
    """Where the agent should be at each step of one push, in the arena's units."""
    tip = to_table(position)
    way = (
        None if push is None else route(tip, push[:2], [outline(mask)], SETUP.pusher.radius, SETUP.workspace)
    )
    if way is None:  # step back from the T, and look again
        away = tip - outline(mask).mean(0)
        way, push = np.array([tip]), np.r_[tip, tip + 0.02 * away / np.linalg.norm(away)]
    corners = np.vstack([way, push[2:]]) / (UNIT, -UNIT) + SIDE / 2
    for a, b, pace in zip(corners, corners[1:], [TRAVEL] * (len(way) - 1) + [STROKE], strict=False):
        yield from np.linspace(a, b, int(np.linalg.norm(b - a) / pace) + 2)[1:]
        yield b


def play(env: gymnasium.Env, pusher: Learned | Scripted, seed: int) -> tuple[bool, int, int]:
    """Whether the benchmark called it a success, and the steps and pushes that it took."""
    (seen, _), agent, steps, pushes = env.reset(seed=seed), Agent(env), 0, 0
    pusher.reset()
    while True:
        mask, pushes = keyed(seen), pushes + 1
        for place in places(mask, seen["agent_pos"], pusher(mask)):
            seen, _, terminated, truncated, info = env.step(agent.action(seen["agent_pos"], place))
            steps += 1
            if terminated or truncated:
                return bool(info["is_success"]), steps, pushes


def goal_picture(env: gymnasium.Env) -> np.ndarray:
    env.reset(seed=0)
    world = env.unwrapped
    world.block.angle = world.goal_pose[2]
    world.block.position, world.agent.position = tuple(world.goal_pose[:2]), (50, 50)
    world.space.step(world.dt)
    return keyed(world.get_obs())


def main(
    episodes: int = 500,
    seed: int = 0,
    pusher: Literal["slotpush", "scripted"] = "slotpush",
    bundle: str | None = None,
    pixels: int = 96,
    json: bool = False,
) -> None:
    """`pixels` is the side of the observation; 96 is the benchmark's default."""
    sides = {"observation_width": pixels, "observation_height": pixels}
    env = gymnasium.make("gym_pusht/PushT-v0", obs_type="pixels_agent_pos", **sides)
    goal = goal_picture(env)
    player = Learned(goal, bundle) if pusher == "slotpush" else Scripted(goal)
    rows = np.array([play(env, player, seed + number) for number in trange(episodes, disable=None)])
    solved = rows[rows[:, 0] == 1]
    steps, pushes = solved[:, 1:].mean(0).round(1).tolist() if len(solved) else (None, None)
    figures = {"success": len(solved) / episodes, "episodes": episodes, "steps": steps, "pushes": pushes}
    figures["failed_seeds"] = (seed + np.flatnonzero(rows[:, 0] == 0)).tolist()
    print(dumps(figures) if json else "\n".join(f"{key}: {value}" for key, value in figures.items()))


if __name__ == "__main__":
    tyro.cli(main)
