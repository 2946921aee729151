"""What a guide says: its species, its photos and its folds."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from pestscout.arrays import Floats

Split = Literal["train", "val", "test"]
Box = tuple[float, float, float, float]


def name_key(name: str) -> str:
    """Spellings of a name that differ only by case, width, spaces, hyphens or underscores share a key."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def trait_group(trait: str) -> str:
    """`wings colour` for `wings colour green`."""
    return " ".join(trait.split()[:2])


@dataclass(frozen=True)
class Species:
    """One row of a species table."""

    name: str
    scientific_name: str = ""
    chinese_name: str = ""
    aliases: tuple[str, ...] = ()
    eppo_code: str = ""
    order: str = ""
    family: str = ""
    role: str = ""
    hosts: tuple[str, ...] = ()
    stage: str = ""
    description: str = ""
    traits: Mapping[str, float] = field(default_factory=dict)
    """0 to 1 by trait name. A trait that is left out is absent if its group has others, and otherwise not stated."""


@dataclass(frozen=True)
class Specimen:
    species: str
    """Spelt as in `Species.name`."""
    xyxy: Box | None = None
    """None where the whole photo is the specimen."""


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    specimens: tuple[Specimen, ...]
    """Empty for an annotated photo that holds no specimen."""
    split: Split = "train"

    @property
    def boxed(self) -> bool:
        """Whether every specimen in the photo has a box, so that a finder can learn from it."""
        return all(specimen.xyxy is not None for specimen in self.specimens)

    @property
    def is_pest_free(self) -> bool:
        """Not only without specimens: a box that is labelled unknown has no species, but is a pest."""
        return not self.specimens and not len(self.xyxy)

    @property
    def xyxy(self) -> Floats:
        """(n, 4): the boxes of the specimens that have one."""
        return np.reshape([specimen.xyxy for specimen in self.specimens if specimen.xyxy is not None], (-1, 4))


@dataclass(frozen=True)
class Fold:
    repeat: str
    fold: str
    unseen: tuple[str, ...]


@dataclass(frozen=True)
class Guide:
    root: Path
    species: tuple[Species, ...]
    """Every species of the table, the folders and the annotations, once each."""
    photos: tuple[LabelledPhoto, ...] = ()
    folds: tuple[Fold, ...] = ()
