"""Training a conditional WGAN-GP, with any of three losses that guide its generator."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pestscout.methods.networks.bench import Bench
from pestscout.methods.networks.contrast import Alignment, Contrast
from pestscout.methods.networks.critic import Critic
from pestscout.methods.networks.generation import GenerativeLearner, fit_classifier
from pestscout.methods.networks.layers import Dense
from pestscout.methods.networks.loop import train
from pestscout.methods.wgan import WganSettings


class Wgan(GenerativeLearner):
    settings: WganSettings

    def __init__(self, bench: Bench, settings: WganSettings) -> None:
        super().__init__(bench, settings)
        self.critic = Critic(bench, bench.traits, settings.hidden)
        self.critic_optimiser = bench.adam(self.critic.parameters())
        self.descend = bench.descent(self.generator)
        self.contrast = Contrast(bench, settings) if settings.contrast else None
        if self.contrast:
            self.descend_contrast = bench.descent(self.contrast)
        self.alignment = self._aligned() if settings.alignment else None
        self.judge = self._judge() if settings.classification_weight else None

    @property
    def embedding(self) -> Dense | None:
        return self.contrast.project.first if self.contrast and self.settings.classify_embedding else None

    def step(self) -> Tensor:
        bench, settings = self.bench, self.settings
        # The generator stands still while the critic learns, so one pass of it serves all the critic's steps.
        real, classes = bench.batch(settings.critic_steps * settings.batch)
        vectors = bench.jittered(bench.seen_vectors[classes], settings.trait_noise)
        with torch.no_grad():
            batches = real, self.generator(vectors), vectors, bench.uniform(len(real), 1)
        for reals, fakes, conditions, mix in zip(*(each.split(settings.batch) for each in batches), strict=True):
            self.critic.set_gradients(reals, fakes, conditions, mix, settings.penalty)
            self.critic_optimiser.step()
        real, classes, vectors = (each[-settings.batch :] for each in (real, classes, vectors))
        if self.contrast:
            self.descend_contrast(self.contrast(real, classes))
        return self.descend(self.generator_loss(self.generator(vectors), real, classes, vectors))

    def generator_loss(self, fake: Tensor, real: Tensor, classes: Tensor, vectors: Tensor) -> Tensor:
        settings = self.settings
        loss: Tensor = -self.critic(fake, vectors).mean()
        if self.contrast:
            loss = loss + settings.contrast_weight * self.contrast(fake, classes, (real, classes))
        if self.alignment:
            loss = loss + settings.alignment_weight * self.alignment(fake, classes)
        if self.judge:
            loss = loss + settings.classification_weight * functional.cross_entropy(self.judge(fake), classes)
        return loss

    def _aligned(self) -> Callable[[Tensor, Tensor], Tensor]:
        """Trained on real pairs, and then left as it is."""
        bench, settings, alignment = self.bench, self.settings, Alignment(self.bench, self.settings)
        descend = bench.descent(alignment, rate=settings.classifier_rate)
        train(bench, lambda: descend(alignment(*bench.batch(settings.batch))), settings.alignment_steps, "alignment")
        return alignment

    def _judge(self) -> Dense:
        """f-CLSWGAN's softmax over the seen species, trained on real features."""
        bench, lessons = self.bench, self.bench.lessons
        classes, weights = bench.tensor(lessons.classes), np.ones(len(lessons.classes))
        return fit_classifier(bench, bench.features, classes, len(lessons.seen), self.settings, weights)
