"""The finder: a small dense head on a frozen encoder. It has one class, so it finds species that it never saw."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats
from pestscout.detectors.detector import Detector, DetectorJob, Found
from pestscout.encoders.encoder import Encoder
from pestscout.formats.model_file import Arrays
from pestscout.formats.photos import Photo
from pestscout.runtime.network import Recipe, load_network
from pestscout.settings import Settings

if TYPE_CHECKING:
    import torch

SIDE = 336
"""The finder sees the whole photo stretched to this square."""
GRID = 24
"""Cells each way. Each proposes one box."""
FAINTEST_SCORE = 0.03
"""Boxes down to this score count towards average precision."""
_SAME_SPECIMEN_IOU = 0.5

_STEPS = (np.arange(GRID, dtype=np.float32) + 0.5) / GRID
CELL_CENTRES = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
"""(cells, 2): x and y as shares of the photo's sides."""


@dataclass(frozen=True)
class Finder:
    encoder: Encoder
    head: Mapping[str, Floats]
    threshold: float
    """The score from which a box counts as a specimen, fitted on validation photos."""

    species: ClassVar[tuple[str, ...]] = ()

    def prepare(self) -> None:
        load_network(self.recipe)

    def located(self, encoder: Encoder) -> "Finder":
        return replace(self, encoder=self.encoder.located(encoder))

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        return {"name": "dense", "encoder": asdict(self.encoder), "threshold": self.threshold}, dict(self.head)

    def find(self, photo: Photo) -> Found:
        return self.propose(photo).above(self.threshold)

    def propose(self, photo: Photo) -> Found:
        """Faint boxes too."""
        found = merge_cells(load_network(self.recipe)(photo.render(boxes.whole(photo.size), SIDE))[0])
        return Found(found.xyxy * (photo.size * 2), found.scores)

    @cached_property
    def recipe(self) -> Recipe:
        def build() -> "torch.nn.Module":
            from torch import nn

            from pestscout.detectors.head import DenseHead, Tokens

            return nn.Sequential(Tokens(self.encoder), DenseHead.load(self.head))

        head = hashlib.sha256(b"".join(self.head[name].tobytes() for name in sorted(self.head))).hexdigest()
        return Recipe(f"finder-1 {self.encoder.key} {head}", SIDE, build)


class DenseKind:
    presets: ClassVar[Mapping[str, Settings]] = {"default": Settings()}

    def train(self, job: DetectorJob, settings: Settings) -> Detector | None:
        """A finder that is trained further keeps its own encoder."""
        from pestscout.detectors.training import train_finder  # Imports torch.

        start = job.start if isinstance(job.start, Finder) else None
        return train_finder(job.photos, start.encoder if start else job.encoder, start)

    def unpack(self, description: Mapping[str, Any], arrays: Arrays) -> Finder:
        return Finder(Encoder.from_record(description["encoder"]), arrays, float(description["threshold"]))


def merge_cells(cells: Floats) -> Found:
    """One box a specimen, in shares of the photo's sides, from the head's (cells, 5) logits and reaches.

    As in non-maximum suppression, but the boxes that a winner suppresses are averaged into it, which steadies it.
    """
    all_scores = 1 / (1 + np.exp(-cells[:, 0]))
    order = np.argsort(-all_scores, kind="stable")[: np.count_nonzero(all_scores >= FAINTEST_SCORE)]
    scores = all_scores[order]
    xyxy = (np.tile(CELL_CENTRES, 2) + cells[:, 1:] * (-1, -1, 1, 1))[order].clip(0, 1)
    overlaps = boxes.iou(xyxy, xyxy) >= _SAME_SPECIMEN_IOU
    free = np.ones(len(order), dtype=bool)
    winners, merged = [], []
    for index in range(len(order)):
        voters = free & overlaps[index]
        if voters[index]:
            winners.append(index)
            merged.append(np.average(xyxy[voters], axis=0, weights=scores[voters] ** 2))
            free &= ~voters
    return Found(np.reshape(merged, (-1, 4)), scores[winners])
