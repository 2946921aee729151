"""Spreading photos over worker processes, since threads under one interpreter lock cannot feed a GPU.

The workers run the caller's own function, and send the squares for each network back here, where the GPU is.
They are not started by `multiprocessing`, which would run the caller's main script again in each.
"""

import io
import os
import pickle
import selectors
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any

from pestscout.arrays import Floats
from pestscout.errors import PestscoutError
from pestscout.progress import on_progress
from pestscout.runtime import worker_process
from pestscout.runtime.batching import BatchedNetwork
from pestscout.runtime.network import LeftToParentError, Recipe, load_network
from pestscout.runtime.worker_process import TRAY_BYTES, Line, Question, lines_over, portable
from pestscout.runtime.workers import Item, Result, core_count

_MOST_PROCESSES = 16
# While one decodes, the others wait for the GPU.
_THREADS_EACH = 6
_ITEMS_A_TASK = 16
_TASKS_AHEAD_A_THREAD = 2


def map_in_processes(work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]) -> Iterator[Result]:
    """Gives what `work(items)` gives, by calling it on a few items at a time. Both must be fit to pickle."""

    def task(number: int) -> Sequence[Item]:
        return items[number * _ITEMS_A_TASK : (number + 1) * _ITEMS_A_TASK]

    with ExitStack() as stack:
        workers = [stack.enter_context(_worker()) for _ in range(min(core_count(), _MOST_PROCESSES))]
        _hand_over(work, [lifeline for lifeline, _ in workers])
        lines = [line for in_turn in zip(*(lines for _, lines in workers), strict=True) for line in in_turn]
        selector = stack.enter_context(selectors.DefaultSelector())
        for number, outcome in enumerate(_outcomes(task, -(-len(items) // _ITEMS_A_TASK), lines, selector)):
            if isinstance(outcome, LeftToParentError):
                with on_progress(lambda *_: None):
                    outcome = list(work(task(number)))
            if isinstance(outcome, Exception):
                raise outcome
            yield from outcome


@contextmanager
def _worker() -> Iterator[tuple[Connection, list[Line]]]:
    """Its lifeline, and the line to each of its threads. Lines close with their last user, which may be a lane."""
    (lifeline, *connections), far_ends = zip(*(Pipe() for _ in range(1 + _THREADS_EACH)), strict=True)
    with os.fdopen(os.memfd_create("trays"), "wb") as memory:
        memory.truncate(_THREADS_EACH * TRAY_BYTES)
        lines, handles = lines_over(connections, memory.fileno()), [end.fileno() for end in (memory, *far_ends)]
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {worker_process.__name__} import serve; serve()", *map(str, handles)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
            pass_fds=handles,
            start_new_session=True,  # Ctrl-C reaches only this process.
        )
    with process, lifeline:
        try:
            for end in far_ends:
                end.close()
            yield lifeline, lines
        finally:
            process.kill()


def _hand_over(work: object, lifelines: Iterable[Connection]) -> None:
    def reduced(recipe: Recipe) -> tuple[type[Recipe], tuple[Any, ...]]:
        return Recipe, tuple(getattr(portable(recipe), field.name) for field in fields(recipe))

    pickler = pickle.Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {Recipe: reduced}
    pickler.dump(work)
    for lifeline in lifelines:
        with suppress(OSError):  # A worker's end is reported when its lines are read.
            lifeline.send_bytes(file.getvalue())


def _outcomes(
    task: Callable[[int], object], count: int, lines: Sequence[Line], selector: selectors.BaseSelector
) -> Iterator[list[Any] | Exception]:
    """Of each task, in order. One thread serves all lines: one for each would spend its time on the lock."""
    idle, doing, done = list(lines), dict[Line, int](), dict[int, list[Any] | Exception]()
    for line in lines:
        selector.register(line.connection, selectors.EVENT_READ, line)
    given = taken = 0
    while taken < count:
        while idle and given < min(count, taken + _TASKS_AHEAD_A_THREAD * len(lines)):
            _send(line := idle.pop(0), task(given))
            doing[line], given = given, given + 1
        for line in [key.data for key, _ in selector.select(0 if taken in done else None)]:
            if isinstance(message := _receive(line), Question):
                _answer(line, message)
            else:
                done[doing.pop(line)] = message
                idle.append(line)
        if taken in done:
            yield done.pop(taken)
            taken += 1


def _answer(line: Line, question: Question) -> None:
    try:
        network = load_network(question.recipe)
    except LeftToParentError as error:
        _send(line, error)
        return
    squares = line.squares(question.recipe.side)[: question.on_tray]
    if not question.on_tray:
        _send(line, network.precision)
    elif isinstance(network, BatchedNetwork):
        network.submit(squares).add_done_callback(partial(_send_outcome, line))
    else:
        _send(line, network(squares))


def _send_outcome(line: Line, outcome: Future[Floats]) -> None:
    _send(line, outcome.exception() or outcome.result())


def _send(line: Line, message: object) -> None:
    with suppress(OSError):  # A worker's end is reported when its lines are read.
        line.connection.send(message)


def _receive(line: Line) -> Any:
    try:
        return line.connection.recv()
    except (EOFError, OSError) as error:
        raise PestscoutError("a worker process ended early; the machine may be out of memory") from error
