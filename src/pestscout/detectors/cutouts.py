"""Specimens cut from their photos along their outlines, and pasted onto other ground to make crowds."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter, ImageOps, ImageStat
from scipy import ndimage

from pestscout import boxes
from pestscout.arrays import Flags, Floats, Pixels
from pestscout.formats.photos import Photo

_SIDE = 128
_SMALLEST_PIXELS = 32
# The ring around the box, as a share of its sides, that shows the colours of the background.
_RING = 0.18
_COLOUR_BINS = 14
# Pasted specimens touch, as in a colony, but none hides more than this share of another's box.
_MOST_HIDDEN = 0.3


def cut_out(photo: Photo, box: Floats) -> Image.Image | None:
    """An RGBA picture of the specimen; None unless its colours part it cleanly from its surroundings."""
    size = box[2:] - box[:2]
    if size.min() < _SMALLEST_PIXELS:
        return None
    window = boxes.clip(box + np.concatenate([-size, size]) * _RING, photo.size)
    span = window[2:] - window[:2]
    left, top, right, bottom = np.rint(boxes.relative(box, window) * _SIDE).astype(int).tolist()
    inside = np.zeros((_SIDE, _SIDE), dtype=bool)
    inside[top:bottom, left:right] = True
    pixels = photo.render(window[None], _SIDE)[0]
    if not 0 < inside.mean() < 0.85 or (outline := _outline(pixels, inside)) is None:
        return None
    mask = Image.fromarray(outline.astype(np.uint8) * 255).filter(ImageFilter.GaussianBlur(0.8))
    picture = Image.merge("RGBA", [*Image.fromarray(pixels).split(), mask])
    return _trimmed(picture.resize(tuple(np.ceil(span / span.max() * _SIDE).astype(int).tolist())))


def _outline(pixels: Pixels, inside: Flags) -> Flags | None:
    """As GrabCut, with a blur in place of the graph cut."""
    colours = (pixels.astype(int) * _COLOUR_BINS // 256) @ _COLOUR_BINS ** np.arange(3)

    def likelihood(where: Flags) -> Floats:
        counts = np.bincount(colours[where], minlength=_COLOUR_BINS**3).reshape([_COLOUR_BINS] * 3)
        return np.asarray(ndimage.gaussian_filter(counts / max(where.sum(), 1), 0.5).ravel()[colours] + 1e-7)

    body = inside
    for _ in range(3):
        own, other = likelihood(body), likelihood(~body)
        alike = ndimage.gaussian_filter(own / (own + other), 1.2) > 0.55
        body = alike & inside
    parts, count = ndimage.label(body)
    if not count or alike[~inside].mean() > 0.04:
        return None
    body = ndimage.binary_fill_holes(parts == np.bincount(parts[body]).argmax())
    reach = min(body.any(axis=axis).sum() / inside.any(axis=axis).sum() for axis in (0, 1))
    return body if reach > 0.75 and 0.2 < body[inside].mean() < 0.75 else None


def _trimmed(picture: Image.Image) -> Image.Image:
    return picture.crop(picture.getchannel("A").point([0] * 96 + [255] * 160).getbbox())


def scatter(
    ground: Image.Image, taken: Floats, cutouts: Sequence[Image.Image], lengths: Floats, rng: np.random.Generator
) -> Floats:
    """Paste a specimen of each length in pixels where there is room. Gives the boxes `taken` and the new ones."""
    huddle, camouflage = rng.random(), 2 * max(rng.uniform(-0.6, 0.45), 0)
    for length in lengths:
        specimen = _turned(cutouts[int(rng.integers(len(cutouts)))], length, rng)
        size = np.array(specimen.size)
        corners = rng.random((12, 2)) * (ground.size - size)
        if len(taken) and rng.random() < huddle:
            corners = taken[rng.integers(len(taken), size=len(corners)), :2] + rng.normal(0, length, corners.shape)
        places = np.hstack([corners.round(), corners.round() + size])
        room = _MOST_HIDDEN * np.minimum(boxes.area(taken), size.prod())
        free = (boxes.intersection(places, taken) <= room).all(axis=1)
        free &= (boxes.clip(places, ground.size) == places).all(axis=1)
        if free.any():
            _paste(ground, specimen, places[free.argmax()], camouflage)
            taken = np.vstack([taken, places[free.argmax()]])
    return taken


def _turned(cutout: Image.Image, length: float, rng: np.random.Generator) -> Image.Image:
    cutout = ImageOps.mirror(cutout) if rng.random() < 0.5 else cutout
    cutout = _trimmed(cutout.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True))
    width, height = (max(round(side * length / max(cutout.size)), 2) for side in cutout.size)
    return cutout.resize((width, height), Image.Resampling.BICUBIC)


def _paste(ground: Image.Image, specimen: Image.Image, box: Floats, camouflage: float) -> None:
    """`camouflage` is how far the specimen's colour moves to the ground's, as that of a larva on its leaf."""
    left, top, right, bottom = box.astype(int).tolist()
    mask, colours = specimen.getchannel("A"), specimen.convert("RGB")
    if camouflage:
        beneath, opacity = ImageStat.Stat(ground.crop((left, top, right, bottom))).mean, np.asarray(mask)
        shift = camouflage * (beneath - np.asarray(colours)[opacity >= opacity.max() / 2].mean(axis=0))
        colours = Image.fromarray((np.asarray(colours) + shift).clip(0, 255).astype(np.uint8))
    ground.paste(colours, (left, top), mask)
