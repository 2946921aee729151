"""From a network's grid of cells, each of which proposes a box, to one box a specimen."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats
from pestscout.detectors.detector import Found

FAINTEST_SCORE = 0.03
"""Boxes down to this score count towards average precision."""
NOTHING = Found(np.empty((0, 4)), np.empty(0))


@cache
def cell_centres(grid: int) -> Floats:
    """(grid², 2): x and y as shares of the square's side."""
    steps = (np.arange(grid, dtype=np.float32) + 0.5) / grid
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)


def read_cells(cells: Floats, centres: Floats, faintest: float = FAINTEST_SCORE) -> Found:
    """Each cell's proposal, from (cells, 5): a logit, and the reach to the left, top, right and bottom edge."""
    kept = cells[:, 0] >= np.log(faintest / (1 - faintest))
    xyxy = np.tile(centres[kept], 2) + cells[kept, 1:] * (-1, -1, 1, 1)
    return joined([Found(xyxy, 1 / (1 + np.exp(-cells[kept, 0])))])


def joined(parts: Iterable[Found]) -> Found:
    xyxy, scores = map(np.concatenate, zip(*((part.xyxy, part.scores) for part in (NOTHING, *parts)), strict=True))
    return Found(xyxy, scores).rows(np.argsort(-scores, kind="stable"))


def merged(found: Found, same_iou: float = 0.5) -> Found:
    """As non-maximum suppression, but the boxes that a winner suppresses are averaged into it, which steadies it."""
    xyxy, scores = found.xyxy, found.scores
    # Only boxes in one upright strip are compared, or a trap card's thousands would take minutes.
    by_left = np.argsort(xyxy[:, 0], kind="stable")
    reach = boxes.sides(xyxy)[:, 0] / same_iou
    starts, stops = np.searchsorted(xyxy[by_left, 0], [xyxy[:, 0] - reach, xyxy[:, 2]])
    free = boxes.area(xyxy) > 0
    winners, averages = [], []
    for index in range(len(scores)):
        if free[index]:
            near = by_left[starts[index] : stops[index]]
            near = near[free[near]]
            voters = near[(boxes.iou(xyxy[index, None], xyxy[near])[0] >= same_iou) | (near == index)]
            weights = scores[voters] ** 2
            winners.append(index)
            averages.append(weights @ xyxy[voters] / weights.sum())
            free[voters] = False
    return Found(np.reshape(averages, (-1, 4)), scores[winners])
