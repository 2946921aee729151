"""CSV files and workbooks, as a header and numbered rows of text."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import islice
from pathlib import Path

from pestscout.errors import GuideError
from pestscout.formats.spelling import tidy
from pestscout.formats.text_files import read_bytes, read_text

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (*WORKBOOK_SUFFIXES, ".csv", ".tsv", ".txt")
MAX_ROWS = 50_000
MAX_COLUMNS = 2_000
MAX_CELLS = 5_000_000
MAX_UNPACKED_MEGABYTES = 100
HEADER_WITHIN_ROWS = 30

Row = tuple[int, list[str]]
"""The spreadsheet's own row number, and the cells."""


@dataclass(frozen=True)
class Table:
    path: Path
    header_row: int
    header: list[str]
    rows: list[Row]
    """As wide as the header, without the empty ones."""


def read_table(path: Path, header_score: Callable[[str], int]) -> Table:
    """The table under the row whose cells score highest as headers, which also settles the sheet or the separator."""
    readings = _sheets(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _separations(path)
    best: tuple[tuple[int, int], Row, Callable[[], Iterator[Row]]] | None = None
    for reading in readings:
        try:
            for row in islice(_filled(path, reading()), HEADER_WITHIN_ROWS):
                score = sum(header_score(cell) for cell in row[1] if 0 < len(cell) < 200)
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
    for number, cells in _filled(path, reading()):
        if number <= header_row or cells == header:
            continue
        if any(cells[len(header) :]):
            problem = "more cells than the header has; put quotes around a cell that holds the separator"
            raise GuideError(path, problem, row=number)
        rows.append((number, cells[: len(header)] + [""] * (len(header) - len(cells))))
        _check_size(path, len(rows), len(header))
    return Table(path, header_row, header, rows)


class _QuoteError(GuideError):
    pass


def _check_size(path: Path, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        raise GuideError(path, f"the table is past the limit of {limits}")


def _filled(path: Path, rows: Iterator[Row]) -> Iterator[Row]:
    for number, raw_cells in rows:
        _check_size(path, 1, len(raw_cells))
        # Line breaks stay, since they part the items of a list in a cell.
        cells = ["\n".join(filter(None, map(tidy, cell.splitlines()))) for cell in raw_cells]
        if any(cells) and not cells[0].startswith(("# ", "```")):
            yield number, cells


def _separations(path: Path) -> list[Callable[[], Iterator[Row]]]:
    # The strict parser is needed to notice an unclosed quote, but would also refuse a space after a closed one.
    text = re.sub(r'"[ \xa0]+(?=[,;\t|\r\n]|\Z)', '"', read_text(path))
    _check_size(path, text.count("\n") - 1, 1)

    def rows(separator: str) -> Iterator[Row]:
        number = 0
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for number, cells in enumerate(reader, 1):
                yield number, cells
        except csv.Error as error:
            raise _QuoteError(path, f"a quotation mark is not closed ({error})", row=number + 1) from error

    return [partial(rows, separator) for separator in ",;\t|，；" if separator == "," or separator in text]


def _sheets(path: Path) -> list[Callable[[], Iterator[Row]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    content = read_bytes(path)
    grids = []
    try:
        if content.startswith(b"PK"):
            _check_archive(path, zipfile.ZipFile(io.BytesIO(content)))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=path.suffix.lower() != ".ods")
                _check_size(path, sheet.total_height, sheet.total_width + 1)
                grid = sheet.to_python(skip_empty_area=False)
                # A cell merged down several rows, such as a family, holds for each of them.
                for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
                    for row in grid[top + 1 : bottom + 1] if left == right else ():
                        row[left : left + 1] = grid[top][left : left + 1]
                grids.append(grid)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise GuideError(path, f"this is not a readable workbook ({error}); save it again as .xlsx") from error

    def rows(grid: Sequence[Sequence[object]]) -> Iterator[Row]:
        for number, cells in enumerate(grid, 1):
            yield number, [f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in cells]

    return [partial(rows, grid) for grid in grids]


def _check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MEGABYTES * 1_000_000:
        raise GuideError(path, f"the workbook unpacks to more than the limit of {MAX_UNPACKED_MEGABYTES} MB")
    # Calamine allocates the whole rectangle, so one stray value in a far corner would end the process.
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            rows = columns = 0
            for cell in re.finditer(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*>', archive.read(name)):
                column = reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, cell[1], 0)
                rows, columns = max(rows, int(cell[2])), max(columns, column)
                _check_size(path, rows, columns)
