"""What identifies the photos of a run: this machine, or in `ray_engine` a cluster."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from pestscout.batch.jobs import Jobs
from pestscout.batch.request import Request
from pestscout.results import Finding


class Answer(NamedTuple):
    number: int
    """Of the photo, as in `Jobs.numbers`."""
    rows: list[Finding]
    back_end: str


class Engine(Protocol):
    def back_ends(self) -> set[str]:
        """Those that its answers may come from."""

    def answer(self, jobs: Jobs) -> Generator[Answer, None, None]:
        """Each job's, in any order."""


@dataclass(frozen=True)
class ThisMachine:
    request: Request

    def back_ends(self) -> set[str]:
        return {self.request.back_end}

    def answer(self, jobs: Jobs) -> Generator[Answer, None, None]:
        for rows, number in zip(self.request.identifier.stream(jobs), map(int, jobs.numbers), strict=True):
            # A run of one photo has nothing to go on with, and no time to spare.
            yield Answer(number, rows, self.request.back_end if len(jobs.sources) > 1 else "")
