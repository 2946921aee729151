"""Comparing found boxes with true ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats, Integers
from pestscout.detectors.detector import Found


def match(found: Found, truth: Floats) -> Integers:
    """For each found box the index of its true box, or -1. As in COCO: best score first, at an IoU of 0.5."""
    overlaps = boxes.iou(found.xyxy, truth)
    matches = np.full(len(overlaps), -1)
    for index, row in enumerate(overlaps):
        if row.max(initial=0) >= 0.5:
            matches[index] = row.argmax()
            overlaps[:, matches[index]] = 0
    return matches


def best_threshold(found: Sequence[Found], truth: Sequence[Floats]) -> float:
    """The score that gives the best F1: halfway between the last box worth keeping and the next."""
    scores = np.concatenate([each.scores for each in found])
    hits = np.concatenate([match(*pair) >= 0 for pair in zip(found, truth, strict=True)])
    if not hits.any():
        return 0.5
    order = np.argsort(-scores, kind="stable")
    f1 = np.cumsum(hits[order]) / (np.arange(1, len(order) + 1) + sum(map(len, truth)))
    return float(np.append(scores[order], 0)[f1.argmax() :][:2].mean())


def average_precision(found: Sequence[Found], truth: Sequence[Floats]) -> tuple[float, float]:
    """COCO's AP over IoU 0.5 to 0.95, and AP50, in percent: one class, no cap on boxes."""
    from faster_coco_eval import COCO, COCOeval_faster

    if not any(len(each.scores) for each in found) or not any(map(len, truth)):
        return 0.0, 0.0

    def dataset(photos: Sequence[Found]) -> Any:
        rows = [
            (photo, *row) for photo, each in enumerate(photos, 1) for row in zip(each.xyxy, each.scores, strict=True)
        ]
        annotations = [
            {"id": number, "image_id": photo, "category_id": 1, "iscrowd": 0, "score": float(score)}
            | {"bbox": [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()], "area": float(boxes.area(box))}
            for number, (photo, box, score) in enumerate(rows, 1)
        ]
        images = [{"id": photo} for photo in range(1, len(photos) + 1)]
        return COCO({"images": images, "categories": [{"id": 1}], "annotations": annotations})

    true_boxes = dataset([Found(xyxy, np.ones(len(xyxy))) for xyxy in truth])
    scorer = COCOeval_faster(true_boxes, dataset(found), "bbox", print_function=lambda *_: None)
    scorer.params.maxDets = [max(len(each.scores) for each in found)]
    scorer.evaluate()
    scorer.accumulate()
    precision = scorer.eval["precision"][:, :, 0, 0, 0]  # IoU thresholds × recalls, for boxes of all sizes.
    return 100 * float(precision.mean()), 100 * float(precision[0].mean())
