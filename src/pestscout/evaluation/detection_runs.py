"""Running a model's finder over photos with boxes, and naming what it proposes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pestscout.arrays import Flags, Floats, Integers
from pestscout.detectors.detector import Detector, Found
from pestscout.detectors.matching import overlap_rows
from pestscout.errors import PhotoError
from pestscout.formats.photos import Photo, open_photo, turn_for
from pestscout.guide import LabelledPhoto, Species
from pestscout.identification import Identifier
from pestscout.model import Model
from pestscout.runtime.workers import map_in_order
from pestscout.training.embedding import BadPhotoHandler
from pestscout.training.merging import same_rows

UNNAMED = -1
"""The class of a true box that its annotation gives no species."""
# Faint proposals can outnumber specimens a hundred to one, and the encoder is the slow part.
_FAINT_NAMED = 3
_FAINT_NAMED_A_REPORTED_BOX = 0.25

_Names = tuple[Integers, Floats, Flags]
"""The `guesses`, `confidences` and `named` of a `PhotoRun`."""


@dataclass(frozen=True)
class PhotoRun:
    """One photo's true boxes and proposals. Classes are indices in `FinderRun.species`."""

    path: Path
    true_xyxy: Floats
    true_classes: Integers
    proposed: Found
    guesses: Integers
    confidences: Floats
    named: Flags
    """Whether each guess is sure enough to be given as a name."""
    readable: bool = True


@dataclass(frozen=True)
class FinderRun:
    photos: Sequence[PhotoRun]
    species: tuple[str, ...]
    """Those that the model can answer with, and then the guide's others and the detector's."""
    known: int
    """How many of `species` the model can answer with."""
    threshold: float


def run_finder(
    model: Model,
    finder: Detector,
    species: Sequence[Species],
    photos: Sequence[LabelledPhoto],
    on_bad_photo: BadPhotoHandler,
) -> FinderRun:
    """A photo that cannot be read gets no proposal, so its specimens count as missed."""
    identifier, answers = replace(model, finder=finder).identifier(), model.namer.species
    names, class_of = [kind.name for kind in answers], dict[str, int]()

    def place_of(name: str, place: int | None) -> int:
        if place is None:
            names.append(name)
        return len(names) - 1 if place is None else place

    for kind, place in zip(species, same_rows(species, answers), strict=True):
        class_of[kind.name] = place_of(kind.name, place)
    own_places = np.array(
        [place_of(name, identifier.judge.places.get(own)) for own, name in enumerate(finder.species)], int
    )
    has_every_species = len(set(identifier.judge.places.values())) == len(answers)
    identifier.prepare()

    def name(photo: Photo, proposed: Found) -> _Names:
        if proposed.classes is None or not has_every_species:
            return _as_identified(identifier, photo, proposed, finder.threshold)
        # The paper's figure. The detector's score already holds its doubt about the name.
        guesses = own_places[proposed.classes]
        return guesses, np.ones(len(guesses)), guesses < len(answers)

    def run(labelled: LabelledPhoto) -> tuple[PhotoRun, PhotoError | None]:
        classes = np.full(len(labelled.xyxy), UNNAMED)
        classes[: len(labelled.specimens)] = [class_of[specimen.species] for specimen in labelled.specimens]
        truth = labelled.path, labelled.xyxy, classes
        try:
            photo = open_photo(labelled.path)
            with turn_for(photo):
                proposed = finder.propose(photo)
                return PhotoRun(*truth, proposed, *name(photo, proposed)), None
        except PhotoError as error:
            return PhotoRun(*truth, Found(np.empty((0, 4)), np.empty(0)), *_no_names(), readable=False), error

    runs = []
    for photo_run, error in map_in_order(run, photos, "Finding"):
        runs.append(photo_run)
        if error:
            on_bad_photo(photo_run.path, error)
    return FinderRun(runs, tuple(names), len(answers), finder.threshold)


def _no_names() -> _Names:
    return np.empty(0, int), np.empty(0), np.empty(0, bool)


def _as_identified(identifier: Identifier, photo: Photo, proposed: Found, threshold: float) -> _Names:
    """The encoder sees every reported box and the best faint ones. The rest take a name from one of those."""
    if not len(proposed.scores):
        return _no_names()
    reported = len(proposed.above(threshold).scores)
    seen = proposed.rows(
        np.arange(len(proposed.scores))[: reported + _FAINT_NAMED + int(reported * _FAINT_NAMED_A_REPORTED_BOX)]
    )
    verdicts = (verdict[:3] for verdict in identifier.judge.verdicts(identifier.embed(photo, seen)))
    guesses, confidences, named = map(np.array, zip(*verdicts, strict=True))
    # The box that it overlaps most; where it overlaps none, `argmax` gives the photo's best box.
    lenders = [*range(len(guesses)), *(row.argmax() for row in overlap_rows(proposed.xyxy[len(guesses) :], seen.xyxy))]
    return guesses[lenders], confidences[lenders], named[lenders]
