"""Relative attributes (Parikh and Grauman 2011): a ranking function a trait, and Gaussian classes."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from pestscout.arrays import Floats
from pestscout.examples import Examples
from pestscout.methods.gaussians import Gaussians, GaussianSettings
from pestscout.methods.lessons import Lessons
from pestscout.methods.minimising import minimise
from pestscout.settings import Positive, Size


@dataclass(frozen=True, kw_only=True)
class RelativeSettings(GaussianSettings):
    pairs: Size = 4000
    """Of specimens, drawn at random; all of them would be millions."""
    ridge: Positive = 0.1


@dataclass(frozen=True)
class Relative(Gaussians):
    presets: ClassVar = {
        "default": RelativeSettings(),
        # Their C of 0.1 on a sum over the pairs.
        "paper": RelativeSettings(space="centred", placing="midway", ridge=10 / 4000, balance=False),
    }

    @classmethod
    def fit(cls, examples: Examples, settings: RelativeSettings) -> Self:
        lessons = Lessons.of(examples, settings)
        first, second = np.random.default_rng(settings.seed).integers(len(lessons.classes), size=(2, settings.pairs))
        ranks = lessons.traits[lessons.seen][lessons.classes]
        gaps, orders = lessons.features[first] - lessons.features[second], np.sign(ranks[first] - ranks[second])
        reader = minimise(
            lambda each: ranking_loss(each, gaps, orders), (gaps.shape[1], ranks.shape[1]), settings.ridge
        )
        return cls.around(lessons, reader, lessons.traits, settings)


def ranking_loss(weights: Floats, gaps: Floats, orders: Floats) -> tuple[float, Floats]:
    """The mean squared slack: an ordered pair should differ by 1 or more, and a pair of equal rank by nothing."""
    slack = gaps @ weights - orders
    slack *= slack * orders <= 0
    return float(np.square(slack).sum(dtype=np.float64)) / len(gaps), 2 * gaps.T @ slack / len(gaps)
