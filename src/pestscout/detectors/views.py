"""Altered views of boxed photos. The encoder is frozen, so each is encoded once and serves every epoch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats, Pixels
from pestscout.detectors.finder import SIDE
from pestscout.formats.photos import open_photo
from pestscout.guide import LabelledPhoto

# A specimen with less than this share inside a view loses its box.
_VISIBLE = 0.4
_BACKGROUND_SHARE = 0.12


class View(NamedTuple):
    pixels: Pixels
    xyxy: Floats
    """In shares of the sides."""


def plain_view(labelled: LabelledPhoto) -> View:
    """As the finder will see photos."""
    photo = open_photo(labelled.path)
    return View(photo.render(boxes.whole(photo.size), SIDE)[0], labelled.xyxy / (photo.size * 2))


def turned_view(labelled: LabelledPhoto, rng: np.random.Generator, side: int = SIDE) -> View:
    """A random part of the photo, mirrored and turned. Now and then it is a part with no specimen."""
    photo = open_photo(labelled.path)
    window = _random_windows(photo.size, rng, 0.65, 1.0)[:1]
    if rng.random() < _BACKGROUND_SHARE:
        small = _random_windows(photo.size, rng, 0.25, 0.5)
        window = np.vstack([small[~boxes.intersection(small, labelled.xyxy).any(axis=1)], window])[:1]
    visible = boxes.intersection(window, labelled.xyxy)[0] >= _VISIBLE * boxes.area(labelled.xyxy)
    corner, size = window[0, :2], window[0, 2:] - window[0, :2]
    xyxy = ((labelled.xyxy[visible] - np.tile(corner, 2)) / np.tile(size, 2)).clip(0, 1)
    pixels = photo.render(window, side)[0]
    if rng.random() < 0.5:
        pixels, xyxy = pixels.transpose(1, 0, 2), xyxy[:, [1, 0, 3, 2]]
    if rng.random() < 0.75:
        pixels, xyxy = pixels[:, ::-1], xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
    return View(np.ascontiguousarray(pixels), xyxy)


def mosaic_view(photos: Sequence[LabelledPhoto], rng: np.random.Generator) -> View:
    """Four or nine photos in one. Most photos are close-ups of one insect, and this teaches small and many."""
    across = 2 if rng.random() < 0.75 else 3
    tiles = [turned_view(photos[index], rng, SIDE // across) for index in rng.integers(len(photos), size=across**2)]
    rows = [np.hstack([tile.pixels for tile in tiles[row * across :][:across]]) for row in range(across)]
    placed = [(tile.xyxy + (index % across, index // across) * 2) / across for index, tile in enumerate(tiles)]
    return View(np.vstack(rows), np.vstack(placed))


def _random_windows(size: tuple[int, int], rng: np.random.Generator, smallest: float, largest: float) -> Floats:
    sides = rng.uniform(smallest, largest, (30, 2))
    corners = rng.random(sides.shape) * (1 - sides)
    return np.hstack([corners, corners + sides]) * (size * 2)
