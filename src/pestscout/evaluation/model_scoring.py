"""Scoring a finished model on labelled photos."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pestscout.errors import GuideError, PhotoError
from pestscout.evaluation.detection_runs import run_finder
from pestscout.evaluation.detection_scores import score_detection
from pestscout.evaluation.scores import Evaluation, calibration_error, harmonic_mean, percent_by_species, rounded
from pestscout.examples import Examples
from pestscout.guide import Guide, LabelledPhoto
from pestscout.model import Model
from pestscout.training.embedding import BadPhotoHandler, embed_photos
from pestscout.training.merging import has_twin_in_knowledge, same_rows

_STRANGER = -1


def once_each(on_bad_photo: BadPhotoHandler) -> BadPhotoHandler:
    """For photos that are read several times: to be named and to be found, or for each fold or method."""
    reported: set[Path] = set()

    def report(path: Path, error: PhotoError) -> None:
        if path not in reported:
            reported.add(path)
            on_bad_photo(path, error)

    return report


def score_model(
    model: Model, guide: Guide, photos: Sequence[LabelledPhoto], on_bad_photo: BadPhotoHandler
) -> Evaluation:
    report_once = once_each(on_bad_photo)
    tested = embed_photos(guide.species, photos, model.encoder, None, report_once, specimens_a_photo=None)
    boxed = [photo for photo in photos if photo.boxed]
    run = run_finder(model, model.finder, guide.species, boxed, report_once) if model.finder and boxed else None
    if not (len(tested.labels) or (run and any(photo.readable for photo in run.photos))):
        raise GuideError(guide.root, "there is no labelled photo to score")
    figures = rounded(_score_naming(model, guide, tested)) if len(tested.labels) else {}
    detection = score_detection(run) if run else None
    counts = len(np.unique(tested.labels)), len(tested.labels)
    return Evaluation("split", model.namer.method_name, model.encoder.title, *counts, **figures, detection=detection)


def _score_naming(model: Model, guide: Guide, tested: Examples) -> dict[str, float | None]:
    namer = model.namer
    places = np.array([_STRANGER if place is None else place for place in same_rows(guide.species, namer.species)])
    truth = places[tested.labels]
    known = truth != _STRANGER
    verdicts = namer.judge(tested.embeddings)
    right = verdicts.guesses == truth
    figures = {
        "accuracy": percent_by_species(right[known], truth[known]),
        "named": percent_by_species(verdicts.named[known], truth[known]),
        "strangers_named": percent_by_species(verdicts.named[~known], tested.labels[~known]),
        "ece": calibration_error(verdicts.confidences[known], right[known]),
    }
    is_unseen = (namer.photo_counts == 0) & ~has_twin_in_knowledge(model.examples)
    if (unseen := known & is_unseen[truth]).any():
        among_unseen = namer.judge(tested.embeddings[unseen], is_unseen).guesses
        u, s = (percent_by_species(right[rows], truth[rows]) for rows in (unseen, known & ~unseen))
        t1 = percent_by_species(among_unseen == truth[unseen], truth[unseen])
        figures |= {"t1": t1, "u": u, "s": s, "h": harmonic_mean(u, s)}
    return figures
