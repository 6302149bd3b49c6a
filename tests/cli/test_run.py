import errno
import io
import json
import os
import shlex
import sys
from html import escape
from pathlib import Path

import cv2
import numpy as np
import pytest

from slotpush.cli.main import main
from slotpush.core.camera.images import read_image
from slotpush.core.formats.recording import Recording
from slotpush.workflows.run.snapshot import read_snapshot

DRIVERS = """
import gymnasium, numpy as np, slotpush.sim
from slotpush.robot import Frame, Unreachable

env = gymnasium.make("slotpush/Tabletop-v0", task="place", objects=2)
seen, info = env.reset(seed=0)
shown, depth, fault, calls = "image", None, None, []

class Camera:
    def read(self):
        return Frame(seen[shown], depth)

class Arm:
    def __init__(self, reach):
        self.reach = reach
        calls.append("open")
    def follow(self, waypoints):
        global seen, info
        if max(point.x for point in waypoints) > self.reach:
            raise Unreachable
        calls.append("push" if len(waypoints) == 4 else "hover")
        if callable(fault):
            fault()
        elif fault:
            raise fault
        if len(waypoints) == 4:
            seen, *_, info = env.step(np.array([*waypoints[1][:2], *waypoints[2][:2]]))
    def park(self):
        pass
    def stop(self):
        calls.append("stop")
    def close(self):
        calls.append("close")
"""
SETUP = "camera: {driver: 'my_cell:Camera'}\narm: {driver: 'my_cell:Arm', reach: 0.29}\n"
RUN = "run goal.png --setup setup.yaml --position-tolerance 0.02 --angle-tolerance None --out out --json"


@pytest.fixture
def cell(tmp_path, monkeypatch, capfd):
    (tmp_path / "my_cell.py").write_text(DRIVERS)
    (tmp_path / "setup.yaml").write_text(SETUP)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    snapshot = ["snapshot", "goal.png", "--setup", "setup.yaml"]
    assert main(snapshot) == 0
    cell = sys.modules["my_cell"]
    cell.shown = "goal"
    assert main(snapshot) == 0
    cell.shown = "image"

    def run(flags="", typed=""):
        capfd.readouterr()
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        status, (out, err) = main(f"{RUN} {flags}".split()), capfd.readouterr()
        return status, json.loads(out) if out else err

    cell.run = run
    yield cell
    sys.modules.pop("my_cell").env.close()


def test_by_default_the_arm_is_not_even_opened(cell, tmp_path):
    status, result = cell.run()
    assert (status, result["status"], len(result["waypoints"]), cell.calls) == (0, "dry_run", 4, [])
    assert read_image(tmp_path / "out" / "001.png").any()
    status, message = cell.run()
    assert status == 2 and "Choose another --out" in message


def test_a_confirmed_hover_comes_before_the_pushes_and_each_is_reported(cell, tmp_path):
    status, result = cell.run("--move --record log", "y\n")
    assert (status, result["status"], cell.info["is_success"]) == (0, "reached", True)
    assert cell.calls == ["open", "hover", "hover", *["push"] * result["pushes"], "close"]
    assert len(Recording.load("log").pushes) == result["pushes"]
    page = (tmp_path / result["report"]).read_text()
    assert page.count("<img") == len(list(tmp_path.glob("out/*.png"))) == result["pushes"] + 1


@pytest.mark.parametrize(
    ("reach", "typed", "words"),
    [(0.29, "n\n", "Nothing was pushed"), (0.29, "", "--skip-hover"), (-1, "y\n", "0 of the 4 corners")],
)
def test_no_push_follows_a_bad_or_unconfirmed_hover(cell, tmp_path, reach, typed, words):
    (tmp_path / "setup.yaml").write_text(SETUP.replace("0.29", str(reach)))
    status, message = cell.run("--move", typed)
    assert status == 2 and words in message and "push" not in cell.calls


