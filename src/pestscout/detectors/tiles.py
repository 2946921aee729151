"""Cutting a photo into overlapping tiles, so that every point is answered for by exactly one."""

from itertools import product
from typing import NamedTuple

import numpy as np

from pestscout.arrays import Flags, Floats


class Tile(NamedTuple):
    window: Floats
    """xyxy of what it shows. The last of a row or column may reach past the photo."""
    own: Floats
    """xyxy of the part that it answers for."""

    def owns(self, points: Floats) -> Flags:
        return np.asarray(((self.own[:2] <= points) & (points < self.own[2:])).all(axis=1))


def lay_tiles(size: tuple[int, int], side: int, margin: int) -> list[Tile]:
    """Square tiles, each of which shows `margin` beyond its own part wherever the photo goes on."""

    def spans(length: int) -> list[tuple[int, int, int]]:
        starts = range(0, max(length - 2 * margin, 1), side - 2 * margin)
        seams = [0, *(start + margin for start in starts[1:]), length]
        return list(zip(starts, seams, seams[1:], strict=False))

    return [
        Tile(np.array([x, y, x + side, y + side], dtype=float), np.array([left, top, right, bottom], dtype=float))
        for (y, top, bottom), (x, left, right) in product(spans(size[1]), spans(size[0]))
    ]
