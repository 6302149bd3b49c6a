"""Stop the arm on any exception, signal or hang.

Drivers are called on the caller's own thread. OpenGL contexts and many SDKs need that, and only there does
Ctrl-C unwind a `follow` that would otherwise go on to its next waypoint. A second thread keeps the time, and
stops the arm even while the first is held in a C library.
"""

import math
import select
import signal
import socket
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType, TracebackType
from typing import Any

import numpy as np

from slotpush.planner.waypoints import Waypoint, positions
from slotpush.robot.interfaces import Arm

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
TIMEOUT = 30.0  # s
STOP_TIMEOUT = 5.0  # s
SLOWNESS = 3  # how many times longer than its speeds imply a path may take, on top of the timeout
TICK = 0.02  # s
GRACE = 0.1  # s in which a call may return by itself after a cancel


class _Overdue(BaseException):
    """Unwinds a hung call. A driver's `except Exception` does not catch it."""


class Cancelled(BaseException):
    """Someone has asked for a stop. A driver's `except Exception` does not catch it."""


class Watchdog:
    """A context that no exception leaves before the arm has been told to stop."""

    def __init__(
        self, arm: Arm | None, timeout: float = TIMEOUT, cancel: threading.Event | None = None
    ) -> None:
        """Setting `cancel`, from any thread, stops the arm and raises `Cancelled` in the caller's."""
        self._arm, self._timeout, self._cancel = arm, timeout, cancel or threading.Event()
        self._moving = self._unwinding = False
        self._deadline = math.inf
        self._overdue = self._signalled = self._leaving = False
        self._put_off = 0  # a signal that came while the context was ending
        self._stopper: threading.Thread | None = None
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> "Watchdog":
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        if threading.current_thread() is threading.main_thread():
            for number in SIGNALS:
                earlier = signal.getsignal(number)
                # SIGINT is needed even where it is ignored, because it also ends a hang.
                if earlier is not None and (earlier != signal.SIG_IGN or number == signal.SIGINT):
                    self._handlers[number] = signal.signal(number, self._on_signal)
            self._earlier_bell = signal.set_wakeup_fd(self._bell.fileno())
        self._thread = threading.Thread(target=self._watch, name="watchdog", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        self._leaving = True  # from here on, a second Ctrl-C cannot cut the stop short
        self._bell.send(b"\0")
        self._thread.join()
        try:
            if error is not None:
                # Even after the other thread's stop: the call that failed may have sent more since.
                self._await_stop()
                self._begin_stop()
                self._await_stop()
        finally:
            if self._handlers:
                signal.set_wakeup_fd(self._earlier_bell)
            for number, handler in self._handlers.items():
                signal.signal(number, handler)
            self._alarm.close()
            self._bell.close()
        if self._put_off and (error is None or isinstance(error, Cancelled)):  # the caller would go on
            signal.raise_signal(self._put_off)

    @contextmanager
    def timing(self, name: str, extra: float = 0.0, moving: bool = False) -> Iterator[None]:
        """Raise `TimeoutError` if the block takes longer than the timeout and `extra` seconds."""
        allowed = self._timeout + extra
        self._heed_cancel()
        try:
            self._deadline, self._moving = time.monotonic() + allowed, moving
            try:
                yield
            except Exception:
                self._heed_cancel()  # a driver that is stopped may raise anything
                raise
            finally:
                self._deadline, self._moving = math.inf, False
                if self._overdue:
                    raise _Overdue
            if self._signalled:
                raise KeyboardInterrupt  # the driver swallowed it
            self._heed_cancel()
        except _Overdue as overdue:
            self._leaving = True
            raise TimeoutError(f"{name} did not return within {allowed:.3g} s.") from overdue

    def follow(self, waypoints: Sequence[Waypoint]) -> None:
        assert self._arm is not None
        lengths = np.linalg.norm(np.diff(positions(waypoints), axis=0), axis=1)
        # The way to the first waypoint is unknown. Allow for one more leg as long as all the others.
        seconds = 2 * float(np.sum(lengths / [waypoint.speed for waypoint in waypoints[1:]]))
        with self.timing("The arm's `follow`", SLOWNESS * seconds, moving=True):
            self._arm.follow(waypoints)

    def park(self) -> None:
        assert self._arm is not None
        with self.timing("The arm's `park`", moving=True):
            self._arm.park()

    def _watch(self) -> None:
        """Python writes each signal's number to the bell at once, whatever the main thread is doing."""
        heeded = {number for number, earlier in self._handlers.items() if earlier != signal.SIG_IGN}
        while not self._leaving:
            rung = self._alarm.recv(64) if select.select([self._alarm], [], [], TICK)[0] else b""
            self._overdue = time.monotonic() > max(self._deadline, self._arms_deadline())
            self._signalled = bool(heeded.intersection(rung))
            if self._overdue or self._signalled:
                self._begin_stop()
                if self._overdue and self._handlers:
                    _interrupt_main()
                return
            if self._cancel.is_set() and self._moving:
                self._begin_stop()
                time.sleep(GRACE)
                if self._moving and self._handlers:  # it may be about to go on to its next waypoint
                    self._unwinding = True
                    _interrupt_main()
                return

    def _heed_cancel(self) -> None:
        if self._cancel.is_set():
            raise Cancelled

    def _arms_deadline(self) -> float:
        """An arm that times its own paths moves its `deadline` on while it makes progress."""
        deadline = getattr(self._arm, "deadline", None)
        return deadline if isinstance(deadline, float) else 0.0

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        earlier = self._handlers[number]
        if self._unwinding:
            self._unwinding = False
            if self._moving:
                raise Cancelled
            return
        if self._leaving:
            self._put_off = number
            return
        if self._overdue:
            raise _Overdue
        if earlier == signal.SIG_IGN:
            return
        if callable(earlier):
            earlier(number, frame)
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    def _begin_stop(self) -> None:
        """On a thread of its own, because `stop` may hang too."""
        if self._arm is not None:
            self._stopper = threading.Thread(target=_stop, args=(self._arm.stop,), name="stop", daemon=True)
            self._stopper.start()

    def _await_stop(self) -> None:
        if self._stopper is not None:
            self._stopper.join(STOP_TIMEOUT)
            if self._stopper.is_alive():
                warnings.warn("The arm's `stop` has not returned. It may still be moving.", stacklevel=1)


def _stop(stop: Callable[[], None]) -> None:
    try:
        stop()
    except Exception as error:  # it must not hide the failure that led to it
        warnings.warn(f"The arm's `stop` failed, so it may still be moving: {error!r}", stacklevel=1)


def _interrupt_main() -> None:
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        signal.raise_signal(signal.SIGINT)
