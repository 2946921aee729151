"""The Wasserstein critic of every GAN here."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pestscout.methods.dense import LEAK
from pestscout.methods.networks.bench import Bench


class Critic(nn.Module):
    """One hidden layer on (feature ‖ condition). The output has no sigmoid, and no bias, which would cancel."""

    def __init__(self, bench: Bench, conditions: int, hidden: int) -> None:
        super().__init__()
        self.on_feature = nn.Parameter(bench.normal(hidden, bench.width) * (3 * bench.width) ** -0.5)
        self.on_condition = nn.Parameter(bench.normal(hidden, conditions + 1) * (conditions > 0) / 3)
        """Its last column is the bias."""
        self.verdict = nn.Parameter(bench.normal(hidden) * (3 * hidden) ** -0.5)

    def hidden(self, features: Tensor, conditions: Tensor) -> Tensor:
        offsets = functional.linear(_with_ones(conditions), self.on_condition)
        return functional.leaky_relu(functional.linear(features, self.on_feature) + offsets, LEAK)

    def forward(self, features: Tensor, conditions: Tensor) -> Tensor:
        return (self.hidden(features, conditions) @ self.verdict[:, None])[:, 0].float()

    @torch.no_grad()
    def set_gradients(self, real: Tensor, fake: Tensor, conditions: Tensor, mix: Tensor, penalty: float) -> None:
        """Of mean D(fake) - mean D(real) + penalty × mean (‖∇D(mix × real + (1 - mix) × fake)‖ - 1)², in closed form.

        Where no unit changes side, D(x) = Σ verdict × slope × (W x + offset). Each term is then linear in W and in
        the verdict, so one product of slopes with rows gives both gradients, with no second derivative.
        """
        count, conditions = len(real), _with_ones(conditions)
        offsets = functional.linear(conditions, self.on_condition)
        weights, rows = self.on_feature.to(offsets.dtype), torch.cat([real, fake]).to(offsets.dtype)
        of_real, of_fake = functional.linear(rows, weights).view(2, count, -1).add_(offsets)
        # The first layer is linear, so the point between them needs no pass of its own.
        inputs = torch.cat([of_real, of_fake, torch.lerp(of_fake, of_real, mix.to(offsets.dtype))])
        slopes = inputs.sign_().clamp_(min=LEAK)
        gradient = ((slopes[2 * count :] * self.verdict.to(slopes.dtype)) @ weights).float()
        pull = gradient * (2 * penalty * (1 - 1 / gradient.norm(dim=1, keepdim=True).clamp(min=1e-12)))
        by_feature = (slopes.T @ (torch.cat([-real, fake, pull]) / count)).float()
        by_condition = ((slopes[count : 2 * count] - slopes[:count]).T @ (conditions / count)).float()
        with torch.autocast(real.device.type, enabled=False):
            self.verdict.grad = (by_feature * self.on_feature).sum(1) + (by_condition * self.on_condition).sum(1)
        self.on_feature.grad = by_feature.mul_(self.verdict[:, None])
        self.on_condition.grad = by_condition.mul_(self.verdict[:, None])


def _with_ones(conditions: Tensor) -> Tensor:
    return functional.pad(conditions, (0, 1), value=1.0)
