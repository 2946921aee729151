"""Writing findings as CSV, xlsx, JSON Lines or Parquet, a row at a time."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from pestscout.errors import PestscoutError
from pestscout.formats.atomic import replacing
from pestscout.formats.locations import Location
from pestscout.formats.outputs import check_replaceable
from pestscout.formats.parquet import holds_findings, require_pyarrow, write_parquet
from pestscout.formats.spreadsheets import Cell, add_sheet, encodable, new_workbook, write_cells, write_csv
from pestscout.results import Finding, count_species, pests_first

COLUMNS = tuple(field.name for field in fields(Finding))
EXCEL_ROWS = 1_048_576
_COLUMN_WIDTHS = {"photo": 40, "species": 28, "best_guess": 28, "role": 15, "taxon": 15, "shortlist": 40}


def check_results_path(path: Path) -> None:
    """Refuse, before any work is done, a path that `write_results` could not write, or should not."""
    if path.is_dir():
        raise PestscoutError(f"{path} is a folder; name a results file, such as {path / 'results.xlsx'}")
    if path.suffix.lower() not in _WRITERS:
        raise PestscoutError(f"{path}: the name of a results file must end in .parquet, .csv, .xlsx or .jsonl")
    check_replaceable(path)
    if path.suffix.lower() == ".parquet":
        _check_parquet_path(path)


def write_results(path: Location, findings: Iterable[Finding]) -> None:
    """Write the format that the suffix names. An earlier file stays whole until the new one is."""
    path = Path(path)
    check_results_path(path)
    _WRITERS[path.suffix.lower()](path, findings)


def _cells(finding: Finding) -> list[Cell]:
    values = (getattr(finding, column) for column in COLUMNS)
    return ["; ".join(value) if isinstance(value, tuple) else value for value in values]


def _check_parquet_path(path: Path) -> None:
    require_pyarrow(f"writing {path}")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not holds_findings(file):
                raise PestscoutError(f"{path} is no earlier result, so it is not replaced")


def _record(finding: Finding) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(plain, value))
        return encodable(value) if isinstance(value, str) else value

    return {column: plain(getattr(finding, column)) for column in COLUMNS}


def _write_json_lines(path: Path, findings: Iterable[Finding]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        for finding in findings:
            print(json.dumps(_record(finding), ensure_ascii=False), file=file)


def _write_xlsx(path: Path, findings: Iterable[Finding]) -> None:
    counts: Counter[str] = Counter()
    roles: dict[str | None, str | None] = {}
    with new_workbook(path) as book:
        results = add_sheet(book, "results", COLUMNS, _COLUMN_WIDTHS)
        totals = add_sheet(book, "counts", ("species", "count", "role"), _COLUMN_WIDTHS)
        for row, finding in enumerate(findings, start=1):
            if row >= EXCEL_ROWS:
                raise PestscoutError(f"Excel holds only {row - 1:,} rows of results; write .csv or .jsonl instead")
            write_cells(results, row, _cells(finding))
            counts.update(count_species([finding]))
            roles[finding.species] = finding.role
        for row, (species, count) in enumerate(pests_first(counts, roles), start=1):
            write_cells(totals, row, (species, count, roles[species]))


_WRITERS: dict[str, Callable[[Path, Iterable[Finding]], None]] = {
    ".csv": lambda path, findings: write_csv(path, COLUMNS, map(_cells, findings)),
    ".xlsx": _write_xlsx,
    ".jsonl": _write_json_lines,
    ".parquet": lambda path, findings: write_parquet(path, map(_record, findings)),
}
