import numpy as np
import pybullet
import pytest

from slotpush.core.setup import Setup
from slotpush.core.workspace import Workspace
from slotpush.sim.env import TabletopEnv
from slotpush.sim.rendering.cameras import MAX_TILT, random_camera
from slotpush.sim.rendering.randomization import random_look
from slotpush.workflows.calibrate.camera import disagreement


@pytest.fixture
def make():
    made = []
    yield lambda **options: made.append(TabletopEnv(**options)) or made[-1]
    for env in made:
        env.close()


@pytest.mark.parametrize("look", ["plain", "randomized"])
def test_images_are_the_same_from_a_pybullet_built_without_numpy(make, monkeypatch, look):
    expected, render, calls = make(look=look).reset(seed=0)[0], pybullet.getCameraImage, []

    def flat(*arguments, **options):
        width, height, *buffers = render(*arguments, **options)
        calls.append(width)
        return width, height, *(tuple(np.ravel(buffer).tolist()) for buffer in buffers)

    monkeypatch.setattr(pybullet, "getCameraImage", flat)
    found = make(look=look).reset(seed=0)[0]
    assert calls and all(np.array_equal(found[key], expected[key]) for key in expected)


def test_scene_and_goal_share_a_camera_and_look_and_episodes_do_not(make):
    env = make(task="place", look="randomized", frames="raw")
    first, second = (env.reset(seed=seed)[0] for seed in (0, 1))

    def changed(a, b):
        """The share of 8 x 8 blocks that differ by more than noise and flicker."""
        return (np.abs((a - b.astype(float)).reshape(60, 8, 80, 8, 3).mean(axis=(1, 3))).max(-1) > 15).mean()

    assert all(0 < changed(one["image"], one["goal"]) < 0.03 for one in (first, second))
    assert changed(first["image"], second["image"]) > 0.3


@pytest.mark.parametrize("seed", range(3))
def test_raw_frames_rectify_to_the_rectified_ones(make, seed):
    raw, rectified = make(look="randomized", frames="raw"), make(look="randomized")
    frames, views = raw.reset(seed=seed)[0], rectified.reset(seed=seed)[0]
    assert frames in raw.observation_space and frames["image"].shape == (480, 640, 3)
    for key in ("image", "goal"):
        assert np.array_equal(raw.episode_setup.top_down(frames[key]), views[key])


def test_a_look_changes_materials_but_not_the_layout(make):
    plain, varied = make(), make(look="randomized")
    a, b = plain.reset(seed=4)[1], varied.reset(seed=4)[1]
    assert a["objects"] == b["objects"] and np.allclose(a["goal_poses"], b["goal_poses"])
    for one, other in zip(plain.table.physics.parts, varied.table.physics.parts, strict=True):
        assert one.mass != other.mass and one.friction != other.friction


def test_an_oblique_view_shows_top_faces_where_they_are(make):
    env = make(frames="raw", objects=3)
    poses = env.reset(seed=2)[1]["poses"]
    (image, labels), setup = env.table.look(), env.episode_setup
    eye = setup.calibration.camera_position
    for number, (part, pose) in enumerate(zip(env.table.physics.parts, poses, strict=True), 1):
        seen = setup.workspace.to_points(np.argwhere(labels == number)[:, ::-1], labels.shape).mean(axis=0)
        parallax = (eye[2] - setup.object_height) / (eye[2] - part.height)
        assert np.linalg.norm(seen - eye[:2] - (pose[:2] - eye[:2]) * parallax) < 0.001
        assert np.abs(np.median(image[labels == number], axis=0) - part.color).max() <= 2


def test_cameras_tilt_up_to_the_limit_and_see_the_whole_workspace():
    rng, workspace, tilts = np.random.default_rng(0), Workspace(0.5, 0.35), []
    for _ in range(100):
        camera = random_camera(workspace, rng)
        pixels = camera.to_pixels(workspace.corners)
        assert ((pixels > -5) & (pixels < (645, 485))).all()
        tilts.append(np.arccos(-camera.camera_pose.rotation.as_matrix()[2, 2]))
    assert min(tilts) < 0.1 * MAX_TILT and 0.9 * MAX_TILT < max(tilts) <= MAX_TILT


def test_a_randomized_calibration_is_a_few_millimetres_wrong():
    looks = [random_look(Setup(), [], np.random.default_rng(seed)) for seed in range(5)]
    assert all(0.0003 < disagreement(look.camera, look.calibration, Setup()) < 0.01 for look in looks)
