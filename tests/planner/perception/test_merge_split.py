from dataclasses import replace

import numpy as np
import pytest

from slotpush.planner.perception.merge_split import join_parts, share_out
from slotpush.planner.perception.scene import Scene


def with_masks(model, scene, masks):
    return replace(scene, slots=model.describe(scene.image, masks)[0], masks=masks)


def halved(model, scene):
    (mask,), left = scene.masks, np.arange(128) < 64 + scene.poses[0, 0] / 0.6 * 128
    return with_masks(model, scene, np.stack([mask * left, mask * ~left]))


def test_an_object_that_splits_in_both_views_is_joined(lay, planner):
    model = planner.model
    first, second = (
        halved(model, Scene.see(model, lay(("yellow_t", *pose)))) for pose in ((0, 0, 0), (0.1, 0.2, 2))
    )
    joined = join_parts(model, first, second)
    np.testing.assert_allclose(joined.poses, [[0, 0, 0]], atol=0.001)


def test_twins_that_touch_in_one_view_only_are_not_joined(lay, planner):
    model = planner.model
    together = Scene.see(model, lay(("green_square", -0.022, 0, 0), ("green_square", 0.022, 0.03, 0)))
    apart = Scene.see(model, lay(("green_square", -0.1, 0, 0), ("green_square", 0.1, 0, 0)))
    assert len(join_parts(model, together, apart)) == 2


@pytest.mark.parametrize("seed", range(4))
def test_objects_that_ran_together_are_parted(env, lay, planner, seed):
    model, rng = planner.model, np.random.default_rng(seed)
    known = Scene.see(model, lay(("yellow_t", -0.1, 0, 0), ("yellow_arrow", 0.1, 0, 1)))
    lay(("yellow_t", -0.05, 0, rng.uniform(-3, 3)), ("yellow_arrow", 0.05, 0, rng.uniform(-3, 3)))
    env.table.push(np.array([-0.11, 0, -0.02, 0]))
    scene = Scene.see(model, env.table.frame())
    parted = share_out(model, with_masks(model, scene, scene.masks.sum(0, keepdims=True)), known)
    truth = env.table.physics.poses()[:, None, :2]
    assert np.linalg.norm(truth - parted.poses[:, :2], axis=2).min(1).max() < 0.002
