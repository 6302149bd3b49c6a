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
    monkeypatch.delattr(backbone, "fetch_backbone")
    assert [seen.name for seen in Planner.load(tmp_path / "out").observe(lay(("cyan_u", 0.1, 0, 1)))] == [
        "cyan_u"
    ]
    monkeypatch.undo()
    (tmp_path / "out" / backbone.FILE).write_bytes(b"cut")
    assert main(["export", "everyday", "--out", str(tmp_path / "out")]) == 2
    assert "backbone.onnx does not match its hash" in capfd.readouterr().err


@pytest.mark.parametrize("trial", [Trial("pose"), Trial("rearrange", look="randomized")], ids=str)
def test_the_first_releases_bundle_still_solves_its_tasks(first_release, trial):
    planner = Planner.load(first_release)
    with closing(trial.make_env()) as env:
        assert [list(play(trial, env, planner, seed))[-1].outcome for seed in range(2)] == ["success"] * 2
