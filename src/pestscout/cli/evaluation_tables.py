"""What `evaluate` prints for people to read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from pestscout.cli.tables import show, show_table

if TYPE_CHECKING:
    from pestscout import Evaluation
    from pestscout.evaluation.ablations import Ablations
    from pestscout.evaluation.detection_failures import Counts
    from pestscout.evaluation.detection_scores import DetectionScores

_SPECIES_SHOWN = 15

Table = tuple[list[str], list[list[object]]]


def show_evaluations(runs: Sequence["Evaluation"]) -> None:
    from pestscout.evaluation.wording import FIGURES, figure_table, figures_of

    first = runs[0]
    folds, seeds = len(first.folds) // max(len(first.seeds), 1), len(first.seeds)
    protocol = f"mean ± deviation of {folds} folds" if folds > 1 else "test photos"
    encoders = " and ".join(dict.fromkeys(run.encoder for run in runs))
    show(
        f"{', '.join(dict.fromkeys(run.method for run in runs))} on {encoders}; {protocol}"
        + f" (deviation of {seeds} seeds)" * (seeds > 1)
        + f"; {first.specimens} specimens of {first.species} species"
    )
    if len(runs) > 1:
        show_table(*figure_table(runs))
        return
    show_table(["measure", "%"], [(FIGURES[name][1], text) for name, text in figures_of(first).items()])
    for headers, rows in failure_tables(first.detection) if first.detection else ():
        show_table(headers, rows)


def show_ablations(ablations: "Ablations") -> None:
    from pestscout.evaluation.ablations import ABLATIONS

    show(f"cvl on {ablations.encoder}; test photos; beta {ablations.beta:g}")
    rows = [(title, f"{ablations.figures[key]:.1f}", paper) for key, (title, paper) in ABLATIONS.items()]
    show_table(["measure", "%", "the paper"], rows)


def failure_tables(scores: "DetectionScores") -> Iterator[Table]:
    """The headers and rows of each. There is none where there was neither a specimen nor a box."""

    def table(title: str, groups: Mapping[str, "Counts"]) -> Table:
        return [title, *scores.failures], [[group, *counts.values()] for group, counts in groups.items()]

    if not any(scores.failures.values()):
        return
    yield table("size", {**scores.failures_by_size, "all": scores.failures})
    species = list(scores.failures_by_species.items())
    shown, rest = dict(species[:_SPECIES_SHOWN]), [counts for _, counts in species[_SPECIES_SHOWN:]]
    if rest:
        shown[f"{len(rest)} more"] = {kind: sum(counts[kind] for counts in rest) for kind in scores.failures}
    yield table("species", shown)
