"""Training GAZSL: a WGAN-GP whose critic also classifies, and whose generator is tied to each class's mean."""

import torch
from torch import Tensor
from torch.nn import functional

from pestscout.methods.gazsl import GazslSettings
from pestscout.methods.lessons import class_means
from pestscout.methods.networks.bench import Bench
from pestscout.methods.networks.critic import Critic
from pestscout.methods.networks.generation import GenerativeLearner
from pestscout.methods.networks.layers import Dense


class PivotGan(GenerativeLearner):
    settings: GazslSettings

    def __init__(self, bench: Bench, settings: GazslSettings) -> None:
        super().__init__(bench, settings)
        self.critic = Critic(bench, 0, settings.hidden)
        self.classify = Dense(bench, settings.hidden, len(bench.seen_vectors))
        self.critic_optimiser = bench.adam([*self.critic.parameters(), *self.classify.parameters()])
        self.descend = bench.descent(self.generator)
        self.pivots = bench.tensor(class_means(bench.lessons.features, bench.lessons.classes))

    def step(self) -> Tensor:
        bench, settings = self.bench, self.settings
        for _ in range(settings.critic_steps):
            real, classes = bench.batch(settings.batch)
            vectors = bench.jittered(bench.seen_vectors[classes], settings.trait_noise)
            with torch.no_grad():
                fake = self.generator(vectors)
            self.critic_optimiser.zero_grad()
            self.critic.set_gradients(real, fake, real[:, :0], bench.uniform(len(real), 1), settings.penalty)
            self._class_loss(torch.cat([real, fake]), classes.repeat(2)).backward()
            self.critic_optimiser.step()
        fake = self.generator(vectors)
        loss = self._class_loss(fake, classes) - self.critic(fake, fake[:, :0]).mean()
        return self.descend(loss + settings.pivot_weight * pivot_loss(fake, classes, self.pivots))

    def _class_loss(self, features: Tensor, classes: Tensor) -> Tensor:
        return functional.cross_entropy(self.classify(self.critic.hidden(features, features[:, :0])), classes)


def pivot_loss(fake: Tensor, classes: Tensor, pivots: Tensor) -> Tensor:
    """The squared distance from a class's generated mean to its real one, averaged over the classes in the batch."""
    members = (torch.arange(len(pivots), device=classes.device)[:, None] == classes).float()
    counts = members.sum(dim=1)
    gaps = ((members / counts.clamp(min=1)[:, None]) @ fake - pivots).square().sum(dim=1)
    return (gaps * (counts > 0)).sum() / (counts > 0).sum()
