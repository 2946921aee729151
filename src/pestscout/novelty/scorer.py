"""A fitted method, with the gate in front of it if there is one."""

from dataclasses import dataclass, replace

import numpy as np

from pestscout.arrays import Floats
from pestscout.errors import PestscoutError
from pestscout.examples import MAP_WIDTH, Examples
from pestscout.methods import MethodChoice
from pestscout.methods.method import Method
from pestscout.novelty.gate import Gate


@dataclass(frozen=True)
class Scorer:
    method: Method
    gate: Gate | None
    has_maps: bool
    """Whether embeddings end in a feature map, which only the gate reads."""

    @classmethod
    def fit(cls, choice: MethodChoice, examples: Examples, *, gated: bool) -> "Scorer":
        settings, gate = choice.settings, None
        vectors, maps = parted(examples, settings.gate.reads_maps)
        if gated:
            from pestscout.novelty.gate_training import train_gate  # Imports torch.

            # Not on the knowledge, which may hold the very species that have no photos here, or their doubles.
            gate = train_gate(maps.rows(maps.labels < maps.candidates), settings.gate, settings.seed)
        with np.errstate(over="ignore", invalid="ignore"):
            scorer = cls(choice.fit(vectors), gate, settings.gate.reads_maps)
            if not all(np.isfinite(each).all() for each in scorer(examples.embeddings[:1])):
                raise PestscoutError(f"{choice.name} gave scores that are not numbers; try a lower `rate`")
        return scorer

    def vectors(self, embeddings: Floats) -> Floats:
        return _parts(embeddings, self.has_maps)[0]

    def __call__(self, embeddings: Floats) -> tuple[Floats, Floats]:
        """The scores, and each specimen's visual error, which is 0 without a gate."""
        vectors, maps = _parts(embeddings, self.has_maps)
        return self.method.score(vectors), self.gate.errors(maps) if self.gate else np.zeros(len(embeddings))


def parted(examples: Examples, has_maps: bool) -> tuple[Examples, Examples]:
    """As the method and as the gate see them."""
    vectors, maps = _parts(examples.embeddings, has_maps)
    return replace(examples, embeddings=vectors), replace(examples, embeddings=maps)


def _parts(embeddings: Floats, has_maps: bool) -> tuple[Floats, Floats]:
    return (embeddings[:, :-MAP_WIDTH], embeddings[:, -MAP_WIDTH:]) if has_maps else (embeddings, embeddings)
