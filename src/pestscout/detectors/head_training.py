"""Training the head on boxed photos, from random weights or further from another head."""

import logging
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple

import numpy as np
import torch

from pestscout.arrays import Floats, evenly, half_rounded
from pestscout.detectors.cells import cell_centres
from pestscout.detectors.detector import Found
from pestscout.detectors.fitting import answer, fit, on_device, seeded
from pestscout.detectors.head import GRID, SIDE, Head, merge_cells
from pestscout.detectors.layers import DenseHead, Tokens
from pestscout.detectors.loss import assign_cells, dense_loss
from pestscout.detectors.matching import average_precision, best_threshold
from pestscout.detectors.views import View, plain_view, plan_views
from pestscout.encoders.encoder import Encoder
from pestscout.errors import PhotoError
from pestscout.guide import LabelledPhoto
from pestscout.runtime.cache import cache_folder
from pestscout.runtime.network import Network, Recipe, load_network
from pestscout.runtime.workers import map_in_order

logger = logging.getLogger(__name__)

DEPTHS, SPLIT = (1 / 3, 0.75, 1.0), 2
# A view's tokens take 1.3 MB of scratch disk with the default encoder.
_FEWEST_VIEWS, _MOST_VIEWS, _MOST_VALIDATION_PHOTOS = 48, 5000, 300
_EPOCHS, _FEWEST_STEPS, _BATCH = 6, 120, 8
_RATE_FROM_SCRATCH, _RATE_FURTHER = 4e-3, 1.5e-3
_LAST_ROUND_STEPS, _LOOK_ALIKES_A_BATCH, _RATE_LAST_ROUND = 400, 2, 6e-4
# The same views come round in every epoch, and the head would otherwise learn them by heart.
_CHANNELS_DROPPED = 0.2
# A head that is trained further goes back this far to where it started (Wortsman et al. 2022). A guide's few
# species would otherwise push out all others, and what pest-free photos look like.
_KEPT_OF_START = 0.5
# Species that the finder never saw score lower than validation's, and a handful of photos holds too few false boxes.
_THRESHOLD_RANGE = (0.3, 0.5)
_POOR_AP = 10


class _Encoded(NamedTuple):
    tokens: Floats
    xyxy: list[Floats]

    def view(self, index: int) -> tuple[Floats, Floats]:
        return self.tokens[index], self.xyxy[index]


def train_head(
    training: Sequence[LabelledPhoto],
    validation: Sequence[LabelledPhoto],
    encoder: Encoder,
    start: Head | None,
    look_alikes: Sequence[LabelledPhoto] = (),
) -> tuple[Head, float] | None:
    """A head and its threshold; None if it is no better than `start`, whose encoder it keeps.

    `look_alikes` are pest-free photos for a last round, which dwells on those that the head takes for pests.
    """
    encoder, depths = (start.encoder, start.depths) if start else (replace(encoder, partner=None), DEPTHS)
    validation = evenly(validation, _MOST_VALIDATION_PHOTOS)
    network = load_network(
        Recipe(f"tokens-2 {encoder.key} {depths}", SIDE, partial(Tokens, encoder, depths), encoder.quick)
    )
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryFile(dir=cache_folder()) as first,  # The system's own folder may be held in memory.
        tempfile.TemporaryFile(dir=cache_folder()) as second,
        tempfile.TemporaryFile(dir=cache_folder()) as third,
        seeded(),
    ):
        views = plan_views(training, _FEWEST_VIEWS, _MOST_VIEWS)
        lessons = _encode(views, network, first, "Encoding views for the finder")
        checks = _encode([partial(plain_view, photo) for photo in validation], network, second, "Encoding its checks")
        if not lessons or not checks:
            return None
        weights = _fit_head(lessons, start)
        if traps := _encode(
            [partial(plain_view, photo) for photo in look_alikes], network, third, "Encoding look-alikes"
        ):
            weights = _unlearn(weights, lessons, traps)
        precision, threshold = _validate(weights, checks)
        if start and precision <= _validate(start.weights, checks)[0]:
            logger.info("Training did not improve on the borrowed finder, which is kept")
            return None
    logger.info("The finder's AP on %d validation photos is %.1f", len(checks.xyxy), precision)
    if precision < _POOR_AP:
        logger.warning("The finder misses most of these boxes: check them, or give it more photos")
    return Head(encoder, weights, depths), threshold


