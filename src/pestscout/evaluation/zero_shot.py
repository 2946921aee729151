"""The zero-shot protocol: in each fold some species give up their photos, and everything is fitted again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pestscout.arrays import Flags
from pestscout.errors import GuideError
from pestscout.evaluation.scores import harmonic_mean, percent_by_species, rounded
from pestscout.examples import Examples
from pestscout.guide import Fold, Guide
from pestscout.methods import METHODS
from pestscout.naming import Namer
from pestscout.progress import track
from pestscout.runtime.workers import one_blas_thread
from pestscout.semantics.traits import is_learnable

_FOLDS = 5


def dealt_folds(names: Sequence[str]) -> list[Fold]:
    """For a guide without `folds.csv`: up to five folds of at least two species."""
    shuffled = [names[index] for index in np.random.default_rng(0).permutation(len(names))]
    count = min(_FOLDS, len(names) // 2)
    return [Fold("0", str(number), tuple(shuffled[number::count])) for number in range(count)]


def run_folds(
    guide: Guide,
    folds: Sequence[Fold],
    examples: Examples,
    is_test: Flags,
    knowledge: Examples,
    method: str,
    shots: int,
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The mean figures, and each fold's."""
    results = [
        _run_fold(guide, fold, examples, is_test, knowledge, method, shots)
        for fold in track(folds, len(folds), "Folds")
    ]
    means = {name: _mean([result[name] for result in results]) for name in results[0]}
    each_fold = [
        {"repeat": fold.repeat, "fold": fold.fold, "unseen": list(fold.unseen), **rounded(result)}
        for fold, result in zip(folds, results, strict=True)
    ]
    return rounded(means), each_fold


def _mean(figures: Sequence[float | None]) -> float | None:
    """Over the folds that have the figure."""
    given = [figure for figure in figures if figure is not None]
    return float(np.mean(given)) if given else None


def _run_fold(
    guide: Guide, fold: Fold, examples: Examples, is_test: Flags, knowledge: Examples, method: str, shots: int
) -> dict[str, float | None]:
    is_unseen = np.array([kind.name in fold.unseen for kind in examples.species])
    labels, of_unseen = examples.labels, is_unseen[examples.labels]
    lent = np.zeros(len(labels), dtype=bool)
    lent[~is_test] = examples.rows(~is_test).photo_ranks < shots
    asked = of_unseen & ~lent
    if unscored := set(fold.unseen) - {examples.species[label].name for label in np.unique(labels[asked])}:
        raise GuideError(guide.root, f"in fold {fold.fold}, the unseen '{min(unscored)}' has no photo to be scored on")
    # A photo that also shows an unseen species stays out of training, since a crop may hold both.
    clean = ~np.isin(examples.photos, examples.photos[asked])
    has_split = any(photo.split == "test" for photo in guide.photos)

    def training(rows: Flags) -> Examples:
        chosen = examples.rows(rows & clean | of_unseen & lent).with_knowledge(knowledge)
        if len(blank := np.flatnonzero(~is_learnable(chosen))):
            name = chosen.species[blank[0]].name
            raise GuideError(guide.root, f"in fold {fold.fold}, '{name}' has no photo and no trait that others teach")
        return chosen

    # T1 trains on every photo of the seen species, unless the guide itself sets some aside.
    with one_blas_thread():
        scores = METHODS[method].fit(training(~is_test | (not has_split))).score(examples.embeddings[asked])
    among_unseen = np.where(is_unseen, scores, -np.inf).argmax(axis=1)
    right = Namer.fit(training(~is_test), method, explain=False).judge(examples.embeddings).guesses == labels
    u, s = (percent_by_species(right[rows], labels[rows]) for rows in (asked, is_test & ~of_unseen))
    t1 = percent_by_species(among_unseen == labels[asked], labels[asked])
    return {"t1": t1, "u": u, "s": s, "h": harmonic_mean(u, s)}
