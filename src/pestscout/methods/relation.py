"""The relation network (Sung et al. 2018), and Xu et al.'s version of it behind the visual-error gate."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np

from pestscout.arrays import Floats
from pestscout.examples import Examples
from pestscout.methods.dense import apply, leaky
from pestscout.methods.lessons import Space
from pestscout.methods.options import AS_PUBLISHED, GateSettings, NetworkSettings

if TYPE_CHECKING:
    from pestscout.methods.networks.embedders import RelationNetwork


@dataclass(frozen=True, kw_only=True)
class RelationSettings(NetworkSettings):
    loss: Literal["squared", "softmax"] = "squared"


# Unbalanced, as published: the gate is the other cure for the same bias, and these two are there to be compared.
_DEFAULT = RelationSettings(batch=64, steps=800, balance=False)
_PAPER = RelationSettings(**AS_PUBLISHED, hidden=1200, batch=32, rate=1e-5, decay=1e-5, steps=200_000)


@dataclass(frozen=True)
class Relation(Space):
    """Two layers lift each class vector to the features' width, and two more score each (feature ‖ class) pair."""

    of_feature: Floats
    of_class: Floats
    """(candidates, hidden): each candidate's half of the hidden layer's input."""
    verdict: Floats

    presets: ClassVar = {"default": _DEFAULT, "paper": _PAPER}

    @staticmethod
    def learner() -> "type[RelationNetwork]":
        from pestscout.methods.networks.embedders import RelationNetwork

        return RelationNetwork

    @classmethod
    def fit(cls, examples: Examples, settings: RelationSettings) -> Self:
        from pestscout.methods.networks.bench import stored

        with cls.learner().trained(examples, settings) as learner:
            compare, lifted = learner.compare, learner.lift(learner.bench.vectors[: examples.candidates])
            return cls(
                **learner.bench.lessons.space.arrays(),
                of_feature=compare.of_feature.stored(),
                of_class=stored(compare.of_class(lifted)),
                verdict=compare.verdict.stored(),
            )

    def score(self, embeddings: Floats) -> Floats:
        halves = apply(self.of_feature, self.features(embeddings))
        scores = [apply(self.verdict, leaky(half + self.of_class, 0)) for half in halves]
        return np.reshape(scores, (len(halves), len(self.of_class)))


class VisualError(Relation):
    """The same network with a softmax loss, and the gate of `novelty/gate.py` switched on.

    The paper's loss and its tables of settings are lost: the sizes are those of the relation network and of GANomaly.
    It reads its thresholds off the test set; ours are fitted on validation species.
    """

    presets: ClassVar = {
        "default": replace(_DEFAULT, loss="softmax", gate=GateSettings(thresholds=2)),
        "paper": replace(
            _PAPER,
            loss="softmax",
            gate=GateSettings(
                thresholds=2,
                ramp=False,
                feature_map=True,
                space="minmax",
                hidden=512,
                batch=64,
                rate=2e-4,
                epochs=15,
                noise=0,
            ),
        ),
    }
