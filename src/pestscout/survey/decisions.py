"""What people decide about findings, and undoing it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pestscout.survey import catalogue
from pestscout.survey.database import Connection, one_row
from pestscout.survey.findings import Record, get_finding
from pestscout.survey.inputs import Input, Name, Number
from pestscout.survey.wording import SurveyError

Edges = tuple[float, float, float, float]


class Change(Input):
    revision: Number | None = None
    """As last seen. If it is given and the finding has changed since, the change is refused with 409."""
    decision: Literal["confirmed", "unknown", "not_pest", "deleted", "unreviewed"] | None = None
    """`unreviewed` hands the finding back to the model."""
    species: Name | None = None
    """Confirms it as this species, by any of its names or a new one. Without it, `confirmed` takes the one shown."""
    box: Edges | None = None
    """xmin, ymin, xmax, ymax in pixels of the upright, full-size photo."""


class NumberedChange(Change):
    id: Number


class NewBox(Input):
    box: Edges
    """xmin, ymin, xmax, ymax in pixels of the upright, full-size photo."""
    species: Name | None = None
    """Without it, the model names the box in a moment."""


@dataclass(frozen=True)
class Action:
    action: int
    """The number to undo it by."""
    findings: list[Record]


class _PersonsPart(NamedTuple):
    decision: str | None
    decided_species: str | None
    drawn_box: str | None


def decide(db: Connection, changes: Sequence[NumberedChange]) -> Action:
    """All of them or none, as one step to undo."""
    steps = []
    for change in changes:
        finding = get_finding(db, change.id)
        if change.revision not in (None, finding.revision):
            raise SurveyError("stale", kind="conflict")
        one_row(db, "no_finding", "SELECT 1 FROM findings WHERE id = ? AND visit_id IS NOT NULL", change.id)
        before = _part(db, change.id)
        after = _changed(db, before, finding, change)
        _store(db, change.id, after)
        steps.append((change.id, before, after))
    return _remember(db, steps)


def add_box(db: Connection, photo_id: int, asked: NewBox) -> Action:
    box = _fitted(db, photo_id, asked.box)
    species = None if asked.species is None else catalogue.find_or_add(db, asked.species)
    part = _PersonsPart("confirmed" if species else None, species, box)
    ((finding_id,),) = db.execute(
        "INSERT INTO findings (photo_id, visit_id, stale, decision, decided_species, drawn_box) "
        "SELECT id, visit_id, 1, ?, ?, ? FROM photos WHERE id = ? RETURNING id",
        (*part, photo_id),
    )
    return _remember(db, [(finding_id, None, part)])


def undo(db: Connection, action: int | None) -> Action:
    """The given action or the latest. It is refused if someone has since decided otherwise about the same boxes."""
    query = "SELECT id, changes FROM actions WHERE NOT undone AND id = coalesce(?, id) ORDER BY id DESC"
    action_id, steps = one_row(db, "no_action", query, action)
    restored = []
    for finding_id, before, after in reversed(json.loads(steps)):
        if not db.execute("SELECT 1 FROM findings WHERE id = ?", (finding_id,)).fetchone():
            continue  # Its photo was removed.
        if list(_part(db, finding_id)) != after:
            raise SurveyError("stale", kind="conflict")
        if before is None:
            db.execute("DELETE FROM findings WHERE id = ?", (finding_id,))
        else:
            _store(db, finding_id, _PersonsPart(*before))
            restored.append(finding_id)
    db.execute("UPDATE actions SET undone = 1 WHERE id = ?", (action_id,))
    return Action(action_id, [get_finding(db, finding_id) for finding_id in reversed(restored)])


def _changed(db: Connection, part: _PersonsPart, finding: Record, change: Change) -> _PersonsPart:
    decision = change.decision or (None if change.species is None else "confirmed")
    if not (decision or change.box):
        raise SurveyError("nothing_to_change")
    if change.box:
        part = part._replace(drawn_box=_fitted(db, finding.photo_id, change.box))
    if decision == "confirmed":
        typed = (finding.species or finding.best_guess or "") if change.species is None else change.species
        return part._replace(decision=decision, decided_species=catalogue.find_or_add(db, typed))
    if change.species is not None:
        raise SurveyError("species_not_wanted")
    if decision is None:
        return part
    return part._replace(decision=None if decision == "unreviewed" else decision, decided_species=None)


def _fitted(db: Connection, photo_id: int, edges: Edges) -> str:
    query = "SELECT width, height, state FROM photos WHERE id = ? AND visit_id IS NOT NULL"
    *size, state = one_row(db, "no_photo", query, photo_id)
    if state != "checked":
        raise SurveyError("not_drawable")
    left, top, right, bottom = (round(min(max(edge, 0), most)) for edge, most in zip(edges, size * 2, strict=True))
    if right <= left or bottom <= top:
        raise SurveyError("bad_box")
    return json.dumps([left, top, right, bottom])


def _part(db: Connection, finding_id: int) -> _PersonsPart:
    query = "SELECT decision, decided_species, drawn_box FROM findings WHERE id = ?"
    return _PersonsPart(*db.execute(query, (finding_id,)).fetchone())


def _store(db: Connection, finding_id: int, part: _PersonsPart) -> None:
    db.execute(
        "UPDATE findings SET stale = stale OR drawn_box IS NOT ?3, decision = ?1, decided_species = ?2, "
        "drawn_box = ?3, revision = revision + 1 WHERE id = ?4",
        (*part, finding_id),
    )


def _remember(db: Connection, steps: Sequence[tuple[int, _PersonsPart | None, _PersonsPart]]) -> Action:
    ((action,),) = db.execute("INSERT INTO actions (changes) VALUES (?) RETURNING id", (json.dumps(steps),))
    return Action(action, [get_finding(db, finding_id) for finding_id, *_ in steps])
