"""Training the finder's head on boxed photos, from random weights or further from another finder."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, NamedTuple

import numpy as np
import torch

from pestscout.arrays import Floats
from pestscout.detectors.finder import GRID, SIDE, Finder, merge_cells
from pestscout.detectors.head import DenseHead, Tokens, assign_cells, dense_loss
from pestscout.detectors.matching import average_precision, best_threshold
from pestscout.detectors.views import View, mosaic_view, plain_view, turned_view
from pestscout.encoders.encoder import Encoder
from pestscout.errors import PhotoError
from pestscout.guide import LabelledPhoto
from pestscout.progress import track
from pestscout.runtime.cache import cache_folder
from pestscout.runtime.network import Network, Recipe, has_cuda, load_network
from pestscout.runtime.workers import map_in_order

logger = logging.getLogger(__name__)

# A view's tokens take 0.9 MB of scratch disk with the default encoder.
_FEWEST_VIEWS, _MOST_VIEWS, _MOST_VALIDATION_PHOTOS = 48, 4000, 300
_EPOCHS, _FEWEST_STEPS, _BATCH, _CHECKS = 12, 150, 16, 4
_RATE_FROM_SCRATCH, _RATE_FURTHER = 3e-3, 1e-3
# The same views come round in every epoch, and the head would otherwise learn them by heart.
_CHANNELS_DROPPED = 0.25
# Species that the finder never saw score lower than validation's, and a handful of photos holds too few false boxes.
_THRESHOLD_RANGE = (0.3, 0.55)
_POOR_AP = 10


class _Encoded(NamedTuple):
    tokens: Floats
    xyxy: list[Floats]


def train_finder(photos: Sequence[LabelledPhoto], encoder: Encoder, start: Finder | None) -> Finder | None:
    """The checkpoint with the best validation AP. That is `start` itself if training does not improve on it."""
    training = [photo for photo in photos if photo.split == "train"]
    validation = [photo for photo in photos if photo.split == "val"]
    if not training or not any(len(photo.xyxy) for photo in validation):
        training = [photo for number, photo in enumerate(photos) if number % 6] or list(photos)
        validation = list(photos[::6])
    validation = validation[:: -(-len(validation) // _MOST_VALIDATION_PHOTOS)]
    network = load_network(Recipe(f"tokens-1 {encoder.key}", SIDE, partial(Tokens, encoder)))
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryFile(dir=cache_folder()) as first,  # The system's own folder may be held in memory.
        tempfile.TemporaryFile(dir=cache_folder()) as second,
        torch.random.fork_rng(devices=[]),
    ):
        lessons = _encode(_views(training), network, first, "Encoding views for the finder")
        checks = _encode([partial(plain_view, photo) for photo in validation], network, second, "Encoding its checks")
        if not lessons or not checks:
            return start
        torch.manual_seed(0)
        head = DenseHead.load(start.head) if start else DenseHead(lessons.tokens.shape[-1])
        head.to("cuda" if has_cuda() else "cpu")
        best, best_precision = start, _validate(head, checks)[0] if start else -1.0
        # A processor that passed the check in bf16 is also fast in it.
        for _ in _fit(
            head, lessons, _RATE_FURTHER if start else _RATE_FROM_SCRATCH, network.precision.endswith("bf16")
        ):
            precision, threshold = _validate(head, checks)
            if precision > best_precision:
                best, best_precision = Finder(encoder, head.weights(), threshold), precision
    logger.info("The finder's AP on %d validation photos is %.1f", len(checks.xyxy), best_precision)
    if best_precision < _POOR_AP:
        logger.warning(
            "The finder misses most of these boxes; it cannot see specimens under 1/%d of a photo's side", GRID
        )
    return best


def _views(photos: Sequence[LabelledPhoto]) -> list[Callable[[], View]]:
    """Each photo as it is, then two turned views to each mosaic."""

    def view(number: int) -> View:
        rng = np.random.default_rng(number)
        if number < len(photos):
            return plain_view(photos[order[number]])
        return (
            turned_view(photos[order[number % len(photos)]], rng) if rng.random() < 2 / 3 else mosaic_view(photos, rng)
        )

    order = np.random.default_rng(0).permutation(len(photos))
    return [partial(view, number) for number in range(min(max(4 * len(photos), _FEWEST_VIEWS), _MOST_VIEWS))]


def _encode(views: Sequence[Callable[[], View]], network: Network, file: IO[bytes], label: str) -> _Encoded | None:
    def encode(make_view: Callable[[], View]) -> tuple[Floats, Floats] | None:
        with suppress(PhotoError):  # It is reported when the photo's specimens are embedded.
            view = make_view()
            return torch.from_numpy(network(view.pixels[None])[0]).half().numpy(), view.xyxy
        return None

    all_xyxy = []
    for tokens, xyxy in filter(None, map_in_order(encode, views, label)):
        file.write(tokens.tobytes())
        all_xyxy.append(xyxy)
    file.flush()
    return (
        _Encoded(np.memmap(file, np.float16, "r", shape=(len(all_xyxy), *tokens.shape)), all_xyxy) if all_xyxy else None
    )


def _fit(head: DenseHead, lessons: _Encoded, rate: float, in_bf16: bool) -> Iterator[None]:
    """Pauses a few times in the second half, and at the end, for the head to be validated."""
    count, rng = len(lessons.xyxy), np.random.default_rng(0)
    steps = max(_EPOCHS * count // _BATCH, _FEWEST_STEPS)
    order = np.concatenate([rng.permutation(count) for _ in range(steps * _BATCH // count + 1)])
    targets = np.stack([assign_cells(xyxy) for xyxy in lessons.xyxy])
    optimiser = torch.optim.AdamW(head.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.15)
    pauses = {steps - 1 - number * steps // (2 * _CHECKS) for number in range(_CHECKS)}
    for step in track(range(steps), steps, "Training the finder"):
        batch = order[step * _BATCH :][:_BATCH]
        kept = rng.random((_BATCH, 1, 1, lessons.tokens.shape[-1])) >= _CHANNELS_DROPPED
        with torch.autocast("cpu", torch.bfloat16, enabled=in_bf16):
            cells = head(_tensor(lessons.tokens[batch], head) * _tensor(kept / (1 - _CHANNELS_DROPPED), head))
        optimiser.zero_grad()
        dense_loss(cells, _tensor(targets[batch], head)).backward()
        optimiser.step()
        schedule.step()
        if step in pauses:
            yield


def _validate(head: DenseHead, checks: _Encoded) -> tuple[float, float]:
    """AP, and the threshold."""
    with torch.no_grad():
        found = [merge_cells(head(_tensor(tokens[None], head))[0].cpu().numpy()) for tokens in checks.tokens]
    threshold = np.clip(best_threshold(found, checks.xyxy), *_THRESHOLD_RANGE)
    return average_precision(found, checks.xyxy)[0], round(float(threshold), 3)


def _tensor(values: Floats, head: DenseHead) -> torch.Tensor:
    return torch.tensor(values, device=head.narrow.weight.device).float()
