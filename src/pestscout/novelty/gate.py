"""The visual-error gate (Xu et al., after GANomaly): networks that know only the photographed species rebuild a
specimen, and the further the copy is from it, the likelier it is of a species without photos.
"""

from dataclasses import dataclass

import numpy as np

from pestscout.arrays import Floats
from pestscout.methods.dense import apply, leaky
from pestscout.methods.lessons import Space


@dataclass(frozen=True)
class Gate(Space):
    """Each network is a layer on every cell of a feature map, and one on them all. A vector is a map of one cell."""

    encode_cells: Floats
    encode: Floats
    decode: Floats
    decode_cells: Floats
    check_cells: Floats
    check: Floats
    """With `check_cells`, the second encoder. Without one, this is empty and `check_cells` is the discriminator's."""
    lowest: Floats
    """That a rebuilt feature can be."""
    usual: Floats
    """The mean and spread of the error's logarithm on seen species' photos that the gate was not trained on."""

    def errors(self, embeddings: Floats) -> Floats:
        """In spreads above the usual, so that thresholds carry over from one fit to the next."""
        return np.asarray((np.log(self.raw_errors(self.features(embeddings)) + 1e-12) - self.usual[0]) / self.usual[1])

    def raw_errors(self, features: Floats) -> Floats:
        latents = apply(self.encode, leaky(_by_cell(self.encode_cells, features)))
        rebuilt = np.maximum(_by_cell(self.decode_cells, leaky(apply(self.decode, latents))), self.lowest)
        checked = leaky(_by_cell(self.check_cells, rebuilt))
        if self.check.size:
            return np.asarray(np.square(apply(self.check, checked) - latents).mean(axis=1))
        return np.asarray(np.square(checked - leaky(_by_cell(self.check_cells, features))).mean(axis=1))


def _by_cell(layer: Floats, rows: Floats) -> Floats:
    cells = rows.shape[1] // (len(layer) - 1)
    return apply(layer, rows.reshape(-1, len(layer) - 1)).reshape(len(rows), cells * layer.shape[1])
