"""What the generative methods share: a generator, and the classifier that is trained on what it makes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pestscout.arrays import Floats
from pestscout.methods.generative import GenerativeSettings, GeneratorSettings
from pestscout.methods.networks.bench import Bench, stored
from pestscout.methods.networks.layers import Dense, Perceptron, as_features
from pestscout.methods.networks.learner import Learner
from pestscout.methods.networks.loop import train

# Of the variance of real features. Outside this range a generator makes one point, or nonsense.
_SOUND_VARIANCE = (1e-3, 1e3)
_DRAWS_FOR_A_MEAN = 16
# The photos that all of a species' generated features count as, where it has a few of its own.
_GENERATED_WORTH = 1.0
_SAMPLES_KEPT = 1000
_CLASSIFIER_BATCH, _FEWEST_CLASSIFIER_STEPS = 256, 200


class Generator(nn.Module):
    """(noise ‖ class vector) to a feature."""

    def __init__(self, bench: Bench, settings: GeneratorSettings) -> None:
        super().__init__()
        self.bench, self.noise = bench, settings.noise or bench.traits
        self.layers = Perceptron(bench, self.noise + bench.traits, settings.hidden, bench.width)
        with torch.no_grad():  # A class vector has length 1 in all, where noise has that much in each place.
            self.layers.first.weight[:, self.noise :] *= bench.traits**0.5

    def forward(self, vectors: Tensor, noise: Tensor | None = None) -> Tensor:
        noise = self.bench.normal(len(vectors), self.noise) if noise is None else noise
        return as_features(self.bench, self.layers(torch.cat([noise, vectors], dim=1)))


class GenerativeLearner(Learner):
    what = "generator"

    def __init__(self, bench: Bench, settings: GeneratorSettings) -> None:
        super().__init__(bench, settings)
        self.generator = Generator(bench, settings)

    @property
    def embedding(self) -> Dense | None:
        """A layer, with a ReLU, on whose output the classifier runs."""
        return None

    @torch.no_grad()
    def generate(self, vectors: Tensor, each: int) -> Tensor:
        """(classes, each, width)"""
        return torch.stack([self.generator(vector.expand(each, -1)) for vector in vectors])

    def scores(self, features: Tensor) -> Tensor:
        means = self.generate(self.bench.vectors, _DRAWS_FOR_A_MEAN).mean(dim=1)
        centre = self.bench.features.mean(dim=0)
        return functional.normalize(features - centre) @ functional.normalize(means - centre).T

    def collapse(self) -> str | None:
        made = self.generate(self.bench.seen_vectors, _DRAWS_FOR_A_MEAN).flatten(0, 1)
        real = self.bench.features.var(dim=0, correction=0).sum()
        share = made.var(dim=0).sum() / real
        is_sound = real < 1e-6 or _SOUND_VARIANCE[0] <= share <= _SOUND_VARIANCE[1]
        return None if is_sound else f"its features have {share:.1g} times the variance of real ones"

    def classifier(self) -> dict[str, Any]:
        """The fields of `Generative`. Real features are topped up with generated ones where they are few or none."""
        bench, settings, lessons = self.bench, self.settings, self.bench.lessons
        labels = lessons.seen[lessons.classes]
        is_own = labels < lessons.candidates
        counts = np.bincount(labels[is_own], minlength=lessons.candidates)
        lacking = np.flatnonzero(counts < settings.enough_photos)
        features, labels = bench.features[bench.tensor(is_own)], labels[is_own]
        made = bench.features.new_empty(0, settings.generated, bench.width)
        if len(lacking):
            made = self.generate(bench.vectors[bench.tensor(lacking)], settings.generated)
        features = torch.cat([features, made.flatten(0, 1)])
        is_made = np.arange(len(features)) >= len(labels)
        labels, weights = np.concatenate([labels, np.repeat(lacking, settings.generated)]), np.ones(len(features))
        if settings.even_classes:
            weights[is_made] = _GENERATED_WORTH / settings.generated
            weights /= np.bincount(labels, weights)[labels]
        with torch.no_grad():
            inputs = self.embedding(features).relu() if self.embedding else features
        layer = fit_classifier(bench, inputs, bench.tensor(labels), lessons.candidates, settings, weights)
        kept = made[:, : _SAMPLES_KEPT // max(len(made), 1)]
        return {
            "embedding": self.embedding.stored() if self.embedding else np.empty((0, 0), np.float32),
            "classifier": layer.stored(),
            "samples": stored(kept),
            "sampled": lacking,
        }


def fit_classifier(
    bench: Bench, features: Tensor, labels: Tensor, classes: int, settings: GenerativeSettings, weights: Floats
) -> Dense:
    """One linear layer. Rows are drawn in proportion to their weights.

    A plain softmax learns what parts each generated cloud from its nearest neighbours, and real specimens of an unseen
    species stray far from that cloud. A softmax over cosines, kept blunt, stays nearer to the cloud's own direction.
    """
    layer, by_cosine = Dense(bench, features.shape[1], classes), settings.classifier == "cosine"
    descend = bench.descent(layer, rate=settings.classifier_rate)
    limits = bench.tensor((np.cumsum(weights)[:-1] / weights.sum()).astype(np.float32))
    loss_of = hinge_loss if settings.classifier == "svm" else functional.cross_entropy
    inputs = functional.normalize(features) * settings.sharpness if by_cosine else features

    def step() -> Tensor:
        rows = torch.searchsorted(limits, bench.uniform(_CLASSIFIER_BATCH))
        logits = inputs[rows] @ functional.normalize(layer.weight).T if by_cosine else layer(inputs[rows])
        return descend(loss_of(logits.float(), labels[rows]))

    steps = settings.classifier_epochs * -(-len(labels) // _CLASSIFIER_BATCH)
    train(bench, step, max(steps, _FEWEST_CLASSIFIER_STEPS), "classifier")
    if by_cosine:
        layer.weight.data = functional.normalize(layer.weight.data)
    return layer


def hinge_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Squared, each class against the rest."""
    signs = torch.where(labels[:, None] == torch.arange(logits.shape[1], device=labels.device), 1.0, -1.0)
    return (1 - signs * logits).relu().square().sum(dim=1).mean()
