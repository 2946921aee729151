"""The default method: each species is one direction in a whitened space, and is scored by the cosine to it.

Photos give that direction as their mean. Traits give it through a Gaussian process from traits to the photographed
species' directions, so a species with no photos becomes a blend of those that it resembles. With a few photos and
traits, the process weighs the two.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from pestscout.arrays import Floats, Integers, half_rounded, unit_rows
from pestscout.examples import Examples
from pestscout.methods.options import MethodSettings
from pestscout.methods.whitening import fit_style, fit_whitening, whiten
from pestscout.semantics.traits import centred, learnable_table

KERNEL_SHARPNESS = 0.5
SPECIES_NOISE = 0.2
"""The variance of a species' direction that its traits do not explain."""
PHOTO_NOISE = 1.0
"""The variance of one photo around its species' direction."""
_RUNNERS_UP = 8


@dataclass(frozen=True)
class Prototypes:
    centre: Floats
    whitening: Floats
    style: Floats
    """(width, 1): a second whitening, of what the guides' photos have in common."""
    directions: Floats
    """(candidates, width)"""
    measured: Floats
    """(photographed species, width), knowledge included."""

    presets: ClassVar = {"default": MethodSettings()}

    @classmethod
    def fit(cls, examples: Examples, settings: MethodSettings | None = None) -> Self:
        photographed, rows = np.unique(examples.labels, return_inverse=True)
        means = np.stack([examples.embeddings[rows == row].mean(axis=0) for row in range(len(photographed))])
        whitening = half_rounded(fit_whitening(examples.embeddings - means[rows]))
        # A lone species would be its own centre, and have no direction.
        centre = means.mean(axis=0) * (len(means) > 1)
        whitened = whiten(means - centre, whitening)
        style = half_rounded(fit_style(whitened, photographed < examples.candidates - examples.stand_ins))
        blend = blend_weights(learnable_table(examples), examples.photo_counts, examples.candidates)
        measured = half_rounded(unit_rows(whiten(whitened, style)))
        return cls(centre, whitening, style, half_rounded(unit_rows(blend.astype(np.float32) @ measured)), measured)

    def score(self, embeddings: Floats) -> Floats:
        whitened = unit_rows(whiten(whiten(embeddings - self.centre, self.whitening), self.style))
        # A stranger is about as near to many of its relatives as to any one. The nearest may be the answer itself.
        runners_up = np.sort(whitened @ self.measured.T, axis=1)[:, -1 - _RUNNERS_UP : -1]
        return np.asarray(whitened @ self.directions.T - runners_up.sum(axis=1, keepdims=True) / _RUNNERS_UP)


def blend_weights(traits: Floats, photo_counts: Integers, candidates: int) -> Floats:
    """(candidates, photographed species): each candidate's posterior direction, as weights on the measured ones."""
    photographed = np.flatnonzero(photo_counts)
    weights: Floats = (np.arange(candidates)[:, None] == photographed).astype(np.float64)
    # A candidate is compared on the traits that it states, so each pattern of blanks has a process of its own.
    patterns, pattern_of = np.unique(np.isfinite(traits[:candidates]), axis=0, return_inverse=True)
    for number, stated in enumerate(patterns):
        if not stated.any():
            continue
        pupils = np.flatnonzero(pattern_of == number)
        columns = np.flatnonzero(np.isfinite(traits[photographed][:, stated]).any(axis=1))
        teachers = photographed[columns]
        reference = traits[teachers][:, stated]
        known, asked = (unit_rows(centred(traits[rows][:, stated], reference)) for rows in (teachers, pupils))
        covariance = _kernel(known, known) + np.diag(SPECIES_NOISE + PHOTO_NOISE / photo_counts[teachers])
        shared = _kernel(asked, known) + SPECIES_NOISE * (pupils[:, None] == teachers)
        weights[np.ix_(pupils, columns)] = np.linalg.solve(covariance, shared.T).T
    return weights


def _kernel(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.exp(KERNEL_SHARPNESS * (first @ second.T - 1)))
