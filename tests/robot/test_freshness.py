"""Cameras that queue, delay, repeat and freeze, and arms that do not move."""

import time
from collections import deque
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from slotpush.core.formats.recording import Recording
from slotpush.planner import Planner
from slotpush.robot import Frame, freshness, run
from slotpush.robot.changes import differ, thumbnail
from slotpush.sim.env import TabletopEnv


def play(cell, **options):
    return run(cell.planner, cell.goal, cell, cell, patience=0, **options)


def noisy(image, rng):
    return np.clip(image * rng.normal(1, 0.02) + rng.normal(0, 3, image.shape), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("depth", [1, 4])
def test_a_queue_of_old_frames_changes_no_push(cell, depth):
    sound, late, read = [], [], cell.read
    play(cell, max_pushes=2, on_plan=sound.append)
    cell.__init__(cell.env)
    queue = deque([Frame(cell.seen["goal"])] * depth)  # it still holds the goal's snapshot
    cell.read = lambda: queue.append(read()) or queue.popleft()
    play(cell, max_pushes=2, on_plan=late.append)
    assert [plan.push for plan in late] == [plan.push for plan in sound] and len(late) == 2


def test_a_stream_that_lags_gives_no_false_claim(cell, monkeypatch):
    read, waits = cell.read, []
    monkeypatch.setattr(freshness, "LONGEST_LAG", 0.6)
    monkeypatch.setattr(freshness, "time", SimpleNamespace(monotonic=lambda: sum(waits), sleep=waits.append))
    cell.read = lambda: read() if sum(waits) > 0.5 else Frame(cell.seen["goal"])
    assert play(cell, max_pushes=0).status == "out_of_pushes"


@pytest.mark.parametrize(("live_for", "strokes"), [(0, 2), (1, 2)])
def test_a_frozen_camera_is_named_within_two_strokes(cell, tmp_path, live_for, strokes):
    rng, frames = np.random.default_rng(0), []

    def read():
        if not frames or cell.calls.count("follow") <= live_for > 0:
            frames.append(Frame(noisy(cell.seen["image"], rng)))
        return frames[-1]

    cell.read = read
    result = play(cell, record=tmp_path)
    assert (result.code, result.pushes) == ("stale_frame", strokes) and "camera has frozen" in result.reason
    assert (tmp_path / "pushes.csv").read_text().count("\n") == 1 + live_for


def test_an_arm_that_does_not_move_is_named_and_records_nothing_until_it_is_mended(cell, tmp_path):
    rng, follow, read = np.random.default_rng(0), cell.follow, cell.read
    cell.read, cell.follow = lambda: Frame(noisy(read().image, rng)), lambda _: None
    result = play(cell, record=tmp_path)
    assert result.code == "no_progress" and result.pushes <= 8 and "arm is powered" in result.reason
    assert (tmp_path / "pushes.csv").read_text().count("\n") == 1
    cell.follow = follow
    assert play(cell, record=tmp_path, max_pushes=1).pushes == len(Recording.load(tmp_path).pushes) == 1


def test_max_frame_age_counts_from_the_stamp_or_else_from_the_call(cell):
    cell.planner = Planner.load("compact", setup=replace(cell.env.setup, max_frame_age=0.1))
    image = cell.seen["image"]
    cell.read = lambda: time.sleep(0.11) or Frame(image)
    result = play(cell)
    assert (result.code, result.pushes) == ("stale_frame", 0) and "max_frame_age" in result.reason
    cell.read = lambda: Frame(image, taken=time.monotonic() - 5)
    assert "since the arm came to rest" in play(cell).reason
    cell.read = lambda: Frame(image, taken=time.time())
    assert "time.monotonic()" in play(cell).reason
    cell.read = lambda: time.sleep(0.11) or Frame(image, taken=time.monotonic())
    assert run(cell.planner, cell.goal, cell, None, dry_run=True, patience=5).status == "dry_run"


def test_noise_and_flicker_are_no_change_and_a_push_of_5_mm_is():
    env = TabletopEnv("place", objects=2, look="randomized")
    for seed in range(8):
        seen, info = env.reset(seed=seed)
        still = thumbnail(seen["image"])
        assert not differ(still, thumbnail(env.table.frame()))
        assert differ(still, 0 * still) and differ(0 * still, still)
        env.table.physics.set_poses(info["poses"] + [[0.005, 0, 0], [0, 0, 0]])
        assert differ(still, thumbnail(env.table.frame()))
    env.close()
