"""Shrinking the directions in which photos of one species differ: pose, light and background."""

import numpy as np

from pestscout.arrays import Flags, Floats, unit_rows

# Beyond this many directions nothing is gained, and the full matrix would not fit in the built-in model.
RANK = 384
# In mean eigenvalues. There are about as many photos as dimensions, so small eigenvalues cannot be trusted.
SHRINKAGE = 1.0
# What is left of a shared style, as a share of a usual species' distance from the centre.
_STYLE_KEPT = 0.2
_POWER_STEPS = 2


def fit_whitening(residuals: Floats) -> Floats:
    """A (width, rank) matrix F such that x - x F Fᵀ is, up to scale, x (covariance + shrinkage)^-½."""
    count, width = residuals.shape
    total = float(np.square(residuals).sum()) / count
    if total < 1e-10:  # One photo a species.
        return np.zeros((width, 0), dtype=np.float32)
    # Subspace iteration (Halko et al. 2011), many times faster than decomposing the covariance.
    basis: Floats = np.random.default_rng(0).standard_normal((width, min(RANK, count, width)), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(residuals.T @ (residuals @ basis)).Q
    projected = residuals @ basis
    variances, rotation = np.linalg.eigh(projected.T @ projected / count)
    elsewhere = max(total - float(variances.sum()), 0) / max(width - len(variances), 1)
    floor = SHRINKAGE * total / width
    kept = np.sqrt((floor + elsewhere) / (floor + np.maximum(variances, elsewhere)))
    return np.asarray((basis @ rotation) * np.sqrt((1 - kept).clip(min=0)), dtype=np.float32)


def fit_style(means: Floats, is_own: Flags) -> Floats:
    """A (width, 1) factor that shrinks what the guides' species share and borrowed ones lack, such as a white tray.

    Left in, it would make any specimen on that tray look like whichever species have photos.
    """
    own, borrowed = means[is_own], means[~is_own]
    if len(own) < 2 or not len(borrowed):
        return np.zeros((means.shape[1], 1), dtype=np.float32)
    total = own.sum(axis=0)
    # The mean product of two different species, which is near zero if they share nothing.
    shared = np.sqrt(max(total @ total - np.square(own).sum(), 1e-12) / (len(own) * (len(own) - 1)))
    kept = min(_STYLE_KEPT * np.median(np.linalg.norm(borrowed, axis=1)) / shared, 1)
    return np.asarray(unit_rows(total)[:, None] * np.sqrt(1 - kept), dtype=np.float32)


def whiten(rows: Floats, factor: Floats) -> Floats:
    return rows - (rows @ factor) @ factor.T