@pytest.mark.parametrize(
    ("fault", "status"),
    [(OSError("<b>jam</b>"), 2), (RuntimeError("<b>jam</b>"), 2), (KeyboardInterrupt(), 130)],
)
def test_a_failure_stops_the_arm_and_still_leaves_a_report(cell, tmp_path, fault, status):
    cell.fault = fault
    assert cell.run("--move --skip-hover")[0] == status
    assert cell.calls == ["open", "push", "stop", "close"]
    page = (tmp_path / "out" / "report.html").read_text()
    assert "<img" in page and "<b>jam" not in page and ("&lt;b&gt;jam" in page or "interrupted" in page)


def test_the_report_is_on_disk_before_the_arm_moves(cell):
    pages = []
    cell.fault = lambda: pages.append(Path("out/report.html").read_text())
    cell.run("--move --skip-hover --max-pushes 1")
    assert "unfinished" in pages[0] and "001.png" in pages[0]


def test_neither_a_full_disk_nor_a_failed_close_hides_the_arms_error(cell, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def overheat():
        monkeypatch.setattr(os, "fsync", fail)
        raise RuntimeError("servo 3 overheated")

    cell.fault, cell.Camera.close, cell.Arm.close = overheat, fail, fail
    status, message = cell.run("--move --skip-hover")
    assert status == 2 and "servo 3 overheated" in message.splitlines()[-1]
    assert "not up to date" in message and "camera could not be closed" in message


def test_a_refusal_comes_with_the_command_that_repeats_it(cell, tmp_path, monkeypatch, capfd):
    image = cell.seen["image"]
    cell.seen["image"] = cv2.circle(image.copy(), (60, 60), 20, (200, 30, 160), -1)
    status, result = cell.run("--patience 0 --facing")
    assert (status, result["code"]) == (2, "objects_differ")
    assert escape(result["repeat"]) in Path(result["report"]).read_text()
    assert cell.run("--others free --out free")[1]["status"] == "dry_run"
    Path("goal.png").unlink()
    monkeypatch.chdir(tmp_path.parent)
    words = shlex.split(result["repeat"])
    assert main([*words[1:], "--json"]) == 2 and "--facing" in words
    assert json.loads(capfd.readouterr().out)["reason"] == result["reason"]
    np.testing.assert_array_equal(read_image(Path(words[2])), cell.seen["image"])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("camera", "#", "names no camera"),
        ("my_cell:Camera", "webcam", "Choose from: opencv, realsense"),
        ("my_cell:Camera", "absent:Camera", "cannot be imported"),
        ("reach", "range", "cannot be called with these settings"),
        ("my_cell:Camera", "builtins:object", "no `read` method"),
    ],
)
def test_a_mistake_in_the_drivers_is_named(cell, tmp_path, old, new, words):
    (tmp_path / "setup.yaml").write_text(SETUP.replace(old, new))
    status, message = cell.run("--move")
    assert status == 2 and words in message


def test_extra_snapshots_come_first_and_each_waits_for_a_person(cell, monkeypatch):
    views = iter(["goal", "goal", "image"])
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    assert main(["snapshot", "board.png", "--extra", "2"]) == 2 and not list(Path().glob("board*"))
    sys.stdin.readline = lambda: setattr(cell, "shown", next(views)) or "\n"
    assert main(["snapshot", "board.png", "--extra", "2"]) == 0
    for name, view in (("board-1.png", "goal"), ("board-2.png", "goal"), ("board.png", "image")):
        np.testing.assert_array_equal(read_image(Path(name)), cell.seen[view])


def test_a_snapshot_keeps_its_depth_and_no_older_one(cell, tmp_path):
    cell.depth = np.full(cell.seen["image"].shape[:2], 0.75)
    cell.depth[0, 0] = np.nan
    assert main(["snapshot", "now.png", "--setup", "setup.yaml"]) == 0
    frame = read_snapshot(tmp_path / "now.png")
    assert frame.depth[0, :2].tolist() == [0, 750] and np.array_equal(frame.image, cell.seen["image"])
    cell.depth = None
    assert main(["snapshot", "now.png", "--setup", "setup.yaml"]) == 0
    assert read_snapshot(tmp_path / "now.png").depth is None
