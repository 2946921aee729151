"""Taking photos into the survey, each only once."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pestscout.errors import PhotoError
from pestscout.formats.photos import open_photo
from pestscout.guide import Specimen
from pestscout.survey import catalogue
from pestscout.survey.database import Connection
from pestscout.survey.exif import camera_placing
from pestscout.survey.inputs import one_line
from pestscout.survey.photo_names import PhotoKeys
from pestscout.survey.photos import place_photo
from pestscout.survey.visits import Placing, placing_of, visit_for

_LONGEST_NAME = 500


@dataclass(frozen=True)
class Arrival:
    """A file that has been looked at, but not decoded."""

    name: str
    content: bytes
    digest: str
    size: tuple[int, int] | None
    camera: Placing
    fault: str | None

    @classmethod
    def of(cls, path: Path, name: str) -> "Arrival":
        content = path.read_bytes()
        name, digest = photo_name(name), hashlib.sha256(content).hexdigest()
        try:
            return cls(name, content, digest, open_photo(path).size, camera_placing(path), None)
        except PhotoError as error:
            # Failed copies are often the same few bytes, and each stands for another photo.
            return cls(name, content, hashlib.sha256(content + name.encode()).hexdigest(), None, Placing(), str(error))


def photo_name(given: str) -> str:
    """Only ever shown, and matched with sheets. No file is opened by it."""
    return one_line(given.replace("\\", "/"))[-_LONGEST_NAME:] or "photo"


def insert_photo(db: Connection, arrival: Arrival, **columns: Any) -> int:
    width, height = arrival.size or (None, None)
    camera = arrival.camera
    values = {"digest": arrival.digest, "name": arrival.name, "width": width, "height": height}
    values |= {"taken": camera.key[2] or None, "message": arrival.fault}
    row = values | {"latitude": camera.latitude, "longitude": camera.longitude} | columns
    ((photo_id,),) = db.execute(
        f"INSERT INTO photos ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) RETURNING id", [*row.values()]
    )
    if arrival.content:
        db.execute("INSERT INTO originals VALUES (?, ?)", (photo_id, arrival.content))
    return int(photo_id)


def add_photo(db: Connection, arrival: Arrival, form: Placing, *, whole: bool, crop: str) -> tuple[int, bool]:
    """Queue it to be checked. Gives its number, and whether the survey had it already, under any name."""
    earlier = db.execute(
        "SELECT id, visit_id FROM photos WHERE digest = ? AND visit_id IS NOT NULL", (arrival.digest,)
    ).fetchone()
    if earlier:
        # Dropping a photo again mends a forgotten site, but never moves a photo that has one.
        if not placing_of(db, earlier["visit_id"]).site:
            place_photo(db, earlier["id"], form)
        # At its own site, it also mends a wrong crop or `whole`.
        db.execute(
            "UPDATE photos SET whole = ?1, crop = ?2, queued = 1 WHERE id = ?3 AND state != 'unreadable' "
            "AND (whole, crop) != (?1, ?2) AND ?4 = (SELECT site FROM visits WHERE visits.id = visit_id)",
            (whole, crop, earlier["id"], form.site),
        )
        return earlier["id"], True
    placing = form.over(_from_sheet(db, arrival.name)).over(Placing(date=arrival.camera.date))
    columns = {"visit_id": visit_for(db, placing), "state": "unreadable" if arrival.fault else "not_checked"}
    return insert_photo(db, arrival, **columns, queued=not arrival.fault, whole=whole, crop=crop), False


def add_example(db: Connection, arrival: Arrival, specimens: Sequence[Specimen]) -> int:
    """A photo that shows what species look like, and is never counted. Given again, it takes the later names."""
    if arrival.size is None:
        raise PhotoError(arrival.fault)
    earlier = db.execute("SELECT id FROM photos WHERE digest = ? AND visit_id IS NULL", (arrival.digest,)).fetchone()
    boxed = all(specimen.xyxy for specimen in specimens)
    photo_id: int = earlier[0] if earlier else insert_photo(db, arrival, state="checked", whole=not boxed)
    boxes = (json.dumps([round(edge) for edge in each.xyxy or (0, 0, *arrival.size)]) for each in specimens)
    rows = [
        (photo_id, box, catalogue.find_or_add(db, each.species)) for box, each in zip(boxes, specimens, strict=True)
    ]
    stored = db.execute("SELECT photo_id, box, species FROM findings WHERE photo_id = ? ORDER BY id", (photo_id,))
    if list(map(tuple, stored)) != rows:  # Or `--examples` would have them all encoded again at each start.
        db.execute("DELETE FROM findings WHERE photo_id = ?", (photo_id,))
        db.executemany(
            "INSERT INTO findings (photo_id, drawn_box, decision, decided_species, stale) "
            "VALUES (?, ?, 'confirmed', ?, 1)",
            rows,
        )
    return photo_id


def _from_sheet(db: Connection, name: str) -> Placing:
    """What a sheet that came before the photo says of it."""
    keys = PhotoKeys.of(name)
    for key in (*keys.file, *keys.folders):
        if row := db.execute("SELECT placing FROM waiting_rows WHERE photo_key = ?", (key,)).fetchone():
            if key in keys.file:  # Cameras use a name again, and next week's photo is not this row's.
                db.execute("DELETE FROM waiting_rows WHERE photo_key = ?", (key,))
            return Placing.model_validate_json(row[0])
    return Placing()
