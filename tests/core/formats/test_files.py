import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from slotpush import SlotpushError
from slotpush.core.formats.files import claim_folder, written_aside

HOLDER = """
import pathlib, sys
from slotpush.core.formats.files import claim_folder
claim_folder(pathlib.Path(sys.argv[1]), "train", {"seed": 0})
print("claimed", flush=True)
sys.stdin.read()
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextmanager
def claimed_elsewhere(folder):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", HOLDER, folder], **pipes) as process:
        assert process.stdout.readline() == b"claimed\n"
        yield process


def test_two_runs_cannot_share_a_folder_and_the_lock_dies_with_its_process(tmp_path):
    with claimed_elsewhere(tmp_path) as process:
        with pytest.raises(SlotpushError, match="Another run is using"):
            claim_folder(tmp_path, "train", {"seed": 0})
        process.kill()
    claim_folder(tmp_path, "train", {"seed": 0}).close()


def test_a_process_may_claim_its_folder_again_and_a_block_releases_it(tmp_path):
    claim_folder(tmp_path, "train", {"seed": 0})
    with claim_folder(tmp_path, "train", {"seed": 0}):
        pass
    with claimed_elsewhere(tmp_path):
        pass


@pytest.mark.parametrize(
    ("command", "config", "cause"),
    [
        ("train", {"seed": 1, "data": [{"pushes": 5}]}, "seed was 0, now 1"),
        ("train", {"seed": 0, "data": [{"pushes": 6}]}, "pushes was 5, now 6"),
        ("collect", {"pushes": 5}, "command was 'train', now 'collect'"),
    ],
)
def test_a_folder_that_holds_a_different_run_is_refused_and_left_alone(tmp_path, command, config, cause):
    claim_folder(tmp_path, "train", {"seed": 0, "data": [{"pushes": 5}]}).close()
    before = contents(tmp_path)
    with pytest.raises(SlotpushError, match=f"holds a different run .*{cause}"):
        claim_folder(tmp_path, command, config)
    assert contents(tmp_path) == before


def test_a_folder_of_other_files_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SlotpushError, match="not from a `train` run"):
        claim_folder(tmp_path, "train", {})
    with pytest.raises(SlotpushError, match="is a file"):
        claim_folder(tmp_path / "notes.txt", "train", {})
    assert contents(tmp_path) == {"notes.txt": b"mine"}


def test_what_a_kill_leaves_before_the_record_is_written_is_no_obstacle(tmp_path):
    (tmp_path / ".lock").touch()
    (tmp_path / ".run.json.partial").write_text('{"form')
    claim_folder(tmp_path, "train", {"seed": 3}).close()
    assert json.loads((tmp_path / "run.json").read_text())["config"] == {"command": "train", "seed": 3}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_and_the_old_file_stays(tmp_path):
    path = tmp_path / "weights"
    path.write_text("old")
    with pytest.raises(SlotpushError, match=r"disk is full: .*weights"), written_aside(path) as aside:
        aside.symlink_to("/dev/full")
        aside.write_text("new")
    assert contents(tmp_path) == {"weights": b"old"}
