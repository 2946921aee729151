"""Reading traits off a specimen, to say why a species without photos was or was not a good match."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pestscout.arrays import Floats, half_rounded
from pestscout.examples import Examples
from pestscout.guide import Species
from pestscout.semantics.traits import centred, learnable_traits, trait_table

_RIDGE = 1.0
_STATED = 0.5
# Regression pulls readings towards a trait's mean, so a rare trait that is there seldom reads as high as a half.
_SHOWN, _PLAINLY_SHOWN = 0.25, 0.4


@dataclass(frozen=True)
class TraitReader:
    """Ridge regression from embedding to traits. It explains a guess and has no say in it."""

    traits: Sequence[str]
    weights: Floats
    """(width, traits)"""
    intercepts: Floats

    @classmethod
    def fit(cls, examples: Examples) -> "TraitReader":
        traits = learnable_traits(examples)
        targets = trait_table(examples.species, traits)[examples.labels]
        described = np.isfinite(targets).any(axis=1)
        targets, embeddings = targets[described], examples.embeddings[described]
        centre = embeddings.mean(axis=0)
        spread = embeddings - centre
        scatter = spread.T @ spread
        scatter[np.diag_indices_from(scatter)] += _RIDGE * scatter.diagonal().mean() + 1e-9
        weights = half_rounded(np.linalg.solve(scatter, spread.T @ centred(targets, targets).astype(np.float32)))
        return cls(traits, weights, np.nanmean(targets, axis=0) - centre @ weights)

    def read(self, embeddings: Floats) -> Floats:
        """A feature map at the end of the embeddings is passed over."""
        return embeddings[..., : len(self.weights)] @ self.weights + self.intercepts

    def compare(self, embedding: Floats, species: Species) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The traits that agree and those that do not, clearest first."""
        readings, stated = self.read(embedding), trait_table([species], self.traits)[0]
        order = np.argsort(-readings, kind="stable")
        agreed = [self.traits[i] for i in order if stated[i] >= _STATED and readings[i] >= _SHOWN]
        lacking = [self.traits[i] for i in order[::-1] if stated[i] >= _STATED and readings[i] < _SHOWN]
        extra = [f"not {self.traits[i]}" for i in order if stated[i] == 0 and readings[i] >= _PLAINLY_SHOWN]
        return tuple(agreed), (*lacking, *extra)
