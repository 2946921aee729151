"""A guide or a benchmark with its test photos marked, as `Specimens`, and embedded, as a `Trial`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pestscout.arrays import Flags
from pestscout.encoders.encoder import Encoder
from pestscout.errors import GuideError
from pestscout.evaluation.semantics import Semantics
from pestscout.examples import NO_EXAMPLES, Examples
from pestscout.formats.benchmarks.benchmark import Benchmark
from pestscout.guide import Fold, Guide, LabelledPhoto, Species, Specimen
from pestscout.semantics.sentences import sentences_of
from pestscout.training.embedding import BadPhotoHandler, embed_photos
from pestscout.training.merging import merge, without_twins
from pestscout.training.sentences import with_guides_sentences, with_sentences

_TEST_SHARE = 0.2


@dataclass(frozen=True)
class Specimens:
    """Photos, or features that stand for them. `Examples.photos` index `is_test`."""

    root: Path
    species: tuple[Species, ...]
    content: Examples | Sequence[LabelledPhoto]
    is_test: Flags
    has_split: bool
    """Whether the data itself sets its test photos aside. If not, they train for T1."""
    others: Sequence[Guide] = ()
    """Knowledge."""
    semantics: Semantics = field(default_factory=Semantics)

    @property
    def pictured(self) -> list[Species]:
        if isinstance(self.content, Examples):
            return [self.species[label] for label in np.unique(self.content.labels)]
        names = {specimen.species for photo in self.content for specimen in photo.specimens}
        return [kind for kind in self.species if kind.name in names]

    @property
    def described(self) -> list[str]:
        """The species that could be held out: those with both photos and something that describes them."""
        return [kind.name for kind in self.pictured if self.semantics.can_describe(kind)]

    def embedded(self, encoder: Encoder | None, on_bad_photo: BadPhotoHandler) -> "Trial":
        examples, knowledge = self.content, NO_EXAMPLES
        if not isinstance(examples, Examples):
            assert encoder
            knowledge = embed_knowledge(self.others, self.species, encoder, on_bad_photo)
            examples = embed_photos(self.species, examples, encoder, None, on_bad_photo)
        examples = examples.only(np.flatnonzero(examples.photo_counts))
        has_maps = bool(encoder and encoder.with_map)
        return Trial(
            self.root, examples, self.is_test[examples.photos], self.has_split, knowledge, has_maps, self.semantics
        )


@dataclass(frozen=True)
class Trial:
    root: Path
    examples: Examples
    is_test: Flags
    """For each specimen."""
    has_split: bool
    knowledge: Examples = field(default=NO_EXAMPLES)
    has_maps: bool = False
    semantics: Semantics = field(default_factory=Semantics)


def embed_knowledge(
    guides: Sequence[Guide], tested: Sequence[Species], encoder: Encoder, on_bad_photo: BadPhotoHandler
) -> Examples:
    lent = merge([embed_photos(guide.species, guide.photos, encoder, None, on_bad_photo) for guide in guides])
    return without_twins(lent, tested)


def told_sentences(trial: Trial, specimens: Specimens, tree: Path | None) -> Trial:
    """Never those of a test photo. An unseen species is described by those of its own photos, as in the CVL paper."""
    assert not isinstance(specimens.content, Examples)
    photos = [photo for photo, is_test in zip(specimens.content, specimens.is_test, strict=True) if not is_test]
    examples = with_sentences(trial.examples, specimens.species, photos, tree)
    return replace(trial, examples=examples, knowledge=with_guides_sentences(trial.knowledge, specimens.others))


def of_guide(guide: Guide, others: Sequence[Guide], semantics: Semantics) -> Specimens:
    is_test = np.array([photo.split == "test" for photo in guide.photos])
    if not (has_split := bool(is_test.any())):
        is_test = _last_fifth(
            guide.root, [each.specimens[0].species if each.specimens else "" for each in guide.photos]
        )
    return Specimens(guide.root, guide.species, guide.photos, is_test, has_split, others, semantics)


def of_benchmark(benchmark: Benchmark, protocol: str, others: Sequence[Guide]) -> tuple[Specimens, list[Fold]]:
    """With its own fold, if the protocol is `split` or `validation`."""
    labels, split, species = benchmark.labels, benchmark.split, benchmark.species
    rows, folds = np.arange(len(labels)), []
    if protocol in ("split", "validation"):
        if split is None or not (unseen := split.unseen_test if protocol == "split" else split.validation).any():
            raise GuideError(benchmark.root, f"it gives no classes for --protocol {protocol}; choose folds or every")
        rows = np.flatnonzero(split.training | (split.seen_test | split.unseen_test) & (protocol == "split"))
        folds = [Fold("0", "0", tuple(species[label].name for label in np.unique(labels[unseen])))]
    is_test = (
        split.seen_test[rows] if split and protocol == "split" else _last_fifth(benchmark.root, labels[rows].tolist())
    )
    content: Examples | list[LabelledPhoto]
    if isinstance(benchmark.samples, np.ndarray):
        content = Examples(species, len(species), benchmark.samples[rows], labels[rows], np.arange(len(rows)))
    else:
        photos = labelled_photos(benchmark)
        content = [photos[row] for row in rows]
    return Specimens(benchmark.root, species, content, is_test, bool(folds), others), folds


def labelled_photos(benchmark: Benchmark) -> list[LabelledPhoto]:
    """Only those that none of its protocols scores are marked `train`."""
    return [
        LabelledPhoto(Path(path), (Specimen(benchmark.species[label].name),), "train" if is_free else "val")
        for path, label, is_free in zip(benchmark.samples, benchmark.labels, benchmark.never_scored, strict=True)
    ]


def worded(specimens: Specimens, tree: Path | None) -> list[str]:
    """The species that `cvl` could hold out: those with both photos and something to read."""
    outline = Trial(specimens.root, NO_EXAMPLES.relabelled(specimens.species, []), specimens.is_test, False)
    sentences = sentences_of(told_sentences(outline, specimens, tree).examples)
    with_words = {kind.name for kind, own in zip(specimens.species, sentences, strict=True) if own}
    return [kind.name for kind in specimens.pictured if kind.name in with_words]


def _last_fifth(root: Path, species: Sequence[object]) -> Flags:
    """Of each species' photos, in their order."""
    by_species: dict[object, list[int]] = {}
    for number, kind in enumerate(species):
        by_species.setdefault(kind, []).append(number)
    tested = [n for numbers in by_species.values() for n in numbers[max(int(len(numbers) * (1 - _TEST_SHARE)), 1) :]]
    if not tested:
        raise GuideError(root, "with one photo a species, none can be set aside for testing")
    return np.isin(np.arange(len(species)), tested)
