import hashlib
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from slotpush.core.formats.recording import Recording
from slotpush.robot import run, watchdog
from slotpush.robot.watchdog import Cancelled, Watchdog


def crash():
    raise RuntimeError("broken")


def hang():
    while True:
        try:
            threading.Event().wait()
        except Exception:
            continue


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(10)


class Arm:
    def __init__(self):
        self.stops = []

    def stop(self):
        self.stops.append(time.monotonic())


@pytest.mark.parametrize("method", ["read", "plan", "follow", "park"])
@pytest.mark.parametrize(
    ("fault", "raised"), [(crash, RuntimeError), (hang, TimeoutError), (interrupt, KeyboardInterrupt)]
)
def test_any_fault_stops_the_arm_for_good_and_leaves_a_recording(
    cell, tmp_path, monkeypatch, method, fault, raised
):
    owner = cell.planner if method == "plan" else cell
    sound, enter, now, watchdogs = getattr(owner, method), Watchdog.__enter__, time.monotonic, []
    monkeypatch.setattr(Watchdog, "__enter__", lambda self: watchdogs.append(self) or enter(self))

    def faulty(*arguments, **options):
        if cell.calls.count("follow") < (1 if method == "follow" else 2):
            return sound(*arguments, **options)
        cell.calls.append("fault")
        if fault is hang:  # skip the wait, which a busy machine needs in full for the sound calls
            assert watchdogs[0]._deadline < now() + 100
            watchdogs[0]._deadline = now()
        fault()

    setattr(owner, method, faulty)
    with pytest.raises(raised):
        run(cell.planner, cell.goal, cell, cell, record=tmp_path)
    assert set(cell.calls[cell.calls.index("fault") + 1 :]) == {"stop"}
    assert Recording.load(tmp_path).images(0)[0].ndim == 3
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_hang_is_named(cell):
    cell.read = hang
    with pytest.raises(TimeoutError, match=r"camera's `read` did not return within 0\.2 s"):
        run(cell.planner, cell.goal, cell, cell, timeout=0.2)


def test_ctrl_c_stops_the_arm_while_a_c_library_holds_the_caller():
    arm = Arm()
    with pytest.raises(KeyboardInterrupt), Watchdog(arm):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        hashlib.pbkdf2_hmac("sha512", b"", b"", 1_000_000)
    assert arm.stops[-1] - arm.stops[0] > 0.1


def test_sigterm_stops_the_arm_before_the_process_ends():
    arm = Arm()
    with pytest.raises(SystemExit) as end, Watchdog(arm):
        signal.raise_signal(signal.SIGTERM)
    assert arm.stops and end.value.code == 143


def test_a_driver_cannot_swallow_ctrl_c():
    with pytest.raises(KeyboardInterrupt), Watchdog(Arm()) as dog, dog.timing("It"):
        try:
            interrupt()
        except KeyboardInterrupt:
            time.sleep(0.2)


def test_a_cancel_stops_the_arm_and_unwinds_a_driver_that_would_go_on():
    arm, cancel = Arm(), threading.Event()
    arm.park = lambda: cancel.set() or hang()
    with pytest.raises(Cancelled), Watchdog(arm, cancel=cancel) as dog:
        dog.park()
    assert len(arm.stops) == 2 and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    arm.park = lambda: pytest.fail("It moved after the cancel.")
    with pytest.raises(Cancelled), Watchdog(arm, cancel=cancel) as dog:
        dog.park()


def test_ctrl_c_is_not_lost_while_the_context_ends():
    with pytest.raises(KeyboardInterrupt), Watchdog(Arm()) as dog:
        join = dog._thread.join
        dog._thread.join = lambda: (join(), signal.raise_signal(signal.SIGINT))


def test_an_arm_that_moves_its_deadline_on_outlasts_the_timeout():
    arm = Arm()
    arm.deadline, arm.park = time.monotonic() + 60, lambda: time.sleep(0.2)
    with Watchdog(arm, 0.05) as dog:
        dog.park()
    assert not arm.stops


def test_off_the_main_thread_a_late_call_is_stopped_on_time():
    arm = Arm()

    def late():
        with Watchdog(arm, 0.05) as dog, dog.timing("It"):
            while not arm.stops:
                time.sleep(0.01)

    with ThreadPoolExecutor() as pool, pytest.raises(TimeoutError):
        pool.submit(late).result(10)
    assert len(arm.stops) == 2


@pytest.mark.parametrize(("stop", "words"), [(crash, "failed"), (lambda: time.sleep(1), "not returned")])
def test_a_bad_stop_is_reported_and_hides_nothing(monkeypatch, stop, words):
    monkeypatch.setattr(watchdog, "STOP_TIMEOUT", 0.2)
    arm = Arm()
    arm.stop = stop
    with pytest.warns(UserWarning, match=words), pytest.raises(KeyError), Watchdog(arm):
        raise KeyError
