"""The head: a small dense network on the frozen encoder. It knows an insect from a spot, but sees only 336 px."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from pestscout import boxes
from pestscout.arrays import Floats, Pixels
from pestscout.detectors.cells import cell_centres, merged, read_cells
from pestscout.detectors.detector import Found
from pestscout.encoders.encoder import Encoder
from pestscout.formats.photos import Photo
from pestscout.runtime.network import Recipe, load_network, weights_key

if TYPE_CHECKING:
    import torch

SIDE = 336
"""The head sees a photo, or a part of one, stretched to this square."""
GRID = 24
"""Tokens each way."""


@dataclass(frozen=True)
class Head:
    encoder: Encoder
    weights: Mapping[str, Floats]
    depths: tuple[float, ...]
    """The encoder's layers that it reads, as shares of their number."""

    def look(self, photo: Photo, windows: Floats) -> list[Found]:
        """What each window shows, in pixels of the photo. Faint boxes too."""
        seen = zip(self.read(photo.render(windows, SIDE)), windows, strict=True)
        return [Found(boxes.absolute(found.xyxy, window), found.scores) for found, window in seen]

    def read(self, squares: Pixels) -> list[Found]:
        """In shares of the side."""
        return [merge_cells(cells) for cells in load_network(self.recipe)(squares)]

    @cached_property
    def recipe(self) -> Recipe:
        def build() -> "torch.nn.Module":
            from torch import nn

            from pestscout.detectors.layers import DenseHead, Tokens

            return nn.Sequential(Tokens(self.encoder, self.depths), DenseHead.load(self.weights))

        key = f"finder-2 {self.encoder.key} {self.depths} {weights_key(self.weights)}"
        return Recipe(key, SIDE, build, self.encoder.quick)


def merge_cells(cells: Floats) -> Found:
    """One box a specimen, in shares of the side."""
    proposed = read_cells(cells, cell_centres(math.isqrt(len(cells))))
    return merged(Found(proposed.xyxy.clip(0, 1), proposed.scores))
