import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

# A shell starts a background job with Ctrl-C ignored, and its children inherit that. Some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

FIRST_RELEASE = "9430155"


@pytest.fixture(autouse=True)
def prompt_camera(monkeypatch):
    """A simulated camera does not lag by a second, so the loop need not wait that long for it."""
    monkeypatch.setattr("slotpush.robot.freshness.LONGEST_LAG", 0.02)
    monkeypatch.setattr("slotpush.robot.freshness.PAUSE", 0.002)


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """The bundle that the first release shipped, which has format version 1. Only git's history holds it."""
    archive = subprocess.run(
        ["git", "archive", f"{FIRST_RELEASE}:planner/bundle"],
        cwd=Path(__file__).parents[1],
        capture_output=True,
    )
    if archive.returncode:
        pytest.skip("needs a clone with its history")
    folder = tmp_path_factory.mktemp("first_release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
