"""Altered views of boxed photos. The encoder is frozen, so each is encoded once and serves every epoch."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from pestscout import boxes
from pestscout.arrays import Floats, Pixels
from pestscout.detectors import sheets
from pestscout.detectors.cutouts import cut_out, scatter
from pestscout.detectors.grounds import draw_card
from pestscout.detectors.head import SIDE
from pestscout.errors import PhotoError
from pestscout.formats.photos import Photo, open_photo
from pestscout.guide import LabelledPhoto

# A specimen with less than this share inside a view loses its box.
_VISIBLE = 0.4
_BACKGROUND_SHARE = 0.08
_MOST_CUT_PHOTOS, _CUTOUTS_A_PHOTO = 60, 3
# A specimen under this share of the photo's side is also shown enlarged, as a closer look will show it.
_SMALL = 0.2
NO_BOXES: Floats = np.empty((0, 4))


class View(NamedTuple):
    pixels: Pixels
    xyxy: Floats
    """In shares of the sides."""


@dataclass(frozen=True)
class Stock:
    """What views of one species are made from. A colony is of one species, so views do not mix them."""

    photos: Sequence[LabelledPhoto]
    pest_free: Sequence[LabelledPhoto] = ()

    @cached_property
    def cutouts(self) -> list[Image.Image]:
        cut = []
        for labelled in self.photos[:_MOST_CUT_PHOTOS]:
            with suppress(PhotoError):  # It is reported when the photo's specimens are embedded.
                photo = open_photo(labelled.path)
                cut += [cut_out(photo, box) for box in labelled.xyxy[:_CUTOUTS_A_PHOTO]]
        return [each for each in cut if each]

    def pick(self, rng: Generator, pest_free_share: float = 0) -> LabelledPhoto:
        photos = self.pest_free if rng.random() < pest_free_share and self.pest_free else self.photos
        return photos[int(rng.integers(len(photos)))]


def stocks_of(photos: Sequence[LabelledPhoto]) -> list[Stock]:
    by_species: dict[str, list[LabelledPhoto]] = {}
    for photo in photos:
        if not photo.is_pest_free:
            by_species.setdefault(photo.specimens[0].species if photo.specimens else "", []).append(photo)
    return [Stock(own, [photo for photo in photos if photo.is_pest_free]) for own in by_species.values()]


def plan_views(photos: Sequence[LabelledPhoto], fewest: int, most: int) -> Sequence[Callable[[], View]]:
    """Each photo as it is, then turned, in a crowd, and among others. A view is seeded by its photo's name."""
    pest_free = [photo for photo in photos if photo.is_pest_free]
    pictured = [(labelled, stock) for stock in stocks_of(photos) for labelled in stock.photos]
    pictured = [pictured[index] for index in np.random.default_rng(0).permutation(len(pictured))]

    def view(turn: int, labelled: LabelledPhoto, stock: Stock) -> View:
        rng = np.random.default_rng([turn, zlib.crc32(labelled.path.name.encode())])
        if turn % 4 == 2 and rng.random() < 0.6 and stock.cutouts:
            return crowd_view(labelled, stock, rng)
        if turn % 4 == 3:
            return sheet_view(stock, rng) if rng.random() < 0.3 else mosaic_view(stock, rng)
        return turned_view(labelled, rng) if turn else plain_view(labelled)

    turns = max(4, -(-fewest // len(pictured)))
    views = [partial(view, turn, *pair) for turn in range(turns) for pair in pictured]
    # Few photos show several specimens, and they are the hard ones.
    views += [partial(view, turn, *pair) for turn in (101, 105) for pair in pictured if len(pair[0].xyxy) > 2]
    empty = [partial(plain_view, labelled) for labelled in pest_free[: most // 4]]
    return [*empty, *views][:most]


def plain_view(labelled: LabelledPhoto) -> View:
    """As the finder will see photos."""
    photo = open_photo(labelled.path)
    return window_view(photo, labelled.xyxy, boxes.whole(photo.size)[0], SIDE)


def window_view(photo: Photo, xyxy: Floats, window: Floats, side: int) -> View:
    return View(photo.render(window[None], side)[0], boxes_within(window, xyxy))


def boxes_within(window: Floats, xyxy: Floats) -> Floats:
    """Those that the window shows enough of, in shares of its sides."""
    visible = boxes.intersection(window[None], xyxy)[0] >= _VISIBLE * boxes.area(xyxy)
    return boxes.relative(xyxy[visible], window).clip(0, 1)


def turned(view: View, rng: Generator) -> View:
    pixels, xyxy = view
    if rng.random() < 0.5:
        pixels, xyxy = pixels.transpose(1, 0, 2), xyxy[:, [1, 0, 3, 2]]
    if rng.random() < 0.75:
        pixels, xyxy = pixels[:, ::-1], xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
    if rng.random() < 0.25:
        pixels, xyxy = pixels[::-1], xyxy[:, [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, 1, 0, 1)
    return View(np.ascontiguousarray(pixels), xyxy)


def turned_view(labelled: LabelledPhoto, rng: Generator, side: int = SIDE) -> View:
    """A random part of the photo, mirrored and turned. Now and then it is a part with no specimen."""
    photo, xyxy = open_photo(labelled.path), labelled.xyxy
    window = _random_windows(photo.size, rng, 0.65, 1.0)[0]
    small = xyxy[boxes.lengths(xyxy / (photo.size * 2)) < _SMALL]
    if rng.random() < _BACKGROUND_SHARE:
        parts = _random_windows(photo.size, rng, 0.25, 0.5)
        window = np.vstack([parts[~boxes.intersection(parts, xyxy).any(axis=1)], window])[0]
    elif len(small) and rng.random() < 0.5:
        extent = rng.uniform(0.35, 0.65) * max(photo.size) * rng.uniform(0.85, 1.15, 2)
        window = boxes.around(boxes.centres(rng.choice(small)) + rng.uniform(-0.3, 0.3, 2) * extent, extent, photo.size)
    return turned(window_view(photo, xyxy, window, side), rng)


def crowd_view(labelled: LabelledPhoto, stock: Stock, rng: Generator) -> View:
    """Cut-out specimens pasted onto the photo, onto a pest-free one or onto a trap card."""
    choice = rng.random()
    if choice < 0.1:
        ground, taken = draw_card(SIDE, rng), NO_BOXES
    else:
        view = turned_view(stock.pick(rng, 1) if choice < 0.55 else labelled, rng)
        ground, taken = Image.fromarray(view.pixels), view.xyxy * SIDE
    length = SIDE * np.exp(rng.uniform(np.log(0.06), np.log(0.28)))
    count = rng.integers(2, min(0.5 * (SIDE / length) ** 2, 40))
    xyxy = scatter(ground, taken, stock.cutouts, length * rng.uniform(0.6, 1.3, count), rng)
    return View(np.asarray(ground), xyxy / SIDE)


def mosaic_view(stock: Stock, rng: Generator) -> View:
    """Four or nine photos in one. Most photos are close-ups of one insect, and this teaches small and many."""
    across = 2 if rng.random() < 0.6 else 3
    return side_by_side([turned_view(stock.pick(rng, 0.2), rng, SIDE // across) for _ in range(across**2)], across)


def sheet_view(stock: Stock, rng: Generator) -> View:
    """As the sheet on which a scout's sightings are checked: blurred specimens, and spots that are none."""
    side, pest_free_share = SIDE // sheets.ACROSS, rng.uniform(0.2, 1)

    def cell() -> View:
        labelled = stock.pick(rng, pest_free_share)
        if rng.random() < 0.25:
            card = draw_card(side, rng)
            lengths = rng.uniform(0.35, 0.6, int(bool(len(labelled.xyxy) and stock.cutouts))) * side
            xyxy = scatter(card, NO_BOXES, stock.cutouts, lengths, rng)
            view = View(np.asarray(card), xyxy / side)
        else:
            photo = open_photo(labelled.path)
            box = _random_spot(photo, rng) if labelled.is_pest_free else rng.choice(labelled.xyxy)
            extent = boxes.lengths(box[None]) * sheets.MARGIN * rng.uniform(0.8, 1.4)
            view = window_view(photo, labelled.xyxy, boxes.around(boxes.centres(box), extent, photo.size), side)
        coarse = int(side * rng.uniform(0.45, 1))
        return turned(
            View(np.asarray(Image.fromarray(view.pixels).resize((coarse, coarse)).resize((side, side))), view.xyxy), rng
        )

    return side_by_side([cell() for _ in range(sheets.ACROSS**2)], sheets.ACROSS)


def _random_spot(photo: Photo, rng: Generator) -> Floats:
    """A box on one of the spots that stand out most, since those are what a scout takes for specimens."""
    whole, side, radius = boxes.whole(photo.size), 128, rng.uniform(1, 4)
    pixels = photo.render(whole, side)[0].astype(np.float32)
    near, far = (ndimage.gaussian_filter(pixels, (blur, blur, 0)) for blur in (radius, 2 * radius))
    contrast = np.abs(near - far).sum(axis=-1) * rng.uniform(0.5, 1, (side, side))
    row, column = np.unravel_index(contrast.argmax(), contrast.shape)
    return boxes.absolute((np.array([column, row] * 2) + 2 * radius * np.array([-1, -1, 1, 1])) / side, whole[0])


def side_by_side(tiles: Sequence[View], across: int) -> View:
    placed = [boxes.absolute(tile.xyxy, sheets.slot(index, across)) for index, tile in enumerate(tiles)]
    return View(sheets.lay_out(np.stack([tile.pixels for tile in tiles]), across), np.vstack(placed))


def _random_windows(size: tuple[int, int], rng: Generator, smallest: float, largest: float) -> Floats:
    sides = rng.uniform(smallest, largest, (30, 2))
    corners = rng.random(sides.shape) * (1 - sides)
    return np.hstack([corners, corners + sides]) * (size * 2)
