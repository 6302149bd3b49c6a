import json
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.planner import Planner
from slotpush.planner.bundles import SHIPPED


def pushes_at(slots, rng, count=20):
    centres = slots[rng.integers(len(slots), size=count), :2]
    heading = rng.uniform(-np.pi, np.pi, count)
    direction = np.column_stack([np.cos(heading), np.sin(heading)])
    return np.hstack([centres - 0.06 * direction, centres + 0.05 * direction])


def test_permuting_slots_permutes_predictions(env, planner):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        slots = planner.model.encode(env.reset(seed=seed)[0]["image"])
        order, pushes = rng.permutation(len(slots)), pushes_at(slots, rng)
        after = planner.model.predict(slots, pushes)
        assert np.abs(after - slots).max() > 0.02
        np.testing.assert_allclose(planner.model.predict(slots[order], pushes), after[:, order], atol=1e-5)


def test_a_stroke_of_no_length_moves_nothing(lay, planner):
    slots = planner.model.encode(lay(("cyan_u", 0, 0, 0)))
    np.testing.assert_allclose(planner.model.predict(slots, [0.2, 0.2, 0.2, 0.2]), slots, atol=1e-4)


def test_a_batch_gives_what_its_images_give_alone(lay, planner):
    images = [lay(("cyan_u", 0, 0, 0)), lay(("cyan_u", 0.1, 0, 0), ("yellow_t", -0.1, 0, 0))]
    batch = planner.model.encode(np.stack(images))
    assert batch.shape[:2] == (2, 2) and not batch[0, 1].any()
    for image, padded in zip(images, batch, strict=True):
        alone, push = planner.model.encode(image), [-0.06, 0, 0.15, 0]
        np.testing.assert_allclose(padded[: len(alone), :8], alone[:, :8], atol=1e-4)
        np.testing.assert_allclose(
            planner.model.predict(padded, push)[: len(alone), :3],
            planner.model.predict(alone, push)[:, :3],
            atol=1e-3,
        )


@pytest.mark.parametrize("side", [128, 200, 1000])
def test_any_resolution_gives_the_same_places(env, planner, side):
    seen, info = env.reset(seed=0)
    slots = planner.model.encode(cv2.resize(seen["image"], (side, side), interpolation=cv2.INTER_AREA))
    assert len(slots) == 5
    assert np.linalg.norm(info["poses"][:, None, :2] - slots[:, :2], axis=2).min(1).max() < 0.002


def edit_manifest(bundle, **fields):
    path = bundle / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda bundle: (bundle / "manifest.json").unlink(), "no manifest.json"),
        (lambda bundle: (bundle / "manifest.json").write_text("{"), "not JSON"),
        (lambda bundle: (bundle / "encoder.onnx").unlink(), "encoder.onnx is missing"),
        (lambda bundle: (bundle / "transition.onnx").write_bytes(b"cut"), "does not match its hash"),
        (lambda bundle: edit_manifest(bundle, version=4), "newer"),
        (lambda bundle: edit_manifest(bundle, slot=None), "bad field"),
    ],
)
def test_a_damaged_or_newer_bundle_is_named(tmp_path, damage, cause):
    damage(shutil.copytree(SHIPPED["compact"], tmp_path / "bundle"))
    with pytest.raises(SlotpushError, match=cause):
        Planner.load(tmp_path / "bundle")


def test_a_missing_provider_is_an_error():
    with pytest.raises(SlotpushError, match="no AbsentExecutionProvider"):
        Planner.load(providers=["AbsentExecutionProvider"])


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_it_plans_with_one_cpu_and_no_heavy_import(env, tmp_path):
    np.savez(tmp_path / "seen.npz", **env.reset(seed=0)[0])
    program = """
import os, sys
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
import numpy as np
from slotpush.planner import Planner
seen, planner = np.load("seen.npz"), Planner.load()
print(planner.plan(seen["image"], planner.goal_from_image(seen["goal"])).status)
print(*{"torch", "pybullet", "gymnasium", "h5py"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["push"], "")
