from contextlib import closing

from slotpush.sim.env import TabletopEnv


def test_an_object_with_a_narrow_waist_is_planned_as_one(planner):
    with closing(TabletopEnv("pose", split="novel", objects=2)) as env:
        for seed in range(5):
            seen, _ = env.reset(seed=seed, options={"objects": ["dumbbell_1", "heart_1"]})
            assert len(planner.plan(seen["image"], planner.goal_from_image(seen["goal"])).objects) == 2
