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
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple, NoReturn

from pestscout.arrays import Floats, Pixels
from pestscout.errors import PestscoutError
from pestscout.progress import on_progress
from pestscout.runtime.network import LeftToParentError, Recipe, lender, load_network
from pestscout.runtime.workers import Item, Result, become_worker, core_count, map_in_threads

_MOST_PROCESSES = 16
# While one decodes, the others wait for the GPU.
_THREADS_EACH = 6
_ITEMS_A_TASK = 16
_NICENESS = 10


class _Question(NamedTuple):
    recipe: Recipe
    squares: Pixels | None
    """None asks for the precision."""


def map_in_processes(work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]) -> Iterator[Result]:
    """Gives what `work(items)` gives, by calling it on a few items at a time. Both must be fit to pickle."""
    tasks = [items[start : start + _ITEMS_A_TASK] for start in range(0, len(items), _ITEMS_A_TASK)]
    idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()

    def delegate(task: Sequence[Item]) -> list[Result] | None:
        line = idle.get()
        try:
            return _converse(line, task)
        except LeftToParentError:
            return None
        finally:
            idle.put(line)

    with _workers(work) as (lines, kill):
        for line in lines:
            idle.put(line)
        with closing(map_in_threads(delegate, tasks, len(lines), interrupt=kill)) as outcomes:
            for task, results in zip(tasks, outcomes, strict=True):
                if results is None:
                    with on_progress(lambda *_: None):
                        results = list(work(task))
                yield from results


@contextmanager
def _workers(work: object) -> Iterator[tuple[list[Connection], Callable[[], None]]]:
    """A line to each of their threads, and a way to end them at once."""
    processes: list[subprocess.Popen[bytes]] = []

    def kill() -> None:
        for process in processes:
            process.kill()
        for process in processes:
            process.wait()

    command = [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.serve()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    pickled, lifelines, lines = _pickled(work), [], []
    with ExitStack() as stack:
        stack.callback(kill)
        for _ in range(min(core_count(), _MOST_PROCESSES)):
            ours, theirs = zip(*(Pipe() for _ in range(1 + _THREADS_EACH)), strict=True)
            for end in (*ours, *theirs):
                stack.enter_context(end)
            handles = [end.fileno() for end in theirs]
            processes.append(  # In a session of its own, so that Ctrl-C reaches only this process.
                subprocess.Popen(
                    [*command, *map(str, handles)], env=environment, pass_fds=handles, start_new_session=True
                )
            )
            for end in theirs:
                end.close()
            lifelines.append(ours[0])
            lines += ours[1:]
        for lifeline in lifelines:
            with suppress(OSError):  # Its first task reports it.
                lifeline.send_bytes(pickled)
        del pickled
        yield lines, kill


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


def _pickled(work: object) -> bytes:
    def reduced(recipe: Recipe) -> tuple[type[Recipe], tuple[Any, ...]]:
        return Recipe, tuple(getattr(_portable(recipe), field.name) for field in fields(recipe))

    pickler = pickle.Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {Recipe: reduced}
    pickler.dump(work)
    return file.getvalue()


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
