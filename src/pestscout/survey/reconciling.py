"""Storing what a model saw in a photo, around what people have decided there."""

import json
import sqlite3
from collections.abc import Sequence

import numpy as np

from pestscout import boxes
from pestscout.arrays import Flags, Floats
from pestscout.results import Finding
from pestscout.survey.database import Connection
from pestscout.survey.findings import REASONS, corners

# Two models' boxes of one specimen overlap by far more, and two neighbours' seldom by as much.
_SAME_SPECIMEN = 0.3
_SAME_BOX = 0.5
_INSIDE = 0.8


def _box_of(finding: Finding) -> str:
    return json.dumps([finding.xmin, finding.ymin, finding.xmax, finding.ymax])


def store_found(db: Connection, photo_id: int, found: Sequence[Finding]) -> dict[int, int]:
    """Replace the model's earlier findings. Gives, by place in `found`, the number of each that was stored.

    A box that a person has decided on, moved or drawn stays as it is, and takes the place of the new box of the same
    specimen, so that nothing is counted twice and nothing that was deleted comes back.
    """
    old = db.execute("SELECT * FROM findings WHERE photo_id = ?", (photo_id,)).fetchall()
    new = np.array([corners(_box_of(each)) for each in found], dtype=float).reshape(-1, 4)
    overlaps = np.maximum(boxes.iou(new, _xyxy(old, "box")), boxes.iou(new, _xyxy(old, "found_box")))
    is_kept = np.array([_is_persons(row) for row in old], dtype=bool)
    partners = _pair(overlaps)
    repeats = (overlaps[:, is_kept] >= _SAME_BOX).any(axis=1) | _is_part_or_whole(new, old, partners)
    stored = {}
    for place, finding in enumerate(found):
        partner = old[partners[place]] if place in partners else None
        if partner is not None and _is_persons(partner):
            if partner["box"] == _box_of(finding):
                stored[place] = partner["id"]
        elif partner is not None:
            stored[place] = partner["id"]
            db.execute(
                "UPDATE findings SET revision = revision + (found_box != ?1), found_box = ?1 WHERE id = ?2",
                (_box_of(finding), partner["id"]),
            )
        elif not repeats[place]:
            ((stored[place],),) = db.execute(
                "INSERT INTO findings (photo_id, visit_id, found_box) SELECT id, visit_id, ? FROM photos WHERE id = ? "
                "RETURNING id",
                (_box_of(finding), photo_id),
            )
    found_again = set(stored.values())
    for row in old:
        if row["id"] not in found_again:
            fate = "UPDATE findings SET stale = 1" if _is_persons(row) else "DELETE FROM findings"
            db.execute(f"{fate} WHERE id = ?", (row["id"],))
    for place, finding_id in stored.items():
        store_opinion(db, finding_id, found[place])
    return stored


def store_opinion(db: Connection, finding_id: int, finding: Finding) -> None:
    """The revision moves only if a person would now confirm something other than what they were shown."""
    reasons = json.dumps({key: value for key in REASONS if (value := getattr(finding, key))})
    db.execute(
        "UPDATE findings SET revision = revision + (decision IS NULL AND drawn_box IS NULL AND best_guess IS NOT NULL "
        "AND best_guess IS NOT ?1), best_guess = ?1, confidence = ?2, named = ?3, reasons = ?4, "
        "stale = 0 WHERE id = ?5",
        (finding.species or finding.best_guess, finding.confidence, finding.status == "named", reasons, finding_id),
    )


def _is_persons(row: sqlite3.Row) -> bool:
    return bool(row["decision"] or row["drawn_box"])


def _xyxy(rows: Sequence[sqlite3.Row], column: str) -> Floats:
    return np.array([corners(row[column] or row["box"]) for row in rows], dtype=float).reshape(-1, 4)


def _pair(overlaps: Floats) -> dict[int, int]:
    """New boxes with old ones, one to one and the best first, so that a decision cannot swallow its neighbour."""
    partners: dict[int, int] = {}
    taken = set()
    pairs = np.argwhere(overlaps >= _SAME_SPECIMEN)
    for new, old in pairs[np.argsort(-overlaps[tuple(pairs.T)], kind="stable")].tolist():
        if new not in partners and old not in taken:
            partners[new] = old
            taken.add(old)
    return partners


def _is_part_or_whole(new: Floats, old: Sequence[sqlite3.Row], partners: dict[int, int]) -> Flags:
    """Whether each lies in or around a person's specimen that has no partner: one insect, framed very differently."""
    paired = set(partners.values())
    rows = [row for place, row in enumerate(old) if place not in paired and _is_persons(row)]
    # A deleted box may have been a loose one around a colony, whose members are still to be found.
    kept = _xyxy([row for row in rows if row["decision"] not in ("deleted", "not_pest")], "box")
    smaller = np.minimum(boxes.area(new)[:, None], boxes.area(kept)[None])
    return np.asarray((boxes.intersection(new, kept) >= _INSIDE * smaller).any(axis=1))
