import numpy as np
import pytest

from slotpush import SlotpushError
from slotpush.core.formats.recording import Recording
from slotpush.robot import Frame, Unreachable, run


def play(cell, **options):
    return run(cell.planner, cell.goal, cell, cell, **options)


def test_a_goal_is_reached_in_the_robots_frame_and_every_push_is_recorded(cell, tmp_path):
    plans = []
    result = play(cell, record=tmp_path, on_plan=plans.append)
    assert (result.status, result.code, cell.info["is_success"]) == ("reached", "reached", True)
    assert cell.steps == ["park", "read"] + ["follow", "park", "read"] * result.pushes
    assert result.errors.shape == (3, 2) and result.errors[:, 0].max() <= 0.02
    recording = Recording.load(tmp_path)
    np.testing.assert_allclose([row.push for row in recording.pushes], [p.push for p in plans], atol=1e-6)
    np.testing.assert_array_equal(recording.images(0)[1], recording.images(1)[0])


def test_a_dry_run_asks_nothing_of_the_arm_and_needs_none(cell, tmp_path):
    assert play(cell, dry_run=True, record=tmp_path / "log").status == "dry_run"
    assert cell.steps == ["read"] and not (tmp_path / "log").exists()
    # Pushes that were never made do not count as pushes that moved nothing.
    results = [run(cell.planner, cell.goal, cell, None, dry_run=True) for _ in range(9)]
    assert all(result.plan.push and result.pushes == 0 for result in results)


def test_the_budget_ends_with_one_more_look(cell):
    result = play(cell, max_pushes=1)
    assert (result.status, result.pushes) == ("out_of_pushes", 1)
    assert cell.steps == ["park", "read", "follow", "park", "read"]


def test_a_passing_refusal_is_waited_out_and_spoils_only_one_record(cell, tmp_path):
    read, plans = cell.read, []

    def blinking():
        frame = read()
        return Frame(np.zeros_like(frame.image)) if [plan.code for plan in plans] == ["push"] else frame

    cell.read = blinking
    result = play(cell, max_pushes=2, record=tmp_path, on_plan=plans.append)
    assert [plan.code for plan in plans] == ["push", "blank_frame", "push"]
    assert (result.pushes, len(Recording.load(tmp_path).pushes)) == (2, 1)


def test_a_refusal_that_lasts_ends_the_run(cell):
    cell.read = lambda: Frame(np.zeros_like(cell.seen["image"]))
    result = play(cell, patience=0.2)
    assert (result.status, result.code, result.errors) == ("refused", "blank_frame", None)
    assert cell.calls == ["park"]


def test_pushes_out_of_reach_are_not_charged_and_end_in_no_progress(cell):
    def refuse(_):
        raise Unreachable

    cell.follow = refuse
    result = play(cell, max_pushes=1)
    assert (result.status, result.pushes) == ("stuck", 0)
    assert "out of the robot's reach" in result.reason and "stop" not in cell.calls


def test_a_planner_that_gave_up_before_the_run_tries_again(cell):
    while cell.planner.plan(cell.seen["image"], cell.goal).status == "push":
        pass
    assert play(cell, max_pushes=1).pushes == 1


def test_mistakes_are_named_before_anything_moves(cell):
    with pytest.raises(SlotpushError, match="no `follow`"):
        run(cell.planner, cell.goal, cell, None)
    with pytest.raises(SlotpushError, match="goal_from"):
        run(cell.planner, cell.seen["goal"], cell, cell)
    with pytest.raises(SlotpushError, match="max_pushes"):
        play(cell, max_pushes=-1)
    assert set(cell.calls) == {"stop"}
    cell.read = lambda: cell.seen["image"]
    with pytest.raises(SlotpushError, match=r"Frame\(image\)"):
        play(cell)
