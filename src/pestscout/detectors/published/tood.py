"""TOOD (Feng et al., ICCV 2021): a one-stage detector whose head aligns its scores with its boxes."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection.transform import GeneralizedRCNNTransform

from pestscout.detectors.published.layout import MULTIPLE
from pestscout.detectors.published.task_alignment import Assignment, aligned_losses, assign

STRIDES = (8, 16, 32, 64, 128)
_LAYERS = 6
_FIRST_SCORE = 0.01
# In strides. Untrained cells then propose RetinaNet's square anchors, which lets alignment assign from the first step.
_FIRST_REACH = 2
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _block(inputs: int, width: int, kernel: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, width, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(MULTIPLE, width), nn.ReLU(inplace=True))


def _aligner(width: int, outputs: int) -> nn.Sequential:
    narrow = width // 4
    return nn.Sequential(nn.Conv2d(_LAYERS * width, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, outputs, 3, padding=1))


class TaskFeatures(nn.Module):
    """One task's view of the shared layers: each is weighed by attention, and the stack is narrowed."""

    def __init__(self, width: int) -> None:
        super().__init__()
        stacked = _LAYERS * width
        self.attention = nn.Sequential(
            nn.Linear(stacked, stacked // 8), nn.ReLU(), nn.Linear(stacked // 8, _LAYERS), nn.Sigmoid()
        )
        self.narrow = _block(stacked, width, 1)

    def forward(self, stack: Tensor) -> Tensor:
        weights = self.attention(stack.mean(dim=(2, 3))).repeat_interleave(stack.shape[1] // _LAYERS, dim=1)
        features: Tensor = self.narrow(stack * weights[:, :, None, None])
        return features


class TaskAlignedHead(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.interactive = nn.ModuleList(_block(width, width, 3) for _ in range(_LAYERS))
        self.class_features, self.box_features = TaskFeatures(width), TaskFeatures(width)
        self.cls_logits = nn.Conv2d(width, classes, 3, padding=1)
        self.reaches = nn.Conv2d(width, 4, 3, padding=1)
        self.probability_map, self.offset_map = _aligner(width, 1), _aligner(width, 8)
        self.level_scales = nn.Parameter(torch.ones(len(STRIDES)))
        rare = math.log(_FIRST_SCORE / (1 - _FIRST_SCORE))
        biases = {self.cls_logits: rare, self.probability_map[-1]: rare, self.reaches: math.log(_FIRST_REACH)}
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.normal_(layer.weight, std=0.001 if layer in self.offset_map else 0.01)
                if layer.bias is not None:
                    nn.init.constant_(layer.bias, biases.get(layer, 0))

    def forward(self, features: Tensor, level: int) -> tuple[Tensor, Tensor]:
        """Log scores (batch, classes, rows, columns), and boxes (batch, 4, rows, columns) in strides."""
        layers = []
        for block in self.interactive:
            layers.append(features := block(features))
        stack = torch.cat(layers, dim=1)
        logits = self.cls_logits(self.class_features(stack)).float()
        log_scores = (functional.logsigmoid(logits) + functional.logsigmoid(self.probability_map(stack).float())) / 2
        reaches = (self.reaches(self.box_features(stack)).float() * self.level_scales[level]).clamp(max=8).exp()
        centres = cell_centres(features).permute(2, 0, 1)
        xyxy = torch.cat([centres - reaches[:, :2], centres + reaches[:, 2:]], dim=1)
        return log_scores, borrow_edges(xyxy, self.offset_map(stack).float())


def cell_centres(level: Tensor) -> Tensor:
    """(rows, columns, 2): x and y, in strides."""
    down, across = (torch.arange(count, device=level.device) + 0.5 for count in level.shape[-2:])
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1)


def borrow_edges(xyxy: Tensor, offsets: Tensor) -> Tensor:
    """Each of a cell's four edges is read, bilinearly, from the place that its own x and y offset point to."""
    batch, _, rows, columns = xyxy.shape
    x, y = (cell_centres(xyxy) + offsets.reshape(batch * 4, 2, rows, columns).permute(0, 2, 3, 1)).unbind(dim=-1)
    # A NaN here, from a training that diverges, would crash torch's backward pass before it could be reported.
    grid = (torch.stack([x / columns, y / rows], dim=-1) * 2 - 1).nan_to_num()
    edges = xyxy.reshape(batch * 4, 1, rows, columns)
    return functional.grid_sample(edges, grid, padding_mode="border", align_corners=False).reshape(xyxy.shape)


class Tood(nn.Module):
    """Is called as torchvision's detectors are: it gives losses in training, and otherwise each photo's boxes."""

    def __init__(self, backbone: nn.Module, width: int, classes: int, side: int, faintest_score: float) -> None:
        super().__init__()
        self.transform = GeneralizedRCNNTransform(side, side, _IMAGENET_MEAN, _IMAGENET_SPREAD)
        self.backbone, self.head = backbone, TaskAlignedHead(width, classes)
        self._faintest_score = faintest_score

    def forward(
        self, images: Sequence[Tensor], targets: Sequence[Mapping[str, Tensor]] = ()
    ) -> dict[str, Tensor] | list[dict[str, Tensor]]:
        log_scores, xyxy, centres = self._cells(self.transform(images)[0].tensors)
        if self.training:
            assigned = [
                assign(scores, proposed, centres, target["boxes"], target["labels"])
                for scores, proposed, target in zip(log_scores.exp(), xyxy, targets, strict=True)
            ]
            wanted = Assignment(*map(torch.cat, zip(*assigned, strict=True)))
            return aligned_losses(log_scores.flatten(0, 1), xyxy.flatten(0, 1), wanted)
        scores, classes = log_scores.exp().max(dim=-1)
        return [
            {"boxes": xyxy[photo, kept], "scores": scores[photo, kept], "labels": classes[photo, kept]}
            for photo, kept in enumerate(scores >= self._faintest_score)
        ]

    def _cells(self, batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of all levels: log scores (batch, cells, classes), boxes (batch, cells, 4) and centres (cells, 2)."""
        log_scores, xyxy, centres = [], [], []
        for level, (features, stride) in enumerate(zip(self.backbone(batch).values(), STRIDES, strict=True)):
            level_scores, level_xyxy = self.head(features, level)
            log_scores.append(level_scores.flatten(2).mT)
            xyxy.append(level_xyxy.flatten(2).mT * stride)
            centres.append(cell_centres(features).flatten(0, 1) * stride)
        return torch.cat(log_scores, dim=1), torch.cat(xyxy, dim=1), torch.cat(centres)
