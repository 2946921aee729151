"""What the commands print for people to read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

from pestscout.cli.detection_tables import failure_tables
from pestscout.cli.terminal import printable, say
from pestscout.results import Finding

if TYPE_CHECKING:
    from pestscout import Demo, Evaluation, KnownSpecies

_ROWS_SHOWN = 40
_FIGURE_NAMES = {
    "t1": "T1: species without photos, among themselves",
    "u": "U: species without photos, among all",
    "s": "S: species with photos, among all",
    "h": "H: harmonic mean of U and S",
    "accuracy": "Best guess right",
    "named": "Specimens of known species that get a name",
    "strangers_named": "Specimens of other species that get a name",
    "ece": "Calibration error (0 to 1)",
    "ap": "Finder AP",
    "ap50": "Finder AP50",
    "ap50_reported": "Finder AP50, of the boxes that identify reports",
    "found": "Specimens found",
    "found_accuracy": "Best guess right, of those found",
    "map": "Finding and naming, mAP",
    "map50": "Finding and naming, mAP50",
    "count_error": "Count error",
    "false_alarms": "Pest-free photos that get a box",
}


def show(text: str) -> None:
    print(printable(text))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*("" if cell is None else printable(str(cell)) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # In a file or a pipe a row stays on one line.
    console.print(table)


class Tally:
    """Counts findings as they pass, and keeps the first few."""

    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self._species: Counter[str] = Counter()
        self._photos_with: Counter[str] = Counter()
        self._photos = 0
        self._first: list[Finding] = []

    def add(self, findings: Sequence[Finding]) -> Sequence[Finding]:
        """Count one photo's, and hand them on."""
        self._photos += 1
        self.statuses.update(finding.status for finding in findings)
        names = [finding.species or "(unknown)" for finding in findings if finding.best_guess]
        self._species.update(names)
        self._photos_with.update(set(names))
        self._first += findings[: _ROWS_SHOWN - len(self._first)]
        if findings[0].status == "error":
            say(f"warning: {findings[0].photo}: {findings[0].message}")
        return findings

    def show(self, *, with_rows: bool) -> None:
        if with_rows:
            _show_findings(self._first)
            if more := self.statuses.total() - len(self._first):
                show(f"... and {more} more rows; -o results.xlsx writes them all.")
        if self._species:
            rows = [(name, count, self._photos_with[name]) for name, count in self._species.most_common()]
            show_table(["species", "count", "photos"], rows)
        statuses = self.statuses
        show(
            f"{self._photos} photo{'s' * (self._photos != 1)}: {statuses['named']} named, "
            f"{statuses['unknown']} unknown, {statuses['none']} with no specimen, {statuses['error']} unreadable."
        )


def _show_findings(findings: Sequence[Finding]) -> None:
    rows = [
        (row.photo, row.status, row.best_guess, None if row.confidence is None else f"{row.confidence:.0%}", row.basis)
        for row in findings
    ]
    show_table(["photo", "status", "best guess", "confidence", "basis"], rows)
    reasons = [
        (row.photo, ", ".join(row.traits_agreed), ", ".join(row.traits_disagreed))
        for row in findings
        if row.basis == "traits"
    ]
    if reasons:
        show_table(["photo", "traits that agree", "traits that do not"], reasons)


def show_species(known: Sequence["KnownSpecies"]) -> None:
    rows = [
        (each.species.name, each.species.scientific_name, each.species.chinese_name, each.basis, each.photos)
        for each in known
    ]
    show_table(["species", "scientific name", "Chinese name", "basis", "photos"], rows)
    show(f"{len(known)} species.")


def show_evaluation(evaluation: "Evaluation") -> None:
    figures = evaluation.as_dict()
    protocol = f"mean of {len(evaluation.folds)} folds" if evaluation.folds else "test photos"
    show(
        f"{evaluation.method} on {evaluation.encoder}; {protocol}; "
        f"{evaluation.specimens} specimens of {evaluation.species} species"
    )
    show_table(["measure", "%"], [(title, figures[name]) for name, title in _FIGURE_NAMES.items() if name in figures])
    for headers, rows in failure_tables(evaluation.detection) if evaluation.detection else ():
        show_table(headers, rows)


def show_demo(demo: "Demo") -> None:
    name, findings = demo.newcomer.name, demo.findings
    traits = ", ".join(trait for trait, strength in demo.newcomer.traits.items() if strength)
    show(f"Trained on drawings of {len(demo.photographed)} moths. Of the {name} it had only traits: {traits}.")
    _show_findings(findings)
    guessed, named = sum(row.best_guess == name for row in findings), sum(row.species == name for row in findings)
    show(f"Of {len(findings)} new drawings of the {name}, it guessed {guessed} right and named {named}.")
