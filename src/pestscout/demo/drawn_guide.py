"""Sixteen invented moths, and guides of their drawings."""

import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from pestscout.demo.scenes import draw_scene
from pestscout.formats.annotations.annotation import Annotation
from pestscout.formats.annotations.voc import voc_text
from pestscout.formats.spreadsheets import write_csv
from pestscout.guide import Species

_COLOURS = ("green", "yellow", "red", "blue")
_PATTERNS = {"eyespot": "eyespots", "banded": "cross bands", "striped": "long stripes", "spotted": "small spots"}
_SHAPES = ("broad", "narrow", "pointed", "tailed")
_BACKS = ("brown", "pale", "black", "orange or red")


def _invent(colour_index: int, pattern_index: int) -> Species:
    # Orthogonal Latin squares: no trait gives away another, and two species share at most one of the first four.
    colour, (adjective, pattern) = _COLOURS[colour_index], list(_PATTERNS.items())[pattern_index]
    shape = _SHAPES[colour_index ^ pattern_index]
    back = _BACKS[colour_index ^ (0, 2, 3, 1)[pattern_index]]
    feathery = (colour_index ^ (0, 3, 1, 2)[pattern_index]) < 2
    present = (f"wings colour {colour}", f"wings pattern {pattern}", f"wings shape {shape}", f"back colour {back}")
    return Species(
        name=f"{colour} {adjective} moth",
        description=f"A moth with {shape} {colour} wings that bear {pattern}. "
        f"Its back is {back} and its antennae are {'feathery' if feathery else 'thread-like'}.",
        traits=dict.fromkeys(present, 1.0) | {"antennae shape feathery": float(feathery)},
    )


DRAWN_SPECIES = tuple(_invent(colour, pattern) for pattern in range(4) for colour in range(4))
"""Every wing colour with every pattern. Four species or more share each trait, so any one can be held out."""


def write_guide(
    folder: Path,
    species: Sequence[Species],
    photos_each: int,
    *,
    seed: int = 0,
    without_photos: Collection[str] = (),
    boxes: bool = False,
) -> None:
    """Write `species.csv`, and `photos_each` pictures for each species that `without_photos` does not name.

    They are close-ups in `photos/<species>/` or, with `boxes`, Pascal VOC scenes that hold up to two more moths.
    """
    traits = sorted({trait for kind in species for trait in kind.traits})
    rows = ([kind.name, kind.description, *map(kind.traits.get, traits)] for kind in species)
    write_csv(folder / "species.csv", ["species", "description", *traits], rows)
    pictured = [kind for kind in species if kind.name not in without_photos]
    for position, kind in enumerate(pictured):
        # Seeded by name, so that a species' close-ups do not depend on which others are drawn.
        rng = np.random.default_rng([seed, zlib.crc32(kind.name.encode())])
        for number in range(photos_each):
            if boxes:
                company = [pictured[index] for index in rng.integers(len(pictured), size=rng.integers(3))]
                picture, specimens = draw_scene([kind, *company], rng)
                path = folder / "JPEGImages" / f"{position * photos_each + number:05}.jpg"
                labels, corners = [each.species for each in specimens], [each.xyxy for each in specimens if each.xyxy]
                text = voc_text(Annotation(path, labels, corners, path.name, picture.size))
                _in_new_folder(folder / "Annotations" / f"{path.stem}.xml").write_text(text, encoding="utf-8")
            else:
                picture, _ = draw_scene([kind], rng, (224, 224), fill=(0.82, 0.98))
                path = folder / "photos" / kind.name / f"{number:03}.jpg"
            picture.save(_in_new_folder(path), quality=90)


def _in_new_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
