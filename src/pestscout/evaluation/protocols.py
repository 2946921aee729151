"""`evaluate`: choosing the protocol that a guide calls for."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from pestscout.defaults import DEFAULT_DETECTOR, DEFAULT_ENCODER, DEFAULT_METHOD
from pestscout.detectors import DetectorChoice
from pestscout.encoders.encoder import resolve_encoder
from pestscout.errors import GuideError, PestscoutError, look_up
from pestscout.evaluation.model_scoring import score_model
from pestscout.evaluation.scores import Evaluation
from pestscout.evaluation.zero_shot import dealt_folds, run_folds
from pestscout.examples import Examples
from pestscout.formats.guide_folder import read_guide
from pestscout.guide import Guide, LabelledPhoto
from pestscout.methods import METHODS
from pestscout.model import Location, Model, load
from pestscout.semantics.traits import is_learnable
from pestscout.training.embedding import BadPhotoHandler, embed_photos, warn_of_bad_photo
from pestscout.training.merging import merge, without_twins
from pestscout.training.models import Locations, as_paths, fit_model

logger = logging.getLogger(__name__)

_TEST_SHARE = 0.2


def evaluate(
    data: Location,
    *,
    model: Model | Location | None = None,
    method: str = DEFAULT_METHOD,
    encoder: Location | None = None,
    detector: str = DEFAULT_DETECTOR,
    semantics: str = "traits",
    shots: int = 0,
    with_guides: Locations = (),
    on_bad_photo: BadPhotoHandler = warn_of_bad_photo,
) -> Evaluation:
    """Score a finished model on a guide's test split, or train and score a method, borrowing nothing built in.

    Args:
        data: The guide.
        model: A model, a model file or "builtin". The options for training do not apply to it.
        method: How species are scored.
        encoder: A timm or transformers image model, by name or as a folder. With a model, a copy of its own.
        detector: The finder that the guide's boxes train.
        semantics: What describes a species without photos.
        shots: Photos of each unseen species that training may use.
        with_guides: Guides whose species are knowledge, never candidates.
        on_bad_photo: Called for each photo that cannot be read, which is left out.
    """
    look_up("method", method, METHODS)
    look_up("semantics", semantics, {"traits": None})
    train_finder = DetectorChoice.of(detector).train
    if shots < 0:
        raise PestscoutError("--shots cannot be negative")
    guide, others = read_guide(Path(data)), [read_guide(path, with_test=False) for path in as_paths(with_guides)]
    if not any(photo.specimens for photo in guide.photos):
        raise GuideError(guide.root, "there is no labelled photo to score")
    has_split = any(photo.split == "test" for photo in guide.photos)
    if model is not None:
        if shots or others or (method, detector) != (DEFAULT_METHOD, DEFAULT_DETECTOR):
            raise PestscoutError("a finished model is scored as it is: leave out the options for training")
        if not has_split:
            logger.warning("%s has no test split, so all its photos are scored, even any that trained the model", data)
        tested = [photo for photo in guide.photos if photo.split == "test" or not has_split]
        loaded = model if isinstance(model, Model) else load(model)
        return score_model(loaded if encoder is None else loaded.with_encoder(encoder), guide, tested, on_bad_photo)

    photos = guide.photos if has_split else _with_test_split(guide)
    pictured = {specimen.species for photo in photos for specimen in photo.specimens}
    described = [kind.name for kind in guide.species if kind.traits and kind.name in pictured]
    folds = guide.folds or (dealt_folds(described) if len(described) >= 4 and (shots or not has_split) else ())
    if shots and not folds:
        raise GuideError(guide.root, "--shots needs folds.csv, or four species with photos and traits to hold out")
    chosen = resolve_encoder(encoder or DEFAULT_ENCODER)
    lent = merge([embed_photos(other.species, other.photos, chosen, None, on_bad_photo) for other in others])
    knowledge = without_twins(lent, guide.species)
    if folds:
        examples = embed_photos(guide.species, photos, chosen, None, on_bad_photo)
        examples = examples.only(np.flatnonzero(examples.photo_counts))
        is_test = np.array([photo.split == "test" for photo in photos])[examples.photos]
        means, each_fold = run_folds(guide, folds, examples, is_test, knowledge, method, shots)
        return Evaluation("folds", method, chosen.name, len(examples.species), len(is_test), **means, folds=each_fold)

    training = [photo for photo in photos if photo.split != "test"]
    examples = _learnable(guide, embed_photos(guide.species, training, chosen, None, on_bad_photo), knowledge)
    finder = train_finder(training, chosen, None)
    tested = [photo for photo in photos if photo.split == "test"]
    return score_model(fit_model(examples, chosen, finder, method), guide, tested, on_bad_photo)


def _with_test_split(guide: Guide) -> tuple[LabelledPhoto, ...]:
    """The last fifth of each species' photos, in order of name, becomes the test split."""
    photos = guide.photos
    by_species: dict[str, list[int]] = {}
    for number, photo in enumerate(photos):
        by_species.setdefault(photo.specimens[0].species if photo.specimens else "", []).append(number)
    tested = {n for numbers in by_species.values() for n in numbers[max(int(len(numbers) * (1 - _TEST_SHARE)), 1) :]}
    if not tested:
        raise GuideError(guide.root, "with one photo a species, none can be set aside for testing")
    return tuple(replace(photo, split="test") if number in tested else photo for number, photo in enumerate(photos))


def _learnable(guide: Guide, examples: Examples, knowledge: Examples) -> Examples:
    """Without the species that nothing teaches. Their test photos then count as strangers."""
    joined = examples.with_knowledge(knowledge)
    if not len(kept := np.flatnonzero(is_learnable(joined)[: joined.candidates])):
        raise GuideError(guide.root, "there is no photo to train on; to score a finished model, give it with -m")
    return examples.only(kept).with_knowledge(knowledge)
