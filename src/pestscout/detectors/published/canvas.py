"""A photo on the square that a network sees: as it is, or altered for training."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance

from pestscout import boxes
from pestscout.arrays import Floats, Integers, Pixels
from pestscout.formats.photos import Photo

_PADDING = (124, 116, 104)  # ImageNet's mean, which the networks see as zero.
_ZOOMS = (0.6, 1.4)
_TONE_CHANGE = 0.25
# A specimen with less than this share on the canvas loses its box.
_VISIBLE = 0.3


class Canvas(NamedTuple):
    """The photo lies in the top left corner."""

    pixels: Pixels
    scale: Floats
    """(4,): multiplies a box of the photo."""
    photo_size: tuple[int, int]


class Lesson(NamedTuple):
    pixels: Pixels
    xyxy: Floats
    classes: Integers


def plain_canvas(photo: Photo, side: int) -> Canvas:
    picture = _resized(photo, side)
    return Canvas(_pasted(picture, side, (0, 0)), _scale(photo, picture), photo.size)


def plain_lesson(photo: Photo, xyxy: Floats, classes: Integers, side: int) -> Lesson:
    canvas = plain_canvas(photo, side)
    return _lesson(canvas.pixels, xyxy * canvas.scale, classes)


def altered_lesson(photo: Photo, xyxy: Floats, classes: Integers, side: int, rng: np.random.Generator) -> Lesson:
    """Zoomed, shifted, retoned, mirrored and turned. The hue stays, since it tells species apart."""
    picture = _resized(photo, round(side * rng.uniform(*_ZOOMS)))
    left, top = (round(rng.random() * (side - length)) for length in picture.size)
    xyxy = xyxy * _scale(photo, picture) + (left, top, left, top)
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        picture = enhancer(picture).enhance(1 + rng.uniform(-_TONE_CHANGE, _TONE_CHANGE))
    pixels = _pasted(picture, side, (left, top))
    for _ in range(rng.integers(4)):
        pixels, xyxy = np.rot90(pixels), xyxy[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, side, 0, side)
    if rng.random() < 0.5:
        pixels, xyxy = np.fliplr(pixels), np.where([True, False] * 2, side - xyxy[:, [2, 1, 0, 3]], xyxy)
    return _lesson(np.ascontiguousarray(pixels), xyxy, classes)


def _lesson(pixels: Pixels, xyxy: Floats, classes: Integers) -> Lesson:
    inside = boxes.clip(xyxy, (len(pixels), len(pixels))).astype(np.float32)
    kept = boxes.area(inside) > _VISIBLE * boxes.area(xyxy)
    return Lesson(pixels, inside[kept], classes[kept])


def _resized(photo: Photo, long_side: int) -> Image.Image:
    picture = photo.upright(long_side)  # This only ever shrinks.
    width, height = (max(round(length * long_side / max(picture.size)), 1) for length in picture.size)
    return picture.resize((width, height), Image.Resampling.BILINEAR)


def _scale(photo: Photo, picture: Image.Image) -> Floats:
    return np.tile(np.divide(picture.size, photo.size), 2)


def _pasted(picture: Image.Image, side: int, corner: tuple[int, int]) -> Pixels:
    canvas = Image.new("RGB", (side, side), _PADDING)
    canvas.paste(picture, corner)
    return np.asarray(canvas)
