"""Taking each photo's rows from the journal, once an earlier run or this one has put them there."""

import hashlib
import logging
from collections.abc import Generator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from pestscout.batch.engines import Answer, Engine
from pestscout.batch.jobs import Jobs, stamp_of
from pestscout.batch.journal import Journal
from pestscout.identification import Job
from pestscout.results import Finding

logger = logging.getLogger(__name__)

_KEY_LENGTH = 24
_TO_DO = -1


class _Record(NamedTuple):
    key: str
    """Of the request and the photo. Empty where the rows must not be used again."""
    back_end: str
    drawing_stamp: str | None
    rows: list[list[Any]]


class JournalledRun:
    """Holds a key and an offset for each photo that is listed, and nothing for what the journal holds."""

    def __init__(self, jobs: Jobs, engine: Engine, journal: Journal, fingerprint: str | None) -> None:
        """With no fingerprint, nothing is taken from an earlier run or left for a later one."""
        self._jobs, self._engine, self._journal = jobs, engine, journal
        self._offsets = np.full(len(jobs), _TO_DO)
        # Before any photo is read, so that one which changes during the run is not taken for the same later.
        keys = (_key(fingerprint, job) if fingerprint else "" for job in jobs)
        self._keys = np.fromiter(keys, f"S{_KEY_LENGTH}", len(jobs))
        if fingerprint and not journal.was_empty:
            self._take_up_earlier_records()

    def __iter__(self) -> Generator[list[Finding], None, None]:
        """Each photo's rows, in order. A second pass identifies nothing."""
        with closing(self._engine.answer(self._jobs.only(np.flatnonzero(self._offsets == _TO_DO)))) as answers:
            for number in range(len(self._jobs)):
                while self._offsets[number] == _TO_DO:
                    self._write(next(answers))
                rows = _Record(*self._journal.read(int(self._offsets[number]))).rows
                yield list(map(_finding, rows))

    def _write(self, answer: Answer) -> None:
        number, rows, back_end = answer
        key = "" if rows[0].status == "error" else self._keys[number].decode()
        record = _Record(key, back_end, self._drawing_stamp(number), [list(vars(row).values()) for row in rows])
        self._offsets[number] = self._journal.append(record)

    def _take_up_earlier_records(self) -> None:
        back_ends = self._engine.back_ends()
        order = np.argsort(self._keys)
        for offset, cells in self._journal:
            if not (isinstance(cells, list) and len(cells) == len(_Record._fields)):  # Another version's.
                continue
            record = _Record(*cells)
            if record.back_end in back_ends:
                key = record.key.encode()
                first, last = (self._keys.searchsorted(key, side, order) for side in ("left", "right"))
                for number in order[first:last].tolist():  # A photo may be given twice.
                    if record.drawing_stamp == self._drawing_stamp(number):
                        self._offsets[number] = offset
        if done := np.count_nonzero(self._offsets != _TO_DO):
            logger.info("Resuming an earlier run: %d of %d photos are done", done, len(self._jobs))
        else:
            logger.info("Starting over: an unfinished run had other photos, options, model or software")

    def _drawing_stamp(self, number: int) -> str | None:
        """Another run may have drawn over it since."""
        drawing = self._jobs[number].drawing
        return stamp_of(drawing) if drawing else None


def _finding(row: list[Any]) -> Finding:
    cells: list[Any] = [tuple(cell) if isinstance(cell, list) else cell for cell in row]
    return Finding(*cells)


def _key(fingerprint: str, job: Job) -> str:
    return hashlib.sha256(repr((fingerprint, job.label, stamp_of(job.source))).encode()).hexdigest()[:_KEY_LENGTH]
