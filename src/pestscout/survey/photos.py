"""The survey's photos: listing, placing and removing them."""

from dataclasses import dataclass, replace
from typing import Literal

from pestscout.survey import catalogue
from pestscout.survey.database import Connection, one_row
from pestscout.survey.findings import Record, records
from pestscout.survey.inputs import Name, Number, Paging
from pestscout.survey.visits import Placing, drop_if_unused, placing_of, visit_for

PhotoState = Literal["checked", "not_checked", "unreadable"]
_COLUMNS = (
    "photos.id, name, digest, width, height, state, message, queued, taken, photos.latitude, photos.longitude, "
    "crop, visit_id, site, trap, date, trap_days, plants FROM photos JOIN visits ON visits.id = visit_id"
)


@dataclass
class PhotoRecord:
    id: int
    name: str
    digest: str
    width: int | None
    height: int | None
    state: PhotoState
    message: str | None
    queued: bool
    taken: str | None
    latitude: float | None
    longitude: float | None
    crop: str
    visit_id: int
    site: str
    trap: str
    date: str
    trap_days: float | None
    plants: float | None
    findings: list[Record]


class PhotoQuery(Paging):
    state: PhotoState | Literal["empty"] | None = None
    """`empty` is checked, with no specimen."""
    visit: Number | None = None
    species: Name = ""
    search: Name = ""
    """A part of the photo's name or site."""


@dataclass(frozen=True)
class PhotoPage:
    total: int
    photos: list[PhotoRecord]


def get_photo(db: Connection, photo_id: int) -> PhotoRecord:
    row = one_row(db, "no_photo", f"SELECT {_COLUMNS} WHERE photos.id = ?", photo_id)
    found = records(db, "findings.photo_id = :photo AND standing != 'deleted' ORDER BY findings.id", photo=photo_id)
    return replace(PhotoRecord(**dict(row), findings=found), queued=bool(row["queued"]))


def list_photos(db: Connection, query: PhotoQuery) -> PhotoPage:
    """The latest first."""
    counted = "SELECT 1 FROM findings WHERE photo_id = photos.id AND standing NOT IN ('deleted', 'not_pest')"
    conditions = {
        "state": f"state = 'checked' AND NOT EXISTS ({counted})" if query.state == "empty" else "state = :state",
        "visit": "visit_id = :visit",
        "species": "photos.id IN (SELECT photo_id FROM findings WHERE species = :species)",
        "search": "instr(lower(name || ' ' || site), lower(:search))",
    }
    values = query.model_dump() | {"species": query.species and catalogue.existing(db, query.species)}
    where = " AND ".join(["1", *(condition for key, condition in conditions.items() if values[key])])
    rows = db.execute(f"SELECT photos.id FROM photos JOIN visits ON visits.id = visit_id WHERE {where}", values)
    ids = sorted((photo_id for (photo_id,) in rows), reverse=True)
    return PhotoPage(len(ids), [get_photo(db, each) for each in ids[query.offset :][: query.limit]])


def place_photo(db: Connection, photo_id: int, asked: Placing, *, keeping: bool = True) -> None:
    """Move it to the visit that `asked` describes. With `keeping`, a blank site, trap or date stays as it was."""
    query = "SELECT visit_id FROM photos WHERE id = ? AND visit_id IS NOT NULL"
    (old_id,) = one_row(db, "no_photo", query, photo_id)
    old = placing_of(db, old_id)
    if keeping:
        asked = asked.over(Placing(site=old.site, trap=old.trap, date=old.date))
    new_id = visit_for(db, asked)
    db.execute("UPDATE photos SET visit_id = ? WHERE id = ?", (new_id, photo_id))
    if keeping and not old.site:  # An effort that was typed with no site goes along to the site.
        visit_for(db, placing_of(db, new_id).over(old))
    drop_if_unused(db, old_id)


def remove_photo(db: Connection, photo_id: int) -> None:
    visit_id = one_row(db, "no_photo", "SELECT visit_id FROM photos WHERE id = ?", photo_id)[0]
    db.execute("DELETE FROM photos WHERE id = ?", (photo_id,))
    drop_if_unused(db, visit_id)


def queue_again(db: Connection, *, everything: bool) -> int:
    """Those that another model checked or that failed, or else all. Their findings stand until the new ones come."""
    db.execute("UPDATE findings SET stale = 1 WHERE visit_id IS NULL")
    return db.execute(
        "UPDATE photos SET queued = 1 WHERE visit_id IS NOT NULL AND state != 'unreadable' "
        "AND (? OR model_id IS NOT (SELECT model_id FROM about))",
        (everything,),
    ).rowcount
