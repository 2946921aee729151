"""The eight EXIF orientations, applied to sizes, boxes and pictures."""

import numpy as np
from PIL import ExifTags, Image

from pestscout.arrays import Floats

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_orientation(image: Image.Image) -> int:
    """1 to 8. Damaged EXIF counts as 1, as it does in a photo viewer."""
    try:
        # PNG's own getexif decodes all the pixels, in case EXIF follows them.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        return int(orientation) if orientation in _TURNS else 1
    except Exception:
        return 1


def turned_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """The upright size of a stored one, and the other way round."""
    return (size[1], size[0]) if orientation >= 5 else size


def turn_upright(stored: Image.Image, orientation: int) -> Image.Image:
    return stored if orientation == 1 else stored.transpose(_TURNS[orientation])


def stored_to_upright(xyxy: Floats, orientation: int, stored_size: tuple[int, int]) -> Floats:
    """Where boxes that were drawn on the stored pixels lie once the photo is upright."""
    width, height = stored_size
    left, top, right, bottom = np.moveaxis(xyxy, -1, 0)
    if orientation in (2, 3, 7, 8):
        left, right = width - right, width - left
    if orientation in (3, 4, 6, 7):
        top, bottom = height - bottom, height - top
    return np.stack([top, left, bottom, right] if orientation >= 5 else [left, top, right, bottom], axis=-1)


def upright_to_stored(xyxy: Floats, orientation: int, upright_size: tuple[int, int]) -> Floats:
    # The two quarter turns undo each other, and the rest undo themselves.
    return stored_to_upright(xyxy, {6: 8, 8: 6}.get(orientation, orientation), upright_size)
