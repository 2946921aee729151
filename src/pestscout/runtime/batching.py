"""Gathering the squares that many threads ask about into batches."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from pestscout.arrays import Floats, Pixels

Lane = Callable[[Sequence[Pixels]], Floats]
"""Answers for a batch or less, one call at a time. A square's answer must not depend on the others, or on its place."""


class _Request:
    """Its squares may be spread over several batches and lanes."""

    def __init__(self, squares: Pixels) -> None:
        self.squares, self.outcome = squares, Future[Floats]()
        self._rows: dict[int, Floats] = {}

    def settle(self, index: int, row: Floats | Exception) -> None:
        with suppress(InvalidStateError):  # Another of its batches has settled it.
            if isinstance(row, Exception):
                self.outcome.set_exception(row)
                return
            self._rows[index] = row
            if len(self._rows) == len(self.squares):
                self.outcome.set_result(np.array([self._rows[each] for each in range(len(self.squares))]))


class BatchedNetwork:
    """A free lane takes whatever is waiting, so a lone square never waits for company."""

    def __init__(self, lanes: Sequence[Lane], batch: int, precision: str) -> None:
        self.precision, self._batch = precision, batch
        self._lock, self._drivers = threading.Lock(), ThreadPoolExecutor(len(lanes))
        self._free_lanes = list(lanes)
        self._waiting: deque[tuple[_Request, int]] = deque()

    def __call__(self, squares: Pixels) -> Floats:
        return self.submit(squares).result() if len(squares) else np.empty(0, np.float32)

    def submit(self, squares: Pixels) -> Future[Floats]:
        """One or more, which must stay as they are until they are answered."""
        request = _Request(squares)
        with self._lock:
            self._waiting.extend((request, index) for index in range(len(squares)))
            if self._free_lanes:
                self._drivers.submit(self._drive, self._free_lanes.pop())
        return request.outcome

    def _drive(self, lane: Lane) -> None:
        while taken := self._take_for(lane):
            try:
                rows: Sequence[Floats | Exception] = list(lane([request.squares[index] for request, index in taken]))
            except Exception as error:  # Raised again in each thread that asked.
                rows = [error] * len(taken)
            for (request, index), row in zip(taken, rows, strict=True):
                request.settle(index, row)

    def _take_for(self, lane: Lane) -> list[tuple[_Request, int]]:
        with self._lock:
            if not self._waiting:
                self._free_lanes.append(lane)
            return [self._waiting.popleft() for _ in range(min(len(self._waiting), self._batch))]
