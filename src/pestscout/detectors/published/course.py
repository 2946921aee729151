"""The photos of one training: a batch for each step, and those that validate."""

import hashlib
import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from pestscout.arrays import Integers, evenly
from pestscout.detectors.published.canvas import Lesson, altered_lesson, plain_canvas, plain_lesson
from pestscout.detectors.published.settings import PublishedSettings
from pestscout.errors import PestscoutError, PhotoError
from pestscout.formats.annotations.unnamed import UNKNOWN_LABEL
from pestscout.formats.photos import open_photo
from pestscout.formats.spelling import tight_key
from pestscout.guide import LabelledPhoto
from pestscout.runtime.workers import map_in_order

logger = logging.getLogger(__name__)

_MOST_VALIDATION_PHOTOS = 200


class Course:
    def __init__(self, photos: Sequence[LabelledPhoto], settings: PublishedSettings) -> None:
        self._settings = settings
        digests = list(map_in_order(partial(_digest, side=settings.side), photos, "Reading photos for the detector"))
        readable = [photo for photo, digest in zip(photos, digests, strict=True) if digest]
        if not _has_boxes(readable):
            raise PestscoutError("no photo with a box can be read, so the detector has nothing to train on")
        self.digest = hashlib.sha256(b"".join(digests)).hexdigest()
        self._training, self.validation = _split(readable)
        self.canvases = [plain_canvas(open_photo(photo.path), settings.side) for photo in self.validation]
        """Of the validation photos."""
        # Two guides may spell one species differently.
        spellings = {tight_key(label): label for photo in self._training for label in _labels(photo)}
        self.species = tuple(spellings[key] for key in sorted(spellings)) if settings.names else ()
        self._places = {tight_key(name): place for place, name in enumerate(self.species)}

    def classes(self, photo: LabelledPhoto) -> Integers:
        """All 0 for a detector that only finds; -1 for a species that no training photo shows."""
        other = -1 if self.species else 0
        return np.array([self._places.get(tight_key(label), other) for label in _labels(photo)], dtype=int)

    def batch(self, step: int) -> list[Lesson]:
        """It depends on nothing but the step, so a training that resumes sees what it would have seen."""
        size = self._settings.batch
        return [self._lesson(number) for number in range(step * size, (step + 1) * size)]

    def _lesson(self, number: int) -> Lesson:
        seed, side, count = self._settings.seed, self._settings.side, len(self._training)
        epoch, place = divmod(number, count)
        labelled = self._training[np.random.default_rng([seed, 0, epoch]).permutation(count)[place]]
        try:
            boxed = open_photo(labelled.path), labelled.xyxy, self.classes(labelled)
            if self._settings.augment:
                return altered_lesson(*boxed, side, np.random.default_rng([seed, 1, number]))
            return plain_lesson(*boxed, side)
        except PhotoError as error:
            raise PestscoutError(f"{labelled.path} can no longer be read: {error}") from error


def _digest(labelled: LabelledPhoto, side: int) -> bytes:
    """Of all that training takes from a photo. Empty for a bad one, which is reported when specimens are embedded."""
    try:
        pixels = plain_canvas(open_photo(labelled.path), side).pixels
    except PhotoError:
        return b""
    notes = _labels(labelled), labelled.xyxy.tolist(), labelled.split
    return hashlib.sha256(pixels.tobytes() + repr(notes).encode()).digest()


def _split(photos: list[LabelledPhoto]) -> tuple[list[LabelledPhoto], Sequence[LabelledPhoto]]:
    training, validation = ([photo for photo in photos if photo.split == split] for split in ("train", "val"))
    if not (_has_boxes(training) and _has_boxes(validation)):
        logger.warning("Training and validation do not both have boxes, so they share photos and the mAP is flattered")
        training = validation = training + validation
    return training, evenly(validation, _MOST_VALIDATION_PHOTOS)


def _has_boxes(photos: Sequence[LabelledPhoto]) -> bool:
    return any(len(photo.xyxy) for photo in photos)


def _labels(photo: LabelledPhoto) -> list[str]:
    """One a box. Boxes with no species are a class of their own: as background they would teach it to miss them."""
    return [each.species for each in photo.specimens] + [UNKNOWN_LABEL] * (len(photo.xyxy) - len(photo.specimens))
