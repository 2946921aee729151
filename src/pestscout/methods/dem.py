"""The deep embedding model (Zhang et al. 2017): regress from class vector to feature, and take the nearest."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from pestscout.arrays import Floats, squared_distances
from pestscout.examples import Examples
from pestscout.methods.lessons import Space
from pestscout.methods.options import AS_PUBLISHED, NetworkSettings

if TYPE_CHECKING:
    from pestscout.methods.networks.embedders import DeepEmbedding


@dataclass(frozen=True)
class Dem(Space):
    centres: Floats
    """(candidates, features)"""

    presets: ClassVar = {
        "default": NetworkSettings(),
        "paper": NetworkSettings(**AS_PUBLISHED, hidden=1200, batch=100, rate=1e-5, decay=1e-2, steps=100_000),
    }

    @staticmethod
    def learner() -> "type[DeepEmbedding]":
        from pestscout.methods.networks.embedders import DeepEmbedding

        return DeepEmbedding

    @classmethod
    def fit(cls, examples: Examples, settings: NetworkSettings) -> Self:
        from pestscout.methods.networks.bench import stored

        with cls.learner().trained(examples, settings) as learner:
            centres = stored(learner.lift(learner.bench.vectors[: examples.candidates]))
        return cls(**learner.bench.lessons.space.arrays(), centres=centres)

    def score(self, embeddings: Floats) -> Floats:
        return -squared_distances(self.features(embeddings), self.centres)
