"""The figures of finding, counting, and finding with naming."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from pestscout.detectors.detector import Found
from pestscout.detectors.matching import average_precision, match
from pestscout.evaluation.detection_failures import (
    SIZES,
    Counts,
    Outcome,
    count_by,
    count_kinds,
    failure_count,
    outcomes_of,
)
from pestscout.evaluation.detection_runs import UNNAMED, FinderRun
from pestscout.evaluation.scores import percent_by_species, rounded

WORST_CASES = 12


@dataclass(frozen=True)
class Case:
    photo: Path
    outcomes: tuple[Outcome, ...]

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.kind != "right"]


@dataclass(frozen=True)
class DetectionScores:
    """Figures are in percent, and None where they do not apply. Failures are those of the boxes `identify` reports."""

    failures: Counts
    failures_by_size: Mapping[str, Counts]
    failures_by_species: Mapping[str, Counts]
    """Most failures first."""
    worst_cases: tuple[Case, ...] = field(repr=False)
    ap: float | None = None
    """The finder's average precision over IoU 0.5 to 0.95."""
    ap50: float | None = None
    ap50_reported: float | None = None
    """Of only the boxes that `identify` reports. The two above count fainter ones too, as is usual."""
    found: float | None = None
    """The share of true boxes that `identify` finds."""
    found_accuracy: float | None = None
    """Of `best_guess`, on those found boxes."""
    map: float | None = None
    """As `ap`, but a box must have the right name too: a mean over the model's species that the photos show."""
    map50: float | None = None
    count_error: float | None = None
    """Each photo's absolute count error, summed, over the true count."""
    false_alarms: float | None = None
    """The share of pest-free photos that get any box."""

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        values = {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not None}
        cases = [{"photo": str(case.photo), **count_kinds(case.outcomes)} for case in self.worst_cases]
        return values | {"worst_cases": cases}


def score_detection(run: FinderRun) -> DetectionScores:
    cases = [Case(photo.path, tuple(outcomes_of(photo, run))) for photo in run.photos]
    outcomes = [outcome for case in cases for outcome in case.outcomes]
    by_size, by_species = count_by(outcomes, lambda each: each.size), count_by(outcomes, lambda each: each.species)
    failed = [case for case, photo in zip(cases, run.photos, strict=True) if photo.readable and case.failures]
    # Of photos with as many failures, the one whose wrong boxes were surest is worse.
    failed.sort(key=lambda case: (-len(case.failures), -sum(outcome.score for outcome in case.failures)))
    reported = [photo.proposed.above(run.threshold) for photo in run.photos]
    return DetectionScores(
        failures=count_kinds(outcomes),
        failures_by_size={size: by_size[size] for size in SIZES if size in by_size},
        failures_by_species=dict(sorted(by_species.items(), key=lambda pair: (-failure_count(pair[1]), pair[0]))),
        worst_cases=tuple(failed[:WORST_CASES]),
        **rounded(_finding(run, reported) | _naming(run) | _counting(run, reported)),
    )


def _finding(run: FinderRun, reported: Sequence[Found]) -> dict[str, float | None]:
    truth = [photo.true_xyxy for photo in run.photos]
    if not any(map(len, truth)):
        return {}
    ap, ap50 = average_precision([photo.proposed for photo in run.photos], truth)
    pairs = [
        (photo.true_classes[specimen], photo.guesses[box])
        for photo, found in zip(run.photos, reported, strict=True)
        for box, specimen in enumerate(match(found, photo.true_xyxy))
        if specimen >= 0
    ]
    classes, guesses = np.array(pairs, dtype=int).reshape(-1, 2).T
    known = (classes != UNNAMED) & (classes < run.known)
    return {
        "ap": ap,
        "ap50": ap50,
        "ap50_reported": average_precision(reported, truth)[1],
        "found": 100 * len(pairs) / sum(map(len, truth)),
        "found_accuracy": percent_by_species((guesses == classes)[known], classes[known]),
    }


def _naming(run: FinderRun) -> dict[str, float | None]:
    found, truth, classes = [], [], []
    for photo in run.photos:
        unnamed = photo.true_classes == UNNAMED
        known = ~unnamed & (photo.true_classes < run.known)
        truth.append(photo.true_xyxy[known])
        classes.append(photo.true_classes[known])
        # No name can be called right or wrong for a specimen that its annotation leaves unnamed.
        judged = ~np.append(unnamed, False)[match(photo.proposed, photo.true_xyxy)] if unnamed.any() else slice(None)
        scores = photo.proposed.scores * photo.confidences
        found.append(Found(photo.proposed.xyxy[judged], scores[judged], photo.guesses[judged]))
    if not any(map(len, truth)):
        return {}
    return dict(zip(("map", "map50"), average_precision(found, truth, classes), strict=True))


def _counting(run: FinderRun, reported: Sequence[Found]) -> dict[str, float | None]:
    true_counts = np.array([len(photo.true_xyxy) for photo in run.photos])
    counts = np.array([len(found.scores) for found in reported])
    pest_free = (true_counts == 0) & [photo.readable for photo in run.photos]
    return {
        "count_error": 100 * float(abs(counts - true_counts).sum() / true_counts.sum()) if true_counts.any() else None,
        "false_alarms": 100 * float(np.mean(counts[pest_free] > 0)) if pest_free.any() else None,
    }
