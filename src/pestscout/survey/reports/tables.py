"""The report as a workbook, and its counts as CSV. Text is never written so that a spreadsheet would run it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from pestscout.errors import GuideError
from pestscout.formats.results_file import EXCEL_ROWS
from pestscout.formats.spreadsheets import Cell, add_sheet, new_workbook, write_cells, write_csv
from pestscout.formats.tables import read_table
from pestscout.survey.inputs import Measure
from pestscout.survey.photos import PhotoState
from pestscout.survey.reports.figures import Figures, Row
from pestscout.survey.reports.labels import Labels
from pestscout.survey.reports.summary import notes
from pestscout.survey.wording import Language, SurveyError, say

_Table = Iterator[Sequence[Cell]]
"""The header, and then the rows."""
_PLACE = ("site", "trap", "date")
_COUNTS = (
    *(*_PLACE, "state", "species", "scientific_name", "role", "count", "confirmed_count"),
    *("trap_days", "per_trap_day", "plants", "per_100_plants", "flags", "threshold"),
)
_CHARTED_SPECIES = 15


def holds_counts(path: Path) -> bool:
    """Whether a report wrote this table, in either language."""
    headers = [[say(key, language) for key in _COUNTS] for language in get_args(Language)]
    with suppress(GuideError):
        return read_table(path, lambda cell: any(cell in each for each in headers), header_only=True).header in headers
    return False


def write_counts(path: Path, figures: Figures, language: Language, measure: Measure) -> None:
    table = _counts(Labels(figures, language), figures.rows())
    write_csv(path, list(map(str, next(table))), table)


def write_workbook(path: Path, figures: Figures, language: Language, measure: Measure) -> None:
    t = Labels(figures, language)
    tables = {
        "species": _species(t),
        "counts": _counts(t, figures.rows()),
        "visits": _visits(t),
        "flags": _counts(t, figures.flags()[1]),
        "photos": _photos(t),
        "findings": _findings(t),
        "notes": iter([[t("notes")], *([note] for note in notes(figures, language))]),
    }
    with new_workbook(path) as book:
        sheets = [_add_sheet(book, t(name), table) for name, table in tables.items()]
        if last := min(len(figures.totals), _CHARTED_SPECIES):
            chart, name = book.add_chart({"type": "bar"}), t("species")
            chart.add_series({"categories": [name, 1, 0, last, 0], "values": [name, 1, 3, last, 3], "gap": 50})
            chart.set_y_axis({"reverse": True})
            chart.set_legend({"none": True})
            chart.set_size({"width": 620, "height": 120 + 26 * last})
            sheets[0].insert_chart(1, 9, chart)


def _add_sheet(book: Any, name: str, table: _Table) -> Any:
    header = list(map(str, next(table)))
    sheet = add_sheet(book, name, header, dict.fromkeys(header, 18))
    row = 0
    for row, cells in enumerate(table, 1):
        if row >= EXCEL_ROWS:
            raise SurveyError("too_many_rows", rows=f"{EXCEL_ROWS - 1:,}")
        write_cells(sheet, row, cells)
    sheet.autofilter(0, 0, row, len(header) - 1)
    return sheet


def _species(t: Labels) -> _Table:
    keys = "species", "scientific_name", "role", "count", "confirmed_count", "per_trap_day", "per_100_plants"
    yield [*map(t, keys), t("threshold")]
    for total in t.figures.totals:
        names = t.species(total.species), t.scientific_name(total.species), t(total.role)
        yield *names, total.count, total.confirmed, total.per_trap_day, total.per_100_plants, t.threshold(total.species)


def _counts(t: Labels, rows: Iterable[Row]) -> _Table:
    yield list(map(t, _COUNTS))
    for row in rows:
        visit = t.figures.by_id[row.visit_id]
        role = row.species and t(t.figures.role(row.species))
        yield (
            *(row.site, row.trap, row.date, t(row.state), t.species(row.species), t.scientific_name(row.species), role),
            *(row.count, row.confirmed, visit.trap_days, row.per_trap_day, visit.plants, row.per_100_plants),
            *(t.flags(row), t.threshold(row.species)),
        )


def _visits(t: Labels) -> _Table:
    """A column for each species, in which a zero is written out, and so is the lack of a count."""
    species = [total.species for total in t.figures.totals]
    states = get_args(PhotoState)
    keys = *_PLACE, "state", "trap_days", "plants", *(f"photos {state}" for state in states)
    yield [*map(t, keys), *map(t.species, species)]
    for visit in t.figures.visits:
        counts = {row.species: row.count for row in t.figures.rows([visit])}
        yield (
            *(visit.site, visit.trap, visit.date, t(visit.state), visit.trap_days, visit.plants),
            *(getattr(visit, state) for state in states),
            *(counts.get(name, 0) if visit.checked else t(visit.state) for name in species),
        )


def _photos(t: Labels) -> _Table:
    yield list(map(t, ("photo", *_PLACE, "state", "latitude", "longitude", "message")))
    for visit in t.figures.visits:
        query = "SELECT name, state, latitude, longitude, message FROM photos WHERE visit_id = ? ORDER BY name"
        for name, state, latitude, longitude, message in t.figures.db.execute(query, (visit.id,)):
            yield name, visit.site, visit.trap, visit.date, t(state), latitude, longitude, t.message(message)


def _findings(t: Labels) -> _Table:
    keys = "photo", *_PLACE, "standing", "species", "best_guess", "confidence"
    yield [*map(t, keys), "xmin", "ymin", "xmax", "ymax"]
    figures = t.figures
    for visit in figures.visits:
        for name, standing, species, guess, confidence, box in figures.db.execute(
            "SELECT name, standing, species, best_guess, confidence, box FROM findings JOIN photos ON photos.id = "
            "photo_id WHERE findings.visit_id = ? AND standing != 'deleted' AND ? IN ('', species) "
            "AND (standing = 'confirmed' OR NOT ?) ORDER BY name, findings.id",
            (visit.id, figures.focus.name if figures.focus else "", figures.scope.confirmed_only),
        ):
            opinion = t.species(guess) if guess in figures.entries else guess, confidence
            yield name, visit.site, visit.trap, visit.date, t(standing), t.species(species), *opinion, *json.loads(box)
