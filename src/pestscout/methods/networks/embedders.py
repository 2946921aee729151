"""Training the two methods that lift class vectors to the features' space: the relation network, and DEM."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from pestscout.methods.networks.bench import Bench
from pestscout.methods.networks.layers import Comparator, Perceptron, as_features
from pestscout.methods.networks.learner import Learner
from pestscout.methods.options import NetworkSettings
from pestscout.methods.relation import RelationSettings

_SCORED_AT_ONCE = 64
_STUCK_LOGIT = 12


class _Lifter(Learner):
    def __init__(self, bench: Bench, settings: NetworkSettings) -> None:
        super().__init__(bench, settings)
        self.layers = Perceptron(bench, bench.traits, settings.hidden, bench.width, leak=0)

    def lift(self, vectors: Tensor, noise: float = 0) -> Tensor:
        # At the scale of the features, which the layers' first weights suppose.
        return as_features(self.bench, self.layers(self.bench.jittered(vectors, noise) * self.bench.traits**0.5))


class RelationNetwork(_Lifter):
    settings: RelationSettings

    def __init__(self, bench: Bench, settings: RelationSettings) -> None:
        super().__init__(bench, settings)
        self.compare = Comparator(bench, bench.width, bench.width, settings.hidden, leak=0)
        with torch.no_grad():
            # It starts as a distance between the two halves, which from random weights takes very long to learn.
            self.compare.of_class.weight.copy_(-self.compare.of_feature.weight)
            self.compare.verdict.weight.abs_().neg_()
            # At the odds of a true pair. From higher, the false pairs would drive every sigmoid to where it is stuck.
            usual = self.compare(bench.features[:_SCORED_AT_ONCE], self.lift(bench.seen_vectors)).mean()
            self.compare.verdict.bias.sub_(usual + math.log(len(bench.seen_vectors)))
        self.descend = bench.descent(self.layers, self.compare)

    def step(self) -> Tensor:
        features, classes = self.bench.batch(self.settings.batch)
        logits = self.compare(features, self.lift(self.bench.seen_vectors, self.settings.trait_noise))
        loss_of = relation_loss if self.settings.loss == "squared" else functional.cross_entropy
        return self.descend(loss_of(logits, classes))

    def collapse(self) -> str | None:
        logits = self.compare(self.bench.batch(_SCORED_AT_ONCE)[0], self.lift(self.bench.seen_vectors))
        # A sigmoid that is driven far to either side no longer learns.
        is_stuck = logits.max() < -_STUCK_LOGIT or (logits.min() > _STUCK_LOGIT and logits.shape[1] > 1)
        return "it answers alike for every pair" if is_stuck and self.settings.loss == "squared" else super().collapse()

    def scores(self, features: Tensor) -> Tensor:
        lifted = self.lift(self.bench.vectors)
        return torch.cat([self.compare(part, lifted) for part in features.split(_SCORED_AT_ONCE)])


class DeepEmbedding(_Lifter):
    def __init__(self, bench: Bench, settings: NetworkSettings) -> None:
        super().__init__(bench, settings)
        self.descend = bench.descent(self.layers)

    def step(self) -> Tensor:
        features, classes = self.bench.batch(self.settings.batch)
        lifted = self.lift(self.bench.seen_vectors[classes], self.settings.trait_noise)
        return self.descend(functional.mse_loss(lifted, features))

    def scores(self, features: Tensor) -> Tensor:
        return -torch.cdist(features, self.lift(self.bench.vectors)).square()


def relation_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """The squared error of each pair's sigmoid from 1 or 0, averaged over pairs with a class that is in the batch."""
    targets = classes[:, None] == torch.arange(logits.shape[1], device=classes.device)
    present = targets.any(dim=0)
    return ((logits.sigmoid() - targets.float()).square().mean(dim=0) * present).sum() / present.sum()
