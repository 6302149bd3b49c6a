import json
import signal
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
import pytest
import torch

from slotpush import SlotpushError
from slotpush.cli.main import main
from slotpush.core.formats.bundle import read_manifest
from slotpush.core.formats.push_log import COLUMNS
from slotpush.core.formats.recording import Recorder
from slotpush.core.geometry import Push
from slotpush.core.schedule import Schedule
from slotpush.core.setup import Setup, Workspace
from slotpush.planner import Planner
from slotpush.planner.bundles import SHIPPED
from slotpush.sim.objects.library import load_library
from slotpush.sim.table import Table
from slotpush.workflows.finetune import stages as finetune
from slotpush.workflows.finetune.real import RecordingSource, split
from slotpush.workflows.finetune.source import Effort
from slotpush.workflows.finetune.stages import FinetuneConfig, tune
from slotpush.workflows.replay.rows import Rows
from slotpush.workflows.replay.scoring import replay, simulate
from slotpush.world_model.model import MODEL_FILE, WorldModel
from slotpush.world_model.training import adaptation

QUICK = Effort(10, 10, 16, 12, Schedule(80, 32, 1e-3, 0.0), 3, 2, Schedule(2, 1, 2e-4), Schedule(2, 8, 2e-4))
RADIUS = 0.008
LANES = np.linspace(-0.03, 0.03, 40)
PUSHES = np.array([(lane, -0.04, lane, 0.0) for lane in LANES])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("finetune") / "parts.yaml"
    path.write_text("objects: [{name: plate, polygon: [[0, 0], [0.08, 0], [0.08, 0.05], [0, 0.05]]}]")
    return path


@pytest.fixture(scope="module")
def config(library):
    """A log of a robot whose soft pusher moves things less than the simulator's does."""
    parts = load_library(library) * len(PUSHES)
    motions = 0.6 * simulate(Rows(parts, PUSHES, np.zeros((len(PUSHES), 3)), RADIUS))
    rows = [",".join(map(str, ("plate", 0, 0, 0, *row))) for row in np.hstack([PUSHES, motions])]
    log = library.with_name("log.csv")
    log.write_text("\n".join([",".join(COLUMNS), *rows]))
    return FinetuneConfig(library, log=log, pusher_radius=RADIUS, effort=QUICK)


@pytest.fixture(scope="module")
def run(config):
    out = config.log.with_name("run")
    return out, tune(config, out, 1)


def changed(out, first=SHIPPED["compact"]):
    old, new = (WorldModel.load(path)[0].state_dict() for path in (first, out))
    return [name for name in old if not torch.equal(old[name], new[name])]


def test_a_log_is_learned_and_other_objects_are_not_forgotten(run):
    out, results = run
    assert (results["pushes"], results["after"]["pushes"]) == (32, 8)
    before, after, pybullet = (results[key]["position_error_mm"] for key in ("before", "after", "pybullet"))
    assert after < 0.5 * min(before, pybullet)
    others = {when: errors["position_error_mm"] for when, errors in results["other_objects"].items()}
    assert others["after"] < others["before"] + 0.5 * (before - after)
    assert all(name.startswith("dynamics.") and "identity" not in name for name in changed(out))


def test_an_interrupted_run_resumes_to_the_same_weights(config, run, tmp_path, monkeypatch):
    calls, anchor = count(1), adaptation._anchor

    def interrupting(*arguments):
        if next(calls) == 30:
            signal.raise_signal(signal.SIGINT)
        return anchor(*arguments)

    monkeypatch.setattr(adaptation, "_anchor", interrupting)
    with pytest.raises(KeyboardInterrupt):
        tune(config, tmp_path, 1)
    assert tune(config, tmp_path, 1) == run[1]
    assert next(calls) == QUICK.dynamics.steps + 1
    assert (tmp_path / MODEL_FILE).read_bytes() == (run[0] / MODEL_FILE).read_bytes()
    with pytest.raises(SlotpushError, match=r"a different run .*seed"):
        tune(replace(config, seed=1), tmp_path, 1)


