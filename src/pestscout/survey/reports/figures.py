"""A survey's counts, rates and flags. They come from the tallies, so their cost does not grow with the findings."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from pestscout.arrays import Flags, Floats, Integers
from pestscout.results import ROLES
from pestscout.survey import catalogue
from pestscout.survey.database import Connection
from pestscout.survey.inputs import FormInput, Measure, Name
from pestscout.survey.visits import State, Visit, list_visits, state_of
from pestscout.survey.wording import SurveyError

Key = TypeVar("Key", str, tuple[str, str])


class Scope(FormInput):
    """What a report covers."""

    site: Name = ""
    since: datetime.date | None = None
    until: datetime.date | None = None
    species: Name = ""
    confirmed_only: bool = False
    """Leave out what only the model has named."""

    def holds(self, visit: Visit) -> bool:
        """A period leaves out the visits with no date."""
        if self.site not in ("", visit.site):
            return False
        return not (self.since or self.until) or str(self.since or "0") <= visit.date <= str(self.until or "~")


@dataclass(frozen=True, slots=True)
class Amount:
    """What some visits found together. Each figure is None where it is not known, which is not zero."""

    state: State
    count: int | None
    per_trap_day: float | None
    per_100_plants: float | None

    def of(self, measure: Measure) -> float | None:
        value: float | None = getattr(self, measure)
        return value


@dataclass(frozen=True)
class Total:
    species: str
    role: str
    count: int
    confirmed: int
    per_trap_day: float | None
    per_100_plants: float | None
    scientific_name: str = ""
    chinese_name: str = ""


@dataclass(frozen=True)
class Row:
    """One species at one visit. A visit with no specimen has one row all the same."""

    visit_id: int
    site: str
    trap: str
    date: str
    state: State
    species: str | None
    """None for a visit with no specimen, and `unknown` for specimens with no name."""
    count: int | None
    """0 for checked and none found; None for not checked or unreadable."""
    confirmed: int | None
    per_trap_day: float | None
    per_100_plants: float | None
    watched: bool
    over_threshold: bool
    first_record: bool


UNKNOWN = "unknown"
_COUNTED = ("checked", "partly_checked")
FLAGS = ("watched", "over_threshold", "first_record")
RATES: tuple[Measure, ...] = ("per_trap_day", "per_100_plants")


def _rates(counts: Floats | Integers, efforts: Floats) -> Floats:
    """NaN where there is no effort. Rounded, or 3 on 30 plants would pass a threshold of 10 per 100."""
    return np.round(counts / np.where(efforts > 0, efforts, np.nan), 6)


def _known(value: float) -> float | None:
    return value if value == value else None


class Figures:
    """Tables of species × visits. Use it within one reading of the survey."""

    def __init__(self, db: Connection, scope: Scope) -> None:
        if scope.since and scope.until and scope.since > scope.until:
            raise SurveyError("backward_dates")
        everywhere = list_visits(db)
        if scope.site and all(visit.site != scope.site for visit in everywhere):
            raise SurveyError("no_site", name=scope.site)
        self.db, self.scope, self.entries = db, scope, catalogue.entries(db)
        self.focus = self.entries[catalogue.existing(db, scope.species)] if scope.species else None
        names, counts, confirmed, dismissed = _read_tallies(db, everywhere, self.focus.name if self.focus else None)
        counts = confirmed if scope.confirmed_only else counts
        kept = np.flatnonzero([scope.holds(visit) for visit in everywhere])
        self.visits = [everywhere[place] for place in kept.tolist()]
        self.dismissed = int(dismissed[kept].sum())
        self._names, self._counts, self._confirmed = names, counts[:, kept], confirmed[:, kept]
        self._listed = [self.entries.get(name) for name in names]
        self._first = (_first_records(counts, everywhere) & np.array([*map(bool, names)], bool)[:, None])[:, kept]
        self._checked = np.array([visit.checked > 0 for visit in self.visits], dtype=bool)
        self._efforts: dict[Measure, Floats] = {
            "count": self._checked * 1.0,
            "per_trap_day": self._checked * np.array([visit.trap_days or 0.0 for visit in self.visits]),
            "per_100_plants": self._checked * np.array([visit.plants or 0.0 for visit in self.visits]) / 100,
        }
        """What each visit's count is divided by: 0 where that is not stated, or no photo was checked."""
        self._over = np.zeros_like(self._first)
        for row, entry in enumerate(self._listed):
            if entry and entry.threshold is not None:
                self._over[row] = _rates(self._counts[row], self._efforts[entry.measure]) > entry.threshold

    @cached_property
    def by_id(self) -> dict[int, Visit]:
        return {visit.id: visit for visit in self.visits}

    @cached_property
    def totals(self) -> list[Total]:
        """Pests first, and the commonest first. The unknown come last."""
        efforts = [self._efforts[measure] for measure in RATES]
        rates = [
            _rates(self._counts[:, effort > 0].sum(axis=1), effort.sum(keepdims=True)).tolist() for effort in efforts
        ]
        sums = self._counts.sum(axis=1).tolist(), self._confirmed.sum(axis=1).tolist()
        totals = [
            Total(
                name or UNKNOWN,
                self.role(name),
                count,
                confirmed,
                _known(trapped),
                _known(on_plants),
                *self._other_names(name),
            )
            for name, count, confirmed, trapped, on_plants in zip(self._names, *sums, *rates, strict=True)
            if count
        ]
        return sorted(totals, key=lambda total: ((*ROLES, UNKNOWN).index(total.role), -total.count, total.species))

    def has_effort(self, measure: Measure) -> bool:
        return bool(self._efforts[measure].any())

    def role(self, species: str) -> str:
        return self.entries[species].group if species in self.entries else UNKNOWN

    def pooled(self, keys: Sequence[Key | None], species: str | None = None) -> dict[Key, Amount]:
        """What the visits that share a key found: of one species, or else of the one in focus, or else of all pests.

        A rate is the specimens over the effort, both from just the visits that were checked and state that effort.
        """
        groups = sorted({key for key in keys if key is not None})
        number_of: dict[Key | None, int] = {key: number for number, key in enumerate(groups)}
        numbers = np.array([number_of.get(key, len(groups)) for key in keys], dtype=int)

        def sums(values: Floats | Integers | Flags) -> Floats:
            return np.asarray(np.bincount(numbers, values, len(groups))[: len(groups)], dtype=float)

        is_chosen = [
            name == species if species else bool(self.focus) or self.role(name) == "pest" for name in self._names
        ]
        counts = self._counts[np.array(is_chosen, dtype=bool)].sum(axis=0)
        efforts = [self._efforts[measure] for measure in RATES]
        rates = [_rates(sums(counts * (effort > 0)), sums(effort)).tolist() for effort in efforts]
        states = map(state_of, *(sums(flags).tolist() for flags in (self._checked, *self._gaps)))
        return {
            key: Amount(state, int(count) if state in _COUNTED else None, _known(trapped), _known(on_plants))
            for key, state, count, trapped, on_plants in zip(groups, states, sums(counts).tolist(), *rates, strict=True)
        }

    def rows(self, visits: Sequence[Visit] | None = None) -> Iterator[Row]:
        for visit in self.visits if visits is None else visits:
            column = self._columns[visit.id]
            counts = self._counts[:, column].tolist()
            found = sorted((not self._names[row], -count, row) for row, count in enumerate(counts) if count)
            yield from [self._row(row, column) for *_, row in found] or [self._row(0 if self.focus else None, column)]

    def flags(self, most: int | None = None) -> tuple[int, list[Row]]:
        """How many rows are flagged, and those rows: the watch list, then thresholds, then first records."""
        is_watched = np.array([bool(entry and entry.watched) for entry in self._listed], dtype=bool)
        watched = is_watched[:, None] & (self._counts > 0)
        columns, rows = np.nonzero((watched | self._over | self._first).T)
        order = np.lexsort((~self._over[rows, columns], ~watched[rows, columns]))[:most]
        return len(rows), list(map(self._row, rows[order].tolist(), columns[order].tolist()))

    def untested(self, species: str) -> int:
        """Visits that found it, but lack the effort that its threshold needs."""
        if species not in self._names:
            return 0
        lacks_effort = self._efforts[self.entries[species].measure] == 0
        return int(np.count_nonzero(self._counts[self._names.index(species), lacks_effort]))

    def suspected(self, species: str) -> int:
        """Unreviewed unknowns whose best guess it is."""
        query = (
            "SELECT visit_id, count(*) FROM findings INDEXED BY findings_suspected "
            "WHERE decision IS NULL AND NOT named AND best_guess = ? GROUP BY visit_id"
        )
        return sum(count for visit_id, count in self.db.execute(query, (species,)) if visit_id in self.by_id)

    def outdated(self) -> int:
        """Photos that were checked by another model than the one in use."""
        query = (
            "SELECT visit_id, count(*) FROM photos WHERE visit_id > 0 AND state = 'checked' "
            "AND model_id IS NOT (SELECT model_id FROM about) GROUP BY visit_id"
        )
        return sum(count for visit_id, count in self.db.execute(query) if visit_id in self.by_id)

    @cached_property
    def _columns(self) -> dict[int, int]:
        return {visit.id: column for column, visit in enumerate(self.visits)}

    @cached_property
    def _gaps(self) -> tuple[Flags, Flags]:
        """Which visits have unreadable photos, and which have something still to be checked."""
        unreadable = np.array([visit.unreadable > 0 for visit in self.visits], dtype=bool)
        waiting = np.array([visit.not_checked > 0 for visit in self.visits], dtype=bool)
        return unreadable, waiting | ~(self._checked | unreadable)

    def _other_names(self, species: str) -> tuple[str, str]:
        entry = self.entries.get(species)
        return (entry.scientific_name, entry.chinese_name) if entry else ("", "")

    def _row(self, row: int | None, column: int) -> Row:
        visit, entry = self.visits[column], None if row is None else self._listed[row]
        count, confirmed, over, first = (
            0 if row is None else int(table[row, column])
            for table in (self._counts, self._confirmed, self._over, self._first)
        )
        rates = _rates(np.array(count), np.array([self._efforts[measure][column] for measure in RATES])).tolist()
        return Row(
            *(visit.id, visit.site, visit.trap, visit.date, visit.state),
            species=None if row is None else self._names[row] or UNKNOWN,
            count=count if visit.checked else None,
            confirmed=confirmed if visit.checked else None,
            per_trap_day=_known(rates[0]),
            per_100_plants=_known(rates[1]),
            watched=bool(count and entry and entry.watched),
            over_threshold=bool(over),
            first_record=bool(first),
        )


