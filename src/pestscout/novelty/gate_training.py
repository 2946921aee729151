"""Training the gate's encoder, decoder, second encoder and discriminator."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pestscout.examples import MAP_SIDE, Examples
from pestscout.methods.dense import LEAK
from pestscout.methods.lessons import Lessons
from pestscout.methods.networks.bench import Bench
from pestscout.methods.networks.layers import Dense, as_features
from pestscout.methods.networks.loop import machine_share, train
from pestscout.methods.options import GateSettings
from pestscout.novelty.gate import Gate

_TRAINED_SHARE, _FEWEST_HELD_OUT = 0.8, 2


class _Reader(nn.Module):
    """On a map, a 1 × 1 convolution and then one that covers it, as at the end of a DCGAN."""

    def __init__(self, bench: Bench, cells: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.cells = cells
        self.on_cells, self.on_all = Dense(bench, bench.width // cells, hidden), Dense(bench, cells * hidden, outputs)

    def hidden(self, features: Tensor) -> Tensor:
        return functional.leaky_relu(self.on_cells(features.unflatten(1, (self.cells, -1))), LEAK).flatten(1)

    def forward(self, features: Tensor) -> Tensor:
        outputs: Tensor = self.on_all(self.hidden(features))
        return outputs


class Rebuilder:
    def __init__(self, bench: Bench, settings: GateSettings) -> None:
        self.bench, self.settings = bench, settings
        # Whitening mixes the cells, which leaves a vector.
        self.cells = cells = MAP_SIDE**2 if settings.feature_map and settings.space != "whitened" else 1
        hidden = -(-settings.hidden // int(cells**0.5))
        self.encoder = _Reader(bench, cells, hidden, settings.latent)
        self.decoder, self.cell_decoder = (
            Dense(bench, settings.latent, cells * hidden),
            Dense(bench, hidden, bench.width // cells),
        )
        self.second = _Reader(bench, cells, hidden, settings.latent)
        self.discriminator = _Reader(bench, cells, hidden, 1)
        self.descend = bench.descent(self.encoder, self.decoder, self.cell_decoder, self.second)
        self.descend_discriminator = bench.descent(self.discriminator)

    def rebuild(self, features: Tensor, noise: float = 0) -> tuple[Tensor, Tensor]:
        """The latents, and the copy."""
        latents = self.encoder(features)
        blurred = latents
        if noise:
            spread = latents.var(dim=0, correction=0).mean().add(1e-12).sqrt()
            blurred = latents + noise * spread * self.bench.normal(*latents.shape)
        hidden = functional.leaky_relu(self.decoder(blurred), LEAK).unflatten(1, (self.cells, -1))
        return latents, as_features(self.bench, self.cell_decoder(hidden).flatten(1))

    def generator_loss(self, real: Tensor, latents: Tensor, rebuilt: Tensor) -> Tensor:
        settings = self.settings
        loss = settings.reconstruction_weight * functional.l1_loss(rebuilt, real)
        if settings.second_encoder:
            loss = loss + settings.latent_weight * functional.mse_loss(self.second(rebuilt), latents)
        if settings.discriminator:
            of_copy, of_real = map(self.discriminator.hidden, (rebuilt, real))
            loss = loss + settings.matching_weight * functional.mse_loss(of_copy, of_real)
        return loss

    def discriminator_loss(self, real: Tensor, rebuilt: Tensor) -> Tensor:
        return (
            functional.softplus(-self.discriminator(real)) + functional.softplus(self.discriminator(rebuilt))
        ).mean() / 2

    def step(self) -> Tensor:
        real, _ = self.bench.batch(self.settings.batch)
        latents, rebuilt = self.rebuild(real, self.settings.noise)
        loss = self.descend(self.generator_loss(real, latents, rebuilt))
        if self.settings.discriminator:
            self.descend_discriminator(self.discriminator_loss(real, rebuilt.detach()))
        return loss

    def gate(self) -> Gate:
        checker = self.second if self.settings.second_encoder else self.discriminator
        return Gate(
            **self.bench.lessons.space.arrays(),
            encode_cells=self.encoder.on_cells.stored(),
            encode=self.encoder.on_all.stored(),
            decode=self.decoder.stored(),
            decode_cells=self.cell_decoder.stored(),
            check_cells=checker.on_cells.stored(),
            check=checker.on_all.stored() if self.settings.second_encoder else np.empty((0, 0), np.float32),
            lowest=np.asarray(as_features(self.bench, torch.tensor([-torch.inf]))),
            usual=np.array([0.0, 1.0]),
        )


def train_gate(examples: Examples, settings: GateSettings, seed: int) -> Gate:
    held_out = examples.photo_ranks >= np.maximum(np.floor(examples.photo_counts * _TRAINED_SHARE), 1)[examples.labels]
    lessons = Lessons.of(examples.rows(~held_out), settings)
    with machine_share(settings.is_large):
        rebuilder = Rebuilder(Bench(lessons, settings, seed), settings)
        train(rebuilder.bench, rebuilder.step, settings.steps_for(len(lessons.features)), "gate")
        gate = rebuilder.gate()
    errors = gate.errors(examples.embeddings[held_out] if held_out.sum() >= _FEWEST_HELD_OUT else examples.embeddings)
    return replace(gate, usual=np.array([errors.mean(), max(errors.std(), 1e-3)]))
