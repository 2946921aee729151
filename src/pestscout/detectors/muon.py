"""Muon (Jordan et al. 2024): momentum whose every direction gets the same step. torch's own takes no convolutions."""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5


class Muon:
    def __init__(self, kernels: Iterable[Tensor], decay: float) -> None:
        self._velocities = [(kernel, torch.zeros_like(kernel)) for kernel in kernels]
        self._decay = decay

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Scaled so that AdamW's rates suit it (Liu et al. 2025)."""
        for kernel, velocity in self._velocities:
            assert kernel.grad is not None
            velocity.lerp_(kernel.grad, 1 - _MOMENTUM)
            update = orthogonalised(kernel.grad.lerp(velocity, _MOMENTUM).flatten(1))
            kernel.mul_(1 - rate * self._decay).sub_(
                update.view(kernel.shape), alpha=0.2 * rate * max(update.shape) ** 0.5
            )


def orthogonalised(matrix: Tensor) -> Tensor:
    """With its singular values brought near 1."""
    first, third, fifth = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = first * matrix + (third * gram + fifth * gram @ gram) @ matrix
    return matrix
