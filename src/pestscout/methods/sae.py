"""The semantic autoencoder (Kodirov et al. 2017): one matrix maps features to traits, and its transpose maps back."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from pestscout.arrays import Floats, unit_rows
from pestscout.examples import Examples
from pestscout.methods.lessons import Lessons, Space, class_means
from pestscout.methods.options import LinearSettings
from pestscout.settings import Positive

# Of the largest eigenvalue. Where neither traits nor features vary, the equation has many solutions; take zero.
_NEGLIGIBLE = 1e-9


class Autoencoder:
    """Minimises ‖X - Wᵀ S‖² + κ ‖W X - S‖², where S gives each specimen its class's row of a table.

    W solves the Sylvester equation S Sᵀ W + κ W X Xᵀ = (1 + κ) S Xᵀ. Both factors are symmetric, so in their
    eigenvectors it is a division. X Xᵀ is decomposed once, here, for any number of tables.
    """

    def __init__(self, lessons: Lessons, kappa: float) -> None:
        features, self._kappa = lessons.features.astype(np.float64), kappa
        self._spreads, self._axes = np.linalg.eigh(features.T @ features)
        self._roots = np.sqrt(lessons.counts)[:, None]
        self._means = self._roots * class_means(features, lessons.classes) @ self._axes

    def weights(self, table: Floats) -> Floats:
        """W, (traits, features), for a (seen classes, traits) table."""
        directions, _, _, solved = self._solve(table)
        return np.asarray((self._roots * table).T @ directions @ solved @ self._axes.T)

    def losses(self, tables: Floats) -> Floats:
        """The least loss for each of (n, seen classes, traits) tables, without making its W."""
        _, strengths, means, solved = self._solve(tables)
        explained = (1 + self._kappa) * (strengths[..., None] * means * solved).sum(axis=(-2, -1))
        return np.asarray(self._spreads.sum() + self._kappa * strengths.sum(axis=-1) - explained)

    def _solve(self, tables: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """In the space of classes, which are few, where S Sᵀ has the same eigenvalues."""
        weighted = self._roots * tables
        strengths, directions = np.linalg.eigh(weighted @ weighted.swapaxes(-1, -2))
        means = directions.swapaxes(-1, -2) @ self._means
        divisors = strengths[..., None] + self._kappa * self._spreads
        usable = divisors > _NEGLIGIBLE * divisors.max()
        return directions, strengths, means, (1 + self._kappa) * means / np.where(usable, divisors, np.inf)


@dataclass(frozen=True, kw_only=True)
class SaeSettings(LinearSettings):
    kappa: Positive = 0.05
    match_in: Literal["traits", "features"] = "features"


@dataclass(frozen=True)
class Sae(Space):
    """The cosine between a specimen's traits and each species', or between their features."""

    encoder: Floats
    """(features, traits); empty where they are matched as features."""
    directions: Floats

    presets: ClassVar = {
        "default": SaeSettings(),
        "paper": SaeSettings(space="centred", kappa=0.2, match_in="traits", balance=False),
    }

    @classmethod
    def fit(cls, examples: Examples, settings: SaeSettings) -> Self:
        lessons = Lessons.of(examples, settings)
        weights = Autoencoder(lessons, settings.kappa).weights(lessons.vectors[lessons.seen]).astype(np.float32)
        vectors = lessons.vectors[: examples.candidates]
        if settings.match_in == "traits":
            return cls(**lessons.space.arrays(), encoder=weights.T, directions=vectors)
        return cls(**lessons.space.arrays(), encoder=weights[:0], directions=unit_rows(vectors @ weights))

    def score(self, embeddings: Floats) -> Floats:
        features = self.features(embeddings)
        return unit_rows(features @ self.encoder if self.encoder.size else features) @ self.directions.T
