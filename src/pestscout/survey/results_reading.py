"""Reading back the results files that `identify` wrote, also after a spreadsheet has saved them again."""

import codecs
import csv
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pestscout.errors import GuideError
from pestscout.formats.parquet import read_parquet
from pestscout.formats.results_file import COLUMNS
from pestscout.formats.tables import opening_words, read_table
from pestscout.guide import name_key
from pestscout.results import ROLES, Finding, Status
from pestscout.survey.cells import is_blank, read_number
from pestscout.survey.inputs import one_line
from pestscout.survey.wording import SurveyError

_NEEDED = {"photo", "status", "species"}
_AS_WRITTEN = codecs.BOM_UTF8 + ",".join(COLUMNS[:3]).encode() + b","
_EDGES = ("xmin", "ymin", "xmax", "ymax")
_Rows = Iterator[tuple[int, Mapping[str, Any]]]


def read_results(path: Path) -> Iterator[Finding]:
    with path.open("rb") as file:
        as_written = file.read(len(_AS_WRITTEN)) == _AS_WRITTEN
    by_suffix = {".jsonl": _json_lines, ".parquet": _parquet}
    reader = by_suffix.get(path.suffix.lower(), _own_csv if as_written else _any_table)
    try:
        for number, row in reader(path):
            if not row.keys() >= _NEEDED:
                raise SurveyError("results_headers", path=path)
            cells = {key: value for key, value in row.items() if value is not None}
            if cells.get("status") or str(cells.get("photo", "")).strip().casefold() not in ("", "total", "合计"):
                yield _finding(path, number, cells)
    except (UnicodeDecodeError, csv.Error):
        raise SurveyError("table_encoding", path=path) from None


def holds_results(path: Path) -> bool:
    """By the header alone: results with a wrong cell, or too many to read, are results all the same."""
    try:
        return _NEEDED.issubset(map(_column, read_table(path, _is_column, header_only=True).header))
    except GuideError:
        return opening_words(path) >= _NEEDED


def _json_lines(path: Path) -> _Rows:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield number, {**json.loads(line)}
            except (ValueError, TypeError, RecursionError):
                raise SurveyError("at_row", path=path, row=number, cause=SurveyError("bad_json")) from None


def _parquet(path: Path) -> _Rows:
    return enumerate(read_parquet(path), 1)


def _own_csv(path: Path) -> _Rows:
    """Streamed, since a season's results pass the limit on tables, and with paths exactly as they are spelt."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file)
        for row in reader:
            if (row["photo"].lstrip("\ufeff"), row["status"]) != ("photo", "status"):  # Files joined end to end.
                yield reader.line_num, row


def _any_table(path: Path) -> _Rows:
    table = read_table(path, _is_column)
    columns = list(map(_column, table.header))
    if not _NEEDED.issubset(columns):
        raise SurveyError("results_headers", path=path)
    return ((number, dict(zip(columns, cells, strict=True))) for number, cells in table.rows)


def _column(header: str) -> str:
    return name_key(header).replace(" ", "_")


def _is_column(header: str) -> bool:
    return _column(header) in COLUMNS


def _finding(path: Path, number: int, cells: Mapping[str, Any]) -> Finding:
    def refusal(column: str, cause: SurveyError) -> SurveyError:
        return SurveyError("at_cell", path=path, row=number, column=column, cause=cause)

    def text(column: str) -> str:
        return re.sub(r"^'(?=[=+\-@\t\r])", "", str(cells.get(column, "")))  # It kept Excel from running the cell.

    def name(column: str) -> str | None:
        return None if is_blank(cell := one_line(text(column))) else cell

    def amount(column: str) -> float | None:
        if (cell := name(column)) is None:
            return None
        may_be_thousands = column in _EDGES and isinstance(cells[column], str)  # Parquet and JSON have true numbers.
        try:
            return read_number(cell.rstrip("%"), may_be_thousands=may_be_thousands) / (100 if "%" in cell else 1)
        except SurveyError as error:
            raise refusal(column, error) from None

    status: Any = name_key(text("status"))
    if status not in get_args(Status):
        raise refusal("status", SurveyError("bad_status", text=status))
    for column in ("photo", "species") if status == "named" else ("photo",):
        if not name(column):
            raise refusal(column, SurveyError("empty_cell"))
    # A name that someone typed into an unknown row counts.
    species = name("species") if status in ("named", "unknown") else None
    edges: dict[str, Any] = {key: round(edge) for key in _EDGES if (edge := amount(key)) is not None}
    role = name_key(text("role"))
    return Finding(
        text("photo"),
        "named" if species else status,
        species,
        name("best_guess"),
        amount("confidence"),
        message=name("message"),
        role=role if role in ROLES else None,
        **(edges if len(edges) == len(_EDGES) else {}),
    )
