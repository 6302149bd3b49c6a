"""Ctrl-C and SIGTERM, put off until work has been saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def handled(handler: Any, numbers: tuple[signal.Signals, ...] = STOP_SIGNALS) -> Iterator[None]:
    """Use `handler` within the block. Ignored signals stay ignored, and only the main thread gets any."""
    in_main = threading.current_thread() is threading.main_thread()
    earlier = {
        number: signal.signal(number, handler)
        for number in numbers
        if in_main and signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield
    finally:
        for number, old in earlier.items():
            signal.signal(number, old)


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Yield a list that collects the signals that arrive. The first takes effect when the block ends."""
    arrived: list[int] = []
    with handled(lambda number, _: arrived.append(number)):
        yield arrived
    if arrived:
        signal.raise_signal(arrived[0])
