"""`parallel_map`: an ordered map in this process, in a process pool or on a Dask cluster."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Executor, Future, wait
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from typing import Any

from goalie_sdk.errors import GoalieError, Hint, MissingExtraError
from goalie_sdk.progress import Progress

_THREAD_LIMIT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
_WAIT_TIMEOUT_S = 0.5


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    connect_timeout_s: float = 10,
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order.

    Args:
        function: Must be picklable, as must the items. It may run twice on an item.
        items: A list is submitted at once. An iterator is consumed only as results are, so its
            items and results together may exceed memory.
        jobs: The number of single-threaded processes; by default one per core. With one job or
            one item, `function` runs in this process.
        scheduler: The address of a Dask scheduler, whose workers replace the processes.
        progress: Called with the completed fraction, if `items` has a length.
        connect_timeout_s: The timeout for connecting to `scheduler`, and for its first worker.
    """
    if jobs is not None and jobs < 1:
        raise GoalieError(f"jobs must be 1 or more, got {jobs}.")
    item_count = len(items) if isinstance(items, Sized) else 0
    if scheduler is None and jobs != 1:
        iterator = iter(items)
        head = list(islice(iterator, 2))
        jobs = (jobs or _count_cores()) if len(head) > 1 else 1
        items = chain(iter(head), iterator)
        del head  # lets the first items be freed once they are processed
    results: Iterator[Result]
    if scheduler is None and jobs == 1:
        results = map(function, items)
    else:
        if scheduler:
            pool = _connect_to_cluster(scheduler, connect_timeout_s)
        else:
            pool = _start_process_pool(min(jobs or 1, item_count or sys.maxsize))
        results = _map_in_order(pool, function, items, item_count)
    for done_count, result in enumerate(results, 1):
        if progress and item_count:
            progress(done_count / item_count)
        yield result


def _map_in_order[Item, Result](
    pool: AbstractContextManager[tuple[Executor, int]],
    function: Callable[[Item], Result],
    items: Iterable[Item],
    item_count: int,
) -> Iterator[Result]:
    with pool as (executor, worker_count):
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > max(worker_count, item_count):
                yield _wait_for_result(pending.popleft())
        while pending:
            yield _wait_for_result(pending.popleft())


def _wait_for_result[Result](future: Future[Result]) -> Result:
    """Wait with a timeout: polars' SIGINT handler makes an unlimited wait ignore Ctrl-C."""
    while not future.done():
        wait([future], timeout=_WAIT_TIMEOUT_S)
    return future.result()


def _count_cores() -> int:
    import loky  # type: ignore[import-untyped]

    return int(loky.cpu_count())


@contextmanager
def _start_process_pool(worker_count: int) -> Iterator[tuple[Executor, int]]:
    import loky  # unlike multiprocessing, it needs no `__main__` guard in the calling script

    environment = dict.fromkeys(_THREAD_LIMIT_VARIABLES, "1")
    executor = loky.ProcessPoolExecutor(worker_count, env=environment)
    try:
        yield executor, worker_count
    except loky.BrokenProcessPool as error:
        raise GoalieError(
            "A worker process died, most likely because it ran out of memory.",
            hint=Hint(python="Try a lower `jobs`.", cli="Try a lower --jobs."),
        ) from error
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _connect_to_cluster(scheduler: str, timeout_s: float) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise MissingExtraError("A Dask scheduler", "cluster") from None
    try:
        get_address_host_port(scheduler)
    except ValueError:
        raise GoalieError(f"scheduler must be tcp://HOST:PORT, got {scheduler!r}.") from None
    try:
        client: Any = Client(  # type: ignore[no-untyped-call]
            scheduler, timeout=timeout_s, set_as_default=False
        )
    except OSError as error:
        raise GoalieError(f"Cannot connect to a Dask scheduler at {scheduler}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout_s)
        except TimeoutError:
            raise GoalieError(
                f"The scheduler has no workers. Start some with `dask worker {scheduler}`."
            ) from None
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except KilledWorker as error:
            raise GoalieError(
                "Several workers died on the same task, most likely because they ran out of memory."
            ) from error
