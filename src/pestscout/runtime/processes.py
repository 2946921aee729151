"""Spreading photos over worker processes, since threads under one interpreter lock cannot feed a GPU.

The workers run the caller's own function, and send the squares for each network back here, where the GPU is.
They are not started by `multiprocessing`, which would run the caller's main script again in each.
"""

import io
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple, NoReturn

from pestscout.arrays import Floats, Pixels
from pestscout.errors import PestscoutError
from pestscout.progress import on_progress
from pestscout.runtime.network import LeftToParentError, Recipe, lender, load_network
from pestscout.runtime.workers import Item, Result, become_worker, core_count

_MOST_PROCESSES = 16
# While one decodes, the others wait for the GPU.
_THREADS_EACH = 6
_ITEMS_A_TASK = 16
_NICENESS = 10
_Orders = queue.SimpleQueue[tuple[Sequence[Any], Future[list[Any]]] | None]


class _Question(NamedTuple):
    recipe: Recipe
    squares: Pixels | None
    """None asks for the precision."""


def map_in_processes(work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]) -> Iterator[Result]:
    """Gives what `work(items)` gives, by calling it on a few items at a time. Both must be fit to pickle."""
    orders: _Orders = queue.SimpleQueue()
    pending: deque[tuple[Sequence[Item], Future[list[Result]]]] = deque()

    def earliest() -> list[Result]:
        task, outcome = pending.popleft()
        with suppress(LeftToParentError):
            return outcome.result()
        with on_progress(lambda *_: None):
            return list(work(task))

    processes = min(core_count(), _MOST_PROCESSES)
    with ExitStack() as stack:
        _hand_over(work, [stack.enter_context(_worker(orders)) for _ in range(processes)])
        for start in range(0, len(items), _ITEMS_A_TASK):
            pending.append((items[start : start + _ITEMS_A_TASK], Future()))
            orders.put(pending[-1])
            if len(pending) > 2 * processes * _THREADS_EACH:
                yield from earliest()
        while pending:
            yield from earliest()


@contextmanager
def _worker(orders: _Orders) -> Iterator[Connection]:
    """Gives its lifeline. Each of its threads has a line to a thread here, which passes orders on."""
    (lifeline, *lines), far_ends = zip(*(Pipe() for _ in range(1 + _THREADS_EACH)), strict=True)
    handles = [end.fileno() for end in far_ends]
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve()", *map(str, handles)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        pass_fds=handles,
        start_new_session=True,  # Ctrl-C reaches only this process.
    )
    with process, lifeline:
        try:
            for end in far_ends:
                end.close()
            for line in lines:  # Daemons, since a script may end without closing its results.
                threading.Thread(target=_pass_on, args=(orders, line), daemon=True).start()
            yield lifeline
        finally:
            process.kill()
            for _ in lines:
                orders.put(None)


def _hand_over(work: object, lifelines: Iterable[Connection]) -> None:
    def reduced(recipe: Recipe) -> tuple[type[Recipe], tuple[Any, ...]]:
        return Recipe, tuple(getattr(_portable(recipe), field.name) for field in fields(recipe))

    pickler = pickle.Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {Recipe: reduced}
    pickler.dump(work)
    for lifeline in lifelines:
        with suppress(OSError):  # The worker's first task reports it.
            lifeline.send_bytes(file.getvalue())


def _pass_on(orders: _Orders, line: Connection) -> None:
    with line:
        for task, outcome in iter(orders.get, None):
            try:
                outcome.set_result(_converse(line, task))
            except Exception as error:  # Raised again where the results are read.
                outcome.set_exception(error)


def _converse(line: Connection, task: Sequence[Item]) -> list[Any]:
    message = _exchange(line, task)
    while isinstance(message, _Question):
        message = _exchange(line, _outcome(partial(_answer, *message)))
    return list(message)


def _answer(recipe: Recipe, squares: Pixels | None) -> Floats | str:
    network = load_network(recipe)
    return network.precision if squares is None else network(squares)


def _exchange(line: Connection, message: object) -> Any:
    try:
        line.send(message)
        reply = line.recv()
    except (EOFError, OSError) as error:
        raise PestscoutError("a worker process ended early; the machine may be out of memory") from error
    if isinstance(reply, Exception):
        raise reply
    return reply


def _outcome(call: Callable[[], object]) -> object:
    try:
        return call()
    except Exception as error:  # Raised again at the other end of the line.
        return error


def _portable(recipe: Recipe) -> Recipe:
    """Equal to it, so it finds the network if that is loaded, but without the closure that cannot be pickled."""
    return replace(recipe, build=_not_loaded)


def _not_loaded() -> NoReturn:
    raise LeftToParentError


@dataclass(frozen=True)
class _LentNetwork:
    line: Connection
    recipe: Recipe

    @property
    def precision(self) -> str:
        return str(_exchange(self.line, _Question(_portable(self.recipe), None)))

    def __call__(self, squares: Pixels) -> Floats:
        answers: Floats = _exchange(self.line, _Question(_portable(self.recipe), squares))
        return answers


def serve() -> NoReturn:
    """A worker's whole life. It ends when its lifeline closes, so it cannot outlive a parent that was killed."""
    os.nice(_NICENESS)  # All wait for the parent, which must not have to wait for a core.
    lifeline, *lines = (Connection(int(handle)) for handle in sys.argv[1:])
    with suppress(EOFError, OSError):
        work = lifeline.recv()
        for line in lines:
            threading.Thread(target=_serve_line, args=(work, line)).start()
        lifeline.recv()
    os._exit(0)


def _serve_line(work: Callable[[Sequence[Item]], Iterable[Result]], line: Connection) -> None:
    become_worker()
    lender.set(partial(_LentNetwork, line))
    with line, suppress(EOFError, OSError):
        while True:
            task = line.recv()
            line.send(_outcome(lambda: list(work(task))))  # noqa: B023
