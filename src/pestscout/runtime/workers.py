"""Spreading photos over the cores. Decoding and inference both release the interpreter lock, so threads do."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

from threadpoolctl import threadpool_limits

from pestscout.progress import on_progress, track

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each stream holds a decoded photo and a network's activations; on more cores, streams get several threads each.
_MOST_STREAMS = 8
_thread = threading.local()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def stream_count() -> int:
    return min(core_count(), _MOST_STREAMS)


def become_worker() -> None:
    """From now on this thread does its maps alone, since the cores are taken already."""
    _thread.is_worker = True


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS's own threads spin, which is very slow when a core is busy, and their number changes how sums round."""
    limit: AbstractContextManager[object] = threadpool_limits(1, user_api="blas")
    return limit


def map_in_order(work: Callable[[Item], Result], items: Sequence[Item], label: str) -> Iterator[Result]:
    """Like `map`, on all cores, with progress, and never far ahead of whoever reads the results."""
    is_nested = getattr(_thread, "is_worker", False)
    return track(map(work, items) if is_nested else _map(work, items), len(items), label)


def _map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    workers = stream_count() + 1  # The spare one decodes while the others wait for a network.
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers, initializer=become_worker)
    abandoned = threading.Event()

    def stop_if_abandoned(label: str, done: int, total: int) -> None:
        if abandoned.is_set() and done < total:
            raise CancelledError

    def run(item: Item) -> Result:
        with on_progress(stop_if_abandoned):  # After Ctrl-C or an error, nobody waits for a long training to end.
            return work(item)

    try:
        with one_blas_thread():
            for item in items:
                pending.append(pool.submit(run, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
