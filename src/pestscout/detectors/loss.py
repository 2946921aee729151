"""What each cell of a dense network should answer, and the loss when it does not."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from pestscout import boxes
from pestscout.arrays import Floats

# Cells this near a box's centre, in half-sides of the box, answer for it.
_CORE = 0.6
_BOX_WEIGHT = 2.0


def assign_cells(xyxy: Floats, centres: Floats) -> Floats:
    """(cells, 5): the weight of each cell, and the box that it answers for."""
    targets = np.zeros((len(centres), 5), dtype=np.float32)
    for box in xyxy[np.argsort(-boxes.area(xyxy), kind="stable")]:  # A small box wins a cell from a large one.
        offsets = np.abs(centres - boxes.centres(box)) / np.maximum(boxes.sides(box) / 2, 1e-6)
        core = np.maximum(*offsets.T) <= _CORE
        core[np.hypot(*offsets.T).argmin()] = True
        # Between one vote a cell, which ignores small specimens, and one a box, which wastes large ones.
        targets[core] = (core.sum() ** -0.5, *box)
    return targets


def dense_loss(cells: Tensor, targets: Tensor, centres: Floats, least_quality: float = 0.1) -> Tensor:
    """Generalised IoU on the boxes, and quality focal loss (Li et al. 2020) so that a score predicts its box's IoU.

    A specimen's score is taught to be no less than `least_quality`, however badly its box fits.
    """
    weights, positive = targets[..., 0], targets[..., 0] > 0
    points = cells.new_tensor(centres)
    predicted = torch.cat([points - cells[..., 1:3], points + cells[..., 3:]], dim=-1)[positive]
    box_losses = generalized_box_iou_loss(predicted, targets[..., 1:][positive])
    quality = torch.zeros_like(weights).masked_scatter(positive, (1 - box_losses.detach()).clamp(min=least_quality))
    logits = cells[..., 0]
    focal = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focal = focal * (logits.sigmoid() - quality).square() * torch.where(positive, 4 * weights, 1.0)
    total: Tensor = focal.sum() + _BOX_WEIGHT * (box_losses * weights[positive]).sum()
    return total / weights.sum().clamp(min=1)
