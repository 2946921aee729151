"""TOOD's task alignment learning (Feng et al., ICCV 2021): which cells answer for a specimen, and their losses."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_iou, generalized_box_iou_loss

ALPHA, BETA = 1, 6
"""A cell's alignment with a specimen is t = score ** ALPHA * IoU ** BETA."""
CELLS_A_SPECIMEN = 13
GAMMA = 2
BOX_WEIGHT = 2


class Assignment(NamedTuple):
    scores: Tensor
    """(cells, classes): the normalised alignment at a positive cell's class, and otherwise 0."""
    xyxy: Tensor
    """(cells, 4): the box of a positive cell's specimen."""


@torch.no_grad()
def assign(scores: Tensor, xyxy: Tensor, centres: Tensor, true_xyxy: Tensor, true_classes: Tensor) -> Assignment:
    """For one photo, from each cell's scores (cells, classes), box (cells, 4) and centre (cells, 2)."""
    if not len(true_xyxy):
        return Assignment(torch.zeros_like(scores), torch.zeros_like(xyxy))
    overlaps = box_iou(true_xyxy, xyxy)  # (specimens, cells), as are the next four.
    alignment = scores.T[true_classes] ** ALPHA * overlaps**BETA
    eligible = _eligible(centres, true_xyxy)
    best = alignment.masked_fill(~eligible, -1).topk(min(CELLS_A_SPECIMEN, len(centres))).indices
    chosen = torch.zeros_like(eligible).scatter(1, best, True) & eligible
    # A cell that several specimens chose goes to the one that its box overlaps most.
    owners = overlaps.masked_fill(~chosen, -1).argmax(dim=0)
    chosen &= owners == torch.arange(len(true_xyxy), device=owners.device)[:, None]
    # Each specimen's best cell gets its best IoU as a target, so that hard specimens are not starved.
    alignment, overlaps = alignment * chosen, overlaps * chosen
    normalised = alignment / alignment.amax(1, keepdim=True).clamp(min=1e-30) * overlaps.amax(1, keepdim=True)
    targets = torch.zeros_like(scores).scatter(1, true_classes[owners, None], normalised.sum(dim=0)[:, None])
    return Assignment(targets, true_xyxy[owners])


def _eligible(centres: Tensor, true_xyxy: Tensor) -> Tensor:
    """The cells inside each box. The nearest always counts, or a specimen smaller than a cell might teach nothing."""
    low, high = true_xyxy[:, None, :2], true_xyxy[:, None, 2:]
    nearest = ((low + high) / 2 - centres).square().sum(dim=-1).argmin(dim=1, keepdim=True)
    return ((low < centres) & (centres < high)).all(dim=-1).scatter(1, nearest, True)


def aligned_losses(log_scores: Tensor, xyxy: Tensor, wanted: Assignment) -> dict[str, Tensor]:
    """Over the cells of a whole batch. A negative's loss is a positive's with a target of 0."""
    log_misses = torch.log(-torch.expm1(log_scores.clamp(max=-1e-7)))
    cross_entropy = -(wanted.scores * log_scores + (1 - wanted.scores) * log_misses)
    class_loss = ((wanted.scores - log_scores.exp()).abs() ** GAMMA * cross_entropy).sum()
    weights = wanted.scores.sum(dim=1)
    positive = weights > 0
    box_loss = (weights[positive] * generalized_box_iou_loss(xyxy[positive], wanted.xyxy[positive])).sum()
    total = weights.sum().clamp(min=1)
    return {"classification": class_loss / total, "box": BOX_WEIGHT * box_loss / total}
