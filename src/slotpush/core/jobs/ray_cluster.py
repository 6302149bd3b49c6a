"""The map of `parallel`, on a Ray cluster that is already running."""

import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import ray

from slotpush.core.errors import SlotpushError, require
from slotpush.core.jobs.interrupts import handled

CONNECT_SECONDS = 5
RETRIES = 5  # of a job whose worker or machine died


def check_address(address: str) -> None:
    """Ray's own client would retry a wrong address for many minutes."""
    host, _, port = address.rpartition(":")
    require(
        host and "/" not in host and port.isdecimal() and int(port) < 2**16,
        f"--ray is the HOST:PORT that `ray start --head` printed, not {address!r}.",
    )
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise SlotpushError(
            f"No Ray cluster answers at {address} ({error}). Start one with `ray start --head`, "
            "or leave out --ray to use this machine."
        ) from error


def run_on_ray(
    function: Callable[[Any], Any], jobs: Sequence[Any], workers: int | None, address: str
) -> Iterator[tuple[int, Any]]:
    """Each job's index and result, as it finishes. `workers` caps the jobs that run at once."""
    joined = not ray.is_initialized()
    if joined:
        try:
            # Ray installs a SIGTERM handler of its own, and leaving the block puts ours back.
            with handled(signal.getsignal(signal.SIGTERM), (signal.SIGTERM,)):
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise SlotpushError(f"The Ray cluster at {address} cannot be joined: {error}") from error
    task = ray.remote(num_cpus=1, max_retries=RETRIES)(_run_job)
    running: dict[Any, int] = {}
    try:
        for index, job in enumerate(jobs):
            running[task.remote(function, job, Path.cwd())] = index
            while running and (len(running) == workers or index == len(jobs) - 1):
                (finished,), _ = ray.wait(list(running))
                yield running.pop(finished), ray.get(finished)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    except ray.exceptions.RayError as error:
        raise SlotpushError(
            f"The Ray cluster at {address} lost a job: {error} The same command resumes."
        ) from error
    finally:
        if joined:
            ray.shutdown()


def _run_job(function: Callable[[Any], Any], job: Any, folder: Path) -> Any:
    require(
        folder.is_dir(),
        f"The Ray worker on {socket.gethostname()} cannot see {folder}. Run from shared storage.",
    )
    os.chdir(folder)  # jobs may hold relative paths
    return function(job)
