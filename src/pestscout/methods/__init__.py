"""Ways to score species from an embedding. A method sees embeddings, labels and traits, never pixels."""

from typing import Protocol, Self

from pestscout.arrays import Floats
from pestscout.examples import Examples
from pestscout.methods.prototypes import Prototypes


class Method(Protocol):
    """A dataclass whose fields are arrays, which is how it is saved."""

    @classmethod
    def fit(cls, examples: Examples) -> Self:
        """Every candidate has specimens, learnable traits, or both. The same examples give the same fit."""

    def score(self, embeddings: Floats) -> Floats:
        """(specimens, candidates), higher for likelier, on any scale: calibration comes after."""


METHODS: dict[str, type[Method]] = {"prototypes": Prototypes}
