"""Measure the ranges that int8 needs for the default encoder: python scripts/measure_ranges.py FOLDER...

Any varied photos of insects and plants will do, and no label is read. docs/models.md says which were used.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from pestscout import boxes
from pestscout.arrays import evenly
from pestscout.defaults import DEFAULT_ENCODER
from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.detectors.head import SIDE
from pestscout.detectors.head_training import DEPTHS
from pestscout.detectors.layers import Tokens
from pestscout.encoders.encoder import resolve_encoder
from pestscout.formats.photos import list_photos, open_photo
from pestscout.runtime.agreement import probe_pictures
from pestscout.runtime.compiled_network import RANGES_PATH
from pestscout.runtime.int8 import measure_ranges
from pestscout.training.embedding import SMALL_SIDE

_PHOTOS_A_FOLDER, _BATCH = 120, 8


def runs(paths: Sequence[Path]) -> Iterator[tuple[torch.nn.Module, torch.Tensor]]:
    """At each size that the weights are used at."""
    encoder = resolve_encoder(DEFAULT_ENCODER)
    uses = [
        (encoder.recipe().build(), encoder.side, paths),
        (replace(encoder, side=SMALL_SIDE).recipe().build(), SMALL_SIDE, paths[::3]),
        (Tokens(encoder, DEPTHS), SIDE, paths[::6]),
    ]
    for module, side, some in uses:
        squares = [photo.render(boxes.whole(photo.size), side) for photo in map(open_photo, some)]
        for batch in torch.tensor(np.concatenate([*squares, probe_pictures(side)])).split(_BATCH):
            yield module, batch


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as drawn:  # Plain grounds reach values that no photo does.
        write_guide(Path(drawn), DRAWN_SPECIES[:8], 1)
        photos = [
            path for folder in (*sys.argv[1:], drawn) for path in evenly(list_photos(Path(folder)), _PHOTOS_A_FOLDER)
        ]
        save_file(measure_ranges(runs(photos)), RANGES_PATH)
