"""`folds.csv`: which species each fold of a zero-shot evaluation holds out."""

import re
from pathlib import Path

from pestscout.errors import GuideError
from pestscout.formats.species_names import SpeciesNames
from pestscout.formats.spelling import nearest, suggestion, tidy, tight_key
from pestscout.formats.tables import read_table
from pestscout.guide import Fold, name_key

_COLUMNS = {
    **dict.fromkeys(["repeat", "重复"], "repeat"),
    **dict.fromkeys(["fold", "折"], "fold"),
    **dict.fromkeys(["unseenspecies", "unseen", "未见物种"], "unseen_species"),
}


def read_folds(path: Path, names: SpeciesNames, *, skip_unknown: bool = False) -> tuple[Fold, ...]:
    """Folds in the file's order. Without a `repeat` column there is one repeat, `0`."""
    table = read_table(path, lambda cell: tight_key(cell) in _COLUMNS)
    header = [_COLUMNS.get(tight_key(cell), cell) for cell in table.header]
    for column in dict.fromkeys(_COLUMNS.values()):
        if header.count(column) > 1:
            raise GuideError(path, "the column is there twice", row=table.header_row, column=column)
        alike = nearest(column, set(header).difference(_COLUMNS.values()), cutoff=0.6)
        if column not in header and (column != "repeat" or alike):
            hint = f"; is it '{alike}'?" if alike else ""
            raise GuideError(path, f"no column is headed '{column}'{hint}", row=table.header_row)
    unseen: dict[tuple[str, str], dict[str, None]] = {}
    for number, cells in table.rows:
        row = {"repeat": "0"} | dict(zip(header, map(tidy, cells), strict=True))
        for column in _COLUMNS.values():
            if not row[column]:
                raise GuideError(path, "the cell is empty", row=number, column=column)
        cell = row["unseen_species"]
        for name in [cell] if cell in names else filter(None, map(tidy, re.split("[,;|，；、]", cell))):
            if species := names.find(name, path):
                unseen.setdefault((_label(row["repeat"]), _label(row["fold"])), {})[species.name] = None
            elif not skip_unknown:
                hint = suggestion(name, (species.name for species in names.species))
                raise GuideError(path, f"'{name}' is not in the guide{hint}", row=number, column="unseen_species")
    return tuple(Fold(repeat, fold, tuple(species)) for (repeat, fold), species in unseen.items())


def _label(cell: str) -> str:
    """A spreadsheet may write fold 1 as `1.0`."""
    return re.sub(r"(?<=\d)[.,]0+$", "", name_key(cell))