def _read_tallies(
    db: Connection, visits: Sequence[Visit], only: str | None
) -> tuple[list[str], Integers, Integers, Integers]:
    """The species; their counts and confirmed counts at each visit; and each visit's dismissed boxes."""
    # A species' tallies come as one text, which is several times faster to fetch than as many rows.
    listed = ", ".join(f"group_concat({column})" for column in ("visit_id", "counted", "confirmed"))
    condition, values = ("species = ?", [only]) if only else ("1", [])
    rows = db.execute(f"SELECT species, {listed} FROM tallies WHERE {condition} GROUP BY species", values).fetchall()
    ids = np.array([visit.id for visit in visits], dtype=int)
    order, names = np.argsort(ids), [only] if only else [row[0] for row in rows]
    counts, confirmed = np.zeros((2, len(names), len(visits)), dtype=np.int32)
    for row, (_, *texts) in enumerate(rows):
        visit_ids, *tallies = (np.fromstring(text, dtype=int, sep=",") for text in texts)
        columns = order[np.searchsorted(ids, visit_ids, sorter=order)]
        counts[row, columns], confirmed[row, columns] = tallies
    dismissed = dict(db.execute("SELECT visit_id, dismissed FROM tallies WHERE species = '' AND dismissed").fetchall())
    return names, counts, confirmed, np.array([dismissed.get(visit.id, 0) for visit in visits], dtype=int)


def _first_records(counts: Integers, visits: Sequence[Visit]) -> Flags:
    """Over the whole survey, whatever the period. An undated visit is first only where no dated one is."""
    by_site: dict[str, list[tuple[bool, str, int]]] = {}
    for column, visit in enumerate(visits):
        if visit.site:
            by_site.setdefault(visit.site, []).append((not visit.date, visit.date, column))
    first = np.zeros(counts.shape, dtype=bool)
    for own in by_site.values():
        columns = np.array([column for *_, column in sorted(own)])
        is_found = counts[:, columns] > 0
        first[np.arange(len(counts)), columns[is_found.argmax(axis=1)]] = is_found.any(axis=1)
    return first
