"""Teaching an encoder to locate objects, and running it over training photos."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats, evenly
from pestscout.encoders.encoder import Encoder
from pestscout.encoders.locating import Located, LocatingEncoder, patch_recipe, picture_of, read_patches
from pestscout.encoders.saliency import cosegment
from pestscout.errors import PhotoError
from pestscout.formats.photos import Photo, open_photo, turn_for
from pestscout.guide import LabelledPhoto, Specimen
from pestscout.runtime.network import load_network
from pestscout.runtime.workers import map_in_order, one_blas_thread
from pestscout.training.cache import Cache, encoder_key, photo_key
from pestscout.training.tuning import TunedEncoder

# 50,000 patches, for a few hundred weights.
_COSEGMENTED = 200


@dataclass(frozen=True)
class _TunedLocatingEncoder(LocatingEncoder, TunedEncoder):
    pass


def with_objects(encoder: LocatingEncoder, photos: Sequence[LabelledPhoto]) -> list[LabelledPhoto]:
    """Each specimen once more, with the box of its located object."""
    located = zip(photos, locate_photos(encoder, photos), strict=True)
    return [_with_objects(photo, each) for photo, each in located if not isinstance(each, PhotoError)]


def _with_objects(photo: LabelledPhoto, located: Sequence[Located]) -> LabelledPhoto:
    objects = (replace(each, xyxy=tuple(own.xyxy.tolist())) for each, own in zip(photo.specimens, located, strict=True))
    return replace(photo, specimens=(*photo.specimens, *objects))


def locating(encoder: Encoder, photos: Sequence[LabelledPhoto]) -> LocatingEncoder:
    """Co-segment a sample of these photos, none of which may be tested later. Their species are not looked at."""

    def patches_of(pair: tuple[LabelledPhoto, Specimen]) -> list[Floats]:
        with suppress(PhotoError):  # It is reported when its turn comes to be embedded.
            photo = open_photo(pair[0].path)
            return [read_patches(encoder, picture_of(photo, _box_of(pair[1], photo), encoder.side))[1]]
        return []

    load_network(patch_recipe(encoder))
    sample = evenly([(photo, photo.specimens[0]) for photo in photos if photo.specimens], _COSEGMENTED)
    pictures = [each for some in map_in_order(patches_of, sample, "Co-segmenting") for each in some]
    with one_blas_thread():
        foreground = tuple(cosegment(np.stack(pictures)).tolist()) if pictures else ()
    kind = _TunedLocatingEncoder if isinstance(encoder, TunedEncoder) else LocatingEncoder
    return kind(**vars(encoder), foreground=foreground)


def locate_photos(encoder: LocatingEncoder, photos: Sequence[LabelledPhoto]) -> Iterator[list[Located] | PhotoError]:
    """For each photo, each of its specimens."""

    encoder_id = encoder_key(encoder)

    def locate_all(labelled: LabelledPhoto) -> list[Located] | PhotoError:
        def locate() -> Floats:
            with turn_for(photo):
                return np.array([np.concatenate(encoder.locate(photo, box)) for box in xyxy])

        try:
            photo = open_photo(labelled.path)
            xyxy = [_box_of(specimen, photo) for specimen in labelled.specimens]
            rows = cache.numbers(
                (photo_key(labelled.path), [box.tolist() for box in xyxy], encoder_id, "located"), locate
            )
        except PhotoError as error:
            return error
        return [Located(row[:-4], row[-4:]) for row in np.split(rows, len(xyxy))] if xyxy else []

    with Cache() as cache:
        yield from map_in_order(locate_all, photos, "Locating objects")


def _box_of(specimen: Specimen, photo: Photo) -> Floats:
    return np.array(specimen.xyxy) if specimen.xyxy else boxes.whole(photo.size)[0]
