"""Spreading independent jobs over local processes or a Dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import joblib
from joblib.externals.loky import get_reusable_executor

from uabench_hf.console import note, progress
from uabench_hf.errors import UABenchError, require_extra
from uabench_hf.signals import signals_deferred

Job = TypeVar("Job")
Result = TypeVar("Result")


_PARENT_POLL_S = 0.2


def _end_with_parent(parent_pid: int) -> None:
    """Start, in a worker, a thread that ends it once its parent has been killed."""

    def watch() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_S)
        os._exit(1)

    if os.name == "posix":  # elsewhere, an orphan keeps its parent's id
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _children_block_interrupts() -> Iterator[None]:
    """A terminal sends Ctrl-C to workers too, and one that is starting would print a traceback."""
    if os.name != "posix":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # now, since starting it unblocks the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _naming_lost_workers(results: Iterator[Result]) -> Iterator[Result]:
    try:
        yield from results
    except BrokenExecutor as error:
        if type(error).__name__ != "TerminatedWorkerError":
            raise
        raise UABenchError(
            "A worker process was killed, most often for lack of memory. Run the same command "
            "again to resume, with fewer --workers if it has that option."
        ) from None


def map_jobs(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None
) -> Iterator[Result]:
    """Yield results in the order of the jobs, using every core by default.

    Results that the caller has not taken yet wait in memory, so a job writes bulky output itself.
    """
    if workers is not None and workers < 1:
        raise UABenchError(f"The number of workers must be at least 1, not {workers}.")
    processes = max(1, min(workers or joblib.cpu_count(), len(jobs)))
    if processes == 1:
        return (work(job) for job in jobs)
    pool = joblib.Parallel(
        n_jobs=processes,
        return_as="generator",
        batch_size=1,
        max_nbytes=None,
        initializer=_end_with_parent,
        initargs=(os.getpid(),),
    )
    with signals_deferred(), _children_block_interrupts():
        return _naming_lost_workers(pool(joblib.delayed(work)(job) for job in jobs))


def read_ahead(
    load: Callable[[Job], Result], jobs: Iterable[Job], threads: int = 1
) -> Iterator[Result]:
    """Yield results in order, while threads load as many further ones."""
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Result]] = deque()
        for job in jobs:
            ahead.append(pool.submit(load, job))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def _map_on_cluster(
    work: Callable[[Job], Result], jobs: Sequence[Job], scheduler: str
) -> Iterator[Result]:
    """Yield results as they finish. The scheduler hands a lost worker's job to another."""
    require_extra("cluster", "distributed")
    from distributed import Client, KilledWorker, as_completed

    try:
        client: Any = Client(scheduler, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UABenchError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        # No future is kept once it is done, or Dask would redo it when its worker is lost.
        finished = as_completed(client.map(work, list(jobs), pure=False), loop=client.loop)
        for future in finished:
            try:
                yield future.result()
            except KilledWorker:
                raise UABenchError(
                    "One job ended every worker that took it. Give the workers more memory, "
                    "then run the same command to resume."
                ) from None


@dataclass(frozen=True)
class FileJob:
    write: Callable[[Path], None]
    """It must be atomic."""
    path: Path
    size: int
    """Its share of the progress bar."""

    def run(self) -> int:
        self.write(self.path)
        return self.size


@dataclass(frozen=True)
class Compute:
    """Where jobs run: on local processes or, given its address, on a Dask cluster."""

    workers: int | None = None
    scheduler: str | None = None
    in_threads: bool = False
    """For jobs that spend their time outside Python. Each process would hold all the libraries."""

    def release_workers(self) -> None:
        """End the local processes, which keep their memory while they wait for more jobs."""
        if self.workers != 1 and not self.scheduler:
            get_reusable_executor(reuse=True).shutdown()

    def finish(self, jobs: Sequence[FileJob], description: str, unit: str) -> None:
        """Run the jobs whose file is missing; a file that exists is whole."""
        # Workers have their own working directory.
        missing = [replace(job, path=job.path.absolute()) for job in jobs if not job.path.exists()]
        if len(missing) < len(jobs):
            note(f"Resuming: {len(jobs) - len(missing):,} of {len(jobs):,} parts are done.")
        if self.scheduler:
            sizes = _map_on_cluster(FileJob.run, missing, self.scheduler)
        elif self.in_threads and self.workers != 1:
            sizes = read_ahead(FileJob.run, missing, self.workers or joblib.cpu_count())
        else:
            sizes = map_jobs(FileJob.run, missing, self.workers)
        with progress(None, description, sum(job.size for job in missing), unit) as bar:
            for size in sizes:
                bar.update(size)
        if not all(job.path.exists() for job in jobs):
            raise UABenchError(
                "The workers' files did not arrive. Every worker must see the dataset folder at "
                "the same path, on a shared file system."
            )
