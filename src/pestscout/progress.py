"""Reporting how far a long job has come, to whoever is listening."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, int, int], None]
"""Is given a stage's label, the steps done and the steps in all."""

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda label, done, total: None)


@contextmanager
def on_progress(listener: Listener) -> Iterator[None]:
    """Call `listener(label, done, total)` at each step of the jobs that this thread runs inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    listener = _listener.get()
    listener(label, 0, total)
    for done, item in enumerate(items, start=1):
        try:
            yield item
        except GeneratorExit:  # The loop was left early, and the stage is over all the same.
            listener(label, total, total)
            raise
        listener(label, done, total)
