"""Species from a table, a row each, or from traits typed on the command line."""

import logging
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pestscout.errors import GuideError, PestscoutError
from pestscout.formats.species_headers import (
    FIXED_COLUMNS,
    canonical_header,
    has_standard_aspect,
    has_trait_form,
    header_suggestion,
    is_known,
    mistyped_header,
)
from pestscout.formats.species_names import SpeciesNames
from pestscout.formats.spelling import suggestion, tidy, tight_key
from pestscout.formats.stage_rows import joined_stages
from pestscout.formats.tables import TABLE_SUFFIXES, Table, read_table
from pestscout.formats.trait_cells import CROSSES, stated_traits, trait_strength
from pestscout.guide import STAGES, Species, name_key, stage_named
from pestscout.standard_traits import STANDARD_TRAITS

logger = logging.getLogger(__name__)

_ROLES = {
    **dict.fromkeys(["pest", "pests", "害虫", "有害生物"], "pest"),
    **dict.fromkeys(["natural enemy", "beneficial", "predator", "parasitoid", "天敌", "益虫"], "natural enemy"),
    **dict.fromkeys(["other", "neutral", "其他", "其它", "中性"], "other"),
    "": "",
}
_UNIT = re.compile(r"[(\[（].*[)\]）]|[%-]|0 ?[-–~] ?1")
"""In a row under the header."""


def read_species_table(path: Path) -> tuple[Species, ...]:
    return _read_species(read_table(path, _header_score))


def read_traits(items: Sequence[str], name: str) -> Species:
    """The species `name`, from items such as `wings colour green=0.8` and from the path of a species table.

    Typed traits overrule the table's.
    """
    species = Species(name)
    typed: dict[str, float] = {}
    for item in items:
        # Path.is_file would raise on a list of traits that is too long for a file name.
        if Path(item).suffix.lower() in TABLE_SUFFIXES or os.path.isfile(item):  # noqa: PTH113
            species = _row_for(name, Path(item))
            continue
        # A comma between digits is a decimal comma.
        for phrase in re.split(r"[;、\n]|(?<!\d),|,(?!\d)", unicodedata.normalize("NFKC", item)):
            if phrase.strip():
                trait, strength = _typed_trait(phrase.strip())
                if typed.setdefault(trait, strength) != strength:
                    raise PestscoutError(f"the trait '{trait}' is given twice, with different values")
    return replace(species, name=name, traits={**species.traits, **typed})


def _typed_trait(phrase: str) -> tuple[str, float]:
    parts = re.fullmatch(r"(.*?)(?:[=:]([^=:]*)|\s([\d.,]+ ?%?|(?i:yes|no)))?", phrase, re.DOTALL)
    assert parts
    trait, cell = canonical_header(parts[1]), next((cell for cell in parts.groups()[1:] if cell is not None), "1")
    if not is_known(trait) and has_trait_form(trait) and (meant := mistyped_header(trait)):
        raise PestscoutError(f"unknown trait '{parts[1].strip()}'; did you mean '{meant}'?")
    if not has_trait_form(trait):
        hint = suggestion(phrase, STANDARD_TRAITS, cutoff=0.4)
        raise PestscoutError(f"'{phrase}' is not a trait, which reads like 'wings colour green=0.8'{hint}")
    try:
        strength = trait_strength(cell.strip())
    except ValueError as error:
        raise PestscoutError(f"trait '{trait}': {error}") from error
    if strength is None:
        raise PestscoutError(f"trait '{trait}' has no value; write 0 to 1, a percentage, yes or no")
    return trait, strength


def _row_for(name: str, path: Path) -> Species:
    table = read_table(path, _header_score)
    rows = _read_species(table, unnamed=name if len(table.rows) == 1 else "")
    species = rows[0] if len(rows) == 1 else SpeciesNames(rows).find(name, path)
    if species is None:
        raise GuideError(path, f"no row is named '{name}'{suggestion(name, (row.name for row in rows))}")
    return species


def _header_score(cell: str) -> int:
    name = canonical_header(cell)
    return 2 if is_known(name) else int(has_standard_aspect(name) and len(name.split()) < 7 and "," not in name)


