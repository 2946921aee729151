"""The runs of a comparison: each method, at each value of each sweep, over all folds and seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from pestscout.evaluation.scores import rounded
from pestscout.evaluation.trials import Trial
from pestscout.evaluation.zero_shot import FoldResult, run_fold
from pestscout.guide import Fold
from pestscout.methods import MethodChoice
from pestscout.progress import track
from pestscout.runtime.workers import map_in_order


@dataclass(frozen=True)
class Run:
    choice: MethodChoice
    shots: int
    seeds: int
    swept: Mapping[str, Any] = field(default_factory=dict)
    """The setting that a sweep changed, and its value here."""

    def seeded(self) -> list[MethodChoice]:
        settings = self.choice.settings
        return [replace(self.choice, settings=replace(settings, seed=settings.seed + n)) for n in range(self.seeds)]


def score_runs(
    runs: Sequence[Run], folds: Sequence[Fold], trials: Sequence[Trial], *, unseen_only: bool
) -> list[dict[str, Any]]:
    """For each run, the fields of its `Evaluation` that the folds give. Each fold has its trial."""
    # Sweeps often pass through the same settings, which are then run once.
    jobs = list(dict.fromkeys(job for run in runs for job in product(range(len(folds)), run.seeded(), [run.shots])))

    def work(job: tuple[int, MethodChoice, int]) -> FoldResult:
        number, choice, shots = job
        return run_fold(trials[number], folds[number], choice, shots, unseen_only=unseen_only, exhibited=number == 0)

    in_turn = len(jobs) == 1 or any(run.choice.settings.is_large for run in runs)
    results = track(map(work, jobs), len(jobs), "Folds") if in_turn else map_in_order(work, jobs, "Folds")
    result_of = dict(zip(jobs, results, strict=True))
    return [
        _summary(run, folds, [[result_of[n, choice, run.shots] for choice in run.seeded()] for n in range(len(folds))])
        for run in runs
    ]


def _summary(run: Run, folds: Sequence[Fold], results: Sequence[Sequence[FoldResult]]) -> dict[str, Any]:
    """`results` is by fold and then by seed."""
    means, spread = {}, {}
    for name in results[0][0].figures:
        table = np.array([[each.figures[name] for each in row] for row in results if row[0].figures[name] is not None])
        if table.size:
            means[name] = float(table.mean())
            along = {"folds": table.mean(axis=1), "seeds": table.mean(axis=0)}
            spread[name] = rounded({over: float(each.std(ddof=1)) for over, each in along.items() if len(each) > 1})
    exhibits = results[0][0].exhibits
    assert exhibits
    confusion = np.zeros((len(exhibits.species),) * 2, dtype=np.int64)
    each_fold = []
    for fold, row in zip(folds, results, strict=True):
        for choice, result in zip(run.seeded(), row, strict=True):
            np.add.at(confusion, (result.truth, result.guesses), 1)
            about = {"repeat": fold.repeat, "fold": fold.fold, "seed": choice.settings.seed, "unseen": [*fold.unseen]}
            each_fold.append(about | ({"steps": result.steps} if result.steps else {}) | rounded(result.figures))
    spread = {name: each for name, each in spread.items() if each}
    return rounded(means) | {"spread": spread, "folds": each_fold, "confusion": confusion, "exhibits": exhibits}
