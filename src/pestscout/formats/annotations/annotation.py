"""One photo's boxes as a file states them, and where they lie on the upright photo."""

import math
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats
from pestscout.errors import GuideError
from pestscout.formats.orientation import stored_to_upright
from pestscout.formats.photos import Photo
from pestscout.guide import Box

MAX_BOXES_A_PHOTO = 20_000
# How far, as a share of the side, a careless box may overshoot without casting doubt on the frame it was drawn in.
_OVERSHOOT = 0.05


@dataclass(frozen=True)
class Annotation:
    file: Path
    labels: list[str]
    corners: list[Box]
    photo_name: str = ""
    stated_size: tuple[float, float] = (0, 0)
    relative: bool = False
    """Whether the corners are shares of the width and height."""

    def upright_boxes(self, photo: Photo) -> Floats:
        """Clipped to the photo, so a box outside it has no area."""
        xyxy = self._xyxy()
        if self.relative:
            xyxy = xyxy * (photo.size * 2)
        elif len(xyxy) and xyxy.max() <= 1 and (xyxy % 1).any():
            raise GuideError(self.file, "its boxes should be in pixels, not in shares of the photo")
        elif self._drawn_before_rotation(xyxy, photo):
            xyxy = stored_to_upright(xyxy, photo.orientation, photo.stored_size)
        elif self._drawn_before_shrinking(xyxy, photo):
            xyxy = xyxy * (photo.size * 2) / (self.stated_size * 2)
        return boxes.clip(xyxy, photo.size).round(3)

    def may_precede_turning(self, photo: Photo) -> bool:
        """Whether nothing tells if the boxes were drawn before the photo's EXIF orientation was applied, or after."""
        if photo.orientation == 1 or not self.corners:
            return False
        if self.relative or photo.stored_size == photo.size:
            return True
        frames = photo.stored_size, photo.size
        return self.stated_size not in frames and len({_fits(self._xyxy(), frame) for frame in frames}) == 1

    def _xyxy(self) -> Floats:
        return np.sort(np.array(self.corners, dtype=np.float64).reshape(-1, 2, 2), axis=1).reshape(-1, 4)

    def _drawn_before_rotation(self, xyxy: Floats, photo: Photo) -> bool:
        if photo.stored_size == photo.size:
            return False
        fits_stored, fits_upright = _fits(xyxy, photo.stored_size), _fits(xyxy, photo.size)
        return fits_stored if fits_stored != fits_upright else self.stated_size == photo.stored_size

    def _drawn_before_shrinking(self, xyxy: Floats, photo: Photo) -> bool:
        """A stated size is often just wrong, so the boxes must bear it out."""
        (width, height), (stated_width, stated_height) = photo.size, self.stated_size
        same_shape = stated_width > width and math.isclose(stated_width * height, stated_height * width, rel_tol=0.01)
        return same_shape and _fits(xyxy, self.stated_size) and not _fits(xyxy, photo.size)


def _fits(xyxy: Floats, size: tuple[float, float]) -> bool:
    return bool((xyxy[:, 2:] <= np.multiply(size, 1 + _OVERSHOOT)).all())


def check_box_count(file: Path, count: int) -> None:
    if count > MAX_BOXES_A_PHOTO:
        raise GuideError(file, f"more than the limit of {MAX_BOXES_A_PHOTO:,} boxes on one photo")


def coordinate(written: object) -> float:
    """A finite number, perhaps with a decimal comma. Raises ValueError."""
    number = float(unicodedata.normalize("NFKC", str(written)).replace(",", "."))
    if not abs(number) < 1e9:
        raise ValueError(written)
    return number


def stated_size(width: object, height: object) -> tuple[float, float]:
    try:
        return coordinate(width), coordinate(height)
    except ValueError:
        return 0, 0
