"""Which species a folder, a label or a typed name stands for."""

import logging
from collections.abc import Sequence
from pathlib import Path

from pestscout.errors import GuideError
from pestscout.formats.spelling import is_slip, suggestion, tidy, tight_key
from pestscout.guide import Species, name_key

logger = logging.getLogger(__name__)


class SpeciesNames:
    """The species of a table, and those met since."""

    def __init__(self, table: Sequence[Species]) -> None:
        self._table = tuple(table)
        self._others: dict[str, Species] = {}
        self._resolved: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        self._by_key: dict[str, list[Species]] = {}
        for species in table:
            names = [name for name in (species.scientific_name, species.chinese_name, *species.aliases) if name]
            self._spellings |= {name_key(name): name for name in (*names, species.name)}
            for key in {tight_key(name) for name in names}:
                self._by_key.setdefault(key, []).append(species)
        # A row's own name outranks another row's alias.
        self._by_key |= {tight_key(species.name): [species] for species in table}

    @property
    def species(self) -> tuple[Species, ...]:
        return (*self._table, *(self._others[key] for key in sorted(self._others)))

    def __contains__(self, name: str) -> bool:
        key = tight_key(name)
        return key in self._by_key or key in self._others

    def find(self, name: str, source: Path) -> Species | None:
        key = tight_key(name)
        matches = self._by_key.get(key, [])
        if len(matches) > 1:
            raise GuideError(source, f"'{name}' could be '{matches[0].name}' or '{matches[1].name}'; use one of these")
        return matches[0] if matches else self._others.get(key)

    def resolve(self, name: str, source: Path) -> str:
        """The species' own spelling. A name that is not in the table, nor a slip for one there, is a new species."""
        if name not in self._resolved:
            self._resolved[name] = (self.find(name, source) or self._add(tidy(name), source)).name
        return self._resolved[name]

    def _add(self, name: str, source: Path) -> Species:
        problem, key = f"'{name}' is not in the species table", name_key(name)
        for known, spelling in self._spellings.items():
            if is_slip(key, known):
                raise GuideError(source, f"{problem}; did you mean '{spelling}'? If it is another, give it a row")
        if self._table:
            logger.warning("%s: %s, so it has no traits%s", source, problem, suggestion(name, self._spellings.values()))
        return self._others.setdefault(tight_key(name), Species(name))
