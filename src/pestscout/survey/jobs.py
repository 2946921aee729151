"""Long jobs. Each is stored before it is acknowledged, and stays `waiting` until its outcome is stored."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from pestscout.survey.database import Connection
from pestscout.survey.wording import SurveyError

JobKind = Literal["teach", "retrain"]


@dataclass(frozen=True)
class LookAlike:
    species: str
    likeness: float


@dataclass(frozen=True)
class Score:
    """On confirmed findings that neither model learned from: how many got the right best guess."""

    species: str
    tested: int
    before: int
    after: int


@dataclass(frozen=True)
class Outcome:
    model_id: int
    put_in_use: bool
    look_alikes: list[LookAlike] = field(default_factory=list)
    learned: int = 0
    """Confirmed findings that the model was trained on."""
    tested: int = 0
    accuracy_before: float | None = None
    accuracy_after: float | None = None
    scores: list[Score] = field(default_factory=list)


@dataclass
class Job:
    id: int
    kind: JobKind
    species: str | None
    state: Literal["waiting", "running", "done", "failed"]
    message: str | None
    outcome: Outcome | None
    progress: float | None = None
    """0 to 1 through the present stage, where that can be told."""


_OUTCOMES = TypeAdapter(Outcome)


def add_job(db: Connection, kind: JobKind, request: Mapping[str, object]) -> int:
    ((job_id,),) = db.execute(
        "INSERT INTO jobs (kind, request) VALUES (?, ?) RETURNING id", (kind, json.dumps(request))
    )
    return int(job_id)


def list_jobs(db: Connection, job_id: int | None = None) -> list[Job]:
    """The latest first."""
    rows = db.execute("SELECT * FROM jobs WHERE id = coalesce(?, id) ORDER BY id DESC", (job_id,)).fetchall()
    if job_id and not rows:
        raise SurveyError("no_job", kind="missing")
    return [
        Job(job, kind, json.loads(request).get("name"), state, message, outcome and _OUTCOMES.validate_json(outcome))
        for job, kind, request, state, outcome, message in rows
    ]


def finish_job(db: Connection, job_id: int, outcome: Outcome) -> None:
    db.execute("UPDATE jobs SET state = 'done', outcome = ? WHERE id = ?", (json.dumps(asdict(outcome)), job_id))


def fail_job(db: Connection, job_id: int, message: str) -> None:
    db.execute("UPDATE jobs SET state = 'failed', message = ? WHERE id = ?", (message, job_id))
