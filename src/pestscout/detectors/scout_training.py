"""Training scouts: on a guide's own large photos, or on made-up ones for insects in general."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from pestscout import boxes
from pestscout.arrays import Floats, Pixels, evenly
from pestscout.detectors.cells import cell_centres, merged, read_cells
from pestscout.detectors.fitting import answer, fit, on_device, seeded
from pestscout.detectors.layers import ScoutNetwork
from pestscout.detectors.loss import assign_cells, dense_loss
from pestscout.detectors.scout import LONGEST, SAME_IOU, SCALE_STEP, STRIDE, TILE, Scout, tile_pixels, tiles_of
from pestscout.detectors.views import View, boxes_within, turned
from pestscout.errors import PhotoError
from pestscout.formats.photos import open_photo
from pestscout.guide import LabelledPhoto
from pestscout.runtime.workers import map_in_order

# A tile takes 0.6 MB of memory.
_MOST_TILES, _MOST_THRESHOLD_PHOTOS = 1000, 24
_PATCH, _BATCH, _RATE = 96, 16, 6e-3
_STEPS_A_BOX, _FEWEST_STEPS, _MOST_STEPS = 3, 200, 3000
# The finest sweep shows the usual specimen at least this many pixels long.
_USUAL_LENGTH = 20
# The network reaches this far across, though it sees such a specimen less well than a coarser sweep would.
_LONGEST_TAUGHT = 2 * LONGEST
_FEWEST_BOXES_A_SWEEP = 20
_EVENNESS = 0.6
_SEARCHES_FOR_MISTAKES, _MISTAKEN_SCORE = 3, 0.15


class Lessons(NamedTuple):
    log_shrinks: tuple[float, float]
    """The range of how much smaller a patch shows its specimens."""
    least_quality: float


# A guide's few photos are also shown as from further off. Its boxes on the smallest specimens fit worst, and if
# scores followed the fit, those would be left out of the counts.
_OWN_LESSONS = Lessons((-0.1, 0.8), 0.8)


def train_own_scout(photos: Sequence[LabelledPhoto], start: Scout | None) -> Scout | None:
    """For the sizes of specimen that these photos hold. None if no box can be read."""
    lengths = np.concatenate([boxes.lengths(photo.xyxy) for photo in photos])
    reductions = _reductions(lengths)
    quota = -(-_MOST_TILES // (len(photos) * len(reductions)))
    spread = evenly(photos, _MOST_TILES)
    cut = map_in_order(lambda photo: _tile_views(photo, reductions, quota), spread, "Cutting tiles")
    tiles = [tile for each in cut for tile in each]
    if not any(len(tile.xyxy) for tile in tiles):
        return None
    steps = int(np.clip(_STEPS_A_BOX * len(lengths), _FEWEST_STEPS, _MOST_STEPS))
    is_one_species = len({specimen.species for photo in photos for specimen in photo.specimens}) == 1
    scout = Scout(fit_scout(tiles, steps, _OWN_LESSONS, start), 0.5, reductions, _EVENNESS * is_one_species)
    return replace(scout, threshold=_counting_threshold(scout, evenly(photos, _MOST_THRESHOLD_PHOTOS)))


def _reductions(lengths: Floats) -> tuple[int, ...]:
    reductions = [2 ** int(np.log2(max(float(np.median(lengths)) / _USUAL_LENGTH, 1)))]
    while np.count_nonzero(lengths > _LONGEST_TAUGHT * reductions[-1]) >= _FEWEST_BOXES_A_SWEEP:
        reductions.append(reductions[-1] * SCALE_STEP)
    return tuple(reductions)


def _tile_views(labelled: LabelledPhoto, reductions: Sequence[int], quota: int) -> list[View]:
    views, rng = [], np.random.default_rng(0)
    with suppress(PhotoError):  # It is reported when the photo's specimens are embedded.
        photo, lengths = open_photo(labelled.path), boxes.lengths(labelled.xyxy)
        for reduction in reductions:
            xyxy = labelled.xyxy[(lengths >= STRIDE * reduction) & (lengths <= _LONGEST_TAUGHT * reduction)]
            tiles = [(tile, boxes_within(tile.window, xyxy)) for tile in tiles_of(photo, reduction)]
            # Tiles with specimens tend to come first.
            tiles.sort(key=lambda pair: rng.random() * (0.2 if len(pair[1]) else 1))
            views += [View(tile_pixels(photo, tile, reduction), inside) for tile, inside in tiles[:quota]]
    return views


def _counting_threshold(scout: Scout, photos: Sequence[LabelledPhoto]) -> float:
    """The score at which the photos' counts are least wrong."""
    levels = np.arange(0.3, 0.8, 0.01)

    def errors(labelled: LabelledPhoto) -> Floats:
        with suppress(PhotoError):
            scores = scout.sweep(open_photo(labelled.path), scout.reductions[0]).scores
            count = np.count_nonzero(boxes.lengths(labelled.xyxy) <= _LONGEST_TAUGHT * scout.reductions[0])
            return np.asarray(np.abs((scores >= levels[:, None]).sum(axis=1) - count), dtype=float)
        return np.zeros(len(levels))

    total = np.sum(list(map_in_order(errors, photos, "Choosing the scout's threshold")), axis=0)
    # The middle of the good range holds up better on new photos than the very best point.
    return round(float(np.median(levels[total <= 1.1 * total.min() + 1])), 3)


