"""Running a network in torch float32: on a GPU, and as the reference that compiled networks are checked against."""

import numpy as np
import torch

from pestscout.arrays import Floats, Pixels


class TorchNetwork:
    def __init__(self, module: torch.nn.Module, device: str) -> None:
        self.precision = f"torch-{device}-f32"
        self._device = device
        self._module = module.eval().to(device)

    def __call__(self, squares: Pixels) -> Floats:
        with torch.no_grad():
            return np.asarray(self._module(torch.tensor(squares, device=self._device)).float().cpu())
