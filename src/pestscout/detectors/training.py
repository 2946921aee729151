"""Training the finder: close-ups teach its head, and large photos of small specimens teach a scout."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pestscout import boxes
from pestscout.detectors.finder import LARGE_PHOTO, LARGE_SPECIMEN, SMALL_SPECIMEN, Finder
from pestscout.detectors.head_training import train_head
from pestscout.detectors.scout_training import train_own_scout
from pestscout.encoders.encoder import Encoder
from pestscout.errors import PhotoError
from pestscout.formats.photos import open_photo
from pestscout.guide import LabelledPhoto

# Fewer cannot teach a scout anything, and are left to the head.
_FEWEST_SMALL_SPECIMENS = 20
_THRESHOLD_WITHOUT_HEAD = 0.5


def train_finder(
    photos: Sequence[LabelledPhoto], encoder: Encoder, start: Finder | None, look_alikes: Sequence[LabelledPhoto] = ()
) -> Finder | None:
    """A part of `start` that these photos have nothing to teach stays as it is."""
    close_ups, swarms = sort_photos(photos)
    finder = start or Finder(None, _THRESHOLD_WITHOUT_HEAD)
    if any(len(photo.xyxy) for photo in close_ups) and (
        trained := train_head(*_split(close_ups), encoder, finder.head, look_alikes)
    ):
        finder = replace(finder, head=trained[0], threshold=trained[1])
    if swarms:
        finder = replace(finder, own_scout=train_own_scout(swarms, finder.own_scout or finder.general_scout))
    return finder if finder.head or finder.own_scout else None


def sort_photos(photos: Sequence[LabelledPhoto]) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
    """Those for the head and those for a scout. A swarm beside a large moth, or a pest-free photo, is for both."""
    close_ups, swarms = [], []
    for photo in photos:
        try:
            side = max(open_photo(photo.path).size)
        except PhotoError:  # It is reported when the photo's specimens are embedded.
            continue
        shares = boxes.lengths(photo.xyxy) / side
        is_swarm = side > LARGE_PHOTO and (not len(shares) or np.median(shares) < SMALL_SPECIMEN)
        if is_swarm:
            swarms.append(photo)
        if not is_swarm or not len(shares) or shares.max() >= LARGE_SPECIMEN:
            close_ups.append(photo)
    if sum(len(photo.xyxy) for photo in swarms) < _FEWEST_SMALL_SPECIMENS:
        return list(photos), []
    return close_ups, swarms


def _split(photos: Sequence[LabelledPhoto]) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
    """For training and validation: as given if both hold specimens, and otherwise with every sixth held out."""
    training, validation = ([photo for photo in photos if photo.split == split] for split in ("train", "val"))
    if all(any(len(photo.xyxy) for photo in part) for part in (training, validation)):
        return training, validation
    ordered = sorted(photos, key=lambda photo: photo.is_pest_free)
    training = [photo for number, photo in enumerate(ordered) if number % 6]
    return training if any(len(photo.xyxy) for photo in training) else ordered, ordered[::6]
