"""The zero-shot protocols: which species each fold holds out, and what its encoder may see."""

import logging
import math
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from pestscout.defaults import DEFAULT_DETECTOR, Protocol
from pestscout.errors import GuideError, PestscoutError
from pestscout.evaluation.options import Request
from pestscout.evaluation.preparing import by_needs, encoder_of, prepared
from pestscout.evaluation.runs import Run, score_runs
from pestscout.evaluation.scores import Evaluation
from pestscout.evaluation.trials import Specimens, Trial, told_sentences, worded
from pestscout.examples import Examples
from pestscout.guide import Fold, LabelledPhoto

logger = logging.getLogger(__name__)

_MOST_FOLDS, _DEALT_FOLDS = 5000, 5


def score_on_folds(
    specimens: Specimens,
    given: Sequence[Fold],
    protocol: Protocol,
    runs: Sequence[Run],
    request: Request,
    features_file: str = "",
) -> list[Evaluation]:
    """`given` are the data's own folds, if it has any."""
    if request.plots or request.detector != DEFAULT_DETECTOR:
        logger.warning("No detector is trained for zero-shot figures; --protocol split on a guide with boxes does that")
    if protocol == "every":
        given = _every_fold(_eligible(specimens, runs, request), 2 if request.unseen is None else request.unseen)
    folds = (given or _dealt_folds(specimens.root, _eligible(specimens, runs, request)))[: request.folds]

    def score(specimens: Specimens, alike: Sequence[Run]) -> list[Evaluation]:
        trials = _trials(specimens, folds, alike, request)
        source = features_file if isinstance(specimens.content, Examples) else encoder_of(alike, request).title
        species, count = len(trials[0].examples.species), len(trials[0].examples.labels)
        scored, root = score_runs(alike, folds, trials, unseen_only=request.unseen_only), specimens.root
        return [
            Evaluation(protocol, run.choice.name, source, species, count, **figures, **request.record(root, run))
            for run, figures in zip(alike, scored, strict=True)
        ]

    return by_needs(specimens, runs, request, score)


def _trials(specimens: Specimens, folds: Sequence[Fold], runs: Sequence[Run], request: Request) -> list[Trial]:
    """One a fold. Only fine-tuning makes them differ."""
    encoder = None if isinstance(specimens.content, Examples) else encoder_of(runs, request)
    needs, tuning = runs[0].choice, request.tuning()
    cosegmented = _never_scored_photos(specimens, folds) if needs.locates else None

    def trial(fold: Fold) -> Trial:
        ready = encoder and prepared(encoder, _seen_training_photos(specimens, fold), tuning, cosegmented)
        embedded = specimens.embedded(ready, request.on_bad_photo)
        return told_sentences(embedded, specimens, request.sentence_tree) if needs.reads_sentences else embedded

    return list(map(trial, folds)) if tuning else [trial(folds[0])] * len(folds)


def _eligible(specimens: Specimens, runs: Sequence[Run], request: Request) -> list[str]:
    """The species that could be held out."""
    if all(run.choice.reads_sentences for run in runs):
        return worded(specimens, request.sentence_tree)
    # Where some species have traits, the folds are the same for every encoder.
    if not specimens.described and all(map(request.places_names, runs)):
        return [kind.name for kind in specimens.pictured]
    return specimens.described


def _dealt_folds(root: Path, names: Sequence[str]) -> list[Fold]:
    """Up to five folds of at least two species."""
    if len(names) < 4:
        raise GuideError(
            root,
            "this needs folds.csv, or four species with photos and traits (or descriptions) to hold out",
        )
    shuffled = [names[index] for index in np.random.default_rng(0).permutation(len(names))]
    count = min(_DEALT_FOLDS, len(names) // 2)
    return [Fold("0", str(number), tuple(shuffled[number::count])) for number in range(count)]


def _every_fold(names: Sequence[str], unseen: int) -> list[Fold]:
    if not 2 <= unseen <= len(names) - 2:
        raise PestscoutError(f"of {len(names)} species with photos and traits, two or more must be seen and two unseen")
    if (count := math.comb(len(names), unseen)) > _MOST_FOLDS:
        raise PestscoutError(
            f"{unseen} of {len(names)} species can be chosen in {count:,} ways; the limit is {_MOST_FOLDS:,}"
        )
    return [Fold("0", str(number), chosen) for number, chosen in enumerate(combinations(names, unseen))]


def _seen_training_photos(specimens: Specimens, fold: Fold) -> list[LabelledPhoto]:
    """What fine-tuning may see: no test photo, and none that shows an unseen species."""
    assert not isinstance(specimens.content, Examples)
    unseen = set(fold.unseen)
    return [
        photo
        for photo, is_test in zip(specimens.content, specimens.is_test, strict=True)
        if not is_test and unseen.isdisjoint(each.species for each in photo.specimens)
    ]


def _never_scored_photos(specimens: Specimens, folds: Sequence[Fold]) -> list[LabelledPhoto]:
    """What co-segmentation may see, so that one encoding serves all folds."""
    every_unseen = Fold("", "", tuple({name for fold in folds for name in fold.unseen}))
    return [photo for photo in _seen_training_photos(specimens, every_unseen) if photo.split == "train"]
