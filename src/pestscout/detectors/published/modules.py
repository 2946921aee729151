"""Putting each family together from torchvision's parts, with random weights."""

import sys
from functools import partial
from typing import Any

import torchvision
from torch import nn
from torchvision.models.detection import FasterRCNN, RetinaNet
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.retinanet import RetinaNetHead
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from pestscout.detectors.published.layout import MULTIPLE, Layout
from pestscout.detectors.published.tood import Tood

FAINTEST_SCORE = 0.05
"""Boxes down to this score count towards average precision, as is usual on COCO."""
_NO_CAP = sys.maxsize
_ANCHORS_A_CELL = 9


def build_module(layout: Layout, nms_threshold: float) -> Any:
    backbone, sizes = _pyramid(layout), {"min_size": layout.side, "max_size": layout.side}
    if layout.family == "tood":
        return Tood(backbone, layout.width, layout.classes, layout.side, FAINTEST_SCORE)
    if layout.family == "retinanet":
        norm = partial(nn.GroupNorm, MULTIPLE) if layout.group_norm else None
        return RetinaNet(
            backbone,
            layout.classes,
            head=RetinaNetHead(layout.width, _ANCHORS_A_CELL, layout.classes, norm),
            score_thresh=FAINTEST_SCORE,
            nms_thresh=nms_threshold,
            topk_candidates=_NO_CAP,
            detections_per_img=_NO_CAP,
            **sizes,
        )
    return FasterRCNN(
        backbone,
        layout.classes + 1,  # The first is the background.
        box_score_thresh=FAINTEST_SCORE,
        box_nms_thresh=nms_threshold,
        box_detections_per_img=_NO_CAP,
        **sizes,
    )


def _pyramid(layout: Layout) -> nn.Module:
    """Strides 4 to 64 for Faster R-CNN, and 8 to 128 for the others."""
    # With each block's branch at zero, a deep network can be trained from random weights.
    body = torchvision.models.get_model(layout.backbone, num_classes=1, zero_init_residual=True)
    two_stage = layout.family == "faster-rcnn"
    stages = range(1 if two_stage else 2, 5)
    pyramid: nn.Module = BackboneWithFPN(
        body,
        {f"layer{stage}": str(place) for place, stage in enumerate(stages)},
        [body.inplanes >> (4 - stage) for stage in stages],
        layout.width,
        None if two_stage else LastLevelP6P7(layout.width, layout.width),
    )
    return pyramid
