"""The array types that the package passes around, and a few operations that most stages need."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Item = TypeVar("Item")


def unit_rows(rows: Floats) -> Floats:
    """Each row at length 1; a row of zeros stays zero."""
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12))


def half_rounded(values: Floats) -> Floats:
    """Float32 values that a model file can store in half the space without changing them."""
    return values.astype(np.float16).astype(np.float32)


def squared_distances(first: Floats, second: Floats) -> Floats:
    """(len(first), len(second))"""
    return np.asarray(np.square(first).sum(axis=1)[:, None] - 2 * first @ second.T + np.square(second).sum(axis=1))


def log_sum_exp(rows: Floats) -> Floats:
    """Of each row. Many times faster than `np.logaddexp.reduce`, and SciPy is slow to import."""
    highest = np.nan_to_num(rows.max(axis=1))
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(rows - highest[:, None]).sum(axis=1)) + highest)


def evenly(items: Sequence[Item], most: int) -> Sequence[Item]:
    """Every so many, so that no more than `most` are left."""
    return items[:: -(-len(items) // most) or 1]
