"""An ordered map, over local processes or a Ray cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from tqdm import tqdm

from slotpush.core.errors import SlotpushError, require

Job = TypeVar("Job")
Result = TypeVar("Result")


def allowed_cpus() -> int:
    """How many CPUs this process may run on, which in a container is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_engine(workers: int | None, ray: str | None = None) -> None:
    """Refuse what `parallel_map` would refuse, so that a caller can do so before it writes anything."""
    require(workers is None or workers >= 1, f"workers must be at least 1, not {workers}.")
    if ray is not None:
        from slotpush.core.jobs.ray_cluster import check_address

        check_address(ray)


def parallel_map(
    function: Callable[[Job], Result],
    jobs: Sequence[Job],
    workers: int | None,
    label: str,
    unit: str,
    ray: str | None = None,
) -> Iterator[Result]:
    """Yield `function(job)` in order, with a progress bar. The first job to fail stops the others.

    `workers=None` uses every allowed CPU, or all of the cluster whose address is `ray`. There a job may
    run twice, so it must depend on its argument alone. Jobs write their own files and return little.
    """
    check_engine(workers, ray)
    if not jobs:
        return
    finished: Iterator[tuple[int, Result]]
    if ray is not None:
        from slotpush.core.jobs.ray_cluster import run_on_ray

        finished = run_on_ray(function, jobs, workers, ray)
    elif (workers := min(workers or allowed_cpus(), len(jobs))) > 1:
        finished = _run_in_processes(function, jobs, workers)
    else:
        finished = enumerate(map(function, jobs))
    early: dict[int, Result] = {}
    turn = 0
    try:
        for index, result in tqdm(finished, label, len(jobs), unit=unit):
            early[index] = result
            while turn in early:
                yield early.pop(turn)
                turn += 1
    finally:
        getattr(finished, "close", lambda: None)()


def _run_in_processes(
    function: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Iterator[tuple[int, Result]]:
    others = set(multiprocessing.active_children())
    # Forking a process that has started torch's or onnxruntime's threads can deadlock.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
        try:
            indices = {pool.submit(function, job): index for index, job in enumerate(jobs)}
            for future in as_completed(indices):
                yield indices.pop(future), future.result()
        except BrokenProcessPool as error:
            raise SlotpushError(
                "A worker process died, perhaps for lack of memory. Finished work is kept: run the same "
                "command again, with fewer --workers if it happens again."
            ) from error
        except BaseException:
            # SIGTERM, on which a training worker saves. Leaving the pool waits for that.
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which stops its workers
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which a stopped worker would leak
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    """The folder's lock ends with the parent, so an orphan must not go on writing there."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
