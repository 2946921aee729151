"""Methods that generate features for species without photos, and then train an ordinary classifier."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

from pestscout.arrays import Floats, Integers
from pestscout.examples import Examples
from pestscout.methods.dense import apply, leaky
from pestscout.methods.lessons import Space
from pestscout.methods.options import BelowOne, NetworkSettings, Rounds
from pestscout.settings import Count, Positive, Size, Whole

if TYPE_CHECKING:
    from pestscout.methods.networks.generation import GenerativeLearner


@dataclass(frozen=True, kw_only=True)
class GeneratorSettings(NetworkSettings):
    rounds: Rounds = 3
    momentum: BelowOne = 0.5
    noise: Whole = 32
    """How wide the generator's noise is; 0 makes it as wide as the class vectors."""


@dataclass(frozen=True, kw_only=True)
class GenerativeSettings(GeneratorSettings):
    generated: Size = 200
    """Features for each species that has fewer than `enough_photos`."""
    enough_photos: Count = 6
    even_classes: bool = True
    """Weigh the classifier's rows so that each species counts alike."""
    classifier: Literal["softmax", "cosine", "svm"] = "cosine"
    sharpness: Positive = 3.0
    """What the cosines are multiplied by."""
    classifier_rate: Positive = 0.01
    classifier_epochs: Count = 5


@dataclass(frozen=True)
class Generative(Space):
    embedding: Floats
    """A layer before the classifier, or empty."""
    classifier: Floats
    samples: Floats
    """(len(sampled), each, features): some of what was generated, for the report."""
    sampled: Integers

    @staticmethod
    def learner() -> "type[GenerativeLearner]":
        raise NotImplementedError

    @classmethod
    def fit(cls, examples: Examples, settings: GenerativeSettings) -> Self:
        with cls.learner().trained(examples, settings) as learner:
            return cls(**learner.bench.lessons.space.arrays(), **learner.classifier())

    def score(self, embeddings: Floats) -> Floats:
        features = self.features(embeddings)
        return apply(self.classifier, leaky(apply(self.embedding, features), 0) if self.embedding.size else features)
