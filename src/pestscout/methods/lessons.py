"""Examples as the published methods take them: features in a fitted space, and one vector a species."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from pestscout.arrays import Flags, Floats, Integers, half_rounded, unit_rows
from pestscout.examples import Examples
from pestscout.methods.options import SpaceSettings
from pestscout.methods.whitening import fit_whitening, whiten
from pestscout.semantics.traits import learnable_table

# Species' means span one dimension each. The spare ones hold what sets a stranger apart.
_SPARE_WIDTH, _MOST_WIDTH = 16, 256
HELD_OUT_ONE_IN = 5


@dataclass(frozen=True)
class Space:
    """A fitted method is a subclass, so that these are saved with it."""

    origin: Floats
    scale: Floats
    whitening: Floats
    basis: Floats
    """(embedding, features); empty unless the space is whitened."""

    def features(self, embeddings: Floats) -> Floats:
        moved = (embeddings - self.origin) * self.scale
        if not self.basis.size:
            return moved
        # An unseen species lies mostly outside the seen ones' components, and would otherwise shrink to the origin.
        return unit_rows(whiten(moved, self.whitening) @ self.basis) * math.sqrt(self.basis.shape[1])

    def arrays(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Space)}


@dataclass(frozen=True)
class Lessons:
    space: Space
    features: Floats
    """(specimens, width), sorted by class."""
    classes: Integers
    """Each specimen's index in `seen`."""
    seen: Integers
    """The photographed species, knowledge included."""
    traits: Floats
    """(species, traits), with no blanks."""
    vectors: Floats
    """The same at length 1, and centred unless the space is min-max."""
    candidates: int

    @classmethod
    def of(cls, examples: Examples, settings: SpaceSettings) -> "Lessons":
        # In an order of their own, so that the order in which they were given has no effect.
        order = np.lexsort((examples.embeddings.sum(axis=1), examples.embeddings[:, 0], examples.labels))
        embeddings = examples.embeddings[order].astype(np.float32)
        seen, classes = np.unique(examples.labels[order], return_inverse=True)
        space, traits = _fit_space(embeddings, classes, settings), _filled_traits(examples, seen)
        vectors = unit_rows(traits if settings.space == "minmax" else traits - traits[seen].mean(axis=0))
        return cls(space, space.features(embeddings), classes, seen, traits, vectors, examples.candidates)

    @property
    def counts(self) -> Integers:
        return np.bincount(self.classes)


def is_for_validation(examples: Examples) -> Flags:
    """For each specimen: whether it is in the share of its species' photos that settings are chosen on."""
    return np.asarray(examples.photo_ranks < examples.photo_counts[examples.labels] // HELD_OUT_ONE_IN)


def class_means(rows: Floats, classes: Integers) -> Floats:
    """Of rows that are sorted by class."""
    counts = np.bincount(classes)
    return np.asarray(np.add.reduceat(rows, np.cumsum(counts) - counts) / counts[:, None], dtype=rows.dtype)


def _fit_space(embeddings: Floats, classes: Integers, settings: SpaceSettings) -> Space:
    ones, nothing = np.ones(embeddings.shape[1], np.float32), np.empty((0, 0), np.float32)
    if settings.space == "centred":  # At a mean square length of 1, as class vectors have.
        return Space(embeddings.mean(axis=0), ones / max(np.sqrt(embeddings.var(axis=0).sum()), 1e-6), nothing, nothing)
    if settings.space == "minmax":
        ranges = np.ptp(embeddings, axis=0)
        return Space(embeddings.min(axis=0), 1 / np.where(ranges > 0, ranges, 1), nothing, nothing)
    from sklearn.utils.extmath import randomized_svd

    means = class_means(embeddings, classes)
    whitening = half_rounded(fit_whitening(embeddings - means[classes]))
    origin = means.mean(axis=0) * (len(means) > 1)
    directions = unit_rows(whiten(embeddings - origin, whitening))
    width = min(settings.width or min(len(means) + _SPARE_WIDTH, _MOST_WIDTH), *embeddings.shape)
    axes = randomized_svd(directions, width, n_iter=2, random_state=0)[2]
    return Space(origin, ones, whitening, half_rounded(axes.T))


def _filled_traits(examples: Examples, seen: Integers) -> Floats:
    """A blank becomes the mean. A photographed species that its traits do not single out gets a trait of its own."""
    table = learnable_table(examples)
    filled = np.where(np.isnan(table), np.nanmean(table[seen], axis=0), table)
    _, group, sizes = np.unique(filled[seen], axis=0, return_inverse=True, return_counts=True)
    alike = seen[(sizes[group] > 1) | np.isnan(table[seen]).all(axis=1)]
    return np.hstack([filled, np.arange(len(table))[:, None] == alike]).astype(np.float32)
