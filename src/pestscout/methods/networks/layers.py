"""The few layers that the networks are made of."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pestscout.arrays import Floats
from pestscout.methods.dense import LEAK
from pestscout.methods.networks.bench import Bench, stored


class Dense(nn.Module):
    """`nn.Linear`, but started from the bench's generator."""

    def __init__(self, bench: Bench, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(bench.normal(outputs, inputs) * (3 * inputs) ** -0.5)
        self.bias = nn.Parameter(torch.zeros(outputs, device=bench.device))

    def forward(self, rows: Tensor) -> Tensor:
        return functional.linear(rows, self.weight, self.bias)

    def stored(self) -> Floats:
        """As `methods.dense.apply` takes it."""
        return stored(torch.cat([self.weight.T, self.bias[None]]))


class Perceptron(nn.Module):
    """One hidden layer."""

    def __init__(self, bench: Bench, inputs: int, hidden: int, outputs: int, leak: float = LEAK) -> None:
        super().__init__()
        self.first, self.second, self.leak = Dense(bench, inputs, hidden), Dense(bench, hidden, outputs), leak

    def hidden(self, rows: Tensor) -> Tensor:
        return functional.leaky_relu(self.first(rows), self.leak)

    def forward(self, rows: Tensor) -> Tensor:
        output: Tensor = self.second(self.hidden(rows))
        return output


class Comparator(nn.Module):
    """Two layers on every (feature ‖ class) pair. The first is linear in each half, so no pair is ever built."""

    def __init__(self, bench: Bench, width: int, class_width: int, hidden: int, leak: float) -> None:
        super().__init__()
        self.of_feature, self.of_class = Dense(bench, width, hidden), Dense(bench, class_width, hidden)
        self.verdict, self.leak = Dense(bench, hidden, 1), leak

    def forward(self, features: Tensor, classes: Tensor) -> Tensor:
        """(features, classes) logits."""
        hidden = functional.leaky_relu_(self.of_feature(features)[:, None] + self.of_class(classes), self.leak)
        logits: Tensor = self.verdict(hidden)[..., 0].float()
        return logits


def as_features(bench: Bench, outputs: Tensor) -> Tensor:
    """Min-max features are never negative, and the papers' networks end in a ReLU for that reason."""
    return outputs.relu() if bench.settings.space == "minmax" else outputs
