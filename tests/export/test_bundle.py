import hashlib
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from slotpush import SlotpushError
from slotpush.export.agreement import Exported, check_agreement
from slotpush.export.bundle import export
from slotpush.planner.bundles import SHIPPED
from slotpush.sim.env import TabletopEnv
from slotpush.world_model.model import WorldModel


def test_a_flat_manifest_and_onnxruntime_alone_go_from_an_image_to_poses(first_release):
    env = TabletopEnv("pose")
    seen, before = env.reset(seed=0, options={"objects": ["green_square"], "goal_poses": [[0.2, 0.2, 0]]})
    centre = before["poses"][0, :2]
    push = np.r_[centre, centre] + np.sign(centre[0]) * np.array([0.05, 0, -0.03, 0])
    after = env.step(push)[-1]["poses"][0]
    env.close()

    manifest = json.loads((first_release / "manifest.json").read_text())

    def run(name, **values):
        graph = manifest["graphs"][name]
        path = first_release / graph["file"]
        assert hashlib.sha256(path.read_bytes()).hexdigest() == manifest["sha256"][graph["file"]]
        feed = {spec["name"]: np.asarray(values[spec["name"]], spec["dtype"]) for spec in graph["inputs"]}
        names = [spec["name"] for spec in graph["outputs"]]
        return dict(zip(names, onnxruntime.InferenceSession(str(path)).run(names, feed), strict=True))

    encoded = run("encoder", image=[seen["image"]])
    start = {field["name"]: field["start"] for field in manifest["slot"]["fields"]}
    assert encoded["slots"][0][:, start["present"]].tolist() == [1]
    assert manifest["library"][encoded["identity"][0, 0].argmax()]["name"] == "green_square"
    mask = encoded["masks"][0, 0]
    v, u = ((np.indices(mask.shape) + 0.5) * mask).sum((1, 2)) / mask.sum() / mask.shape
    np.testing.assert_allclose(
        manifest["image"]["pixel_to_metre"]["matrix"] @ np.r_[u, v, 1], centre, atol=1e-3
    )

    poses = run("transition", slots=encoded["slots"], pushes=[push], pusher_radius=[0.008])["poses"]
    assert np.linalg.norm(poses[0, 0, :2] - after[:2]) < 0.01 < 0.03 < np.linalg.norm(after[:2] - centre)


@pytest.mark.parametrize("bundle", SHIPPED.values(), ids=SHIPPED)
def test_a_shipped_bundle_is_small_portable_and_as_its_manifest_says(bundle):
    for graph in json.loads((bundle / "manifest.json").read_text())["graphs"].values():
        session = onnxruntime.InferenceSession(str(bundle / graph["file"]))
        found = [(tensor.name, tensor.shape) for tensor in (*session.get_inputs(), *session.get_outputs())]
        stated = [(tensor["name"], tensor["shape"]) for tensor in graph["inputs"] + graph["outputs"]]
        assert [(name, len(shape)) for name, shape in found] == [(name, len(shape)) for name, shape in stated]
    files = list(bundle.iterdir())
    assert sum(path.stat().st_size for path in files) < 8e6
    assert not any(b"site-packages" in path.read_bytes() for path in files)
    for path in bundle.glob("*.onnx"):
        model = onnx.load(path)
        assert model.ir_version <= 9 and [(o.domain, o.version) for o in model.opset_import] == [("", 18)]


@pytest.mark.parametrize("name", [*SHIPPED, "first_release", "second_release", "second_everyday"])
def test_the_shipped_graphs_agree_with_their_weights_and_other_weights_fail(name, request):
    bundle = SHIPPED.get(name) or request.getfixturevalue(name)
    model, _ = WorldModel.load(bundle)
    arguments = model, Exported(bundle)
    assert check_agreement(*arguments) < 1e-3
    with torch.no_grad():
        model.dynamics.transition.change.bias += 0.1
    with pytest.raises(SlotpushError, match="disagree"):
        check_agreement(*arguments)


def test_export_overwrites_nothing(tmp_path: Path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SlotpushError, match="already holds"):
        export(SHIPPED["compact"], tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
