"""`report`: from a survey or from results files to figures and files."""

import datetime
import logging
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from pestscout.formats.annotations.writing import check_annotations_folder
from pestscout.formats.atomic import check_writable
from pestscout.formats.locations import Location, Locations, as_paths
from pestscout.formats.outputs import check_replaceable
from pestscout.formats.tables import TABLE_SUFFIXES
from pestscout.model import load
from pestscout.survey import catalogue
from pestscout.survey.database import Survey, is_database
from pestscout.survey.inputs import Measure
from pestscout.survey.originals import scratch_folder
from pestscout.survey.placing import apply_sheet
from pestscout.survey.reports.annotations import export_annotations
from pestscout.survey.reports.darwin_core import write_archive
from pestscout.survey.reports.figures import Figures, Scope
from pestscout.survey.reports.page import write_page
from pestscout.survey.reports.summary import Report, summarise
from pestscout.survey.reports.tables import holds_counts, write_counts, write_workbook
from pestscout.survey.results_importing import import_results
from pestscout.survey.results_reading import holds_results
from pestscout.survey.sheet import read_sheet
from pestscout.survey.wording import Language, SurveyError

logger = logging.getLogger(__name__)

Checked = TypeVar("Checked", bound=BaseModel)
WRITERS: dict[str, Callable[[Path, Figures, Language, Measure], None]] = {
    ".xlsx": write_workbook,
    ".csv": write_counts,
    ".html": write_page,
    ".zip": write_archive,
}
_MEASURES = {"": "count", "visit": "count", "trapday": "per_trap_day", "100plants": "per_100_plants"}


def report(
    sources: Locations,
    outputs: Locations = (),
    *,
    sheet: Location | None = None,
    thresholds: Mapping[str, float | str] | None = None,
    watch: Iterable[str] = (),
    model: Location | None = None,
    site: str = "",
    since: datetime.date | str | None = None,
    until: datetime.date | str | None = None,
    species: str = "",
    confirmed_only: bool = False,
    measure: Measure = "count",
    language: Language = "en",
    annotations: Location | None = None,
    annotation_format: str = "voc",
) -> Report:
    """Count a survey, or results files, by species, site and date. The sources are not changed.

    Args:
        sources: One survey, or results files that `identify` wrote.
        outputs: Files to write: .xlsx, .csv, .html, or .zip for a Darwin Core Archive.
        sheet: For results files, a table of photo, site, trap, date, trap_days and plants.
        thresholds: By species: `5` a visit, `"5/trap-day"` or `"5/100-plants"`. They go over a survey's own.
        watch: Species to flag wherever they are found, beside a survey's own.
        model: For results files, the model that gives scientific names and roles; the built-in one by default.
        site: Only this site.
        since: Only visits from this date.
        until: Only visits up to this date.
        species: Only this species, with its zeros.
        confirmed_only: Leave out what only the model has named.
        measure: What the page's charts show.
        language: Of the files and the notes.
        annotations: A folder to write the photos and their boxes to, as a guide.
        annotation_format: `voc`, `yolo`, `yolo-polygons` or `coco`.
    """
    files, targets, sheet = as_paths(sources), as_paths(outputs), Path(sheet) if sheet else None
    scope = _checked(Scope, site=site, since=since, until=until, species=species, confirmed_only=confirmed_only)
    changes = [_threshold(name, limit) for name, limit in (thresholds or {}).items()]
    changes += [_checked(catalogue.EntryChange, name=name, watched=True) for name in watch]
    _check_files(files, targets, sheet)
    if annotations:
        check_annotations_folder(annotations, annotation_format)
    with _as_survey(files, sheet, model) as survey, survey.reading() as db:
        if changes:
            # A table of this connection's own hides the survey's, and goes with the transaction.
            db.execute("CREATE TEMP TABLE species AS SELECT * FROM main.species")
        for change in changes:
            catalogue.change(db, change.model_copy(update={"name": catalogue.existing(db, change.name)}))
        figures = Figures(db, scope)
        if annotations:
            export_annotations(survey, figures, Path(annotations), annotation_format)
        for target in targets:
            WRITERS[target.suffix.lower()](target, figures, language, measure)
        return summarise(figures, language)


def _checked(kind: type[Checked], **values: Any) -> Checked:
    try:
        return kind(**values)
    except ValidationError as error:
        raise SurveyError("bad_field", field=error.errors()[0]["loc"][0], cause=error.errors()[0]["msg"]) from None


def _threshold(name: str, limit: float | str) -> catalogue.EntryChange:
    value, _, unit = str(limit).partition("/")
    if (measure := _MEASURES.get(re.sub(r"[\s_/-]", "", unit.lower()))) is None:
        raise SurveyError("bad_threshold", text=f"{name}={limit}")
    return _checked(catalogue.EntryChange, name=name, threshold=value.strip(), measure=measure)


def _check_files(files: list[Path], targets: list[Path], sheet: Path | None) -> None:
    if not files:
        raise SurveyError("no_source")
    inputs = [*files, sheet] if sheet else files
    for file in inputs:
        if not file.is_file():
            raise SurveyError("no_file", path=file)
    for target in targets:
        if target.suffix.lower() not in WRITERS or target.is_dir():
            raise SurveyError("report_suffix", path=target)
        if target.exists() and any(map(target.samefile, inputs)):
            raise SurveyError("replaces_input", path=target)
        _check_target(target)


def _check_target(target: Path) -> None:
    check_writable(target)
    is_table = target.is_file() and target.suffix.lower() in TABLE_SUFFIXES
    if is_table and holds_counts(target):  # It has a `species` column too, but is no guide's table.
        return
    # `-o` takes several names, so a results file that is given after it would be lost.
    if (target.is_file() and is_database(target)) or (is_table and holds_results(target)):
        raise SurveyError("replaces_findings", path=target)
    check_replaceable(target)


@contextmanager
def _as_survey(files: list[Path], sheet: Path | None, model: Location | None) -> Iterator[Survey]:
    if any(map(is_database, files)):
        if len(files) > 1 or sheet:
            raise SurveyError("survey_unchanged" if sheet else "survey_alone")
        try:
            with Survey(files[0]) as survey:
                yield survey
        except sqlite3.DatabaseError as error:
            raise SurveyError("survey_unusable", path=files[0], cause=error) from error
        return
    rows = read_sheet(sheet) if sheet else None
    with scratch_folder() as folder, Survey(folder / "results") as survey:
        with survey.writing() as db:
            catalogue.list_model_species(db, load(model).species)
        import_results(survey, files)
        if rows:
            with survey.writing() as db:
                placed = apply_sheet(db, rows)
            if placed.ignored_columns:
                logger.warning("%s: these columns are ignored: %s", sheet, ", ".join(placed.ignored_columns))
            if waiting := placed.waiting:
                logger.warning("%s names photos that the results lack: %d, such as %s", sheet, len(waiting), waiting[0])
        yield survey
