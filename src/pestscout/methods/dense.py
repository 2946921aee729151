"""Trained layers in NumPy, so that scoring needs no torch."""

import numpy as np

from pestscout.arrays import Floats

LEAK = 0.2


def apply(layer: Floats, rows: Floats) -> Floats:
    """A layer is (inputs + 1, outputs): its last row is the bias."""
    return np.asarray(rows @ layer[:-1] + layer[-1])


def leaky(rows: Floats, leak: float = LEAK) -> Floats:
    return np.asarray(np.maximum(rows, leak * rows))
