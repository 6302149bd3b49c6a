import operator
import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest

from slotpush import SlotpushError
from slotpush.core.jobs.interrupts import deferred
from slotpush.core.jobs.parallel import allowed_cpus, parallel_map

SLEEPERS = """
import os, time
from slotpush.core.jobs.parallel import parallel_map

def job(_):
    os.write(1, b"working\\n")
    time.sleep(100)

if __name__ == "__main__":
    list(parallel_map(job, range(4), 2, "sleep", "job"))
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_results_come_in_the_order_of_the_jobs(workers):
    jobs = ["sleep 0.3; echo a", "echo b", "echo c"]
    assert list(parallel_map(subprocess.getoutput, jobs, workers, "echo", "job")) == ["a", "b", "c"]


def test_a_failing_job_stops_the_others_at_once():
    started = time.monotonic()
    with pytest.raises(ValueError, match="non-negative"):
        list(parallel_map(time.sleep, [100, -1, 100], 2, "sleep", "job"))
    assert time.monotonic() - started < 50


def test_a_worker_that_dies_is_reported():
    with pytest.raises(SlotpushError, match="A worker process died"):
        list(parallel_map(signal.raise_signal, [signal.SIGKILL] * 2, 2, "die", "job"))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_parent(tmp_path, number):
    (tmp_path / "sleepers.py").write_text(SLEEPERS)
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored
    command = [sys.executable, tmp_path / "sleepers.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=restore) as parent:
        assert parent.stdout.readline() == parent.stdout.readline() == b"working\n"
        parent.send_signal(number)
        # The pipe closes only when the workers, which share it, are gone too.
        assert parent.communicate(timeout=50)[0] == b""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_workers_follow_cpu_affinity():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert allowed_cpus() == 1
        pids = parallel_map(operator.methodcaller("__call__"), [os.getpid] * 2, None, "pid", "job")
        assert set(pids) == {os.getpid()}
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_deferred_signal_takes_effect_after_the_block():
    events = []
    earlier = signal.signal(signal.SIGTERM, lambda *_: events.append("signal"))
    try:
        with deferred() as arrived:
            signal.raise_signal(signal.SIGTERM)
            events.append("saved")
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert (events, arrived) == (["saved", "signal"], [signal.SIGTERM])
