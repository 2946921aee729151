"""Training a scout for insects in general, on swarms that are made up from close-ups."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from PIL import Image, ImageFilter

from pestscout.detectors.cutouts import scatter
from pestscout.detectors.grounds import draw_card
from pestscout.detectors.scout import LONGEST, TILE, Scout
from pestscout.detectors.scout_training import Lessons, fit_scout
from pestscout.detectors.views import NO_BOXES, Stock, View, side_by_side, stocks_of, turned_view
from pestscout.formats.photos import open_photo
from pestscout.guide import LabelledPhoto
from pestscout.runtime.workers import map_in_order

_TILES, _STEPS = 800, 3000
# From specimens of a dozen pixels to those that the head sees in the largest photo.
_REDUCTIONS = (2, 8, 32)
_THRESHOLD = 0.35
_LESSONS = Lessons((-0.35, 0.35), 0.1)


def train_general_scout(photos: Sequence[LabelledPhoto]) -> Scout:
    """From boxed close-ups and pest-free photos."""
    stock = Stock([photo for photo in photos if len(photo.xyxy)], [photo for photo in photos if photo.is_pest_free])
    cutouts = [cutout for each in stocks_of(photos) for cutout in each.cutouts]
    tiles = map_in_order(lambda seed: swarm_view(stock, cutouts, seed), range(_TILES), "Making up swarms")
    return Scout(fit_scout(list(tiles), _STEPS, _LESSONS), _THRESHOLD, _REDUCTIONS)


def swarm_view(stock: Stock, cutouts: Sequence[Image.Image], seed: int) -> View:
    """Insects pasted onto a trap card or a pest-free photo, or many real photos made tiny."""
    rng = np.random.default_rng(seed)
    choice = rng.random()
    if choice < 0.1:
        across = int(rng.choice([7, 8]))
        return side_by_side([turned_view(stock.pick(rng, 0.2), rng, TILE // across) for _ in range(across**2)], across)
    ground = (
        draw_card(TILE, rng) if choice < 0.4 else Image.fromarray(turned_view(stock.pick(rng, 1), rng, TILE).pixels)
    )
    # Some are boxes cut from photos as they are, because outlines lose legs and clear wings.
    framed = [_framed(stock.pick(rng), rng) for _ in range(12)] if choice < 0.2 else []
    lengths = np.exp(rng.uniform(np.log(7), np.log(1.15 * LONGEST), rng.integers(40)))
    xyxy = scatter(ground, NO_BOXES, framed or cutouts, lengths, rng)
    stored = BytesIO()
    ground.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.9))).save(stored, "JPEG", quality=int(rng.integers(60, 96)))
    return View(np.asarray(Image.open(stored)), xyxy / TILE)


def _framed(labelled: LabelledPhoto, rng: np.random.Generator) -> Image.Image:
    return Image.fromarray(open_photo(labelled.path).reduced(rng.choice(labelled.xyxy), 2)).convert("RGBA")
