"""A report as plain values, for the JSON API, the command line and Python."""

from dataclasses import dataclass
from typing import get_args

from pestscout.survey.inputs import Paging
from pestscout.survey.photos import PhotoState
from pestscout.survey.reports.figures import UNKNOWN, Amount, Figures, Row, Total
from pestscout.survey.wording import Language, say

_FLAGS_A_PAGE = 60


@dataclass(frozen=True)
class Report:
    photos: dict[str, int]
    """How many are `checked`, `not_checked` and `unreadable`."""
    species: list[Total]
    sites: dict[str, Amount]
    """Of the chosen species, or else of all pests."""
    dates: dict[str, Amount]
    flag_count: int
    flags: list[Row]
    visit_count: int
    rows: list[Row]
    notes: list[str]


def summarise(figures: Figures, language: Language = "en", paging: Paging | None = None) -> Report:
    """`paging` picks the visits whose rows are given, and limits the flags."""
    visits = figures.visits
    return Report(
        {state: sum(getattr(visit, state) for visit in visits) for state in get_args(PhotoState)},
        figures.totals,
        figures.pooled([visit.site for visit in visits]),
        figures.pooled([visit.date for visit in visits]),
        *figures.flags(max(paging.limit, _FLAGS_A_PAGE) if paging else None),
        len(visits),
        list(figures.rows(visits[paging.offset :][: paging.limit] if paging else visits)),
        notes(figures, language),
    )


def notes(figures: Figures, language: Language) -> list[str]:
    """What a reader must know so as not to misread the figures."""

    def said(counts: dict[str, int], **values: str) -> list[str]:
        return [say(f"note {key}", language, count=f"{count:,}", **values) for key, count in counts.items() if count]

    checked = [visit for visit in figures.visits if visit.checked]
    counts = {
        "unreviewed": sum(total.count - total.confirmed for total in figures.totals if total.role != UNKNOWN),
        "confirmed_only": figures.scope.confirmed_only,
        "outdated": figures.outdated(),
        "not_pest": figures.dismissed,
        "undated": sum(visit.checked for visit in checked if not visit.date),
        "unsited": sum(visit.checked for visit in checked if not visit.site),
        "effort": sum(not (visit.trap_days or visit.plants) for visit in checked),
    }
    lines = said(counts)
    for entry in [figures.focus] if figures.focus else [each for each in figures.entries.values() if each.is_sought]:
        has_rate = entry.threshold is not None and entry.measure != "count"
        counts = {
            "suspected": figures.suspected(entry.name),
            "threshold": has_rate and figures.untested(entry.name),
            "unnameable": entry.basis is None,
        }
        lines += said(counts, species=entry.label(language))
    return lines
