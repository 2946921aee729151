"""Writing a species table, blank or filled, for a person to edit and for `train` to read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from pestscout.errors import PestscoutError
from pestscout.formats.atomic import check_writable
from pestscout.formats.locations import Location
from pestscout.formats.species_headers import FIXED_COLUMNS, chinese_header
from pestscout.formats.spreadsheets import Cell, add_sheet, new_workbook, write_cells, write_csv
from pestscout.guide import Species, mean_traits
from pestscout.standard_traits import STANDARD_TRAITS

_WIDTHS = {"species": 28, "scientific_name": 28, "description": 50}
_TEXT_WIDTH, _TRAIT_WIDTH = 15, 11


class _HasSpecies(Protocol):
    @property
    def species(self) -> Species: ...


def write_species(path: Location, species: Iterable[Species | _HasSpecies] = (), *, chinese: bool = False) -> None:
    """Write a species table with every column. A file that holds anything is never replaced.

    Args:
        path: A new .csv or .xlsx file.
        species: Such as `model.species`. With none, the table is blank.
        chinese: Write the headers in Chinese.
    """
    path = Path(path)
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise PestscoutError(f"{path}: the name of a species table must end in .csv or .xlsx")
    check_writable(path)
    if path.exists() and path.stat().st_size:
        raise PestscoutError(f"{path} exists and may hold your edits, so it is not replaced; name another file")
    rows = [row for each in species for row in _rows(each if isinstance(each, Species) else each.species)]
    traits = list(dict.fromkeys([*STANDARD_TRAITS, *(trait for row in rows for trait in row.traits)]))
    columns = [*FIXED_COLUMNS, *traits]
    header = list(map(chinese_header, columns)) if chinese else columns
    if path.suffix.lower() == ".csv":
        write_csv(path, header, (_cells(row, traits) for row in rows))
        return
    widths = [_WIDTHS.get(column, _TEXT_WIDTH) for column in FIXED_COLUMNS] + [_TRAIT_WIDTH] * len(traits)
    with new_workbook(path) as book:
        sheet = add_sheet(book, "species", header, dict(zip(header, widths, strict=True)))
        sheet.freeze_panes(1, 1)
        to_check = book.add_format({"bg_color": "#FFF2CC"})
        for number, row in enumerate(rows, 1):
            styles = {index: to_check for index, column in enumerate(columns) if column in row.from_text}
            write_cells(sheet, number, _cells(row, traits), styles)


def _rows(species: Species) -> Iterator[Species]:
    """Its own, and then one for each stage."""
    if not species.looks:
        yield species
        return
    # A mean is left out, so that it follows when a stage's traits are corrected.
    yield replace(species, stage="", traits={} if species.traits == mean_traits(species.looks) else species.traits)
    for look in species.looks:
        yield Species(species.name, **vars(look))


def _cells(row: Species, traits: Sequence[str]) -> list[Cell]:
    texts = (getattr(row, "name" if column == "species" else column) for column in FIXED_COLUMNS)
    return [*("; ".join(text) if isinstance(text, tuple) else text for text in texts), *map(row.traits.get, traits)]
