"""The commands that work on a survey."""

import json
import sys
import threading
import webbrowser
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from pestscout.cli import tables
from pestscout.cli.parameters import JsonFlag, ModelOption, Several
from pestscout.errors import PestscoutError

if TYPE_CHECKING:
    from pestscout.survey.reports.figures import Row, Total
    from pestscout.survey.reports.summary import Report
    from pestscout.survey.wording import Language


def serve(
    survey: Path | None = None,
    /,
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    model: ModelOption = None,
    examples: Path | None = None,
    allow_host: Several = None,
    max_upload: int = 100,
    no_browser: bool = False,
    encoder: str | None = None,
) -> None:
    """Open the web app, to identify, review, teach and report in a browser.

    Args:
        survey: The file that keeps everything; by default pestscout-survey.sqlite in this folder.
        port: 8000 by default, or any free one if that is taken.
        host: The address to listen on. Any but loopback needs the token that is printed; 0.0.0.0 lets phones in.
        model: A model file to work with; by default the survey's own, or else the built-in model.
        examples: A guide whose photos are shown beside findings, as their nearest examples.
        allow_host: Other host names that the server is reached by.
        max_upload: The most megabytes in one upload.
        no_browser: Only print the link.
        encoder: A folder that holds the model's encoder, if it cannot be downloaded.
    """
    from pestscout.web import server

    def announce(path: Path, links: list[str]) -> None:
        tables.show(f"The survey is kept in {path.absolute()}. Ctrl-C stops the server.")
        for link in links:
            tables.show(f"Open {link}")
        sys.stdout.flush()
        if sys.stdout.isatty() and not no_browser:
            threading.Thread(target=webbrowser.open, args=links[:1], daemon=True).start()

    server.serve(
        survey,
        announce,
        host=host,
        port=port,
        model=model,
        encoder=encoder,
        examples=examples,
        other_hosts=allow_host or (),
        upload_megabytes=max_upload,
    )


def report(
    *results: Path,
    output: Annotated[Several, Parameter(alias="-o")] = None,
    sheet: Path | None = None,
    threshold: Several = None,
    watch: Several = None,
    site: str = "",
    since: str | None = None,
    until: str | None = None,
    species: str = "",
    confirmed_only: bool = False,
    measure: Literal["count", "per_trap_day", "per_100_plants"] = "count",
    language: Literal["en", "zh"] = "en",
    annotations: Path | None = None,
    annotation_format: Annotated[str, Parameter(name="--format")] = "voc",
    model: ModelOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Count by species, site and date, with rates and flags.

    Args:
        results: Results files that identify wrote, or one survey of serve's.
        output: Files to write: .xlsx, .csv, .html to print, or .zip for a Darwin Core Archive.
        sheet: For results files, a table with columns among photo, site, trap, date, trap_days and plants.
        threshold: Flag visits above this: "SPECIES=5", "SPECIES=5/trap-day" or "SPECIES=5/100-plants".
        watch: Flag these species wherever they are found.
        site: Only this site.
        since: Only visits from this date, such as 2026-06-01.
        until: Only visits up to this date.
        species: Only this species, with its zeros.
        confirmed_only: Leave out what only the model has named.
        measure: What the page's charts show.
        language: Of the tables and files.
        annotations: Write the photos and their boxes to this folder, as a guide to train on.
        annotation_format: Of the annotations: voc, yolo, yolo-polygons or coco.
        model: For results files, the model that gives scientific names and roles; the built-in one by default.
        as_json: Print one JSON object.
    """
    from pestscout.survey.reports import reporting

    if malformed := [item for item in threshold or () if "=" not in item]:
        raise PestscoutError(f"--threshold takes SPECIES=NUMBER, not '{malformed[0]}'; give the results before it")
    made = reporting.report(
        results,
        output or (),
        sheet=sheet,
        thresholds={name: limit for name, _, limit in (item.rpartition("=") for item in threshold or ())},
        watch=watch or (),
        model=model,
        site=site,
        since=since,
        until=until,
        species=species,
        confirmed_only=confirmed_only,
        measure=measure,
        language=language,
        annotations=annotations,
        annotation_format=annotation_format,
    )
    if as_json:
        print(json.dumps(asdict(made)))
        return
    _show(made, language)
    for path in [*(output or ()), *([annotations] if annotations else [])]:
        tables.show(f"Wrote {path}.")


def _show(made: "Report", language: "Language") -> None:
    from pestscout.survey.reports.figures import FLAGS, RATES, UNKNOWN
    from pestscout.survey.reports.labels import number
    from pestscout.survey.wording import say

    chinese = {each.species: each.chinese_name for each in made.species if language == "zh" and each.chinese_name}
    labels = chinese | {UNKNOWN: say("unknown", language)}

    def words(*keys: str) -> list[str]:
        return [say(key, language) for key in keys]

    def rates(row: "Row | Total") -> list[str]:
        return [number(getattr(row, rate)) for rate in RATES]

    def cells(row: "Row") -> list[object]:
        state = "" if row.state == "checked" else say(row.state, language)
        flags = "; ".join(words(*(flag for flag in FLAGS if getattr(row, flag))))
        nothing = say("none_found", language) if row.count == 0 else ""
        species = labels.get(row.species, row.species) if row.species else nothing
        return [row.site, row.trap, row.date, species, row.count, *rates(row), state, flags]

    def totals(total: "Total") -> list[object]:
        names = labels.get(total.species, total.species), say(total.role, language)
        return [*names, total.count, total.confirmed or None, *rates(total)]

    if made.species:
        tables.show_filled(words("species", "role", "count", "confirmed_count", *RATES), [*map(totals, made.species)])
    is_short = len(made.rows) <= tables.ROWS_SHOWN
    if rows := made.rows if is_short else (made.flags or made.rows)[: tables.ROWS_SHOWN]:
        tables.show_filled(
            words("site", "trap", "date", "species", "count", *RATES, "state", "flags"), [*map(cells, rows)]
        )
    if not is_short:
        tables.show(say("more_flags", language, shown=len(rows), total=len(made.rows)))
    tables.show("; ".join(f"{say(f'photos {state}', language)}: {count}" for state, count in made.photos.items()) + ".")
    for note in made.notes:
        tables.show(note)