def _encode(views: Sequence[Callable[[], View]], network: Network, file: IO[bytes], label: str) -> _Encoded | None:
    def encode(make_view: Callable[[], View]) -> tuple[Floats, Floats] | None:
        with suppress(PhotoError):  # It is reported when the photo's specimens are embedded.
            view = make_view()
            return torch.from_numpy(network(view.pixels[None])[0]).half().numpy(), view.xyxy
        return None

    if not views:
        return None
    all_xyxy = []
    for tokens, xyxy in filter(None, map_in_order(encode, views, label)):
        file.write(tokens.tobytes())
        all_xyxy.append(xyxy)
    file.flush()
    return (
        _Encoded(np.memmap(file, np.float16, "r", shape=(len(all_xyxy), *tokens.shape)), all_xyxy) if all_xyxy else None
    )


def _fit_head(lessons: _Encoded, start: Head | None) -> dict[str, Floats]:
    count, rng = len(lessons.xyxy), np.random.default_rng(0)
    steps = max(_EPOCHS * count // _BATCH, _FEWEST_STEPS)
    order = np.concatenate([rng.permutation(count) for _ in range(steps * _BATCH // count + 1)])
    batches = [[lessons.view(index) for index in batch] for batch in order[: steps * _BATCH].reshape(steps, _BATCH)]
    if not start:
        return _teach(DenseHead(lessons.tokens.shape[-1], SPLIT), batches, _RATE_FROM_SCRATCH, rng)
    weights = _teach(DenseHead.load(start.weights), batches, _RATE_FURTHER, rng)
    return {name: half_rounded(own + _KEPT_OF_START * (start.weights[name] - own)) for name, own in weights.items()}


def _unlearn(weights: Mapping[str, Floats], lessons: _Encoded, traps: _Encoded) -> dict[str, Floats]:
    rng = np.random.default_rng(0)
    odds = np.array([0.1 + found.scores.max(initial=0) for found in _proposals(weights, traps)]) ** 2
    batches = [
        [lessons.view(index) for index in rng.integers(len(lessons.xyxy), size=_BATCH - _LOOK_ALIKES_A_BATCH)]
        + [traps.view(index) for index in rng.choice(len(odds), _LOOK_ALIKES_A_BATCH, p=odds / odds.sum())]
        for _ in range(_LAST_ROUND_STEPS)
    ]
    return _teach(DenseHead.load(weights), batches, _RATE_LAST_ROUND, rng)


def _teach(
    network: DenseHead, batches: Sequence[Sequence[tuple[Floats, Floats]]], rate: float, rng: np.random.Generator
) -> dict[str, Floats]:
    centres, waiting = cell_centres(GRID * network.split), iter(batches)

    def draw_batch() -> tuple[torch.Tensor, Floats]:
        tokens, all_xyxy = zip(*next(waiting), strict=True)
        kept = rng.random((len(tokens), 1, 1, tokens[0].shape[-1])) >= _CHANNELS_DROPPED
        inputs = on_device(np.stack(tokens)).float().mul_(on_device(kept / (1 - _CHANNELS_DROPPED)).float())
        return inputs, np.stack([assign_cells(xyxy, centres) for xyxy in all_xyxy])

    loss = partial(dense_loss, centres=centres)
    for _ in fit(network, draw_batch, loss, steps=len(batches), rate=rate, label="Training the finder"):
        pass
    return network.weights()


def _proposals(weights: Mapping[str, Floats], views: _Encoded) -> list[Found]:
    network = DenseHead.load(weights)
    return [merge_cells(answer(network, on_device(tokens).float())) for tokens in views.tokens]


def _validate(weights: Mapping[str, Floats], checks: _Encoded) -> tuple[float, float]:
    """AP, and the threshold."""
    found = _proposals(weights, checks)
    threshold = np.clip(best_threshold(found, checks.xyxy), *_THRESHOLD_RANGE)
    return average_precision(found, checks.xyxy)[0], round(float(threshold), 3)
