"""A worker process. Each of its threads takes tasks over a line of its own, and asks the parent to run networks."""

import mmap
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

import numpy as np

from pestscout.arrays import Floats, Pixels
from pestscout.runtime.network import LeftToParentError, Recipe, lender
from pestscout.runtime.workers import become_worker

TRAY_BYTES = 2**22
"""Holds a square of the largest side that an encoder may have."""
_NICENESS = 10


@dataclass(frozen=True, eq=False)
class Line:
    """Messages go over the connection. Squares lie on a tray of shared memory, which spares the parent four copies."""

    connection: Connection
    tray: Pixels

    def squares(self, side: int) -> Pixels:
        """As many as the tray holds."""
        return self.tray[: TRAY_BYTES - TRAY_BYTES % (3 * side**2)].reshape(-1, side, side, 3)


class Question(NamedTuple):
    recipe: Recipe
    on_tray: int
    """The number of squares; 0 asks for the network's precision."""


def lines_over(connections: Sequence[Connection], memory: int) -> list[Line]:
    trays = np.frombuffer(mmap.mmap(memory, 0), np.uint8).reshape(len(connections), TRAY_BYTES)
    return list(map(Line, connections, trays))


def portable(recipe: Recipe) -> Recipe:
    """Equal to it, so it finds the network if the parent has loaded that, but without what cannot be pickled."""
    return replace(recipe, build=_not_loaded)


def _not_loaded() -> NoReturn:
    raise LeftToParentError


@dataclass(frozen=True)
class _LentNetwork:
    line: Line
    recipe: Recipe

    @property
    def precision(self) -> str:
        return str(self._ask(0))

    def __call__(self, squares: Pixels) -> Floats:
        tray, answers = self.line.squares(self.recipe.side), []
        for start in range(0, len(squares), len(tray)):
            some = squares[start : start + len(tray)]
            tray[: len(some)] = some
            answers.append(self._ask(len(some)))
        return np.concatenate(answers)

    def _ask(self, on_tray: int) -> Any:
        self.line.connection.send(Question(portable(self.recipe), on_tray))
        if isinstance(reply := self.line.connection.recv(), Exception):
            raise reply
        return reply


def serve() -> NoReturn:
    """It ends when its lifeline closes, so it cannot outlive a parent that was killed."""
    os.nice(_NICENESS)  # All wait for the parent, which must not have to wait for a core.
    memory, *handles = map(int, sys.argv[1:])
    ends: list[Connection] = list(map(Connection, handles))
    lifeline, *connections = ends
    with suppress(EOFError, OSError):
        work = lifeline.recv()
        for line in lines_over(connections, memory):
            threading.Thread(target=_do_tasks, args=(work, line)).start()
        lifeline.recv()
    os._exit(0)


def _do_tasks(work: Callable[[Sequence[Any]], Iterable[Any]], line: Line) -> None:
    become_worker()
    lender.set(partial(_LentNetwork, line))
    with line.connection as connection, suppress(EOFError, OSError):
        while True:
            task = connection.recv()
            try:
                connection.send(list(work(task)))
            except Exception as error:  # Raised again in the parent.
                connection.send(error)