def _read_species(table: Table, unnamed: str = "") -> tuple[Species, ...]:
    columns = _columns(table, needs_species=not unnamed)
    trait_columns = {name: index for name, index in columns.items() if name not in FIXED_COLUMNS}
    found: dict[str, dict[str, tuple[int, Species]]] = {}

    def fault(problem: str, column: str) -> GuideError:
        return GuideError(table.path, problem, row=number, column=tidy(table.header[columns[column]]))

    for number, cells in table.rows:
        if not any(cells[index] for index in columns.values()):
            continue
        text = {name: cells[columns[name]] if name in columns else "" for name in FIXED_COLUMNS}
        name = tidy(text.pop("species")) or unnamed
        if name_key(name) in ("total", "合计", "总计"):
            continue
        if not name and number == table.rows[0][0] and all(map(_UNIT.fullmatch, filter(None, cells))):
            continue
        if not tight_key(name):
            raise fault("the name is missing", "species")
        by_stage, stage = found.setdefault(tight_key(name), {}), stage_named(text["stage"])
        if stage in by_stage:
            hint = f"; rows of one species need different stages: {', '.join(STAGES[1:])}" * bool(text["stage"])
            raise fault(f"'{name}' is also in row {by_stage[stage][0]}{hint}", "species")
        role = text.pop("role").rstrip(".。")
        if name_key(role) not in _ROLES:
            raise fault(f"'{role}' is not pest, natural enemy or other{suggestion(role, _ROLES)}", "role")
        strengths = {}
        for trait, index in trait_columns.items():
            try:
                strengths[trait] = trait_strength(cells[index])
            except ValueError as error:
                raise fault(str(error), trait) from error
        crossed = [trait for trait, index in trait_columns.items() if cells[index] in CROSSES]
        if crossed and not any(strengths.values()):
            raise fault("a cross with no tick in its row could mean either; write yes or no", crossed[0])
        aliases, hosts = _listed(text.pop("aliases")), _listed(text.pop("hosts"))
        description = text.pop("description")  # With its lines, whose ends also end a section on habitat or others.
        cleaned: dict[str, Any] = {column: tidy(cell) for column, cell in text.items()}
        cleaned |= {"aliases": aliases, "hosts": hosts, "role": _ROLES[name_key(role)], "description": description}
        by_stage[stage] = number, Species(name, traits=stated_traits(strengths), **cleaned)
    return tuple(joined_stages(table.path, by_stage) for by_stage in found.values())


def _listed(cell: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(tidy, re.split(r"[,;|，；、\n]", cell)))))


def _columns(table: Table, *, needs_species: bool) -> dict[str, int]:
    """The place of each fixed column and each trait."""
    names = [canonical_header(header) for header in table.header]
    columns: dict[str, int] = {}
    doubts = []
    for index, (header, name) in enumerate(zip(map(tidy, table.header), names, strict=True)):
        cells = {row[index] for _, row in table.rows} - {""}
        if not (name or cells):
            continue
        meant = None if is_known(name) else mistyped_header(name)
        if meant and not (meant in FIXED_COLUMNS and meant in names):
            raise GuideError(
                table.path, f"unknown header; did you mean '{meant}'?", row=table.header_row, column=header
            )
        if is_known(name) or _is_own_trait(name, cells):
            if columns.setdefault(name, index) != index:
                problem = f"the same as the earlier column '{table.header[columns[name]]}'"
                raise GuideError(table.path, problem, row=table.header_row, column=header)
            if not is_known(name) and (hint := header_suggestion(header, names, cutoff=0.88)):
                doubts.append(f"column '{header}' is taken for a trait of your own{hint}")
        elif cells:
            hint = header_suggestion(header, names, cutoff=0.75)
            doubts.append(f"column '{header or index + 1}' is ignored, being no trait or known column{hint}")
    if needs_species and "species" not in columns:
        problem = "no column is headed 'species' (物种); give that header to the column of names"
        raise GuideError(table.path, problem, row=table.header_row)
    for warning in doubts:
        logger.warning("%s: %s", table.path, warning)
    return columns


def _is_own_trait(name: str, cells: set[str]) -> bool:
    """One readable cell makes a trait, so that a mistake in the others is reported."""
    return has_trait_form(name) and (not cells or any(_is_strength(cell, name) for cell in cells))


def _is_strength(cell: str, column: str) -> bool:
    try:
        return trait_strength(cell) is not None
    except ValueError:
        # 80 under `head colour black` is a mistake; under `body length mm` it is other data.
        return has_standard_aspect(column) and not any(map(str.isalpha, cell))
