"""What every method is."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, Self

from pestscout.arrays import Floats
from pestscout.examples import Examples


class Method(Protocol):
    """A dataclass whose fields are arrays, which is how it is saved. Importing and scoring need only NumPy."""

    presets: ClassVar[Mapping[str, Any]]
    """`MethodSettings` by name: `default`, and `paper` for a published method."""

    @classmethod
    def fit(cls, examples: Examples, settings: Any) -> Self:
        """Every candidate has specimens, learnable traits, or both. The same input gives the same fit."""

    def score(self, embeddings: Floats) -> Floats:
        """(specimens, candidates), higher for likelier, on any scale: calibration comes after."""
