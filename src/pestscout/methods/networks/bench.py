"""What every network trains with: its data on the device, one seeded source of chance, and optimisers."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn

from pestscout.arrays import Flags, Floats, Integers, half_rounded
from pestscout.methods.lessons import Lessons
from pestscout.methods.options import TrainingSettings
from pestscout.runtime.precision import training_device


class Bench:
    """Nothing draws from torch's global generator, so fits in several threads cannot disturb each other."""

    def __init__(self, lessons: Lessons, settings: TrainingSettings, seed: int) -> None:
        self.lessons, self.settings, self.device = lessons, settings, training_device()
        self.chance = torch.Generator(self.device).manual_seed(seed)
        self.features, self.vectors = self.tensor(lessons.features), self.tensor(lessons.vectors)
        self.seen_vectors = self.tensor(lessons.vectors[lessons.seen])
        self.width, self.traits = lessons.features.shape[1], lessons.vectors.shape[1]
        self._counts = self.tensor(lessons.counts)
        self._starts = self._counts.cumsum(0) - self._counts

    def tensor(self, values: Floats | Integers | Flags) -> Tensor:
        return torch.tensor(values, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.chance, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.chance, device=self.device)

    def integers(self, below: int, count: int) -> Tensor:
        return torch.randint(below, (count,), generator=self.chance, device=self.device)

    def batch(self, size: int) -> tuple[Tensor, Tensor]:
        """Features and classes. Each class is as likely, as it counts as much in the figures."""
        classes = self.integers(len(self._counts), size)
        return self.features[self._starts[classes] + self.integers(2**31, size) % self._counts[classes]], classes

    def jittered(self, vectors: Tensor, noise: float) -> Tensor:
        """Moved by about this share of their length."""
        return vectors + self.normal(*vectors.shape) * (noise * self.traits**-0.5) if noise else vectors

    def adam(self, parameters: Iterable[nn.Parameter], rate: float | None = None) -> torch.optim.Optimizer:
        settings = self.settings
        return torch.optim.Adam(
            parameters,
            rate or settings.rate,
            betas=(settings.momentum, 0.999),
            weight_decay=settings.decay,
            fused=True,
            capturable=self.device == "cuda",
        )

    def descent(self, *modules: nn.Module, rate: float | None = None) -> Callable[[Tensor], Tensor]:
        """Takes one step down a loss. Other modules that the loss passed through get no gradient, which saves time."""
        parameters = [parameter for module in modules for parameter in module.parameters()]
        optimiser = self.adam(parameters, rate)

        def descend(loss: Tensor) -> Tensor:
            optimiser.zero_grad()
            loss.backward(inputs=parameters)
            optimiser.step()
            return loss.detach().float()

        return descend


def stored(values: Tensor) -> Floats:
    return half_rounded(np.asarray(values.detach().float().cpu()))
