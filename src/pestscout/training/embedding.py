"""From a guide's photos to examples."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats, evenly
from pestscout.defaults import DEFAULT_ENCODER
from pestscout.detectors.detector import Detector
from pestscout.encoders.crops import crop_specimens, encoder_for
from pestscout.encoders.embedding_cache import CachedEmbedder
from pestscout.encoders.encoder import Encoder
from pestscout.encoders.locating import LocatingEncoder
from pestscout.errors import PhotoError
from pestscout.examples import NO_EXAMPLES, Examples
from pestscout.formats.photos import Photo, open_photo, turn_for
from pestscout.guide import STAGES, Guide, LabelledPhoto, Species, Specimen, stage_named
from pestscout.runtime.workers import map_in_order
from pestscout.training.locating import cached_locator

logger = logging.getLogger(__name__)

BadPhotoHandler = Callable[[Path, PhotoError], None]

# One colony would otherwise outvote every other photo of its species.
_SPECIMENS_A_PHOTO = 8
_FRAMING_SAMPLE = 12
# A photo is a close-up when its specimen's box covers this share of it.
_CLOSE_UP = 0.4
# Six patches of the default encoder each way, in a sixth of the time.
_SMALL_SIDE = 84


def warn_of_bad_photo(path: Path, error: PhotoError) -> None:
    logger.warning("Left out %s: %s", path, error)


def suited_to(encoder: Encoder, guides: Sequence[Guide]) -> Encoder:
    """With a small side if every species is mostly pictured small, as on trap cards, where hundreds await a name.

    Embeddings at the two sides differ, so a species that is known only from close-ups or traits rules it out.
    """
    lengths: dict[str, list[float]] = {kind.name: [] for guide in guides for kind in guide.species}
    for specimen in (specimen for guide in guides for photo in guide.photos for specimen in photo.specimens):
        lengths[specimen.species].append(float(boxes.lengths(np.array(specimen.xyxy))) if specimen.xyxy else np.inf)
    all_small = all(own and np.median(own) <= _SMALL_SIDE for own in lengths.values())
    return (
        replace(encoder, small_side=_SMALL_SIDE)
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
    cropper = finder if finder and not _are_close_ups(photos, finder) else None

    def embed(labelled: LabelledPhoto) -> list[tuple[int, int, Floats]] | PhotoError:
        try:
            photo = open_photo(labelled.path)
            with turn_for(photo):
                regions = _regions(labelled, photo, cropper, specimens_a_photo)
                vectors = embeddings_of(photo, [box for _, box in regions])
        except PhotoError as error:
            return error
        return [
            (label_of[each.species], STAGES.index(each.stage) or stage_of[each.species], vector)
            for (each, _), vector in zip(regions, vectors, strict=True)
        ]

    def embeddings_of(photo: Photo, xyxy: Sequence[Floats]) -> Iterable[Floats]:
        if locate:
            return [locate(photo, box).embedding for box in xyxy]
        crops = [crop_specimens(photo, box[None], encoder_for(encoder, box).side)[0] for box in xyxy]
        return (embedders[len(crop)](crop) for crop in crops)  # Lazily: a large photo's turn need not wait for it.

    rows: list[tuple[int, int, int, Floats]] = []
    with ExitStack() as stack:
        embedders = {
            side: stack.enter_context(closing(CachedEmbedder(replace(encoder, side=side))))
            for side in filter(None, (encoder.side, encoder.small_side))
        }
        locate = stack.enter_context(cached_locator(encoder)) if isinstance(encoder, LocatingEncoder) else None
        for number, result in enumerate(map_in_order(embed, photos, "Encoding photos")):
            if isinstance(result, PhotoError):
                on_bad_photo(photos[number].path, result)
            else:
                rows += [(number, *row) for row in result]
    if not rows:
        return NO_EXAMPLES.relabelled(species, [])
    numbers, labels, stages, embeddings = map(np.array, zip(*rows, strict=True))
    return Examples(tuple(species), len(species), embeddings, labels, numbers, stated_stages=stages.astype(np.uint8))


def _regions(
    labelled: LabelledPhoto, photo: Photo, cropper: Detector | None, most: int | None
) -> list[tuple[Specimen, Floats]]:
    regions_of: dict[str, list[tuple[Specimen, Floats]]] = {}
    for specimen in labelled.specimens:
        own = regions_of.setdefault(specimen.species, [])
        if specimen.xyxy is not None:
            own.append((specimen, np.array(specimen.xyxy)))
        else:
            found = cropper.find(photo).xyxy[:1] if cropper else ()
            own += [(specimen, box) for box in (*boxes.whole(photo.size), *found)]
    return [region for own in regions_of.values() for region in own[:most]]


def _are_close_ups(photos: Sequence[LabelledPhoto], finder: Detector) -> bool:
    """Judged on a sample, because finding takes more than twice as long as embedding."""

    def shares(labelled: LabelledPhoto) -> Floats:
        try:
            photo = open_photo(labelled.path)
            return np.asarray(boxes.area(finder.find(photo).xyxy[:1]) / np.prod(photo.size))
        except PhotoError:  # It is reported when its turn comes to be embedded.
            return np.empty(0)

    unboxed = [labelled for labelled in photos if not labelled.boxed]
    sample = evenly(unboxed, _FRAMING_SAMPLE)
    found = [share for each in map_in_order(shares, sample, "Checking the framing") for share in each] if sample else []
    return not found or bool(np.median(found) >= _CLOSE_UP)
