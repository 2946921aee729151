"""Checking a scout's sightings with the head, sixteen to a sheet, which costs a sixteenth of a look at each."""

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats, Pixels
from pestscout.detectors.cells import joined
from pestscout.detectors.detector import Found
from pestscout.detectors.head import SIDE, Head
from pestscout.formats.photos import Photo

ACROSS = 4
MARGIN = 2.0
"""A sighting is shown in a square this many times its length."""
_SAME_IOU = 0.3
# Any large photo of leaves or soil has a spot or two that would pass, so a few sightings need more proof than many.
_DOUBT = 0.3


def lay_out(squares: Pixels, across: int) -> Pixels:
    """One picture of up to `across`² squares, in reading order. The rest is grey."""
    side = squares.shape[1]
    slots = np.full((across**2, side, side, 3), 128, dtype=np.uint8)
    slots[: len(squares)] = squares
    return slots.reshape(across, across, side, side, 3).swapaxes(1, 2).reshape(across * side, across * side, 3)


def slot(index: int, across: int) -> Floats:
    """Where `lay_out` puts a square: xyxy in shares of the side."""
    return np.add((0, 0, 1, 1), (index % across, index // across) * 2) / across


def check_sightings(head: Head, photo: Photo, sightings: Found, threshold: float) -> Found:
    """The head's box for each and a score from both, best sighting first, until a whole sheet holds no specimen."""
    checked = []
    for start in range(0, len(sightings.xyxy), ACROSS**2):
        checked.append(
            _check_sheet(head, photo, sightings.rows(np.arange(len(sightings.xyxy))[start : start + ACROSS**2]))
        )
        if not (checked[-1].scores >= threshold).any():
            break
    found = joined(checked)
    count = max(len(found.above(threshold).scores), 1)
    return Found(found.xyxy, found.scores * count / (count + _DOUBT))


def _check_sheet(head: Head, photo: Photo, sightings: Found) -> Found:
    xyxy = sightings.xyxy
    windows = boxes.around(boxes.centres(xyxy), MARGIN * boxes.lengths(xyxy)[:, None], photo.size)
    (seen,) = head.read(lay_out(photo.render(windows, SIDE // ACROSS), ACROSS)[None])
    confirmed = []
    for index, (box, window) in enumerate(zip(xyxy, windows, strict=True)):
        placed = boxes.absolute(boxes.relative(seen.xyxy, slot(index, ACROSS)), window)
        same = np.flatnonzero(boxes.iou(box[None], placed)[0] >= _SAME_IOU)[:1]
        confirmed.append(
            Found(boxes.clip(placed[same], photo.size), np.sqrt(seen.scores[same] * sightings.scores[index]))
        )
    return joined(confirmed)
