"""Scoring a finished model on labelled photos."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pestscout.arrays import Integers
from pestscout.detectors.detector import Detector, Found
from pestscout.detectors.matching import average_precision, match
from pestscout.encoders.crops import crop_specimens
from pestscout.errors import GuideError, PhotoError
from pestscout.evaluation.scores import Evaluation, calibration_error, harmonic_mean, percent_by_species, rounded
from pestscout.formats.photos import open_photo
from pestscout.guide import Guide, LabelledPhoto
from pestscout.model import Model
from pestscout.runtime.network import load_network
from pestscout.runtime.workers import map_in_order
from pestscout.training.embedding import BadPhotoHandler, embed_photos
from pestscout.training.merging import has_twin_in_knowledge, same_rows

_STRANGER = -1


def score_model(
    model: Model, guide: Guide, photos: Sequence[LabelledPhoto], on_bad_photo: BadPhotoHandler
) -> Evaluation:
    namer = model.namer
    places = np.array([_STRANGER if place is None else place for place in same_rows(guide.species, namer.species)])
    tested = embed_photos(guide.species, photos, model.encoder, None, on_bad_photo, specimens_a_photo=None)
    if not len(tested.labels):
        raise GuideError(guide.root, "there is no labelled photo to score")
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
    if model.finder and any(len(photo.xyxy) for photo in photos):
        place_of = dict(zip((kind.name for kind in guide.species), places.tolist(), strict=True))
        figures |= _score_finding(model, model.finder, [photo for photo in photos if photo.boxed], place_of)
    counts = len(np.unique(tested.labels)), len(truth)
    return Evaluation("split", namer.method_name, model.encoder.name, *counts, **rounded(figures))


def _score_finding(
    model: Model, finder: Detector, photos: Sequence[LabelledPhoto], place_of: dict[str, int]
) -> dict[str, float | None]:
    network = load_network(model.encoder.recipe())

    def run(labelled: LabelledPhoto) -> tuple[Found, Integers, Integers]:
        """All proposals; and for each box that `identify` would give and that is true, its species and its guess."""
        with suppress(PhotoError):  # It has been reported, and its specimens count as missed.
            photo = open_photo(labelled.path)
            proposed = finder.propose(photo)
            kept = proposed.above(finder.threshold)
            matches = match(kept, labelled.xyxy)
            crops = crop_specimens(photo, kept.xyxy, model.encoder.side)[matches >= 0]
            guesses = [model.namer.judge(network(crop[None])).guesses[0] for crop in crops]
            truth = [place_of[labelled.specimens[index].species] for index in matches[matches >= 0]]
            return proposed, np.array(truth, dtype=int), np.array(guesses, dtype=int)
        return Found(np.empty((0, 4)), np.empty(0)), np.empty(0, dtype=int), np.empty(0, dtype=int)

    proposed, truths, guesses = zip(*map_in_order(run, photos, "Finding"), strict=True)
    truth, guess = np.concatenate(truths), np.concatenate(guesses)
    ap, ap50 = average_precision(proposed, [photo.xyxy for photo in photos])
    shown = [each.above(finder.threshold) for each in proposed]
    known = truth != _STRANGER
    return {
        "ap": ap,
        "ap50": ap50,
        "ap50_reported": average_precision(shown, [photo.xyxy for photo in photos])[1],
        "found": 100 * len(truth) / sum(len(photo.xyxy) for photo in photos),
        "found_accuracy": percent_by_species((guess == truth)[known], truth[known]),
    }
