"""Timing commands and calls, and printing the figures."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")
PESTSCOUT = (sys.executable, "-m", "pestscout")


class Cost(NamedTuple):
    seconds: float
    gigabytes: float | None = None
    """Peak memory of the largest process."""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*arguments: object) -> Cost:
    """A whole `pestscout` process. Its peak memory starts at this one's, so do heavy things `apart`."""
    with tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        process = subprocess.Popen([*PESTSCOUT, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            messages.seek(0)
            sys.exit(f"pestscout {arguments[0]} failed:\n{messages.read()}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)


def apart(work: Callable[..., Result], *arguments: object) -> Result:
    """In a fresh process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def show(measure: str, cost: Cost, remark: str = "") -> None:
    memory = f"{cost.gigabytes:5.2f} GB" if cost.gigabytes else ""
    print(f"  {measure:<52}{cost.seconds:8.2f} s {memory:8}  {remark}", flush=True)
