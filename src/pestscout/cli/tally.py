"""What `identify` prints once it is done."""

from collections import Counter
from collections.abc import Sequence

from pestscout.cli.tables import ROWS_SHOWN, show, show_filled, show_findings
from pestscout.cli.terminal import say
from pestscout.results import ROLES, Finding, pests_first


class Tally:
    """Counts findings as they pass, and keeps the first few."""

    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self._species: Counter[str] = Counter()
        self._photos_with: Counter[str] = Counter()
        self._roles: dict[str | None, str | None] = {}
        self._photos = 0
        self._first: list[Finding] = []

    def add(self, findings: Sequence[Finding]) -> None:
        """Count one photo's."""
        self._photos += 1
        self.statuses.update(finding.status for finding in findings)
        names = [finding.species or "(unknown)" for finding in findings if finding.best_guess]
        self._species.update(names)
        self._photos_with.update(set(names))
        self._roles |= {finding.species: finding.role for finding in findings if finding.role}
        self._first += findings[: ROWS_SHOWN - len(self._first)]
        if findings[0].status == "error":
            say(f"warning: {findings[0].photo}: {findings[0].message}")

    def show(self, *, with_rows: bool) -> None:
        if with_rows:
            show_findings(self._first)
            if more := self.statuses.total() - len(self._first):
                show(f"... and {more} more rows; -o results.xlsx writes them all.")
        if self._species:
            counted = pests_first(self._species, self._roles)
            rows = [(name, count, self._photos_with[name], self._roles.get(name)) for name, count in counted]
            show_filled(["species", "count", "photos", "role"], rows)
            if totals := [(role, sum(row[1] for row in rows if row[3] == role)) for role in ROLES if self._roles]:
                show("By role: " + ", ".join(f"{role} {count}" for role, count in totals) + ".")
        statuses = self.statuses
        show(
            f"{self._photos} photo{'s' * (self._photos != 1)}: {statuses['named']} named, "
            f"{statuses['unknown']} unknown, {statuses['none']} with no specimen, {statuses['error']} unreadable."
        )
