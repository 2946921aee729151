"""The finder's networks. Each gives (batch, cells, 5): a logit, and the reach to the four edges of a box."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from pestscout.arrays import Floats, half_rounded
from pestscout.detectors.head import GRID, SIDE
from pestscout.detectors.scout import LONGEST
from pestscout.encoders.backbone import Backbone
from pestscout.encoders.encoder import Encoder
from pestscout.errors import ModelError

_WIDTH = 96
# Dilation lets a cell in the middle of a large specimen see its edges.
_DILATIONS = (1, 2, 4, 1)


class Tokens(nn.Module):
    """The frozen part: pixels to (batch, GRID, GRID, channels), from these shares of the encoder's depth."""

    def __init__(self, encoder: Encoder, depths: Sequence[float]) -> None:
        super().__init__()
        self.backbone, self.depths = Backbone(encoder, SIDE), depths

    def forward(self, pixels: Tensor) -> Tensor:
        _, maps = self.backbone(pixels)
        return torch.cat([_on_grid(maps[max(round(depth * len(maps)), 1) - 1]) for depth in self.depths], dim=-1)


def _on_grid(features: Tensor) -> Tensor:
    if int(features.shape[1]) == GRID:
        return features
    return functional.interpolate(features.permute(0, 3, 1, 2), (GRID, GRID), mode="bilinear").permute(0, 2, 3, 1)


class Stored(nn.Module):
    """A network whose weights live in the model file."""

    @classmethod
    def shaped_for(cls, weights: Mapping[str, Floats]) -> Self:
        return cls()

    @classmethod
    def load(cls, weights: Mapping[str, Floats]) -> Self:
        try:
            network = cls.shaped_for(weights)
            network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        except (KeyError, IndexError, RuntimeError) as error:
            raise ModelError("the model's finder is damaged") from error
        return network

    def weights(self) -> dict[str, Floats]:
        state = self.state_dict().items()
        return {name: half_rounded(values.cpu().numpy()) for name, values in state if values.is_floating_point()}


def _as_cells(maps: Tensor, farthest: float) -> Tensor:
    cells = maps.flatten(2).transpose(1, 2).float()
    return torch.cat([cells[..., :1], farthest * cells[..., 1:].sigmoid()], dim=-1)


class DenseHead(Stored):
    """On tokens, each of which makes `split` × `split` cells. Reaches are in shares of the side."""

    def __init__(self, channels: int, split: int) -> None:
        super().__init__()
        self.split = split
        self.narrow = nn.Conv2d(channels, _WIDTH, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.GroupNorm(8, _WIDTH), nn.ReLU(), nn.Conv2d(_WIDTH, _WIDTH, 3, padding=step, dilation=step))
            for step in _DILATIONS
        )
        self.finish = nn.Sequential(nn.GroupNorm(8, _WIDTH), nn.ReLU(), last := nn.Conv2d(_WIDTH, 5 * split**2, 1))
        # Start by finding little, in boxes of a usual size.
        last.bias = nn.Parameter(torch.tensor([-3.0, -1.5, -1.5, -1.5, -1.5]).repeat_interleave(split**2))

    @classmethod
    def shaped_for(cls, weights: Mapping[str, Floats]) -> Self:
        return cls(weights["narrow.weight"].shape[1], math.isqrt(len(weights["finish.2.bias"]) // 5))

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.narrow(tokens.permute(0, 3, 1, 2))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return _as_cells(functional.pixel_shuffle(self.finish(hidden), self.split), 1)


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    # Batch statistics are constants once trained, so a cell's answer does not depend on which tile it is in.
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class ScoutNetwork(Stored):
    """On pixels, at about 6,000 operations each. A cell is four pixels wide, and reaches are in pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Sequential(_layer(3, 16, 2), _layer(16, 32, 2), _layer(32, 32))
        self.context = nn.Sequential(_layer(32, 64, 2), _layer(64, 64), _layer(64, 64, 1, 2), nn.Conv2d(64, 32, 1))
        self.finish = nn.Sequential(_layer(32, 32), last := nn.Conv2d(32, 5, 1))
        last.bias = nn.Parameter(torch.tensor([-4.0, -1.5, -1.5, -1.5, -1.5]))

    def forward(self, pixels: Tensor) -> Tensor:
        detail = self.detail((pixels.permute(0, 3, 1, 2).float() - 128) / 64)
        return _as_cells(self.finish(detail + functional.interpolate(self.context(detail), scale_factor=2.0)), LONGEST)
