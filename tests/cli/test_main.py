import errno
import json
import signal
import subprocess
import sys
import warnings

import pytest

from slotpush.cli import collect, export
from slotpush.cli.main import main


def run_as_command(monkeypatch, body):
    monkeypatch.setattr(export.Command, "run", lambda _: body())
    return main(["export", "anything", "--out", "anywhere", "--json"])


@pytest.mark.parametrize(("status", "code"), [("refused", 2), ("stuck", 0), ("push", 0)])
def test_a_refusal_is_printed_as_usual_and_exits_with_2(monkeypatch, capfd, status, code):
    assert run_as_command(monkeypatch, lambda: ({"status": status}, "")) == code
    assert json.loads(capfd.readouterr().out) == {"status": status}


def test_a_warning_is_one_plain_line(monkeypatch, capfd):
    def body():
        warnings.warn("The pusher is\n  wider than trained.", stacklevel=1)
        return {}, ""

    assert run_as_command(monkeypatch, body) == 0
    assert capfd.readouterr() == ("{}\n", "slotpush: warning: The pusher is wider than trained.\n")


def test_sigterm_ends_a_command_with_a_message(monkeypatch, capfd):
    assert run_as_command(monkeypatch, lambda: signal.raise_signal(signal.SIGTERM)) == 143
    assert capfd.readouterr().err == "slotpush: interrupted.\n"


def test_only_a_command_that_resumes_says_so(monkeypatch, capfd):
    monkeypatch.setattr(collect.Command, "run", lambda _: signal.raise_signal(signal.SIGINT))
    assert main(["collect", "--pushes", "3", "--out", "anywhere"]) == 130
    assert "the same command resumes" in capfd.readouterr().err


def test_a_full_disk_met_by_any_library_is_named(monkeypatch, capfd):
    def body():
        raise OSError(errno.ENOSPC, "No space left on device")

    assert run_as_command(monkeypatch, body) == 2
    assert "The disk is full" in capfd.readouterr().err


@pytest.mark.parametrize(("module", "extra"), [("ray", "ray"), ("trimesh", "sim"), ("yourdfpy", "sim")])
def test_a_missing_extra_is_named(monkeypatch, capfd, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert run_as_command(monkeypatch, lambda: __import__(module)) == 2
    assert f'pip install ".[{extra}]"' in capfd.readouterr().err


def test_collection_resumes_after_a_full_disk_and_names_a_truncated_shard(tmp_path, capfd):
    flags = ["collect", "--pushes", "3", "--out", str(tmp_path)]
    limited = ["sh", "-c", 'ulimit -f 8 && exec "$@"', "sh", sys.executable, "-B", "-m", "slotpush", *flags]
    failed = subprocess.run(limited, capture_output=True, text=True)
    assert failed.returncode == 2 and "The disk is full" in failed.stderr and "Traceback" not in failed.stderr
    assert main(flags) == 0
    shard = tmp_path / "shard-00000.h5"
    whole = shard.read_bytes()
    shard.write_bytes(whole[: len(whole) // 2])
    assert main(flags) == 2
    assert f"{shard} is damaged" in capfd.readouterr().err
    shard.unlink()
    assert main(flags) == 0 and shard.read_bytes() == whole
