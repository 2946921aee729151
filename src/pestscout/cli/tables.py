"""What the commands print for people to read."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

from pestscout.cli.terminal import printable
from pestscout.results import Finding
from pestscout.standard_traits import STANDARD_TRAITS

if TYPE_CHECKING:
    from pestscout import Demo, KnownSpecies, Reading

ROWS_SHOWN = 40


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


def show_filled(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Without the columns that are empty in every row."""
    kept = [place for place in range(len(headers)) if any(row[place] not in (None, "") for row in rows)]
    show_table([headers[place] for place in kept], [[row[place] for place in kept] for row in rows])


def show_findings(findings: Sequence[Finding]) -> None:
    rows = [
        (
            row.photo,
            row.status + f" ({row.taxon})" * bool(row.taxon),
            row.best_guess,
            None if row.confidence is None else f"{row.confidence:.0%}",
            row.basis,
            row.stage,
            ", ".join(row.shortlist[1:]),
        )
        for row in findings
    ]
    show_filled(["photo", "status", "best guess", "confidence", "basis", "stage", "or else"], rows)
    reasons = [
        (row.photo, ", ".join(row.traits_agreed), ", ".join(row.traits_disagreed))
        for row in findings
        if row.traits_agreed or row.traits_disagreed
    ]
    if reasons:
        show_table(["photo", "traits that agree", "traits that do not"], reasons)
    if matches := [("" if n else row.photo, each) for row in findings for n, each in enumerate(row.sentences)]:
        show_table(["photo", "sentences that match best"], matches)


def show_species(known: Sequence["KnownSpecies"]) -> None:
    rows = [
        (kind.name, kind.scientific_name, kind.chinese_name, kind.role, each.basis, each.photos)
        for each in known
        for kind in [each.species]
    ]
    show_filled(["species", "scientific name", "Chinese name", "role", "basis", "photos"], rows)
    show(f"{len(known)} species.")


def show_reading(reading: "Reading") -> None:
    """A column for each stage that the text describes."""
    columns = reading.stages if len(reading.stages) > 1 else {"strength": reading.traits}
    rows = [
        (trait, *(f"{traits[trait]:.1f}" if traits.get(trait) else "" for traits in columns.values()), words)
        for trait in STANDARD_TRAITS
        if (words := reading.evidence.get(trait, "")) or any(traits.get(trait) for traits in columns.values())
    ]
    show_table(["trait", *columns, "read from"], rows)


def show_demo(demo: "Demo") -> None:
    name, findings = demo.newcomer.name, demo.findings
    traits = ", ".join(trait for trait, strength in demo.newcomer.traits.items() if strength)
    show(f"Trained on drawings of {len(demo.photographed)} moths. Of the {name} it had only traits: {traits}.")
    show_findings(findings)
    guessed, named = sum(row.best_guess == name for row in findings), sum(row.species == name for row in findings)
    show(f"Of {len(findings)} new drawings of the {name}, it guessed {guessed} right and named {named}.")
