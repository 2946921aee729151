"""VSA-WGAN's step and PSA's fitness as their formulas read: what the fast ones are tested and timed against."""

import numpy as np
import torch
from scipy.linalg import solve_sylvester
from torch import Tensor
from torch.nn import functional

from pestscout.arrays import Floats
from pestscout.methods.networks.contrast import instance_loss
from pestscout.methods.networks.critic import Critic
from pestscout.methods.networks.layers import Comparator
from pestscout.methods.networks.wgan import Wgan


def critic_loss(critic: Critic, real: Tensor, fake: Tensor, conditions: Tensor, mix: Tensor, penalty: float) -> Tensor:
    between = (mix * real + (1 - mix) * fake).requires_grad_()
    (gradient,) = torch.autograd.grad(critic(between, conditions).sum(), between, create_graph=True)
    distance = critic(fake, conditions).mean() - critic(real, conditions).mean()
    loss: Tensor = distance + penalty * (gradient.norm(dim=1) - 1).square().mean()
    return loss


def compare_pairs(comparator: Comparator, features: Tensor, classes: Tensor) -> Tensor:
    pairs = torch.cat([features[:, None].expand(-1, len(classes), -1), classes.expand(len(features), -1, -1)], dim=2)
    halves = comparator.of_feature, comparator.of_class
    hidden = functional.linear(pairs, torch.cat([half.weight for half in halves], 1), halves[0].bias + halves[1].bias)
    logits: Tensor = comparator.verdict(functional.leaky_relu(hidden, comparator.leak))[..., 0]
    return logits


class LiteralWgan:
    """Trains a `Wgan`'s weights on the same random numbers, in float32, with autograd and plain optimisers."""

    def __init__(self, wgan: Wgan) -> None:
        assert wgan.contrast
        self.wgan, self.contrast, settings = wgan, wgan.contrast, wgan.settings
        self.optimisers = {
            module: torch.optim.Adam(module.parameters(), settings.rate, betas=(settings.momentum, 0.999))
            for module in (wgan.critic, wgan.contrast, wgan.generator)
        }

    def step(self) -> Tensor:
        wgan, bench, settings = self.wgan, self.wgan.bench, self.wgan.settings
        assert wgan.alignment
        reals, all_classes = bench.batch(settings.critic_steps * settings.batch)
        all_vectors = bench.jittered(bench.seen_vectors[all_classes], settings.trait_noise)
        drawn = bench.normal(len(reals), wgan.generator.noise), bench.uniform(len(reals), 1)
        batches = list(zip(*(each.split(settings.batch) for each in (reals, all_vectors, *drawn)), strict=True))
        for real, vectors, noise, mix in batches:
            with torch.no_grad():
                fake = wgan.generator(vectors, noise)
            self._descend(wgan.critic, critic_loss(wgan.critic, real, fake, vectors, mix, settings.penalty))
        classes = all_classes[-settings.batch :]
        self._descend(self.contrast, self._contrast(real, classes, real[:0]))
        fake = wgan.generator(vectors)
        loss = settings.contrast_weight * self._contrast(fake, classes, real) - wgan.critic(fake, vectors).mean()
        return self._descend(wgan.generator, loss + settings.alignment_weight * wgan.alignment(fake, classes))

    def _contrast(self, features: Tensor, classes: Tensor, real: Tensor) -> Tensor:
        project, settings = self.contrast.project, self.wgan.settings
        embedded = project.hidden(features)
        logits = compare_pairs(self.contrast.compare, embedded, self.wgan.bench.seen_vectors)
        projected = torch.cat([project.second(embedded), project(real).detach()])
        instances = instance_loss(projected, torch.cat([classes, classes[: len(real)]]), settings.instance_temperature)
        return functional.cross_entropy(logits / settings.class_temperature, classes) + instances

    def _descend(self, module: torch.nn.Module, loss: Tensor) -> Tensor:
        optimiser = next(each for own, each in self.optimisers.items() if own is module)
        optimiser.zero_grad()
        loss.backward(inputs=list(module.parameters()))
        optimiser.step()
        return loss.detach()


def autoencoder(features: Floats, scores: Floats, kappa: float) -> tuple[Floats, float]:
    """W and its loss, for X and S with a column a specimen."""
    weights = solve_sylvester(scores @ scores.T, kappa * features @ features.T, (1 + kappa) * scores @ features.T)
    loss = np.square(features - weights.T @ scores).sum() + kappa * np.square(weights @ features - scores).sum()
    return weights, float(loss)
