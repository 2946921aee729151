"""The finder's network and its loss."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from pestscout import boxes
from pestscout.arrays import Floats, half_rounded
from pestscout.detectors.finder import CELL_CENTRES, GRID, SIDE
from pestscout.encoders.backbone import Backbone
from pestscout.encoders.encoder import Encoder
from pestscout.errors import ModelError

_DEPTHS = (0.75, 1.0)
_WIDTH = 96
# Dilation lets a cell in the middle of a large specimen see its edges.
_DILATIONS = (1, 2, 4, 1)
# Cells this near a box's centre, in half-sides of the box, answer for it.
_CORE = 0.6
_BOX_WEIGHT = 2.0


class Tokens(nn.Module):
    """The frozen part: pixels to (batch, GRID, GRID, channels)."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.backbone = Backbone(encoder, SIDE)

    def forward(self, pixels: Tensor) -> Tensor:
        _, maps = self.backbone(pixels)
        return torch.cat([_on_grid(maps[round(depth * len(maps)) - 1]) for depth in _DEPTHS], dim=-1)


def _on_grid(features: Tensor) -> Tensor:
    if int(features.shape[1]) == GRID:
        return features
    return functional.interpolate(features.permute(0, 3, 1, 2), (GRID, GRID), mode="bilinear").permute(0, 2, 3, 1)


class DenseHead(nn.Module):
    """Tokens to (batch, cells, 5): a logit, and the reach to the left, top, right and bottom edge of a box."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(channels, _WIDTH, 1)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.GroupNorm(8, _WIDTH), nn.ReLU(), nn.Conv2d(_WIDTH, _WIDTH, 3, padding=step, dilation=step))
            for step in _DILATIONS
        )
        self.finish = nn.Sequential(nn.GroupNorm(8, _WIDTH), nn.ReLU(), last := nn.Conv2d(_WIDTH, 5, 1))
        # Start by finding little, in boxes of a usual size.
        last.bias = nn.Parameter(torch.tensor([-3.0, -1.5, -1.5, -1.5, -1.5]))

    @classmethod
    def load(cls, weights: Mapping[str, Floats]) -> "DenseHead":
        try:
            head = cls(weights["narrow.weight"].shape[1])
            head.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        except (KeyError, IndexError, RuntimeError) as error:
            raise ModelError("the model's finder is damaged") from error
        return head

    def weights(self) -> dict[str, Floats]:
        return {name: half_rounded(values.cpu().numpy()) for name, values in self.state_dict().items()}

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.narrow(tokens.permute(0, 3, 1, 2))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        cells = self.finish(hidden).flatten(2).transpose(1, 2).float()
        return torch.cat([cells[..., :1], cells[..., 1:].sigmoid()], dim=-1)


def assign_cells(xyxy: Floats) -> Floats:
    """(cells, 5): the weight of each cell, and the box that it answers for. Boxes are in shares of the sides."""
    targets = np.zeros((len(CELL_CENTRES), 5), dtype=np.float32)
    for box in xyxy[np.argsort(-boxes.area(xyxy), kind="stable")]:  # A small box wins a cell from a large one.
        offsets = np.abs(CELL_CENTRES - (box[:2] + box[2:]) / 2) / np.maximum((box[2:] - box[:2]) / 2, 1e-6)
        core = offsets.max(axis=1) <= _CORE
        core[np.square(offsets).sum(axis=1).argmin()] = True
        # Between one vote a cell, which ignores small specimens, and one a box, which wastes large ones.
        targets[core] = (core.sum() ** -0.5, *box)
    return targets


def dense_loss(cells: Tensor, targets: Tensor) -> Tensor:
    """Generalised IoU on the boxes, and quality focal loss (Li et al. 2020) so that a score predicts its box's IoU."""
    weights, positive = targets[..., 0], targets[..., 0] > 0
    centres = cells.new_tensor(CELL_CENTRES)
    predicted = torch.cat([centres - cells[..., 1:3], centres + cells[..., 3:]], dim=-1)[positive]
    box_losses = generalized_box_iou_loss(predicted, targets[..., 1:][positive])
    quality = torch.zeros_like(weights).masked_scatter(positive, (1 - box_losses.detach()).clamp(min=0.1))
    logits = cells[..., 0]
    focal = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focal = focal * (logits.sigmoid() - quality).square() * torch.where(positive, 4 * weights, 1.0)
    total: Tensor = focal.sum() + _BOX_WEIGHT * (box_losses * weights[positive]).sum()
    return total / weights.sum().clamp(min=1)
