import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from slotpush import SlotpushError
from slotpush.workflows.evaluate.episodes import Trial, play, summary
from slotpush.workflows.evaluate.scoring import evaluate

BOASTER = """
from types import SimpleNamespace

class Boaster:
    def goal_from_image(self, image, position_tolerance, angle_tolerance):
        return None

    def plan(self, image, goal):
        return SimpleNamespace(status="reached", push=None, reason="<script>alert(1)</script>")
"""


def episodes(folder):
    rows = json.loads((folder / "results.json").read_text())["per_episode"]
    return [{key: value for key, value in row.items() if key != "decision_ms"} for row in rows]


def test_results_depend_on_the_seed_and_not_on_the_workers(tmp_path):
    results = [evaluate(Trial("place"), 7, 0, tmp_path / str(workers), workers) for workers in (1, 2)]
    assert episodes(tmp_path / "1") == episodes(tmp_path / "2")
    low, high = results[0]["success_interval"]
    assert results[0]["successes"] >= 6 and low < results[0]["success_rate"] <= high


def test_a_users_planner_that_claims_falsely_is_counted_and_its_words_stay_text(tmp_path, monkeypatch):
    (tmp_path / "boaster.py").write_text(BOASTER)
    monkeypatch.syspath_prepend(tmp_path)
    results = evaluate(Trial("place", planner="boaster:Boaster"), 4, 0, tmp_path / "out", 1)
    assert (results["successes"], results["false_claims"]) == (0, 4)
    assert results["success_interval"] == [0, pytest.approx(0.4899, abs=1e-3)]
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;script&gt;alert" in page and "<script>alert" not in page and "data:image/jpeg" in page


def test_a_goal_file_is_rehearsed(tmp_path):
    goal = tmp_path / "goal.yaml"
    goal.write_text("targets: [{object: yellow_t, x: 0.1, y: 0, yaw: 1}, {object: cyan_u, x: -0.1, y: 0}]")
    assert evaluate(Trial("pose", goal=str(goal)), 2, 0, tmp_path / "out", 1)["successes"] == 2


@pytest.mark.parametrize(
    ("planner", "cause"), [("json", "module:factory"), ("absent:make", "cannot be imported")]
)
def test_a_bad_planner_is_named_before_anything_is_written(tmp_path, planner, cause):
    with pytest.raises(SlotpushError, match=cause):
        evaluate(Trial("place", planner=planner), 1, 0, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_refused_goal_image_is_reported_with_its_reason():
    class Fussy:
        def goal_from_image(self, *_):
            raise SlotpushError("It is too dark.")

    trial = Trial("place")
    with closing(trial.make_env()) as env:
        row = summary(list(play(trial, env, Fussy(), 0)), 0, False)
    assert (row["outcome"], row["reason"]) == ("refused: goal image", "It is too dark.")


@pytest.mark.parametrize("changed", ["calibration", "meshes"])
def test_a_run_is_not_resumed_after_a_file_that_it_names_has_changed(tmp_path, changed):
    folder = shutil.copytree(Path(__file__).parents[2] / "fixtures" / "v1", tmp_path / "v1")
    files = {key: str(folder / f"{key}.yaml") for key in ("library", "setup")}
    (folder / "quitter.py").write_text(BOASTER)
    trial = Trial("place", objects=1, planner="quitter:Boaster", **files)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        evaluate(trial, 1, 0, tmp_path / "out", 1)
        with (folder / {"calibration": "calibration.yaml", "meshes": "block.obj"}[changed]).open("a") as file:
            file.write("\n# edited\n")
        with pytest.raises(SlotpushError, match=rf"a different run \({changed} was"):
            evaluate(trial, 1, 0, tmp_path / "out", 1)
