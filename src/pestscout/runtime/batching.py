"""Gathering the squares that many threads ask about into batches."""

import queue
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from pestscout.arrays import Floats, Pixels

Lane = Callable[[Sequence[Pixels]], Floats]
"""Answers for a batch or less, one call at a time. A square's answer must not depend on the others, or on its place."""


class BatchedNetwork:
    """A free lane takes whatever is waiting, so a lone square never waits for company."""

    def __init__(self, lanes: Sequence[Lane], batch: int, precision: str) -> None:
        self.precision, self._batch = precision, batch
        self._waiting: deque[tuple[Pixels, Future[Floats]]] = deque()
        self._drivers = ThreadPoolExecutor(len(lanes))
        self._free_lanes: queue.SimpleQueue[Lane] = queue.SimpleQueue()
        for lane in lanes:
            self._free_lanes.put(lane)

    def __call__(self, squares: Pixels) -> Floats:
        asked = [(square, Future[Floats]()) for square in squares]
        self._waiting.extend(asked)
        for _ in range(0, len(asked), self._batch):
            self._drivers.submit(self._run_batch)
        return np.array([answer.result() for _, answer in asked])

    def _run_batch(self) -> None:
        taken: list[tuple[Pixels, Future[Floats]]] = []
        with suppress(IndexError):
            while len(taken) < self._batch:
                taken.append(self._waiting.popleft())
        if not taken:
            return
        squares, answers = zip(*taken, strict=True)
        lane = self._free_lanes.get()
        try:
            for answer, row in zip(answers, lane(squares), strict=True):
                answer.set_result(row)
        except Exception as error:  # Raised again in each thread that asked.
            for answer in answers:
                answer.set_exception(error)
        finally:
            self._free_lanes.put(lane)
