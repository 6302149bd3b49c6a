from dataclasses import replace

import pytest

from slotpush import SlotpushError
from slotpush.workflows.reproduce.protocol import Protocol
from slotpush.workflows.reproduce.stages import reproduce
from slotpush.world_model.grid.models import RECIPES

TINY = Protocol(scene_size=2, episodes=4, eval_episodes=30, slot_steps=3, steps=3, width=8)


def scores(row):
    return {key: value for key, value in row.items() if not key.endswith(("_ms", "_seconds", "_mb"))}


def test_slotpush_learns_from_pixels_and_generalises_to_unseen_scenes(tmp_path):
    protocol = Protocol("rush-hour", scene_size=3, episodes=60, eval_episodes=200, slot_steps=200, steps=400)
    found = reproduce(protocol, [6], ["slotpush"], tmp_path)
    (row,), (no_motion, constant) = found["results"], found["baselines"]
    assert row["unseen_scenes"] == 3
    assert row["mrr_5"] > 0.95 > 0.7 > no_motion["mrr_5"]
    assert constant["mrr_5"] == pytest.approx(1 / 200)
    assert min(row["binding"], row["free"], row["blocked_by_wall"]) > 0.95
    assert row["equivariance_error"] < 0.05
    assert (tmp_path / "n6" / "binding-slotpush.png").stat().st_size > 0


def test_a_rerun_keeps_finished_rows_repeats_lost_ones_and_adds_models(tmp_path):
    first = reproduce(TINY, [4], ["slotpush", "howm"], tmp_path)["results"]
    (tmp_path / "n4" / "howm.json").unlink()
    rows = {row["model"]: row for row in reproduce(TINY, [4], list(RECIPES), tmp_path)["results"]}
    assert list(rows) == list(RECIPES)
    assert rows["slotpush"] == first[0]
    assert scores(rows["howm"]) == scores(first[1])
    table = (tmp_path / "table.md").read_text()
    assert all(name in table for name in (*RECIPES, "no-motion", "plain Slot Attention"))
    with pytest.raises(SlotpushError, match="seed was 0, now 1"):
        reproduce(replace(TINY, seed=1), [4], ["slotpush"], tmp_path)
