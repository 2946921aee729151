"""Putting photos at the sites, and giving visits the effort, that a sheet states."""

from collections import defaultdict
from dataclasses import dataclass

from pestscout.survey.database import Connection
from pestscout.survey.photo_names import PhotoKeys, photo_key
from pestscout.survey.photos import place_photo
from pestscout.survey.sheet import Sheet, SheetRow
from pestscout.survey.visits import Placing, list_visits, placing_of, visit_for
from pestscout.survey.wording import SurveyError


@dataclass(frozen=True)
class Placed:
    photos: int
    visits: int
    waiting: list[str]
    """Photos and folders that the sheet names and the survey lacks. Their rows apply when they come."""
    ignored_columns: list[str]


def apply_sheet(db: Connection, sheet: Sheet) -> Placed:
    _refuse_disagreement(sheet)
    by_file, by_folder = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    names, unsited = {}, set()
    for photo_id, name, site in db.execute(
        "SELECT photos.id, name, site FROM photos JOIN visits ON visits.id = visit_id"
    ):
        keys, names[photo_id] = PhotoKeys.of(name), photo_key(name)
        if not site:
            unsited.add(photo_id)
        for index, own in ((by_file, keys.file), (by_folder, keys.folders)):
            for key in set(own):
                index[key].append(photo_id)

    def files_named(row: SheetRow) -> list[int]:
        # The sheet may give a longer path than the photo came with.
        longer = (each for key in PhotoKeys.of(row.photo).file[:-1] for each in by_file[key] if names[each] == key)
        fitting = by_file[photo_key(row.photo)] or list(longer)
        fitting = [each for each in fitting if each in unsited] or fitting
        if len(fitting) > 1:
            cause = SurveyError("several_photos", name=row.photo)
            raise SurveyError("at_row", path=sheet.name, row=row.number, cause=cause)
        return fitting

    db.execute("DELETE FROM waiting_rows")
    placings: dict[int, Placing] = {}
    waiting = []
    # A photo's own row outranks its folder's, and a folder's outranks that of the folder around it.
    matches = [(row, files_named(row), by_folder[photo_key(row.photo)]) for row in sheet.rows if row.photo]
    for row, files, in_folder in sorted(matches, key=lambda match: 0 if match[1] else len(match[2])):
        for photo_id in files or in_folder:
            placings[photo_id] = placings.get(photo_id, Placing()).over(row.placing)
        if not (files or in_folder):
            waiting.append(row.photo)
            stored = photo_key(row.photo), row.placing.model_dump_json()
            db.execute("INSERT OR REPLACE INTO waiting_rows VALUES (?, ?)", stored)
            if row.placing.site and row.placing.date:
                visit_for(db, row.placing)
    for photo_id, placing in placings.items():
        place_photo(db, photo_id, placing)
    visits = {visit for row in sheet.rows if not row.photo for visit in _state_visits(db, row.placing)}
    return Placed(len(placings), len(visits), waiting, sheet.ignored_columns)


def _state_visits(db: Connection, placing: Placing) -> list[int]:
    """A row with no date speaks for the site's visits so far, and fills only what they leave blank."""
    if placing.date:
        return [visit_for(db, placing, planned=True)]
    visits = list_visits(db, "site = ?1 AND ?2 IN ('', trap)", placing.site, placing.trap)
    return [visit_for(db, placing_of(db, visit.id).over(placing)) for visit in visits] or [visit_for(db, placing)]


def _refuse_disagreement(sheet: Sheet) -> None:
    first: dict[tuple[object, str], tuple[int, object]] = {}
    for number, photo, placing in sheet.rows:
        stated = placing.model_dump(exclude_defaults=True)
        claims: list[tuple[object, str]] = [(photo_key(photo), column) for column in stated if photo]
        if placing.date or not photo:  # Otherwise EXIF may yet part the rows into visits of their own.
            claims += [(placing.key, column) for column in ("trap_days", "plants") if column in stated]
        for subject, column in claims:
            earlier, value = first.setdefault((subject, column), (number, stated[column]))
            if value != stated[column]:
                cause = SurveyError("rows_disagree", row=earlier)
                raise SurveyError("at_cell", path=sheet.name, row=number, column=column, cause=cause)
