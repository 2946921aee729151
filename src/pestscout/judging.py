"""From the embeddings of photos' specimens to findings."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pestscout.arrays import Flags, Floats
from pestscout.errors import GuideError
from pestscout.formats.species_names import SpeciesNames
from pestscout.guide import stage_named
from pestscout.methods.cvl import Cvl
from pestscout.naming import Namer
from pestscout.results import Finding
from pestscout.runtime.workers import one_blas_thread

# Specimens are scored in blocks, so that thousands of species' directions are read once for all of them.
_BLOCK = 16
SPECIMENS_AT_ONCE = 8 * _BLOCK
"""Enough to fill most places in their blocks."""


class Spotted(NamedTuple):
    """A specimen that is not named yet."""

    xyxy: Floats
    embedding: Floats
    box_score: float | None = None
    own_class: int | None = None
    """From a detector that has classes."""


class Viewed(NamedTuple):
    photo: str
    specimens: Sequence[Spotted] = ()
    error: str | None = None


class Verdict(NamedTuple):
    guess: int
    confidence: float
    named: bool
    chances: Floats


@dataclass(frozen=True)
class Judge:
    namer: Namer
    allowed: Flags | None = None
    detector_species: Sequence[str] = ()

    def __call__(self, photos: Sequence[Viewed]) -> list[list[Finding]]:
        """At least one row for each photo, and the same whatever other photos are judged with it."""
        verdicts = self.verdicts(list(chain.from_iterable(each.specimens for each in photos)))
        with one_blas_thread():
            return [
                [self._finding(photo, *each) for each in zip(specimens, islice(verdicts, len(specimens)), strict=True)]
                or [Finding(photo, "error", message=error) if error else Finding(photo, "none")]
                for photo, specimens, error in photos
            ]

    def verdicts(self, specimens: Sequence[Spotted]) -> Iterator[Verdict]:
        for start in range(0, len(specimens), SPECIMENS_AT_ONCE):
            some = specimens[start : start + SPECIMENS_AT_ONCE]
            yield from map(self._with_own_class, some, self._ask_namer(some, self.allowed))

    @cached_property
    def places(self) -> dict[int | None, int]:
        """Each class of the detector among the namer's species, which keep other guides' spellings as aliases."""
        names, places = SpeciesNames(self.namer.species), dict[int | None, int]()
        for own_class, name in enumerate(self.detector_species):
            with suppress(GuideError):  # Several species have that alias.
                if species := names.find(name, Path()):
                    places[own_class] = self.namer.species.index(species)
        return places

    def _ask_namer(self, specimens: Sequence[Spotted], allowed: Flags | None) -> Iterator[Verdict]:
        """BLAS rounds by a block's size and a row's place, so the size is fixed and the place follows from the row."""
        keys = [each.embedding.tobytes() for each in specimens]
        embeddings = {key: each.embedding for key, each in zip(keys, specimens, strict=True)}
        queues: list[list[bytes]] = [[] for _ in range(_BLOCK)]
        for key in embeddings:
            queues[zlib.crc32(key) % _BLOCK].append(key)
        verdicts: dict[bytes | None, Verdict] = {}
        for block in zip_longest(*queues):
            rows = np.array([embeddings[key or keys[0]] for key in block])
            guesses, confidences, named, chances = self.namer.judge(rows, allowed)
            answers = map(Verdict, guesses.tolist(), confidences.tolist(), named.tolist(), chances)
            verdicts.update(zip(block, answers, strict=True))
        return (verdicts[key] for key in keys)

    def _with_own_class(self, specimen: Spotted, verdict: Verdict) -> Verdict:
        """The class that a detector gave it settles the choice among the species that it has classes for.

        The namer still says how sure that is and whether it is a stranger. It also speaks for the other species, such
        as those without boxes and those added later, and where the detector's class is not allowed.
        """
        place = None if specimen.own_class is None else self.places.get(specimen.own_class)
        if place is None or place == verdict.guess or verdict.guess not in self.places.values():
            return verdict
        if self.allowed is not None and not self.allowed[place]:
            return verdict
        overruled = next(self._ask_namer([specimen], np.arange(len(self.namer.species)) == place))
        # Both names cannot be right, so the namer's own takes its share away.
        confidence = min(overruled.confidence, 1 - verdict.confidence)
        return Verdict(place, confidence, overruled.named and confidence > verdict.confidence, verdict.chances)

    def _finding(self, photo: str, specimen: Spotted, verdict: Verdict) -> Finding:
        (box, embedding, box_score, _), (guess, confidence, named, chances) = specimen, verdict
        species, basis, reader = self.namer.species[guess], self.namer.basis(guess), self.namer.trait_reader
        agreed, disagreed = reader.compare(embedding, species) if reader and basis != "photos" else ((), ())
        stage, family, order = self.namer.kind_reader.read(embedding)
        method = self.namer.scorer.method
        return Finding(
            photo=photo,
            status="named" if named else "unknown",
            species=species.name if named else None,
            best_guess=species.name,
            confidence=round(confidence, 4),
            basis=basis,
            xmin=int(box[0]),
            ymin=int(box[1]),
            xmax=int(np.ceil(box[2])),
            ymax=int(np.ceil(box[3])),
            box_score=box_score,
            traits_agreed=agreed,
            traits_disagreed=disagreed,
            role=(named and species.role) or None,
            stage=(named and (stage_named(species.stage) or species.stage)) or stage,
            taxon=None if named else family or order,
            shortlist=tuple(self.namer.species[each].name for each in self.namer.calibration.shortlist(guess, chances)),
            sentences=method.best_sentences(embedding) if isinstance(method, Cvl) else (),
        )
