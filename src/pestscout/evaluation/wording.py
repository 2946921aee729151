"""Evaluations side by side in words, for the terminal and the report."""

from collections.abc import Sequence

from pestscout.evaluation.scores import Evaluation

FIGURES = {
    "t1": ("T1", "T1: species without photos, among themselves"),
    "u": ("U", "U: species without photos, among all"),
    "s": ("S", "S: species with photos, among all"),
    "h": ("H", "H: harmonic mean of U and S"),
    "auc": ("AUC", "AUC: species without photos, each against the rest"),
    "accuracy": ("right", "Best guess right"),
    "named": ("named", "Specimens of known species that get a name"),
    "strangers_named": ("strangers named", "Specimens of other species that get a name"),
    "ece": ("ECE", "Calibration error (0 to 1)"),
    "ap": ("AP", "Finder AP"),
    "ap50": ("AP50", "Finder AP50"),
    "ap50_reported": ("AP50 reported", "Finder AP50, of the boxes that identify reports"),
    "found": ("found", "Specimens found"),
    "found_accuracy": ("right of found", "Best guess right, of those found"),
    "map": ("mAP", "Finding and naming, mAP"),
    "map50": ("mAP50", "Finding and naming, mAP50"),
    "count_error": ("count error", "Count error"),
    "false_alarms": ("false alarms", "Pest-free photos that get a box"),
}
"""Each figure's short and long title, by its key."""


def title_of(run: Evaluation) -> str:
    return ", ".join([run.method, *(f"{name}={value}" for name, value in run.swept.items())])


def figures_of(run: Evaluation) -> dict[str, str]:
    """Such as `79.0 ± 9.1 (0.4)`: the mean, and the spread over folds and over seeds."""
    values, texts = run.as_dict(), {}
    for name in [name for name in FIGURES if name in values]:
        spread = run.spread.get(name, {})
        texts[name] = f"{values[name]:.{3 if name == 'ece' else 1}f}"
        texts[name] += f" ± {spread['folds']:.1f}" if "folds" in spread else ""
        texts[name] += f" ({spread['seeds']:.1f})" if "seeds" in spread else ""
    return texts


def figure_table(runs: Sequence[Evaluation]) -> tuple[list[str], list[list[str]]]:
    """The headers, and a row a run."""
    figures = list(map(figures_of, runs))
    names = [name for name in FIGURES if any(name in each for each in figures)]
    rows = [[title_of(run), *(each.get(name, "") for name in names)] for run, each in zip(runs, figures, strict=True)]
    return ["method", *(FIGURES[name][0] for name in names)], rows
