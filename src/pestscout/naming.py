"""The fitted part of a model that names a specimen from its embedding."""

from dataclasses import dataclass

import numpy as np

from pestscout.arrays import Flags, Floats, Integers
from pestscout.errors import look_up
from pestscout.examples import Examples
from pestscout.guide import Species
from pestscout.methods import METHODS, Method
from pestscout.novelty.calibration import Calibration, Verdicts
from pestscout.results import Basis
from pestscout.runtime.workers import one_blas_thread
from pestscout.semantics.trait_reader import TraitReader


@dataclass(frozen=True)
class Namer:
    species: tuple[Species, ...]
    photo_counts: Integers
    method_name: str
    method: Method
    calibration: Calibration
    trait_reader: TraitReader | None
    """Only where some species is known from traits alone."""

    @classmethod
    def fit(cls, examples: Examples, method_name: str, *, explain: bool = True) -> "Namer":
        # These import SciPy, which `identify` should not have to wait for.
        from pestscout.novelty.fitting import fit_calibration
        from pestscout.novelty.rehearsal import rehearse

        method = look_up("method", method_name, METHODS)
        counts = examples.photo_counts[: examples.candidates]
        with one_blas_thread():
            calibration = fit_calibration(rehearse(method, examples))
            reader = TraitReader.fit(examples) if explain and not counts.all() else None
            return cls(examples.species[: len(counts)], counts, method_name, method.fit(examples), calibration, reader)

    def basis(self, index: int | np.integer) -> Basis:
        return "photos" if self.photo_counts[index] else "traits"

    def judge(self, embeddings: Floats, allowed: Flags | None = None) -> Verdicts:
        return self.calibration.judge(self.method.score(embeddings), self.photo_counts, allowed)
