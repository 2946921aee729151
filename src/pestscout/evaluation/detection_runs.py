"""Running a model's finder over photos with boxes, and naming what it proposes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pestscout.arrays import Flags, Floats, Integers
from pestscout.detectors.detector import Detector, Found
from pestscout.detectors.matching import overlap_rows
from pestscout.encoders.crops import crop_specimens
from pestscout.errors import PhotoError
from pestscout.formats.photos import Photo, open_photo
from pestscout.guide import LabelledPhoto, Species
from pestscout.model import Model
from pestscout.runtime.network import load_network
from pestscout.runtime.workers import map_in_order
from pestscout.training.embedding import BadPhotoHandler
from pestscout.training.merging import same_rows

UNNAMED = -1
"""The class of a true box that its annotation gives no species."""
# Faint proposals can outnumber specimens a hundred to one, and the encoder is the slow part.
_FAINT_NAMED = 3
_FAINT_NAMED_A_REPORTED_BOX = 0.25
_CROPS_AT_ONCE = 64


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
    """Those that the model can answer with, and then the guide's others."""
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
    by_name = {kind.name: kind for kind in model.namer.species}
    answers = [by_name.get(name, Species(name)) for name in finder.species] or list(model.namer.species)
    places = dict(zip((kind.name for kind in species), same_rows(species, answers), strict=True))
    strangers = [name for name, place in places.items() if place is None]
    class_of = {name: place for name, place in places.items() if place is not None}
    class_of |= {name: place for place, name in enumerate(strangers, len(answers))}
    finder.prepare()

    def run(labelled: LabelledPhoto) -> tuple[PhotoRun, PhotoError | None]:
        classes = np.full(len(labelled.xyxy), UNNAMED)
        classes[: len(labelled.specimens)] = [class_of[specimen.species] for specimen in labelled.specimens]
        truth = labelled.path, labelled.xyxy, classes
        try:
            photo = open_photo(labelled.path)
            proposed = finder.propose(photo)
            return PhotoRun(*truth, proposed, *_name(model, photo, proposed, finder.threshold)), None
        except PhotoError as error:
            nothing = Found(np.empty((0, 4)), np.empty(0))
            return PhotoRun(*truth, nothing, *_own_names(np.empty(0, int)), readable=False), error

    runs = []
    for photo_run, error in map_in_order(run, photos, "Finding"):
        runs.append(photo_run)
        if error:
            on_bad_photo(photo_run.path, error)
    return FinderRun(runs, (*(kind.name for kind in answers), *strangers), len(answers), finder.threshold)


def _own_names(classes: Integers) -> tuple[Integers, Floats, Flags]:
    """The score of a detector that names its boxes already holds its doubt about the name."""
    return classes, np.ones(len(classes)), np.ones(len(classes), dtype=bool)


def _name(model: Model, photo: Photo, proposed: Found, threshold: float) -> tuple[Integers, Floats, Flags]:
    """The encoder sees every reported box and the best faint ones. The rest take a name from one of those."""
    if proposed.classes is not None or not len(proposed.scores):
        return _own_names(np.empty(0, int) if proposed.classes is None else proposed.classes)
    reported = len(proposed.above(threshold).scores)
    seen = proposed.xyxy[: reported + _FAINT_NAMED + int(reported * _FAINT_NAMED_A_REPORTED_BOX)]
    network = load_network(model.encoder.recipe())
    embeddings = [
        network(crop[None])
        for start in range(0, len(seen), _CROPS_AT_ONCE)
        for crop in crop_specimens(photo, seen[start : start + _CROPS_AT_ONCE], model.encoder.side)
    ]
    guesses, confidences, named = model.namer.judge(np.concatenate(embeddings))
    # The box that it overlaps most; where it overlaps none, `argmax` gives the photo's best box.
    lenders = [*range(len(seen)), *(row.argmax() for row in overlap_rows(proposed.xyxy[len(seen) :], seen))]
    return guesses[lenders], confidences[lenders], named[lenders]
