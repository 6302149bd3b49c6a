"""What holds under any order of faults, through the whole of `slotpush run`."""

import csv
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slotpush.cli.main import main
from slotpush.core.camera.images import read_image, write_image
from slotpush.robot import Frame, Unreachable
from slotpush.sim.env import TabletopEnv

FRAMES = st.sampled_from(["live", "live", "dropped", "repeated", "late", "oldest"])
STROKES = st.sampled_from(
    ["made", "made", "made", "skipped", "halved", Unreachable, OSError, KeyboardInterrupt]
)
FLAGS = "--move --skip-hover --position-tolerance 0.02 --angle-tolerance None --max-pushes 6 --patience 1"


class FaultyCell:
    """Each read and each stroke takes the next of its faults. After the last, all is sound."""

    def __init__(self, env, seed, frames, strokes):
        self.env, self.frames, self.strokes = env, iter(frames), iter(strokes)
        self.seen, self.info = env.reset(seed=seed)
        self.images, self.given = [self.seen["image"]], self.seen["image"]
        self.moving, self.landed = False, False

    def read(self):
        self.given = {
            "live": self.images[-1],
            "dropped": np.zeros_like(self.given),
            "repeated": self.given,
            "late": self.images[-2:][0],
            "oldest": self.images[0],
        }[next(self.frames, "live")]
        return Frame(self.given)

    def follow(self, waypoints):
        fault, start, end = next(self.strokes, "made"), *np.array(waypoints)[1:3, :2]
        self.moving = fault is not Unreachable
        if not isinstance(fault, str):
            raise fault()
        if fault != "skipped":
            seen, *_, self.info = self.env.step(np.r_[start, end if fault == "made" else (start + end) / 2])
            self.images.append(seen["image"])
            self.landed |= self.info["landed"]

    def park(self):
        self.moving = False

    stop = park


@pytest.fixture(scope="module")
def env():
    env = TabletopEnv("place", objects=2, resolution=256)
    yield env
    env.close()


@given(st.integers(0, 99), st.lists(FRAMES, min_size=12, max_size=40), st.lists(STROKES, max_size=3))
def test_the_arm_ends_at_rest_with_a_report_and_no_false_claim_or_row(env, seed, frames, strokes):
    cell = FaultyCell(env, seed, frames, strokes)
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        patch.chdir(name)
        patch.setattr(sys, "path", list(sys.path))
        patch.setitem(sys.modules, "faulty", SimpleNamespace(cell=lambda: cell, __spec__=None))
        Path("setup.yaml").write_text("camera: {driver: 'faulty:cell'}\narm: {driver: 'faulty:cell'}")
        write_image(Path("goal.png"), cell.seen["goal"])
        status = main(f"run goal.png --setup setup.yaml --out out --record log {FLAGS}".split())
        page = Path("out/report.html").read_text()
        rows = [
            [read_image(Path("log", row[key])).tobytes() for key in ("before", "after")]
            for row in csv.DictReader(Path("log/pushes.csv").read_text().splitlines())
        ]
    assert status in (0, 2, 130) and "unfinished" not in page
    assert not cell.moving and not cell.landed
    assert cell.info["is_success"] or "slotpush run: reached" not in page
    assert "slotpush run: failed" not in page or OSError in strokes
    truth = [image.tobytes() for image in cell.images]
    assert all(before != after and [before, after] in map(list, pairwise(truth)) for before, after in rows)
