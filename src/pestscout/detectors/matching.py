"""Comparing found boxes with true ones."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats, Integers
from pestscout.detectors.detector import Found

MATCH_IOU = 0.5
_ROWS_AT_ONCE = 128


def overlap_rows(xyxy: Floats, others: Floats) -> Iterator[Floats]:
    """Each box's IoU with all the others. The whole table would take gigabytes for a crowded trap card."""
    for start in range(0, len(xyxy), _ROWS_AT_ONCE):
        yield from boxes.iou(xyxy[start : start + _ROWS_AT_ONCE], others)


def match(found: Found, truth: Floats, least_iou: float = MATCH_IOU) -> Integers:
    """For each found box the index of its true box, or -1. As in COCO: best score first, each true box once."""
    matches = np.full(len(found.xyxy), -1)
    free = np.ones(len(truth), dtype=bool)
    for index, row in enumerate(overlap_rows(found.xyxy, truth)):
        if (overlaps := row * free).max(initial=0) >= least_iou:
            matches[index] = overlaps.argmax()
            free[matches[index]] = False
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


def average_precision(
    found: Sequence[Found], truth: Sequence[Floats], true_classes: Sequence[Integers] | None = None
) -> tuple[float, float]:
    """COCO's AP over IoU 0.5 to 0.95, and AP50, in percent, with no cap on boxes.

    With `true_classes` a box must also have the right `Found.classes`, and the mean is over the true classes.
    """
    from faster_coco_eval import COCO, COCOeval_faster

    if not any(len(each.scores) for each in found) or not any(map(len, truth)):
        return 0.0, 0.0

    def annotations(photos: Sequence[Found]) -> list[dict[str, Any]]:
        rows = [
            (photo, *row)
            for photo, each in enumerate(photos, 1)
            for row in zip(each.xyxy.tolist(), each.scores.tolist(), categories(each).tolist(), strict=True)
        ]
        return [
            {"id": number, "image_id": photo, "category_id": category, "iscrowd": 0, "score": score}
            | {"bbox": [left, top, right - left, bottom - top], "area": max((right - left) * (bottom - top), 0)}
            for number, (photo, (left, top, right, bottom), score, category) in enumerate(rows, 1)
        ]

    def categories(each: Found) -> Integers:
        return np.ones(len(each.scores), int) if true_classes is None or each.classes is None else each.classes + 1

    labels = [None] * len(truth) if true_classes is None else true_classes
    true_rows = annotations([Found(xyxy, np.ones(len(xyxy)), own) for xyxy, own in zip(truth, labels, strict=True)])
    lists = {
        "images": [{"id": photo} for photo in range(1, len(truth) + 1)],
        "categories": [{"id": category} for category in sorted({row["category_id"] for row in true_rows})],
    }
    datasets = (COCO(lists | {"annotations": rows}) for rows in (true_rows, annotations(found)))
    scorer = COCOeval_faster(*datasets, "bbox", print_function=lambda *_: None)
    scorer.params.maxDets = [max(len(each.scores) for each in found)]
    scorer.evaluate()
    scorer.accumulate()
    precision = scorer.eval["precision"][:, :, :, 0, 0]  # IoU thresholds × recalls × classes, for boxes of all sizes.
    return 100 * float(precision.mean()), 100 * float(precision[0].mean())
