"""A model: what `train` makes, what a model file holds, and what names the specimens in photos."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from pestscout.arrays import unit_rows
from pestscout.detectors.detector import Detector
from pestscout.encoders.encoder import Encoder, resolve_encoder
from pestscout.errors import ModelError
from pestscout.examples import Examples
from pestscout.formats.drawing import DrawingFolder
from pestscout.formats.locations import Location
from pestscout.formats.model_file import read_model_file, write_model_file
from pestscout.formats.photos import Photos, PhotoSource, expand_folders
from pestscout.guide import Box, Species
from pestscout.identification import Identifier, Job, Sighting, label_of
from pestscout.judging import Judge
from pestscout.naming import Namer
from pestscout.narrowing import allowed_species, species_named
from pestscout.packing import PackedExamples, pack, unpack
from pestscout.results import ROLES, Basis, Finding

BUILTIN_PATH = Path(__file__).with_name("builtin.pestscout")
_PROBES_EACH = 10


@dataclass(frozen=True)
class KnownSpecies:
    species: Species
    basis: Basis
    photos: int


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    encoder: Encoder
    namer: Namer
    finder: Detector | None
    kept: Examples | PackedExamples

    @cached_property
    def examples(self) -> Examples:
        """A sample of the training embeddings, so that the model can be refitted without the photos."""
        return self.kept.restored() if isinstance(self.kept, PackedExamples) else self.kept

    @property
    def species(self) -> list[KnownSpecies]:
        """Those that the model can answer with."""
        counts = self.namer.photo_counts.tolist()
        return [KnownSpecies(kind, self.namer.basis(i), counts[i]) for i, kind in enumerate(self.namer.species)]

    def identify(
        self,
        photos: Photos,
        *,
        whole: bool = False,
        only: Iterable[str] | None = None,
        crop: str | None = None,
        draw: Location | None = None,
    ) -> list[Finding]:
        """Find and name the specimens in paths, folders, PIL images or RGB arrays. Each photo gives at least one row.

        Args:
            photos: One photo or folder, or several.
            whole: Take each photo as one specimen. A model with no finder always does.
            only: Answer with these species only.
            crop: Leave out species whose listed hosts do not include this plant.
            draw: Write labelled copies of the photos to this folder.
        """
        return list(chain.from_iterable(self.stream(photos, whole=whole, only=only, crop=crop, draw=draw)))

    def stream(
        self,
        photos: Photos,
        *,
        whole: bool = False,
        only: Iterable[str] | None = None,
        crop: str | None = None,
        draw: Location | None = None,
    ) -> Iterator[list[Finding]]:
        """As `identify`, but yield each photo's rows in order as soon as they are ready."""
        identifier = self.identifier(whole, only, crop)
        drawings = None if draw is None else DrawingFolder(Path(draw))
        jobs = [
            Job(label_of(source, number), source, drawings.claim(source) if drawings else None)
            for number, source in enumerate(expand_folders(photos))
        ]
        return identifier.stream(jobs)

    def examine(
        self,
        photo: PhotoSource,
        *,
        boxes: Sequence[Box] | None = None,
        whole: bool = False,
        only: Iterable[str] | None = None,
        crop: str | None = None,
    ) -> list[Sighting]:
        """As `identify` for one photo, with each specimen's embedding. `boxes` are named in place of those found."""
        xyxy = None if boxes is None else np.array(boxes, dtype=float).reshape(-1, 4)
        return self.identifier(whole, only, crop).examine(Job(label_of(photo), photo), xyxy)

    def look_alikes(self, name: str, count: int = 5) -> list[tuple[str, float]]:
        """The species most easily confused with this one, each with a likeness of at most 1.

        Likeness is the correlation between two species' scores over the specimens that the model keeps.
        """
        own = self.namer.species.index(species_named(self.namer.species, name))
        scores = self.namer.scorer(self.examples.at_most(_PROBES_EACH).embeddings)[0]
        columns = unit_rows((scores - scores.mean(axis=0)).T)
        likeness = columns @ columns[own]
        others = [index for index in np.argsort(-likeness, kind="stable") if index != own][:count]
        return [(self.namer.species[index].name, round(float(likeness[index]), 3)) for index in others]

    def save(self, path: Location) -> None:
        write_model_file(Path(path), *pack(self.encoder, self.namer, self.finder, self.examples))

    def with_encoder(self, folder: Location) -> "Model":
        """Taking its encoder from this copy."""
        copy = resolve_encoder(folder)
        if not (self.encoder.holds(copy) or copy.holds(self.encoder)):
            raise ModelError(f"the model was trained with the encoder {self.encoder.title}, and '{folder}' is another")
        return self.located(copy)

    def located(self, encoder: Encoder) -> "Model":
        """Taking weights from where `encoder` has them, in each part that uses the same weights."""
        return replace(self, encoder=self.encoder.located(encoder), finder=self.finder and self.finder.located(encoder))

    def identifier(self, whole: bool = False, only: Iterable[str] | None = None, crop: str | None = None) -> Identifier:
        allowed = allowed_species(self.namer.species, only, crop)
        namer = self.namer
        if only is not None:  # A species that is asked for by name is being looked for.
            asked = zip(namer.species, allowed, strict=True)
            namer = replace(namer, species=tuple(replace(kind, odds=1.0) if is_in else kind for kind, is_in in asked))
        finder = None if whole else self.finder
        return Identifier(self.encoder, finder, Judge(namer, allowed, finder.species if finder else ()))


def load(path: Location | None = None, *, encoder: Location | None = None) -> Model:
    """Open a model file, or with None or "builtin" the built-in model.

    Args:
        path: The model file.
        encoder: A folder that holds the model's encoder, for a machine that cannot download it.
    """
    file = BUILTIN_PATH if path is None or path == "builtin" else Path(path)
    try:
        parts = unpack(*read_model_file(file))
        _try_out(parts[1], parts[3])
    except (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError) as error:
        raise ModelError(f"{file} is damaged: a part of the model is missing or malformed") from error
    return Model(*parts) if encoder is None else Model(*parts).with_encoder(encoder)


def _try_out(namer: Namer, examples: PackedExamples) -> None:
    """A stranger's file can have a right checksum and any content, so it must name one stored specimen first."""
    probe = examples.embeddings(1) if len(examples.outline.labels) else np.array([namer.species[0].name_vector])
    for kind in examples.outline.species:
        "".join([kind.name, kind.scientific_name, kind.chinese_name, kind.description, *kind.aliases, *kind.hosts])
        if kind.role not in ("", *ROLES) or not all(0 <= value <= 1 for value in kind.traits.values()):
            raise ValueError(kind.name)
    with np.errstate(all="ignore"):
        (guess,), (confidence,), _, (chances,) = namer.judge(probe)
        namer.calibration.shortlist(guess, chances)
        namer.kind_reader.read(probe[0])
        if namer.trait_reader:
            namer.trait_reader.compare(probe[0], namer.species[guess])
    if not (0 <= confidence <= 1 and len(chances) == len(namer.species) == len(namer.photo_counts)):
        raise ValueError(confidence)
