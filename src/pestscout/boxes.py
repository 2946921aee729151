"""Boxes as (n, 4) arrays of xmin, ymin, xmax, ymax, in pixels of the upright, full-size photo.

Coordinates lie on pixel edges: a whole photo is (0, 0, width, height).
"""

import numpy as np

from pestscout.arrays import Floats


def whole(size: tuple[int, int]) -> Floats:
    """The one box that covers a photo of this width and height."""
    return np.array([[0, 0, *size]], dtype=np.float32)


def clip(xyxy: Floats, size: tuple[int, int]) -> Floats:
    return np.clip(xyxy, 0, size * 2)


def area(xyxy: Floats) -> Floats:
    return np.asarray((xyxy[..., 2:] - xyxy[..., :2]).clip(min=0).prod(axis=-1))


def intersection(first: Floats, second: Floats) -> Floats:
    """The area shared by each pair, (len(first), len(second))."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return area(np.concatenate([low, high], axis=-1))


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of each pair, (len(first), len(second))."""
    shared = intersection(first, second)
    return np.asarray(shared / np.maximum(area(first)[:, None] + area(second)[None] - shared, 1e-9))


def sides(xyxy: Floats) -> Floats:
    return np.asarray(xyxy[..., 2:] - xyxy[..., :2])


def centres(xyxy: Floats) -> Floats:
    return np.asarray((xyxy[..., :2] + xyxy[..., 2:]) / 2)


def lengths(xyxy: Floats) -> Floats:
    """The long side of each."""
    return np.asarray(sides(xyxy).max(axis=-1))


def around(middles: Floats, extents: Floats, size: tuple[int, int]) -> Floats:
    """Boxes of (n, 1) or (n, 2) `extents` on these points, each moved or cut down as needed to lie in the photo."""
    extents = np.minimum(extents, size)
    corners = np.clip(middles - extents / 2, 0, size - extents)
    return np.concatenate([corners, corners + extents], axis=-1)


def relative(xyxy: Floats, window: Floats) -> Floats:
    """In shares of the window's sides, from its corner."""
    return np.asarray((xyxy - np.tile(window[..., :2], 2)) / np.tile(sides(window), 2))


def absolute(shares: Floats, window: Floats) -> Floats:
    """The reverse of `relative`."""
    return np.asarray(shares * np.tile(sides(window), 2) + np.tile(window[..., :2], 2))
