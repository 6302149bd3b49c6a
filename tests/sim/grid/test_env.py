import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env

import slotpush.sim  # noqa: F401
from slotpush import SlotpushError

SHAPES = "slotpush/Shapes-v0"


@pytest.mark.parametrize("name", [SHAPES, "slotpush/RushHour-v0"])
def test_passes_gymnasiums_checker(name):
    env = gym.make(name, library_size=12, scene_size=3, render_mode="rgb_array")
    check_env(env.unwrapped)
    assert env.observation_space.shape == (50, 50, 3)
    assert env.action_space.n == 48


def test_the_splits_share_no_scene():
    train, test = (gym.make(SHAPES, library_size=7, split=split) for split in ("train", "test"))
    seen, unseen = ({tuple(env.reset(seed=i)[1]["objects"]) for i in range(200)} for env in (train, test))
    assert (len(seen), len(unseen), len(seen | unseen)) == (18, 3, 21)


def test_the_image_changes_unless_blocked_and_the_episode_ends_on_time():
    env = gym.make(SHAPES, steps=40)
    image, _ = env.reset(seed=0)
    for action in range(40):
        following, _, terminated, truncated, info = env.step(action)
        assert (following == image).all() == info["blocked"]
        assert (terminated, truncated) == (False, action == 39)
        image = following
    with pytest.raises(SlotpushError, match="below 40"):
        env.step(40)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"library_size": 4}, "K = 5 objects cannot be drawn from a library of N = 4"),
        ({"library_size": 5, "split": "test"}, "Nothing is unseen"),
        ({"library_size": 40, "scene_size": 25}, "no room"),
        ({"train_scenes": 253}, "only 252"),
        ({"split": "novel"}, "train, test"),
    ],
)
def test_bad_keywords_are_explained(keywords, message):
    with pytest.raises(SlotpushError, match=message):
        gym.make(SHAPES, **keywords)
