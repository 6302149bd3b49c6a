import os
from itertools import combinations

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import slotpush.sim  # noqa: F401
from slotpush import SlotpushError
from slotpush.sim.objects.library import load_library
from slotpush.sim.splits import draw_ids, held_out
from slotpush.sim.tasks import TASKS


@pytest.fixture
def make():
    made = []

    def make(**keywords):
        made.append(gym.make("slotpush/Tabletop-v0", **keywords))
        return made[-1]

    yield make
    for env in made:
        env.close()


def towards_the_middle(pose, length=0.1):
    direction = -pose[:2] / np.linalg.norm(pose[:2])
    start = pose[:2] - 0.057 * direction
    return np.r_[start, start + length * direction]


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_gymnasiums_checker_passes(make):
    check_env(make(render_mode="rgb_array").unwrapped, skip_render_check=True)


@pytest.mark.parametrize("look", ["plain", "randomized"])
def test_a_seed_repeats_its_episode_after_others(make, look):
    def episode(env, seed):
        seen, info = env.reset(seed=seed)
        record = [seen["image"], seen["goal"]]
        for pose in info["poses"][:3]:
            seen, *_, info = env.step(towards_the_middle(pose))
            record += [seen["image"], info["poses"]]
        return record

    first, used = episode(make(look=look), 3), make(look=look)
    episode(used, 4)
    assert not np.array_equal(first[3], first[-1])
    for a, b in zip(first, episode(used, 3), strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.skipif(not os.access("/proc/self/statm", os.R_OK), reason="reads Linux's /proc")
def test_memory_is_flat_over_1000_resets(make):
    def resident():
        with open("/proc/self/statm") as file:  # noqa: PTH123
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    env = make(objects=2)
    for seed in range(1200):
        if seed == 200:
            before = resident()
        env.reset(seed=seed)
    assert resident() - before < 4e6


@pytest.mark.parametrize("name", [name for name, task in TASKS.items() if not (task.kit or task.gripper)])
def test_scenes_follow_the_task(make, name):
    env, task = make(task=name), TASKS[name]
    radius = {part.name: part.radius for part in load_library(None)}
    for seed in range(15):
        _, info = env.reset(seed=seed)
        starts, goals = info["poses"][:, :2], info["goal_poses"][:, :2]
        radii = np.array([radius[entry] for entry in info["objects"]])
        travel = np.linalg.norm(starts - goals, axis=1)
        assert len(radii) == task.objects and not info["is_success"]
        assert (travel >= 0.1).sum() == (travel > 1e-6).sum() == (task.movers or task.objects)
        for centres, gap in ((starts, 0.01), (goals, 0.03)):
            assert (np.abs(centres).max(1) + radii <= 0.26 + 1e-6).all()
            for i, j in combinations(range(len(radii)), 2):
                assert np.linalg.norm(centres[i] - centres[j]) >= radii[i] + radii[j] + gap - 1e-6
        apart = np.linalg.norm(goals[:, None] - starts, axis=2) + np.eye(len(radii))
        assert (apart.min(1) < 0.02).sum() >= task.occupied_goals


def test_every_test_scene_holds_a_pair_that_no_training_scene_does():
    rng = np.random.default_rng(0)

    def pairs(split, count):
        return set(combinations(sorted(draw_ids(split, 30, count, rng)), 2))

    trained = set().union(*(pairs("train", 10) for _ in range(500)))
    unseen = set(combinations(range(30), 2)) - trained
    assert unseen == {pair for pair in combinations(range(30), 2) if held_out(*pair, 30)}
    assert len(unseen) >= 435 / 4
    assert all(pairs("test", count) & unseen for count in (2, 5, 8) for _ in range(200))


def test_a_stroke_that_starts_on_an_object_is_spent_and_moves_nothing(make):
    env = make(task="place")
    _, before = env.reset(seed=0, options={"objects": ["green_square"]})
    for number in range(1, 11):
        _, reward, terminated, truncated, info = env.step(np.r_[before["poses"][0, :2], 0, 0])
        assert info["blocked"] and not terminated and reward == 0 and truncated == (number == 10)
    np.testing.assert_array_equal(info["poses"], before["poses"])


def test_twins_take_either_goal(make):
    env = make(task="pose")
    _, info = env.reset(seed=0, options={"objects": ["purple_l", "purple_l"]})
    env.unwrapped.table.physics.set_poses(info["goal_poses"][::-1])
    _, reward, _, _, after = env.step(np.array([0.29, 0.29, 0.29, 0.28]))
    assert reward == 1
    np.testing.assert_allclose(after["goal_poses"], info["goal_poses"][::-1])


def test_given_goal_poses_are_kept(make):
    goals = np.array([[0.1, -0.05, 1.0]])
    _, info = make().reset(seed=0, options={"objects": ["purple_l"], "goal_poses": goals})
    np.testing.assert_array_equal(info["goal_poses"], goals)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [({"task": "stack"}, "place"), ({"split": "dev"}, "novel"), ({"objects": 33}, "1 to 32")],
)
def test_a_bad_keyword_lists_what_is_allowed(make, keywords, cause):
    with pytest.raises(SlotpushError, match=cause):
        make(**keywords)
