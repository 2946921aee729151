"""Gathering the squares that many threads ask about into batches."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pestscout.arrays import Floats, Pixels

Lane = Callable[[Sequence[Pixels]], Floats]
"""Answers for stacks of squares, a batch or less in all, one call at a time.

A square's answer must not depend on the others, or on its place.
"""


class _Request:
    """Its squares may be spread over several batches and lanes."""

    def __init__(self, squares: Pixels) -> None:
        self.squares, self.outcome = squares, Future[Floats]()
        self._parts: dict[int, Floats] = {}

    def settle(self, start: int, rows: Floats | Exception) -> None:
        with suppress(InvalidStateError):  # Another of its batches has settled it.
            if isinstance(rows, Exception):
                self.outcome.set_exception(rows)
                return
            self._parts[start] = rows
            parts = self._parts.copy()  # Another lane may add to it.
            if sum(map(len, parts.values())) == len(self.squares):
                self.outcome.set_result(np.concatenate([parts[each] for each in sorted(parts)]))


class _Stack(NamedTuple):
    """Some of a request's squares. They move as one, since each copy gives up the interpreter lock and waits for it."""

    request: _Request
    start: int
    squares: Pixels


class BatchedNetwork:
    """A free lane takes whatever is waiting, so a lone square never waits for company."""

    def __init__(self, lanes: Sequence[Lane], batch: int, precision: str) -> None:
        self.precision, self._batch = precision, batch
        self._lock, self._drivers = threading.Lock(), ThreadPoolExecutor(len(lanes))
        self._free_lanes = list(lanes)
        self._waiting: deque[_Stack] = deque()

    def __call__(self, squares: Pixels) -> Floats:
        return self.submit(squares).result() if len(squares) else np.empty(0, np.float32)

    def submit(self, squares: Pixels) -> Future[Floats]:
        """One or more, which must stay as they are until they are answered."""
        request = _Request(squares)
        with self._lock:
            self._waiting.append(_Stack(request, 0, squares))
            if self._free_lanes:
                self._drivers.submit(self._drive, self._free_lanes.pop())
        return request.outcome

    def _drive(self, lane: Lane) -> None:
        while taken := self._take_for(lane):
            stacks = [stack.squares for stack in taken]
            try:
                parts: Sequence[Floats | Exception] = np.split(lane(stacks), np.cumsum(list(map(len, stacks)))[:-1])
            except Exception as error:  # Raised again in each thread that asked.
                parts = [error] * len(taken)
            for stack, rows in zip(taken, parts, strict=True):
                stack.request.settle(stack.start, rows)

    def _take_for(self, lane: Lane) -> list[_Stack]:
        taken, room = [], self._batch
        with self._lock:
            if not self._waiting:
                self._free_lanes.append(lane)
            while self._waiting and room > 0:
                request, start, squares = self._waiting.popleft()
                if len(squares) > room:
                    self._waiting.appendleft(_Stack(request, start + room, squares[room:]))
                taken.append(_Stack(request, start, squares[:room]))
                room -= len(squares)
        return taken
