"""Against a real Ray cluster, which these tests start on the loopback interface."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest

from slotpush import SlotpushError
from slotpush.cli.main import main
from slotpush.core.formats.files import read_json
from slotpush.core.jobs.parallel import parallel_map
from slotpush.sim.collection import shards as collection

LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RES_OPTIONS": "attempts:0",  # no name server is asked
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
HEAD = """
import os, sys, ray
home = os.environ["HOME"]
ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=10**8, _temp_dir=home)
print(ray.get_runtime_context().gcs_address, flush=True)
sys.stdin.read()
"""
FIXTURES = Path(__file__).parents[2] / "fixtures" / "v1"


@pytest.fixture(scope="module", autouse=True)
def loopback():
    """Ray reads these when it is first imported."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in LOOPBACK.items():
            patch.setenv(name, value)
        assert not pytest.importorskip("ray._private.ray_constants").ENABLE_RAY_CLUSTER
        yield


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as home:  # pytest's own folders are too long for Ray's sockets
        # A head that finds no such file asks the clouds' metadata services where it runs.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        with subprocess.Popen([sys.executable, "-c", HEAD], env=os.environ | {"HOME": home}, **pipes) as head:
            address = head.stdout.readline().decode().strip()
            assert address.startswith("127.0.0.1:")
            yield address, head.pid


def kill_a_busy_worker(head, killed, over):
    import psutil  # Ray brings it

    while not killed and not over.wait(0.02):
        for process in psutil.Process(head).children(recursive=True):
            try:
                if process.cmdline()[0].startswith("ray::_run_job"):
                    time.sleep(0.1)
                    process.kill()
                    return killed.append(process.pid)
            except (psutil.NoSuchProcess, IndexError):
                pass


def shards(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.h5")}


def test_ray_collects_the_same_bytes_as_local_processes_although_a_worker_is_killed(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(collection, "SHARD_PUSHES", 8)
    monkeypatch.chdir(tmp_path)
    killed, over = [], threading.Event()
    killer = threading.Thread(target=kill_a_busy_worker, args=(cluster[1], killed, over))
    killer.start()
    try:
        assert main(["collect", "--pushes", "28", "--out", "ray", "--ray", cluster[0]]) == 0
    finally:
        over.set()
        killer.join()
    for workers in "12":
        assert main(["collect", "--pushes", "28", "--out", workers, "--workers", workers]) == 0
    assert killed and len(shards(tmp_path / "ray")) == 4
    assert shards(tmp_path / "ray") == shards(tmp_path / "1") == shards(tmp_path / "2")


def test_ray_evaluates_as_local_processes_do(cluster, tmp_path):
    rows = []
    for name, engine in (("local", ["--workers", "1"]), ("ray", ["--ray", cluster[0], "--workers", "1"])):
        flags = ["--task", "place", "--episodes", "6", "--bundle", str(FIXTURES / "bundle")]
        assert main(["evaluate", *flags, "--out", str(tmp_path / name), *engine]) == 0
        episodes = json.loads((tmp_path / name / "results.json").read_text())["per_episode"]
        rows.append([row | {"decision_ms": None} for row in episodes])
    assert len(rows[0]) == 6 and rows[0] == rows[1]


def test_a_mistake_found_on_a_worker_keeps_its_message(cluster, tmp_path):
    (tmp_path / "bad.json").write_text("[]")
    with pytest.raises(SlotpushError) as raised:
        list(parallel_map(read_json, [tmp_path / "bad.json"], None, "read", "file", cluster[0]))
    assert str(raised.value) == f"{tmp_path / 'bad.json'} is damaged: it holds no JSON object."


def test_an_unreachable_address_is_refused_before_anything_is_written(tmp_path, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for command in ("collect", "evaluate", "pipeline"):
            assert main([command, "--out", str(tmp_path / "out"), "--ray", address]) == 2
            assert f"No Ray cluster answers at {address}" in capsys.readouterr().err
    assert main(["collect", "--out", str(tmp_path / "out"), "--ray", "6379"]) == 2
    assert "HOST:PORT" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
