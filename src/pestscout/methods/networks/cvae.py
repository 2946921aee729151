"""Training a conditional variational autoencoder, whose decoder is the generator."""

import torch
from torch import Tensor

from pestscout.methods.cvae import CvaeSettings
from pestscout.methods.networks.bench import Bench
from pestscout.methods.networks.generation import GenerativeLearner
from pestscout.methods.networks.layers import Dense, Perceptron


class Vae(GenerativeLearner):
    settings: CvaeSettings

    def __init__(self, bench: Bench, settings: CvaeSettings) -> None:
        super().__init__(bench, settings)
        half = -(-settings.hidden // 2)
        self.intake = Dense(bench, bench.width + bench.traits, half)
        self.encoder = Perceptron(bench, half, half, 2 * self.generator.noise, leak=0)
        self.descend = bench.descent(self.intake, self.encoder, self.generator)

    def step(self) -> Tensor:
        bench, settings = self.bench, self.settings
        real, classes = bench.batch(settings.batch)
        vectors = bench.jittered(bench.seen_vectors[classes], settings.trait_noise)
        hidden = self.intake(torch.cat([real, vectors], dim=1)).relu()
        kept = (bench.uniform(*hidden.shape) >= settings.dropout) / (1 - settings.dropout)
        means, log_variances = self.encoder(hidden * kept).float().chunk(2, dim=1)
        latents = means + (log_variances / 2).exp() * bench.normal(*means.shape)
        rebuilt = self.generator(vectors, latents)
        return self.descend(evidence_loss(real, rebuilt, means, log_variances, settings.divergence_weight))


def evidence_loss(real: Tensor, rebuilt: Tensor, means: Tensor, log_variances: Tensor, weight: float) -> Tensor:
    """Squared error, plus the divergence of each latent Gaussian from the standard one."""
    divergence = (means.square() + log_variances.exp() - 1 - log_variances).sum() / 2
    return ((rebuilt - real).square().sum() + weight * divergence) / len(real)
