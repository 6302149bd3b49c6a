import json

from slotpush.cli.main import main
from slotpush.core.formats.bundle import read_manifest
from slotpush.planner import Planner
from slotpush.planner.bundles import SHIPPED


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("[!.]*") if path.is_file()}


def test_the_debug_pipeline_runs_resumes_and_refuses_another_run(tmp_path, capfd):
    flags = ["pipeline", "--preset", "debug", "--device", "cpu", "--out", str(tmp_path), "--json"]
    assert main(flags) == 0
    result = json.loads(capfd.readouterr().out)
    assert result["bundle"] == str(tmp_path / "bundle") and result["evaluation"]["episodes"] == 2
    assert len(Planner.load(tmp_path / "bundle").model.names) == 30
    ours, shipped = (read_manifest(folder) for folder in (tmp_path / "bundle", SHIPPED["compact"]))
    assert (ours["version"], ours["graphs"]) == (shipped["version"], shipped["graphs"])
    for name in ("masks.png", "binding.png", "tensorboard/slots/events*", "tensorboard/dynamics/events*"):
        assert list((tmp_path / "train").glob(name))

    finished = files(tmp_path)
    assert main(flags) == 0
    assert json.loads(capfd.readouterr().out) == result
    assert main([*flags, "--seed", "1"]) == 2
    assert "holds a different run (seed was 0, now 1)" in capfd.readouterr().err
    assert files(tmp_path) == finished
