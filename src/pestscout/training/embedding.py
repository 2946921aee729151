"""From a guide's photos to examples."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats, evenly
from pestscout.defaults import DEFAULT_ENCODER
from pestscout.detectors.detector import Detector
from pestscout.encoders.encoder import Encoder
from pestscout.encoders.specimens import embed_specimens
from pestscout.errors import PhotoError
from pestscout.examples import NO_EXAMPLES, Examples
from pestscout.formats.photos import Photo, open_photo, turn_for
from pestscout.guide import STAGES, Box, Guide, LabelledPhoto, Species, Specimen, stage_named
from pestscout.runtime.workers import map_in_order
from pestscout.training.cache import Cache, encoder_key, finder_key, photo_key

logger = logging.getLogger(__name__)

BadPhotoHandler = Callable[[Path, PhotoError], None]

# One colony would otherwise outvote every other photo of its species.
_SPECIMENS_A_PHOTO = 8
_FRAMING_SAMPLE = 12
# A photo is a close-up when its specimen's box covers this share of it.
_CLOSE_UP = 0.4
# Six patches of the default encoder each way, in a sixth of the time.
SMALL_SIDE = 84


def warn_of_bad_photo(path: Path, error: PhotoError) -> None:
    logger.warning("Left out %s: %s", path, error)


def suited_to(encoder: Encoder, guides: Sequence[Guide]) -> Encoder:
    """With a small side if every species is mostly pictured small, as on trap cards, where hundreds await a name.

    Embeddings at the two sides differ, so a species that is known only from close-ups or traits rules it out.
    """
    lengths: dict[str, list[float]] = {kind.name: [] for guide in guides for kind in guide.species}
    for specimen in (specimen for guide in guides for photo in guide.photos for specimen in photo.specimens):
        lengths[specimen.species].append(float(boxes.lengths(np.array(specimen.xyxy))) if specimen.xyxy else np.inf)
    all_small = all(own and np.median(own) <= SMALL_SIDE for own in lengths.values())
    return (
        replace(encoder, small_side=SMALL_SIDE)
        if all_small and encoder.name == DEFAULT_ENCODER.partition("+")[0]
        else encoder
    )


def embed_photos(
    species: Sequence[Species],
    photos: Sequence[LabelledPhoto],
    encoder: Encoder,
    finder: Detector | None = None,
    on_bad_photo: BadPhotoHandler = warn_of_bad_photo,
    specimens_a_photo: int | None = _SPECIMENS_A_PHOTO,
) -> Examples:
    """Every species is a candidate, and `Examples.photos` are indices in `photos`.

    A photo with no box is embedded whole. Unless such photos are close-ups, the finder's best box in each is
    embedded too, since that is what `identify` will see.
    """
    if not any(labelled.specimens for labelled in photos):
        return NO_EXAMPLES.relabelled(species, [])
    label_of = {kind.name: label for label, kind in enumerate(species)}
    stage_of = {kind.name: STAGES.index(stage_named(kind.stage)) for kind in species}
    encoder_id = encoder_key(encoder)

    def embed(labelled: LabelledPhoto) -> list[tuple[int, int, Floats]] | PhotoError:
        if not (specimens := _sampled(labelled.specimens, specimens_a_photo)):
            return []
        try:
            photo = open_photo(labelled.path)
            key = photo_key(labelled.path), [each.xyxy for each in specimens], encoder_id, labelled.boxed or cropper_id
            stored = cache.numbers(key, lambda: _encode(encoder, photo, specimens, cropper))
        except PhotoError as error:
            return error
        places, vectors = np.split(stored[1:], [int(stored[0])])
        shown = [specimens[int(place)] for place in places]
        return [
            (label_of[each.species], STAGES.index(each.stage) or stage_of[each.species], vector)
            for each, vector in zip(shown, vectors.reshape(len(shown), -1), strict=True)
        ]

    rows: list[tuple[int, int, int, Floats]] = []
    with Cache() as cache:
        cropper = finder if finder and not _are_close_ups(photos, finder, cache) else None
        cropper_id = finder_key(cropper)
        for number, result in enumerate(map_in_order(embed, photos, "Encoding photos")):
            if isinstance(result, PhotoError):
                on_bad_photo(photos[number].path, result)
            else:
                rows += [(number, *row) for row in result]
    if not rows:
        return NO_EXAMPLES.relabelled(species, [])
    numbers, labels, stages, embeddings = map(np.array, zip(*rows, strict=True))
    return Examples(tuple(species), len(species), embeddings, labels, numbers, stated_stages=stages.astype(np.uint8))


def _sampled(specimens: Sequence[Specimen], most: int | None) -> list[Specimen]:
    by_species: dict[str, list[Specimen]] = {}
    for specimen in specimens:
        by_species.setdefault(specimen.species, []).append(specimen)
    return [specimen for own in by_species.values() for specimen in own[:most]]


def _encode(encoder: Encoder, photo: Photo, specimens: Sequence[Specimen], cropper: Detector | None) -> Floats:
    """Flat, for the cache: the number of crops, each one's place among the specimens, and their embeddings."""

    def regions(specimen: Specimen) -> Sequence[Box | Floats]:
        if specimen.xyxy:
            return [specimen.xyxy]
        return [*boxes.whole(photo.size), *(cropper.find(photo).xyxy[:1] if cropper else ())]

    with turn_for(photo):
        places, xyxy = zip(
            *((place, box) for place, each in enumerate(specimens) for box in regions(each)), strict=True
        )
        return np.concatenate([[len(places)], places, *embed_specimens(encoder, photo, np.array(xyxy))])


def _are_close_ups(photos: Sequence[LabelledPhoto], finder: Detector, cache: Cache) -> bool:
    """Judged on a sample, because finding takes longer than embedding."""
    finder_id = finder_key(finder)

    def shares(labelled: LabelledPhoto) -> Floats:
        try:
            photo = open_photo(labelled.path)
            area = cache.numbers((photo_key(labelled.path), finder_id), lambda: boxes.area(finder.find(photo).xyxy[:1]))
            return np.asarray(area / np.prod(photo.size))
        except PhotoError:  # It is reported when its turn comes to be embedded.
            return np.empty(0)

    unboxed = [labelled for labelled in photos if not labelled.boxed]
    sample = evenly(unboxed, _FRAMING_SAMPLE)
    found = [share for each in map_in_order(shares, sample, "Checking the framing") for share in each] if sample else []
    return not found or bool(np.median(found) >= _CLOSE_UP)
