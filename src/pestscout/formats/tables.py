"""CSV files and workbooks, as a header and numbered rows of text."""

import csv
import io
import logging
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from pestscout.errors import GuideError
from pestscout.formats.spelling import tidy
from pestscout.formats.spreadsheets import FORMULA_STARTS
from pestscout.formats.table_size import check_table_size
from pestscout.formats.text_files import read_text
from pestscout.formats.workbooks import Grid, opening_xml, read_sheets

logger = logging.getLogger(__name__)

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (*WORKBOOK_SUFFIXES, ".csv", ".tsv", ".txt")
HEADER_WITHIN_ROWS = 30
_OPENING_BYTES = 8192
_SEPARATORS = ",;\t|，；"

Row = tuple[int, list[str]]
"""The spreadsheet's own row number, and the cells."""


@dataclass(frozen=True)
class Table:
    path: Path
    header_row: int
    header: list[str]
    rows: list[Row]
    """As wide as the header, without the empty ones."""


def read_table(path: Path, header_score: Callable[[str], int], *, header_only: bool = False) -> Table:
    """The table under the row whose cells score highest as headers, which also settles the sheet or the separator."""
    readings = _sheets(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _separations(path)
    best: tuple[tuple[int, int], Row, Callable[[], Iterator[Row]]] | None = None
    for reading in readings:
        try:
            for row in islice(_filled(path, reading()), HEADER_WITHIN_ROWS):
                cells = [] if row[1][0].startswith("# ") else row[1]
                score = sum(header_score(cell) for cell in cells if 0 < len(cell) < 200)
                # Width tells the header from a title that is one of its words.
                rank = score, sum(map(bool, row[1])) if score else 0
                if best is None or rank > best[0]:
                    best = rank, row, reading
        except _QuoteError:
            # Expected of a wrong separator. With the right one, it comes again below.
            continue
    if best is None:
        list(_filled(path, readings[0]()) if readings else ())
        raise GuideError(path, "the table is empty")
    _, (header_row, header), reading = best
    rows = []
    for number, cells in () if header_only else _filled(path, reading()):
        if number <= header_row or cells == header:
            continue
        if cells[0].startswith("# "):
            if any(cells[1:]):
                logger.warning("%s: row %d starts with '# ', so it is skipped as a comment", path, number)
            continue
        if any(cells[len(header) :]):
            problem = "more cells than the header has; put quotes around a cell that holds the separator"
            raise GuideError(path, problem, row=number)
        rows.append((number, cells[: len(header)] + [""] * (len(header) - len(cells))))
        check_table_size(path, len(rows), len(header))
    return Table(path, header_row, header, rows)


def opening_words(path: Path) -> set[str]:
    """The ASCII words at the start of a text or xlsx table, in lower case, even where it cannot be read."""
    with path.open("rb") as file:
        start = file.read(_OPENING_BYTES)
    if start.startswith(b"PK"):
        start = re.sub(rb"<[^<>]*>?", b" ", opening_xml(path, _OPENING_BYTES))
    return set(re.findall(r"\w+", start.replace(b"\0", b"").decode("ascii", "replace").lower()))  # NULs: UTF-16.


class _QuoteError(GuideError):
    pass


def _filled(path: Path, rows: Iterator[Row]) -> Iterator[Row]:
    for number, raw_cells in rows:
        check_table_size(path, 1, len(raw_cells))
        if any(cells := [cell and _cleaned(cell) for cell in raw_cells]) and not cells[0].startswith("```"):
            yield number, cells


def _cleaned(cell: str) -> str:
    # Line breaks stay, since they part the items of a list in a cell.
    text = "\n".join(filter(None, map(tidy, cell.splitlines())))
    # An apostrophe is how text is kept from being run as a formula.
    return text.removeprefix("'") if text[1:].startswith(FORMULA_STARTS) else text


def _separations(path: Path) -> list[Callable[[], Iterator[Row]]]:
    # Excel may save a million empty rows at the end.
    text = read_text(path).rstrip(f"{_SEPARATORS} \r\n")
    # Counted before parsing, which takes seconds at this size.
    lines = max(map(text.count, "\r\n")) or 1
    check_table_size(path, lines, math.ceil(max(map(text.count, _SEPARATORS)) / (lines + 1)) + 1)
    # The strict parser is needed to notice an unclosed quote, but would also refuse a space after a closed one.
    text = re.sub(r'"[ \xa0]+(?=[,;\t|\r\n]|\Z)', '"', text)

    def rows(separator: str) -> Iterator[Row]:
        number = 0
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for number, cells in enumerate(reader, 1):
                yield number, cells
        except csv.Error as error:
            raise _QuoteError(path, f"a quotation mark is not closed ({error})", row=number + 1) from error

    return [partial(rows, separator) for separator in _SEPARATORS if separator == "," or separator in text]


def _sheets(path: Path) -> list[Callable[[], Iterator[Row]]]:
    def rows(grid: Grid) -> Iterator[Row]:
        for number, cells in enumerate(grid, 1):
            yield number, [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in cells]

    return [partial(rows, grid) for grid in read_sheets(path)]
