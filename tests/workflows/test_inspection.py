import json
import pickle
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.cli.main import main
from slotpush.core.formats.files import VERSIONS
from slotpush.core.library import read_outlines
from slotpush.core.setup import Setup
from slotpush.planner import Planner
from slotpush.workflows.inspection import describe
from slotpush.world_model.model import WorldModel

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"
# Each format's file, and a fact that must be read from it.
FILES = {
    "bundle": ("bundle/manifest.json", "library", ["wedge", "bar", "block"]),
    "calibration": ("calibration.yaml", "table_pose", None),
    "checkpoint": ("run/slots.safetensors", "step", 60),
    "dataset": ("dataset/shard-00000.h5", "pushes", 5),
    "evaluation": ("evaluation/results.json", "episodes", 1),
    "finetune": ("finetune/results.json", "pushes", 32),
    "goal": ("goal.yaml", "others", "fixed"),
    "library": (
        "library.yaml",
        "objects",
        {"wedge": "polygon of 3 corners", "bar": "polygon of 4 corners", "block": "block.obj"},
    ),
    "outlines": (
        "library.outlines.json",
        "meshes",
        [{"mesh": "block.obj", "scale": [1, 1, 1], "up": "z", "texture": None}],
    ),
    "recording": ("recording/recording.yaml", "pushes", 1),
    "run": ("run/run.json", "version", 1),
    "setup": ("setup.yaml", "workspace", {"width": 0.5, "height": 0.4}),
}


@pytest.fixture
def copies(tmp_path):
    return shutil.copytree(FIXTURES, tmp_path / "v1")


def test_every_format_has_a_fixture():
    found = [describe(path) for name in ("v2", "v3") for path in FIXTURES.with_name(name).iterdir()]
    newest = dict.fromkeys(FILES, 1) | {
        about["format"].removeprefix("slotpush-"): about["version"] for about in found
    }
    assert newest == VERSIONS


def test_the_products_own_readers_take_version_2():
    folder = FIXTURES.with_name("v2")
    Planner.load().load_memory(folder / "memory.json")
    setup = Setup.load(folder / "setup.yaml")
    assert setup.fixtures[0].height == 0.04 and not setup.pusher.lifts
    assert Planner.load(folder / "bundle").model.encode(np.zeros((64, 64, 3), np.uint8)).shape[1] == 68
    assert WorldModel.load(folder / "weights.safetensors")[0].config.glimpse.descriptor == 4


def test_the_products_own_readers_take_version_3():
    folder = FIXTURES.with_name("v3")
    assert Planner.load(folder / "bundle").model.encode(np.zeros((64, 64, 3), np.uint8)).shape[1] == 68
    assert WorldModel.load(folder / "weights.safetensors")[0].config.facing
    setup = Setup.load(folder / "setup.yaml")
    assert setup.pusher.width == 0.1 and setup.walls == setup.fixtures


@pytest.mark.parametrize("kind", FILES)
def test_each_format_is_described(kind, capfd):
    name, key, value = FILES[kind]
    assert main(["inspect", str(FIXTURES / name), "--json"]) == 0
    found = json.loads(capfd.readouterr().out)
    assert (found["format"], found["version"], found[key]) == (f"slotpush-{kind}", 1, value)
    assert main(["inspect", str(FIXTURES / name)]) == 0
    assert capfd.readouterr().out.startswith(f"{FIXTURES / name}: slotpush-{kind}, version 1\n")


def test_folders_are_described():
    for kind in ("bundle", "dataset", "evaluation", "finetune", "recording", "run"):
        assert describe(FIXTURES / kind)["format"] == f"slotpush-{kind}"
    assert describe(FIXTURES / "dataset")["pushes"] == 19
    assert describe(FIXTURES / "run")["steps_done"] == {"slots.safetensors": 60}


def test_the_products_own_readers_still_take_version_1():
    assert Planner.load(FIXTURES / "bundle").model.names == ["wedge", "bar", "block"]
    assert Setup.load(FIXTURES / "setup.yaml").calibration.camera_position[2] == 0.7
    assert read_outlines(FIXTURES / "library.yaml")[2].height == pytest.approx(0.03)


@pytest.mark.parametrize("kind", FILES)
def test_a_newer_version_is_refused_by_name(kind, copies):
    path = copies / FILES[kind][0]
    if kind == "dataset":
        with h5py.File(path, "r+") as file:
            file.attrs["version"] = 9
    else:
        path.write_bytes(re.sub(rb'(version\\?"?: )1', rb"\g<1>9", path.read_bytes(), count=1))
    with pytest.raises(SlotpushError, match=f"is a version 9 {kind}, newer than this slotpush reads"):
        describe(path)


@pytest.mark.parametrize("kind", [kind for kind in FILES if FILES[kind][0].endswith(".yaml")])
def test_a_hand_written_file_may_omit_its_format_and_version(kind, copies):
    path = copies / FILES[kind][0]
    stamped = describe(path)
    path.write_text(re.sub(r"(?m)^(format|version):.*\n", "", path.read_text()))
    assert describe(path) == stamped


@pytest.mark.parametrize("kind", [kind for kind in FILES if not FILES[kind][0].endswith(".yaml")])
def test_a_truncated_file_is_named(kind, copies):
    path = copies / FILES[kind][0]
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(SlotpushError, match=f"{path.name} is damaged"):
        describe(path)


@pytest.mark.parametrize("name", ["weights.safetensors", "weights.pt", "shard.h5", "run.json", "goal.yaml"])
def test_loading_never_runs_code(name, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    tagged = f"targets: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']".encode()
    (tmp_path / name).write_bytes(tagged if name.endswith(".yaml") else pickle.dumps(Trap()))
    with pytest.raises(SlotpushError):
        describe(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_what_is_not_ours_is_said_to_be_so(tmp_path):
    (tmp_path / "compose.yaml").write_text("services: {}")
    for path in (tmp_path, tmp_path / "compose.yaml"):
        with pytest.raises(SlotpushError, match=r"not a \w+ of slotpush's"):
            describe(path)
