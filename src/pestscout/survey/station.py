"""A survey with its models and the threads that work through whatever it has left to do."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pestscout.errors import PestscoutError
from pestscout.formats.locations import Location
from pestscout.progress import on_progress
from pestscout.runtime.workers import one_blas_thread, stream_count
from pestscout.survey.checking import Checker
from pestscout.survey.database import Connection, Survey
from pestscout.survey.jobs import Job, fail_job, list_jobs
from pestscout.survey.retraining import retrain
from pestscout.survey.shelf import Shelf, id_in_use
from pestscout.survey.teaching import teach
from pestscout.survey.wording import SurveyError

logger = logging.getLogger(__name__)

_SECONDS_BEFORE_RETRY = 30
_SECONDS_TO_STOP = 5


@dataclass
class Status:
    survey: str
    changes: int
    """Differs whenever the survey has changed."""
    model_id: int
    model_ready: bool
    problem: str | None
    """Why background work has stopped. It is tried again every half minute."""
    photos: int
    queued: int
    unreadable: int
    outdated: int
    """Photos that the model in use has not checked."""
    specimens: int
    unknown: int
    unreviewed: int
    confirmed: int
    watched: dict[str, int]
    """The count of each species on the watch list that has been found."""
    suspected: dict[str, int]
    """The same for unreviewed unknowns whose best guess is on the watch list, as a new arrival's often is."""
    jobs: list[Job]
    """Those that have not finished."""
    upload_megabytes: int | None = None


class _StoppingError(BaseException):
    """Leaves a job where it is, to be done at the next start."""


class _Worker(threading.Thread):
    """Repeats a step while it finds work, and then sleeps until it is woken."""

    def __init__(self, step: Callable[[], bool]) -> None:
        super().__init__(daemon=True)
        self._step = step
        self.alarm = threading.Event()
        self.stopping = False
        self.problem: str | None = None
        self.progress: float | None = None

    def run(self) -> None:
        with on_progress(self._note):
            while not self.stopping:
                self.alarm.clear()
                try:
                    busy, self.problem = self._step(), None
                except _StoppingError:
                    return
                except Exception as error:
                    busy, self.problem = False, _explained(error)
                    logger.warning("Background work has stopped for now: %s", self.problem)
                self.progress = None
                if not (busy or self.stopping):
                    self.alarm.wait(_SECONDS_BEFORE_RETRY if self.problem else None)

    def _note(self, label: str, done: int, total: int) -> None:
        if self.stopping and done < total:
            raise _StoppingError
        self.progress = done / total if 0 < done < total else None


