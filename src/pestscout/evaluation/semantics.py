"""`--semantics`: what a method is told of each species in a fold."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pestscout.arrays import Floats
from pestscout.errors import PestscoutError, look_up
from pestscout.guide import Species
from pestscout.semantics.text_traits import text_only, with_text_read
from pestscout.semantics.word2vec import word2vec_vectors

_NAMES = dict.fromkeys(["traits", "text", "word2vec"])


@dataclass(frozen=True)
class Semantics:
    name: str = "traits"
    corpus: Path | None = None
    """Text or ready vectors for `word2vec`. Without it, the corpus is the seen species' descriptions."""
    _from_corpus: dict[tuple[str, ...], Floats] = field(default_factory=dict, compare=False)
    _turn: threading.Lock = field(default_factory=threading.Lock, compare=False)

    def __post_init__(self) -> None:
        look_up("semantics", self.name, _NAMES)
        if self.corpus and self.name != "word2vec":
            raise PestscoutError("--corpus belongs to --semantics word2vec")

    def can_describe(self, species: Species) -> bool:
        if self.name == "word2vec":
            return bool(species.description or self.corpus)
        return bool((text_only(species) if self.name == "text" else species).traits)

    def told(self, species: Sequence[Species], unseen: Collection[str]) -> tuple[Species, ...]:
        """With `text`, seen species keep their typed traits, which is what teaches the reading of the others'."""
        if self.name == "traits":
            return tuple(species)
        if self.name == "text":
            return tuple(text_only(kind) if kind.name in unseen else with_text_read(kind) for kind in species)
        return tuple(
            replace(kind, traits={f"word vector {i}": value for i, value in enumerate(row)}, from_text=(), looks=())
            for kind, row in zip(species, self._word_vectors(species, unseen).tolist(), strict=True)
        )

    def _word_vectors(self, species: Sequence[Species], unseen: Collection[str]) -> Floats:
        if not self.corpus:
            return word2vec_vectors(species, None, [kind for kind in species if kind.name not in unseen])
        with self._turn:  # A corpus gives the same vectors to all folds, which run side by side.
            if (names := tuple(kind.name for kind in species)) not in self._from_corpus:
                self._from_corpus[names] = word2vec_vectors(species, self.corpus, [])
            return self._from_corpus[names]
