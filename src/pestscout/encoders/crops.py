"""The pixels of a specimen that the encoder sees, the same in training and in use."""

from dataclasses import replace

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats, Pixels
from pestscout.encoders.encoder import Encoder
from pestscout.formats.photos import Photo
from pestscout.runtime.network import SQUARES_AT_ONCE, load_network

# Boxes are often tight enough to cut off legs and antennae.
_MARGIN = 1.15


def crop_specimens(photo: Photo, xyxy: Floats, side: int) -> Pixels:
    """A square around each box, so that a slender insect stays slender. It is cut where it leaves the photo."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    reach = np.maximum((xyxy[:, 2:] - xyxy[:, :2]).max(axis=1, keepdims=True) * _MARGIN / 2, 1)
    return photo.render(np.hstack([centres - reach, centres + reach]), side)


def encoder_for(encoder: Encoder, box: Floats) -> Encoder:
    """At its small side, if it has one and that loses no pixel of this specimen."""
    if encoder.small_side and boxes.lengths(box) <= encoder.small_side:
        return replace(encoder, side=encoder.small_side)
    return encoder


def embed_specimens(encoder: Encoder, photo: Photo, xyxy: Floats) -> list[Floats]:
    """A few at a time, because the crops of a trap card's thousands would take gigabytes."""
    rows_of: dict[Encoder, list[int]] = {}
    for row, box in enumerate(xyxy):
        rows_of.setdefault(encoder_for(encoder, box), []).append(row)
    embeddings: dict[int, Floats] = {}
    for sized, rows in rows_of.items():
        network = load_network(sized.recipe())
        for start in range(0, len(rows), SQUARES_AT_ONCE):
            some = rows[start : start + SQUARES_AT_ONCE]
            embeddings.update(zip(some, network(crop_specimens(photo, xyxy[some], sized.side)), strict=True))
    return [embeddings[row] for row in range(len(xyxy))]
