"""The embeddings of the specimens in a photo, the same in training and in use."""

from dataclasses import replace

from pestscout import boxes
from pestscout.arrays import Floats
from pestscout.encoders.crops import crop_specimens
from pestscout.encoders.encoder import Encoder
from pestscout.encoders.locating import LocatingEncoder
from pestscout.formats.photos import Photo
from pestscout.runtime.network import SQUARES_AT_ONCE, load_network


def _sized_for(encoder: Encoder, box: Floats) -> Encoder:
    """At its small side, if it has one and that loses no pixel of this specimen."""
    if encoder.small_side and boxes.lengths(box) <= encoder.small_side:
        return replace(encoder, side=encoder.small_side)
    return encoder


def embed_specimens(encoder: Encoder, photo: Photo, xyxy: Floats) -> list[Floats]:
    """A few at a time, because the crops of a trap card's thousands would take gigabytes."""
    if isinstance(encoder, LocatingEncoder):
        return [encoder.locate(photo, box).embedding for box in xyxy]
    rows_of: dict[Encoder, list[int]] = {}
    for row, box in enumerate(xyxy):
        rows_of.setdefault(_sized_for(encoder, box), []).append(row)
    embeddings: dict[int, Floats] = {}
    for sized, rows in rows_of.items():
        network = load_network(sized.recipe())
        for start in range(0, len(rows), SQUARES_AT_ONCE):
            some = rows[start : start + SQUARES_AT_ONCE]
            embeddings.update(zip(some, network(crop_specimens(photo, xyxy[some], sized.side)), strict=True))
    return [embeddings[row] for row in range(len(xyxy))]