class Station:
    def __init__(self, survey: Survey, shelf: Shelf) -> None:
        self.survey, self.shelf, self.checker = survey, shelf, Checker(survey, shelf)
        self._running_job: int | None = None
        # The spare one decodes and stores while the others wait for a network.
        self._checking = [_Worker(self._prepare), *(_Worker(self._check) for _ in range(stream_count() + 1))]
        # Apart, so that neither a retraining nor a folder of photos holds up the other, or a box that was just drawn.
        self._teaching = _Worker(self._do_a_job)
        self._workers = *self._checking, self._teaching, _Worker(self.checker.name_drawn_boxes)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """As `Survey.writing`, for a change that may leave work to do."""
        with self.survey.writing() as db:
            yield db
        self.wake()

    def wake(self) -> None:
        for worker in self._workers:
            worker.alarm.set()

    @contextmanager
    def working(self) -> Iterator[None]:
        # For the whole time: the limit is the process's, and threads that each set and lift it would race.
        with one_blas_thread():
            for worker in self._workers:
                worker.start()
            try:
                yield
            finally:
                for worker in self._workers:
                    worker.stopping = True
                self.wake()
                deadline = time.monotonic() + _SECONDS_TO_STOP
                for worker in self._workers:
                    worker.join(max(deadline - time.monotonic(), 0))

    def wait_for(self, photo_ids: Sequence[int]) -> None:
        """Until they are checked, or checking has stopped."""
        query = "SELECT 1 FROM photos WHERE queued AND id IN (SELECT value FROM json_each(?))"
        with self.checker.progressed:
            while not any(worker.problem or worker.stopping for worker in self._checking):
                with self.survey.reading() as db:
                    if not db.execute(query, (json.dumps(photo_ids),)).fetchone():
                        return
                self.checker.progressed.wait(1)

    def jobs(self, job_id: int | None = None) -> list[Job]:
        with self.survey.reading() as db:
            jobs = list_jobs(db, job_id)
        for job in jobs:
            if job.state == "waiting" and job.id == self._running_job:
                job.state, job.progress = "running", self._teaching.progress
        return jobs

    def status(self) -> Status:
        changes, jobs = self.survey.changes, [job for job in self.jobs() if job.state in ("waiting", "running")]
        with self.survey.reading() as db:
            model_id = id_in_use(db)
            counts = db.execute(
                "SELECT * FROM (SELECT count(*) AS photos, total(state = 'unreadable') AS unreadable, "
                "total(state != 'unreadable' AND model_id IS NOT ?) AS outdated FROM photos WHERE visit_id > 0), "
                "(SELECT count(*) AS queued FROM photos WHERE queued), "
                "(SELECT total(counted) AS specimens, total(confirmed) AS confirmed FROM tallies), "
                "(SELECT total(counted) AS unknown FROM tallies WHERE species = ''), "
                "(SELECT count(*) AS unreviewed FROM findings WHERE decision IS NULL)",
                (model_id,),
            ).fetchone()
            watched = db.execute(
                "SELECT species, sum(counted) AS found FROM tallies WHERE species IN "
                "(SELECT name FROM species WHERE watched) GROUP BY species HAVING found"
            ).fetchall()
            suspected = db.execute(
                "SELECT best_guess, count(*) FROM findings INDEXED BY findings_suspected WHERE decision IS NULL "
                "AND NOT named AND best_guess IN (SELECT name FROM species WHERE watched) GROUP BY best_guess"
            ).fetchall()
        problem = next((worker.problem for worker in self._workers if worker.problem), None)
        return Status(
            self.survey.path.name,
            changes,
            model_id,
            self.checker.is_ready,
            problem,
            **{key: int(value) for key, value in dict(counts).items()},
            watched=dict(watched),
            suspected=dict(suspected),
            jobs=jobs,
        )

    def _prepare(self) -> bool:
        """In one thread, so that a download that fails is not tried again by each of those that check."""
        if not self.checker.is_ready:
            self.checker.prepared()
            self.wake()
        return False

    def _check(self) -> bool:
        return self.checker.is_ready and self.checker.check_next()

    def _do_a_job(self) -> bool:
        with self.survey.reading() as db:
            job = db.execute("SELECT id, kind, request FROM jobs WHERE state = 'waiting' ORDER BY id").fetchone()
        if job is None:
            return False
        self.checker.prepared()  # Without its encoder the job waits, and does not fail.
        self._running_job = job["id"]
        try:
            if job["kind"] == "teach":
                teach(self.survey, self.shelf, job["id"], json.loads(job["request"]))
            else:
                retrain(self.survey, self.shelf, job["id"])
        except Exception as error:
            if self._teaching.stopping:
                raise _StoppingError from error
            with self.survey.writing() as db:
                fail_job(db, job["id"], _explained(error))
        self.wake()
        return True


@contextmanager
def open_station(path: Path, model: Location | None = None, encoder: Location | None = None) -> Iterator[Station]:
    """Only one at a time for a survey, or its jobs would be done twice. A killed process lets go of the lock."""
    with ExitStack() as stack:
        try:
            real = path.resolve()
            stack.enter_context(FileLock(real.with_name(f".{real.name}.lock"), timeout=0))
        except Timeout:
            raise SurveyError("survey_in_use", path=path) from None
        survey = stack.enter_context(Survey(path))
        station = Station(survey, Shelf(survey, model, encoder))
        with station.working():
            yield station


def _explained(error: Exception) -> str:
    if isinstance(error, PestscoutError):
        return str(error)
    logger.warning("Unexpected error: %r", error, exc_info=error)
    return str(SurveyError("unexpected", cause=repr(error)))
