import os
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

# A shell starts a background job with Ctrl-C ignored, and its children inherit that. Some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests run side by side, and the idle threads of one would spin on the core of another.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

FIRST_RELEASE, SECOND_RELEASE = "9430155", "760f7f2"


@pytest.fixture(autouse=True)
def prompt_camera(monkeypatch):
    """A simulated camera does not lag by a second, so the loop need not wait that long for it."""
    monkeypatch.setattr("slotpush.robot.freshness.LONGEST_LAG", 0.02)
    monkeypatch.setattr("slotpush.robot.freshness.PAUSE", 0.002)


def released(commit, name, tmp_path_factory):
    """A bundle that a release shipped. Only git's history holds it."""
    command = ["git", "archive", f"{commit}:planner/{name}"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip("needs a clone with its history")
    folder = tmp_path_factory.mktemp(name)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """In format version 1."""
    return released(FIRST_RELEASE, "bundle", tmp_path_factory)


@pytest.fixture(scope="session")
def second_release(tmp_path_factory):
    """`compact`, in format version 2."""
    return released(SECOND_RELEASE, "bundle", tmp_path_factory)


@pytest.fixture(scope="session")
def second_everyday(tmp_path_factory):
    """`everyday`, in format version 2, which stands on DINOv2."""
    return released(SECOND_RELEASE, "everyday", tmp_path_factory)
