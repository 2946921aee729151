"""How alike two photos are, whatever their size, colours, turn, mirroring and a little zoom.

A photo's edges are sampled on rings around its centre. Turning it shifts each ring, which changes only the phases of
the ring's Fourier series; zooming moves the rings inward or outward.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from pestscout.arrays import Floats, unit_rows
from pestscout.formats.photos import Photo

Rings = NDArray[np.complex64]
"""(..., rings, harmonics)"""

_SIDE = 96
_RINGS, _ANGLES, _HARMONICS = 24, 96, 20
_RING_RATIO = 1.07
_MOST_ZOOM_RINGS = 6
_FINE_BLUR, _COARSE_BLUR = 1.2, 4.0
# Edges fainter than this many grey levels are noise from encoding, and are not amplified.
_NOISE = 1.0
# What stands out from the backdrop is a lone spot if its radius of gyration is under this share of the side.
_SPOT = 0.15

_TURNS = np.linspace(0, 2 * np.pi, _ANGLES, endpoint=False)
_RADII = _RING_RATIO ** np.arange(1 - _RINGS, 1)
# Short of the edge, where a turned copy has black corners.
_DISC = 0.88 * _RADII[:, None] * np.stack([np.sin(_TURNS), np.cos(_TURNS)])[:, None]
_SQUARE = 0.97 * _RADII[:, None] * _DISC / abs(_DISC).max(axis=0)
_WEIGHTS = np.sqrt(_RADII)[:, None].astype(np.float32)
_PHASES = np.outer(np.arange(1, _HARMONICS + 1), np.linspace(0, 2 * np.pi, 2 * _ANGLES, endpoint=False))
_WAVES = np.stack([np.cos(_PHASES), np.sin(_PHASES)], axis=1).reshape(2 * _HARMONICS, -1).astype(np.float32)
"""Takes a cross-spectrum's real and imaginary parts to the correlation at each turn."""
_PIXEL_CENTRES = (np.indices((_SIDE, _SIDE))[::-1].reshape(2, -1).T + 0.5) / _SIDE
VIEWS = 3


class Look(NamedTuple):
    rings: Rings
    """Of three views: the photo as it is, for copies that were turned; stretched to a square, for those that were also
    stretched; and on square rings, which reach the corners."""
    offset: float
    """From the photo's centre to the rings', as a share of the side."""


def look_of(photo: Photo) -> Look:
    from scipy.ndimage import gaussian_filter, map_coordinates

    def shrunk(grey: Image.Image) -> Floats:
        return np.asarray(grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), dtype=np.float32)

    def edges(pixels: Floats) -> Floats:
        band = gaussian_filter(pixels, _FINE_BLUR) - gaussian_filter(pixels, _COARSE_BLUR)
        # Evened out, or one strong outline would make any two pinned moths alike.
        return np.asarray(band / (gaussian_filter(abs(band), _COARSE_BLUR) + _NOISE))

    grey = photo.upright(2 * _SIDE).convert("L")
    centre, radius = _what_stands_out(shrunk(grey))
    offset = float(np.linalg.norm(centre - 0.5))
    if radius < min(_SPOT, offset):
        # From the middle of a blank card, some turn and zoom lays any lone specimen on any other.
        spot = np.concatenate([centre - 1.5 * radius, centre + 1.5 * radius]) * (photo.size * 2)
        grey = Image.fromarray(photo.render(spot[None], _SIDE)[0]).convert("L")
    else:
        offset = 0.0
    stretched, middle = edges(shrunk(grey)), edges(shrunk(ImageOps.fit(grey, (min(grey.size),) * 2)))
    views = [(middle, _DISC), (stretched, _DISC), (stretched, _SQUARE)]
    samples = [map_coordinates(picture, (points + 1) * (_SIDE - 1) / 2, order=1) for picture, points in views]
    # Without each ring's mean, which only says that something lies in the middle.
    return Look(np.fft.rfft(samples)[..., 1 : _HARMONICS + 1].astype(np.complex64) * _WEIGHTS, offset)


def _what_stands_out(pixels: Floats) -> tuple[Floats, float]:
    """Its centre and radius of gyration, as shares of the side."""
    contrast = abs(pixels - np.median(pixels))
    weights = np.maximum(contrast - 0.2 * contrast.max(), 0).ravel() + 1e-9
    centre = np.average(_PIXEL_CENTRES, axis=0, weights=weights)
    variance = np.average(np.square(_PIXEL_CENTRES - centre).sum(axis=1), weights=weights)
    return centre, max(float(np.sqrt(variance)), 1 / _SIDE)


def search_keys(rings: Rings) -> Floats:
    """(views, zooms, length): unit vectors that no turn or mirroring changes. Copies lie near each other."""
    strengths = np.sqrt(abs(rings))
    strengths = strengths[:, ::2] + strengths[:, 1::2]
    keys = unit_rows(np.stack([strengths[:, :-2], strengths[:, 2:]], axis=1).reshape(len(rings), 2, -1))
    return unit_rows(keys - keys.mean(axis=0))


def likeness(first: Rings, second: Rings) -> Floats:
    """For each pair of views, their correlation at the best turn, mirroring and zoom."""
    best = np.zeros(len(first), dtype=np.float32)
    first_energy, second_energy = (np.square(rings.view(np.float32)).sum(axis=2) for rings in (first, second))
    for zoom in range(-_MOST_ZOOM_RINGS, _MOST_ZOOM_RINGS + 1):
        own, others = slice(max(zoom, 0), _RINGS + zoom), slice(max(-zoom, 0), _RINGS - zoom)
        one, other = first[:, own], second[:, others]
        spectra = np.stack([np.einsum("prh,prh->ph", one, each) for each in (other, other.conj())], axis=1)
        lengths = np.sqrt(first_energy[:, own].sum(axis=1) * second_energy[:, others].sum(axis=1))
        at_best_turn = (spectra.view(np.float32).reshape(-1, 2 * _HARMONICS) @ _WAVES).reshape(len(one), -1).max(axis=1)
        best = np.maximum(best, at_best_turn / np.maximum(lengths, 1e-6))
    return best
