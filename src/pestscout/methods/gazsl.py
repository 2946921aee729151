"""GAZSL (Zhu et al. 2018): generate features for every species, and name a specimen by its nearest ones."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from pestscout.arrays import Floats, Integers, unit_rows
from pestscout.examples import Examples
from pestscout.methods.generative import GeneratorSettings
from pestscout.methods.lessons import Space
from pestscout.methods.options import AS_PUBLISHED
from pestscout.settings import Count, Size, Weight

if TYPE_CHECKING:
    from pestscout.methods.networks.gazsl import PivotGan


@dataclass(frozen=True, kw_only=True)
class GazslSettings(GeneratorSettings):
    generated: Size = 60
    critic_steps: Count = 5
    penalty: Weight = 10.0
    pivot_weight: Weight = 1.0
    neighbours: Count = 20


@dataclass(frozen=True)
class Gazsl(Space):
    """A species' score is the mean cosine of its nearest generated features: a vote would give ties.

    Its generator is the one that the other GANs have, without the layer that shrinks the paper's long text vectors.
    """

    samples: Floats
    neighbours: Integers

    presets: ClassVar = {
        "default": GazslSettings(),
        "paper": GazslSettings(**AS_PUBLISHED, hidden=4096, batch=1000, rate=1e-4, steps=3000, noise=100),
    }

    @staticmethod
    def learner() -> "type[PivotGan]":
        from pestscout.methods.networks.gazsl import PivotGan

        return PivotGan

    @classmethod
    def fit(cls, examples: Examples, settings: GazslSettings) -> Self:
        from pestscout.methods.networks.bench import stored

        with cls.learner().trained(examples, settings) as learner:
            samples = stored(learner.generate(learner.bench.vectors[: examples.candidates], settings.generated))
        return cls(**learner.bench.lessons.space.arrays(), samples=samples, neighbours=np.array([settings.neighbours]))

    def score(self, embeddings: Floats) -> Floats:
        features, nearest = unit_rows(self.features(embeddings)), self.neighbours[0]
        return np.stack([np.sort(features @ unit_rows(each).T)[:, -nearest:].mean(axis=1) for each in self.samples], 1)
