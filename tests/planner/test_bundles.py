import json
from contextlib import closing
from pathlib import Path

import pytest

from slotpush import SlotpushError
from slotpush.cli.main import main
from slotpush.core.encoding import backbone
from slotpush.planner import Planner
from slotpush.planner.bundles import SHIPPED, locate
from slotpush.workflows.evaluate.episodes import Trial, play


def test_a_folder_that_exists_wins_over_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (locate(None), locate("everyday")) == (SHIPPED["compact"], SHIPPED["everyday"])
    Path("everyday").mkdir()
    assert locate("everyday") == Path("everyday")
    with pytest.raises(SlotpushError, match="`compact`, `everyday`"):
        Planner.load("evryday")


def test_an_exported_everyday_holds_its_backbone(lay, tmp_path, monkeypatch, capfd):
    for _ in range(2):
        assert main(["export", "everyday", "--out", str(tmp_path / "out"), "--json"]) == 0
        assert json.loads(capfd.readouterr().out)["bundle"] == str(tmp_path / "out")
    monkeypatch.delattr(backbone.Backbone, "fetch")
    assert [seen.name for seen in Planner.load(tmp_path / "out").observe(lay(("cyan_u", 0.1, 0, 1)))] == [
        "cyan_u"
    ]
    monkeypatch.undo()
    (tmp_path / "out" / backbone.FILE).write_bytes(b"cut")
    assert main(["export", "everyday", "--out", str(tmp_path / "out")]) == 2
    assert "backbone.onnx does not match its hash" in capfd.readouterr().err


def test_a_calibrated_camera_gets_everyday(oblique):
    assert "backbone" in Planner.load(setup=oblique).model.manifest
    assert "backbone" not in Planner.load().model.manifest


@pytest.mark.parametrize(
    ("name", "trial"),
    [
        ("first_release", Trial("pose")),
        ("first_release", Trial("rearrange", look="randomized")),
        ("second_release", Trial("pose")),
        ("second_everyday", Trial("rearrange")),
    ],
    ids=str,
)
def test_released_bundles_still_solve_their_tasks(request, name, trial):
    planner = Planner.load(request.getfixturevalue(name))
    with closing(trial.make_env()) as env:
        assert [list(play(trial, env, planner, seed))[-1].outcome for seed in range(2)] == ["success"] * 2


def test_a_version_2_bundle_still_sees_solids(second_release, oblique, tabletop):
    (seen,) = Planner.load(second_release, setup=oblique).observe(tabletop(("pasta_box", -0.1, 0.05, 0.5)))
    assert (seen.x, seen.y, seen.height) == pytest.approx((-0.1, 0.05, 0.11), abs=0.012)