def fit_scout(tiles: Sequence[View], steps: int, lessons: Lessons, start: Scout | None = None) -> dict[str, Floats]:
    """Patches come from specimens, from anywhere, and from where the network has lately been wrong."""
    rng, centres = np.random.default_rng(0), cell_centres(_PATCH // STRIDE) * _PATCH
    specimens = [(tile, point) for tile in tiles for point in boxes.centres(tile.xyxy)]
    mistakes: list[tuple[View, Floats]] = []

    def draw_batch() -> tuple[Tensor, Floats]:
        places = [(tiles[index], rng.random(2)) for index in rng.integers(len(tiles), size=_BATCH)]
        chosen = [
            pool[index]
            for pool, count in ((specimens, _BATCH // 2), (mistakes, _BATCH // 4))
            if pool
            for index in rng.integers(len(pool), size=count)
        ]
        patches = [_patch(tile, point, lessons.log_shrinks, rng) for tile, point in [*chosen, *places][:_BATCH]]
        targets = np.stack([assign_cells(patch.xyxy * _PATCH, centres) for patch in patches])
        return _relit(np.stack([patch.pixels for patch in patches]), rng), targets

    loss = partial(dense_loss, centres=centres, least_quality=lessons.least_quality)
    searches = {steps * number // (_SEARCHES_FOR_MISTAKES + 1) for number in range(1, _SEARCHES_FOR_MISTAKES + 1)}
    with seeded():
        network = ScoutNetwork.load(start.weights) if start else ScoutNetwork()
        for step in fit(network, draw_batch, loss, steps=steps, rate=_RATE, label="Training the scout"):
            if step in searches:
                mistakes = [(tile, point) for tile in tiles for point in _false_points(network, tile)]
    return network.weights()


def _patch(tile: View, point: Floats, log_shrinks: tuple[float, float], rng: Generator) -> View:
    extent = _PATCH * np.exp(rng.uniform(*log_shrinks) + rng.uniform(-0.08, 0.08, 2))
    window = boxes.around(point * TILE + rng.uniform(-0.35, 0.35, 2) * extent, extent, (TILE, TILE))
    window = window.round()
    left, top, right, bottom = window.astype(int).tolist()
    pixels = Image.fromarray(tile.pixels[top:bottom, left:right]).resize((_PATCH, _PATCH), Image.Resampling.BICUBIC)
    return turned(View(np.asarray(pixels), boxes_within(window / TILE, tile.xyxy)), rng)


def _relit(patches: Pixels, rng: Generator) -> Tensor:
    """Other light and another camera."""
    gains = np.exp(rng.normal(0, 0.15, (_BATCH, 1, 1, 1)) + rng.normal(0, 0.04, (_BATCH, 1, 1, 3)))
    lifts = rng.normal(0, 12, (_BATCH, 1, 1, 1))
    return (on_device(patches) * on_device(gains).float() + on_device(lifts).float()).clamp(0, 255)


def _false_points(network: ScoutNetwork, tile: View) -> Floats:
    cells = answer(network, on_device(tile.pixels))
    xyxy = merged(read_cells(cells, cell_centres(TILE // STRIDE) * TILE, _MISTAKEN_SCORE), SAME_IOU).xyxy / TILE
    return boxes.centres(xyxy[boxes.iou(xyxy, tile.xyxy).max(axis=1, initial=0) < 0.1])
