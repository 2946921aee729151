"""Moths drawn from the standard traits.

Points are complex numbers: the thorax is at 0, the head points to -1j, and a forewing is about 1 long. Only the right
half is sketched, and painting mirrors it.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageChops, ImageDraw

from pestscout.arrays import Floats

Points = NDArray[np.complexfloating]

_COLOURS = {
    "black": (38, 34, 34),
    "brown": (122, 80, 46),
    "tan": (200, 168, 120),
    "grey": (142, 142, 144),
    "white": (238, 236, 228),
    "pale": (228, 218, 194),
    "yellow": (236, 204, 56),
    "orange": (234, 136, 38),
    "orange or red": (226, 88, 30),
    "red": (196, 44, 42),
    "green": (92, 190, 96),
    "blue": (66, 118, 214),
    "purple": (128, 72, 168),
    "pink": (236, 146, 178),
}
_DARK, _LIGHT = np.array([28.0, 22, 20]), np.array([246.0, 242, 228])
_SUPERSAMPLING = 2  # Pillow's polygons are not antialiased.
_CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20)
_FAN = np.linspace(0, 1, 41)


class _Shape(NamedTuple):
    points: Points
    colour: Floats
    line_width: float = 0
    """0 fills the shape."""


@dataclass(frozen=True)
class _Wing:
    """A fan. A place on it is `across`, from front edge to back edge, and `out`, from root to rim, both 0 to 1."""

    rim: Points
    colour: Floats

    @property
    def ink(self) -> Floats:
        """A colour that shows on this wing."""
        return _blend(self.colour, _DARK if self.colour.mean() > 60 else _LIGHT, 0.85)

    def at(self, across: ArrayLike, out: ArrayLike) -> Points:
        return np.asarray(np.interp(np.asarray(across, dtype=float), _FAN, self.rim) * np.asarray(out))

    def band(self, inner: ArrayLike, outer: ArrayLike, colour: Floats, across: Floats = _FAN) -> _Shape:
        return _Shape(np.concatenate([self.at(across, inner), self.at(across, outer)[::-1]]), colour)

    def spot(self, across: float, out: float, radius: float, colour: Floats) -> _Shape:
        return _Shape(self.at(across, out) + radius * _CIRCLE, colour)

    def veins(self, colour: Floats, width: float) -> list[_Shape]:
        return [_Shape(self.at(across, [0.1, 0.98]), colour, width) for across in np.linspace(0.1, 0.9, 7)]


def _blend(colour: Floats, other: Floats, share: float) -> Floats:
    return colour + (other - colour) * share


def _small_spots(wing: _Wing, rng: Generator) -> list[_Shape]:
    return [
        wing.spot(across + rng.normal(0, 0.025), out + rng.normal(0, 0.015), rng.uniform(0.022, 0.032), wing.ink)
        for out, number in ((0.4, 2), (0.62, 3), (0.84, 4))
        for across in np.linspace(0.04, 0.96, 2 * number + 1)[1::2]
    ]


def _large_spots(wing: _Wing, rng: Generator) -> list[_Shape]:
    return [wing.spot(*place, rng.uniform(0.07, 0.09), wing.ink) for place in ((0.6, 0.48), (0.36, 0.76))]


def _eyespots(wing: _Wing, rng: Generator) -> list[_Shape]:
    out, radius = rng.uniform(0.62, 0.7), rng.uniform(0.115, 0.135)
    rings = ((1, _DARK), (0.78, _LIGHT), (0.46, _DARK), (0.12, _LIGHT))
    return [wing.spot(0.45, out, radius * share, colour) for share, colour in rings]


def _cross_bands(wing: _Wing, rng: Generator) -> list[_Shape]:
    wave = 0.015 * np.sin(_FAN * rng.uniform(10, 18)) + rng.normal(0, 0.015)
    return [wing.band(out + wave, out + wave + rng.uniform(0.08, 0.11), wing.ink) for out in (0.42, 0.7)]


def _long_stripes(wing: _Wing, rng: Generator) -> list[_Shape]:
    middles = np.array([0.22, 0.5, 0.78]) + rng.normal(0, 0.015, 3)
    return [wing.band(0.12, 0.97, wing.ink, middle + np.linspace(-0.05, 0.05, 5)) for middle in middles]


def _mottling(wing: _Wing, rng: Generator) -> list[_Shape]:
    return [
        wing.spot(across, out, rng.uniform(0.01, 0.035), _blend(wing.colour, rng.choice([_DARK, _LIGHT]), 0.4))
        for across, out in rng.uniform((0.1, 0.3), (0.9, 0.93), (45, 2))
    ]


# In the order of painting.
_PATTERNS: dict[str, Callable[[_Wing, Generator], list[_Shape]]] = {
    "transparent": lambda wing, _: [wing.band(0.3, 0.8, _blend(wing.colour, _LIGHT, 0.8), _FAN[8:-8])],
    "mottled": _mottling,
    "contrasting veins": lambda wing, _: wing.veins(wing.ink, 0.014),
    "cross bands": _cross_bands,
    "long stripes": _long_stripes,
    "dark margin": lambda wing, rng: [wing.band(rng.uniform(0.8, 0.86), 1, _DARK)],
    "contrasting tip": lambda wing, _: [wing.band(0.75, 1, wing.ink, _FAN[:16])],
    "marginal dots": lambda wing, _: [wing.spot(across, 0.92, 0.02, _LIGHT) for across in np.linspace(0.12, 0.88, 6)],
    "small spots": _small_spots,
    "large spots": _large_spots,
    "eyespots": _eyespots,
}

# Hindwing, then forewing: the angles of the front and back edges in degrees, and lengths from the one to the other.
_OUTLINES = {
    "broad": ((8, 84, (0.6, 0.76, 0.8, 0.78, 0.7, 0.5)), (-34, 18, (0.88, 1, 0.97, 0.9, 0.85, 0.72))),
    "narrow": ((14, 52, (0.54, 0.68, 0.7, 0.64, 0.55, 0.42)), (-15, 12, (0.98, 1.13, 1.13, 1.06, 0.96, 0.78))),
    "pointed": ((10, 76, (0.5, 0.74, 0.58, 0.5, 0.46, 0.36)), (-36, 18, (1.28, 1.04, 0.86, 0.76, 0.71, 0.66))),
    "tailed": ((10, 82, (0.56, 0.68, 0.7, 0.72, 0.7, 0.5)), (-30, 16, (0.94, 1.02, 0.93, 0.84, 0.78, 0.68))),
    "ragged": ((8, 80, (0.58, 0.7, 0.72, 0.7, 0.64, 0.48)), (-30, 16, (0.92, 1.02, 0.96, 0.88, 0.84, 0.72))),
    "folded over body": ((50, 86, (0.6, 0.7, 0.72, 0.7, 0.66, 0.6)), (48, 88, (1, 1.05, 1, 0.95, 0.9, 0.82))),
}


def draw_moth(traits: Mapping[str, float], rng: Generator, side: int = 200) -> Image.Image:
    """One moth, cut out: RGBA, cropped tight, and about `side` pixels on its longer side.

    The strongest value sets a colour or a wing shape. A pattern or an antenna trait shows as often as its value says.
    What the traits leave unstated is drawn at random.
    """

    def shows(trait: str) -> bool:
        return rng.random() < traits.get(trait, 0)

    def strongest(group: str, choices: Mapping[str, object]) -> list[str]:
        stated = {value: traits.get(f"{group} {value}", 0) for value in choices}
        ranked = sorted(stated, key=lambda value: -stated[value])
        present = [value for value in ranked if stated[value] > 0 and stated[value] >= stated[ranked[0]] / 2]
        return present or [str(rng.choice(ranked))]

    def colours(group: str) -> list[Floats]:
        named = (np.array(_COLOURS[name]) for name in strongest(group, _COLOURS))
        return [(colour * rng.uniform(0.88, 1.06) + rng.normal(0, 7, 3)).clip(0, 255) for colour in named]

    fore, *others = colours("wings colour")
    hind = others[0] if others else _blend(fore, _LIGHT, 0.15)
    patterns = [draw for name, draw in _PATTERNS.items() if shows(f"wings pattern {name}")]
    shapes = []
    for wing in _wings(strongest("wings shape", _OUTLINES)[0], (hind, fore), rng):
        shapes += _membrane(wing)
        shapes += [mark for pattern in patterns for mark in pattern(wing, rng)]
        shapes.append(_Shape(np.concatenate([[0], wing.rim, [0]]), _blend(wing.colour, _DARK, 0.55), 0.012))
    shapes += _antenna(shows("antennae shape feathery"), shows("antennae shape clubbed"), shows("antennae size long"))
    shapes += _body(colours("back colour")[0], rng)
    return _paint(shapes, side, rng)


def _wings(shape: str, colours: tuple[Floats, Floats], rng: Generator) -> Iterator[_Wing]:
    sweep = rng.normal(0, 4)
    for is_hind, (front, back, lengths), colour in zip((True, False), _OUTLINES[shape], colours, strict=True):
        knots = np.array(lengths) * rng.normal(1, 0.015, len(lengths))
        reach = np.polynomial.Polynomial.fit(np.linspace(0, 1, len(knots)), knots, len(knots) - 1)(_FAN)
        if shape == "tailed" and is_hind:
            reach += 0.6 * np.exp(-(((_FAN - 0.72) / 0.07) ** 2))
        if shape == "ragged":
            reach *= 1 - 0.14 * np.abs(np.sin(_FAN * 4 * np.pi))
        yield _Wing(reach * np.exp(1j * np.radians(front + (back - front) * _FAN + sweep)), colour)


def _membrane(wing: _Wing) -> list[_Shape]:
    """Darker towards the root, with a pale fringe and faint veins."""
    fringe = wing.band(0, 1, _blend(wing.colour, _LIGHT, 0.35))
    shading = [wing.band(0, out, _blend(wing.colour, _DARK, 0.3 * (0.95 - out))) for out in np.linspace(0.95, 0.2, 6)]
    return [fringe, *shading, *wing.veins(_blend(wing.colour, _DARK, 0.25), 0.006)]


def _antenna(feathery: bool, clubbed: bool, long: bool) -> list[_Shape]:
    along = np.linspace(0, 1, 14)
    stalk = 0.02 - 0.24j + (0.75 if long else 0.42) * along * np.exp(1j * np.radians(-78 + 22 * along))
    colour = np.array([206.0, 170, 110])
    shapes = [_Shape(stalk, colour, 0.014)]
    if feathery:
        barbs = 0.07 * np.sin(np.pi * along[2:]) ** 0.5 * np.exp(0.5j)
        shapes += [
            _Shape(np.array([at - barb, at + barb]), colour, 0.016) for at, barb in zip(stalk[2:], barbs, strict=True)
        ]
    if clubbed:
        shapes.append(_Shape(stalk[-1] + 0.03 * _CIRCLE, colour))
    return shapes


def _body(colour: Floats, rng: Generator) -> list[_Shape]:
    girth = rng.uniform(0.1, 0.125)
    # Abdomen from its tip, thorax, head. Each segment overlaps the last.
    segments = [(1j * y, girth * (1 - 1.7 * y**2)) for y in np.linspace(0.56, 0.14, 7)]
    segments += [(-0.03j, girth * 1.25), (-0.2j, girth * 0.62)]
    shapes = []
    for centre, radius in segments:
        shapes.append(_Shape(centre + radius * _CIRCLE, _blend(colour, _DARK, rng.uniform(0, 0.2))))
        for direction in np.exp(1j * rng.uniform(-1.5, 1.5, round(radius * 90))):
            hair = centre + radius * (direction * np.array([rng.uniform(0.2, 0.8), 1.15]) + np.array([0, 0.2j]))
            shapes.append(_Shape(hair, colour * rng.uniform(0.75, 1.15), 0.008))
    return [*shapes, _Shape(0.055 - 0.225j + 0.024 * _CIRCLE, _DARK)]


def _paint(shapes: list[_Shape], side: int, rng: Generator) -> Image.Image:
    right = np.concatenate([shape.points for shape in shapes])
    # One side is a little foreshortened, as on a moth that does not lie flat.
    left = -right.real * rng.uniform(0.9, 1.1) + 1j * right.imag
    posed = np.stack([right, left]) * np.exp(1j * rng.normal(0, 0.35))
    xy = np.stack([posed.real, posed.imag], axis=-1)  # (2 halves, points, 2)
    xy -= xy.min(axis=(0, 1))
    scale = (side * _SUPERSAMPLING - 1) / xy.max()
    xy *= scale
    width, height = (int(extent) + 1 for extent in xy.max(axis=(0, 1)))
    canvas = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(canvas)
    ends = np.cumsum([len(shape.points) for shape in shapes])
    for shape, end in zip(shapes, ends, strict=True):
        fill = tuple(min(int(channel), 255) for channel in shape.colour.tolist())
        for half in xy[:, end - len(shape.points) : end].reshape(2, -1).tolist():
            if shape.line_width:
                pen.line(half, fill, max(round(shape.line_width * scale), 1))
            else:
                pen.polygon(half, fill)
    moth = canvas.reduce(_SUPERSAMPLING)
    scales = Image.fromarray(rng.integers(0, 22, (moth.height, moth.width), dtype=np.uint8))
    moth = ImageChops.subtract(moth, Image.merge("RGBA", [scales] * 3 + [Image.new("L", moth.size)]))
    return moth.crop(moth.getbbox())