def test_the_command_writes_a_bundle_that_predicts_as_reported(config, run, tmp_path, monkeypatch, capfd):
    out, results = run
    monkeypatch.setattr(finetune, "FinetuneConfig", partial(FinetuneConfig, effort=QUICK))
    flags = ["--log", config.log, "--library", config.library, "--pusher-radius", RADIUS, "--out", out]
    assert main(["finetune", *map(str, flags), "--json"]) == 0
    assert json.loads(capfd.readouterr().out) == {**results, "bundle": str(out / "bundle")}
    assert main(["finetune", *map(str, flags)]) == 0
    assert f"--bundle {out / 'bundle'}" in capfd.readouterr().out

    header, *rows = config.log.read_text().splitlines()
    held_out = tmp_path / "held_out.csv"
    held_out.write_text("\n".join([header, *(rows[row] for row in split(len(rows), 0)[1])]))
    replayed = replay(held_out, config.library, RADIUS, tmp_path / "plot.png", out / "bundle")
    assert replayed["objects"]["plate"] == pytest.approx(results["after"], abs=0.01)
    assert Planner.load(out / "bundle").model.names == Planner.load().model.names
    provenance = read_manifest(out / "bundle")["provenance"]
    assert provenance["finetune"]["objects"] == ["plate"] and str(out.parent) not in json.dumps(provenance)


@pytest.mark.parametrize(
    ("table", "name"),
    [
        ("{width: 0.4, height: 0.3}", "compact"),
        ("{width: 0.8, height: 0.7}", "flat"),
    ],
)
def test_a_library_tunes_every_part_on_another_table(library, tmp_path, table, name, request):
    first = SHIPPED.get(name) or request.getfixturevalue("first_release")
    setup = tmp_path / "setup.yaml"
    setup.write_text(f"workspace: {table}\npusher: {{radius: 0.016}}")
    effort = replace(QUICK, familiar=2, familiar_held_out=3, dynamics=Schedule(3, 8, 1e-4, 0.0))
    results = tune(FinetuneConfig(library, setup, bundle=first, effort=effort), tmp_path / "run", 1)
    # Frames at the wrong scale would put the slots far from the objects, which scores as no motion.
    assert results["after"]["position_error_mm"] < 0.35 * results["no_motion"]["position_error_mm"]
    parts = {key.partition(".")[0] for key in changed(tmp_path / "run", first)}
    assert parts == ({"dynamics"} if name == "flat" else {"slots", "glimpse", "dynamics"})
    assert WorldModel.load(tmp_path / "run")[1]["ranges"]["pusher_radius"][1] == 0.016


def test_a_recording_is_learned_from_its_images(library, tmp_path):
    """Each stroke stops short of where it is recorded to end. In one pair the object has been taken away."""
    setup = Setup(Workspace(0.4, 0.3))
    table, recorder = Table(setup), Recorder(tmp_path / "recording", setup)
    for push in PUSHES[::2]:
        table.reset(load_library(library), np.zeros((1, 3)))
        before = table.frame()
        assert table.push(push - (0, 0, 0, 0.012))
        recorder.add(before, table.frame(), Push(*push))
    table.close()
    recorder.add(before, np.full_like(before, before[0, 0]), Push(*push))
    with pytest.warns(UserWarning, match=r"In 1 of the 21 pushes.*000021_before\.png"):
        results = tune(FinetuneConfig(recording=tmp_path / "recording", effort=QUICK), tmp_path / "run", 1)
    assert (results["pushes"], results["after"]["pushes"]) == (16, 4)
    assert results["after"]["position_error_mm"] < 0.6 * results["before"]["position_error_mm"]

    rows = tmp_path / "recording" / "pushes.csv"
    rows.write_text("\n".join(rows.read_text().splitlines()[:5]))
    with pytest.raises(SlotpushError, match=r"holds 4 pushes.*at least 20"):
        RecordingSource(rows.parent, SHIPPED["compact"], 0)


@pytest.mark.parametrize("seed", range(5))
def test_no_row_is_both_learned_and_held_out(seed):
    learn, held_out = split(20 + 37 * seed, seed)
    assert sorted([*learn, *held_out]) == list(range(20 + 37 * seed))
    assert len(held_out) == round(0.2 * (20 + 37 * seed))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "nothing to learn from"),
        ("--log log.csv --library parts.yaml", "Give --pusher-radius"),
        ("--log log.csv --recording .", "not both"),
        ("--library parts.yaml --pusher-radius 0.005", "goes with --log"),
        ("--log log.csv --pusher-radius 0.008", "line 2: the library has no object 'plate'"),
        ("--log log.csv --library parts.yaml --pusher-radius 8", "Give it in metres"),
        ("--recording .", "is not a recording"),
        ("--library parts.yaml --bundle .", "is not a bundle"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(config, tmp_path, monkeypatch, capfd, flags, message):
    monkeypatch.chdir(config.log.parent)
    assert main(["finetune", "--out", str(tmp_path / "run"), *flags.split()]) == 2
    assert message in capfd.readouterr().err and not (tmp_path / "run").exists()
