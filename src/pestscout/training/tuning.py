"""Fine-tuning an encoder to tell the photographed species apart."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from pestscout import boxes
from pestscout.arrays import Pixels
from pestscout.encoders.crops import crop_specimens
from pestscout.encoders.encoder import Encoder
from pestscout.errors import PestscoutError, PhotoError
from pestscout.formats.photos import open_photo, turn_for
from pestscout.guide import LabelledPhoto, Specimen
from pestscout.progress import track
from pestscout.runtime.workers import map_in_order
from pestscout.settings import Count, Positive, Settings, Share, Whole

if TYPE_CHECKING:
    import torch

    from pestscout.encoders.backbone import Backbone

_SHARPNESS = 16.0
_STARTING_SPECIMENS = 4
_GLANCE_SIDE = 64


@dataclass(frozen=True, kw_only=True)
class TuningSettings(Settings):
    share: Share = 0.2
    """Of the encoder's weights, counted from its end."""
    epochs: Count = 3
    batch: Count = 32
    rate: Positive = 1e-4
    seed: Whole = 0


@dataclass(frozen=True)
class TunedEncoder(Encoder):
    """It lasts for one run: no model file holds its weights."""

    backbone: "Backbone | None" = field(default=None, compare=False)

    def build_backbone(self) -> "Backbone":
        return self.backbone or super().build_backbone()


def fine_tune(encoder: Encoder, photos: Sequence[LabelledPhoto], settings: TuningSettings) -> Encoder:
    """A cosine softmax on the encoder's summary. It starts at the species' means, so no random layer upsets it."""
    import torch
    from torch.nn import functional

    from pestscout.runtime.precision import mixed_precision, training_device

    readable = compress(photos, map_in_order(_is_readable, photos, "Reading photos for fine-tuning"))
    if not (specimens := [(photo, specimen) for photo in readable for specimen in photo.specimens]):
        raise PestscoutError("there is no readable training photo of a species to fine-tune on")
    labels = np.unique([specimen.species for _, specimen in specimens], return_inverse=True)[1]
    rng, device = np.random.default_rng(settings.seed), training_device()
    encoder = replace(encoder, quick=False)  # The ranges of int8 were measured on the weights as they were.
    backbone = encoder.build_backbone().to(device)

    def summaries(rows: np.ndarray) -> "torch.Tensor":
        views = np.stack([_view(*specimens[row], encoder.side, rng) for row in rows])
        with mixed_precision(device):
            return functional.normalize(backbone(torch.tensor(views, device=device))[0].float())

    with torch.no_grad():
        firsts = (np.flatnonzero(labels == label)[:_STARTING_SPECIMENS] for label in range(labels.max() + 1))
        directions = torch.nn.Parameter(torch.stack([summaries(rows).mean(dim=0) for rows in firsts]))
    backbone.requires_grad_(True)
    summaries(np.zeros(1, dtype=int)).sum().backward()
    tuned = _last_share([weights for weights in backbone.parameters() if weights.grad is not None], settings.share)
    backbone.requires_grad_(False).zero_grad()
    optimiser = torch.optim.AdamW([directions, *(weights.requires_grad_() for weights in tuned)], settings.rate)
    order = np.concatenate([rng.permutation(len(labels)) for _ in range(settings.epochs)])
    batches = np.array_split(order, -(-len(order) // settings.batch))
    for step, rows in enumerate(track(batches, len(batches), "Fine-tuning the encoder")):
        # A tenth of warming up, then falling to nothing.
        optimiser.param_groups[0]["lr"] = settings.rate * min(10 * (step + 1) / len(batches), 1 - step / len(batches))
        logits = _SHARPNESS * summaries(rows) @ functional.normalize(directions).T
        loss = functional.cross_entropy(logits, torch.tensor(labels[rows], device=device))
        if not loss.isfinite():
            raise PestscoutError(f"fine-tuning's loss became {loss.item()}; try a lower `tuning.rate`")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    backbone.requires_grad_(False).cpu().zero_grad()
    digest = hashlib.sha256(encoder.digest.encode() + b"".join(each.numpy().tobytes() for each in tuned)).hexdigest()
    return TunedEncoder(**vars(replace(encoder, digest=digest)), backbone=backbone)


def _last_share(weights: Sequence["torch.Tensor"], share: float) -> Sequence["torch.Tensor"]:
    ends = np.cumsum([each.numel() for each in weights])
    return weights[min(np.searchsorted(ends, (1 - share) * ends[-1], side="right"), len(weights) - 1) :]


def _is_readable(labelled: LabelledPhoto) -> bool:
    try:
        photo = open_photo(labelled.path)
        with turn_for(photo):
            photo.upright(_GLANCE_SIDE)
    except PhotoError:  # It is reported when its turn comes to be embedded.
        return False
    return True


def _view(labelled: LabelledPhoto, specimen: Specimen, side: int, rng: np.random.Generator) -> Pixels:
    """Its usual crop, moved a little and mirrored half the time."""
    with suppress(PhotoError):  # It was readable a moment ago, and is reported when it is embedded.
        photo = open_photo(labelled.path)
        xyxy = np.array([specimen.xyxy]) if specimen.xyxy else boxes.whole(photo.size)
        inwards = rng.uniform(0, 0.15, 4) * np.tile(xyxy[0, 2:] - xyxy[0, :2], 2) * (1, 1, -1, -1)
        return np.asarray(crop_specimens(photo, xyxy + inwards, side)[0, :, :: rng.choice([1, -1])])
    return np.zeros((side, side, 3), np.uint8)
