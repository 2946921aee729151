"""The tables of the CVL paper, on CUB: each stream, their fusion, the crop's part in them, and localisation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from pestscout import boxes
from pestscout.arrays import Flags, Floats
from pestscout.encoders.locating import LocatingEncoder
from pestscout.errors import GuideError, PestscoutError, PhotoError
from pestscout.evaluation.model_scoring import once_each
from pestscout.evaluation.options import Options, Request
from pestscout.evaluation.preparing import prepared
from pestscout.evaluation.scores import percent_by_species, rounded
from pestscout.evaluation.trials import Trial, labelled_photos
from pestscout.evaluation.zero_shot import run_fold
from pestscout.examples import Examples
from pestscout.formats.benchmarks import read_benchmark
from pestscout.formats.benchmarks.cub import CUB_LISTS
from pestscout.formats.locations import Location
from pestscout.formats.sentences import sentence_files
from pestscout.guide import Fold, LabelledPhoto, Species
from pestscout.methods import MethodChoice
from pestscout.methods.cvl import PAPER_BETA, Cvl
from pestscout.methods.cvl_settings import CvlSettings
from pestscout.runtime.workers import one_blas_thread
from pestscout.training.embedding import BadPhotoHandler
from pestscout.training.locating import locate_photos
from pestscout.training.sentences import with_sentences

ABLATIONS = {
    "plain": ("Plain: the vision stream on the photo alone", 76.17),
    "vision": ("Vision stream", 82.98),
    "language_without_crop": ("Language stream on the photo alone", 77.80),
    "language": ("Language stream", 81.81),
    "fused": ("Both streams", 85.55),
    "zero_shot_without_crop": ("Zero-shot T1 on the photo alone", 60.0),
    "zero_shot": ("Zero-shot T1", 65.1),
    "localised": ("Test photos located with IoU of 0.5 or more", None),
    "mean_iou": ("Their mean IoU", None),
}
"""Each figure's title and the paper's value, by its key."""
_OPTIONS = {"photos", "sentences", "features", "preset", "settings", "fine_tune"}
_LOCATED_IOU = 0.5


@dataclass(frozen=True)
class Ablations:
    figures: dict[str, float]
    """In percent, by the keys of `ABLATIONS`."""
    beta: float
    encoder: str
    record: dict[str, Any]
    """All else that is needed to run it again."""

    def as_dict(self) -> dict[str, Any]:
        return self.figures | {"beta": self.beta, "encoder": self.encoder} | self.record


def ablate_cvl(data: Location, **options: Unpack[Options]) -> Ablations:
    """On CUB's own split, and on the unseen classes of an xlsa17 folder. Boxes only score localisation.

    Args:
        data: The xlsa17 folder.
        options: `photos` and `sentences` are needed. Also `encoder`, `features`, `preset`, `settings` and `fine_tune`.
    """
    request = Request(**options)
    if stray := [name for name in request.given if name not in _OPTIONS]:
        raise PestscoutError(f"--ablations has its own protocol: leave out --{stray[0].replace('_', '-')}")
    if not (request.photos and request.sentences):
        raise PestscoutError("--ablations needs CUB's photos and sentences: give --photos and --sentences")
    (run,), _ = replace(request, methods=["cvl"]).plan(has_photos=True)
    settings, tuning, tree = run.choice.settings, request.tuning(), Path(request.sentences)
    assert isinstance(settings, CvlSettings)
    if not settings.crop:
        raise PestscoutError("--ablations runs with and without the crop: leave out the setting crop")
    benchmark = read_benchmark(Path(data), request.semantics, request.features, Path(request.photos))
    if not (benchmark and benchmark.split and benchmark.cub):
        raise GuideError(Path(data), f"--ablations needs an xlsa17 folder with CUB's {', '.join(CUB_LISTS)} in meta/")
    split, cub, photos = benchmark.split, benchmark.cub, labelled_photos(benchmark)
    sentence_files([photo.path for photo in photos], tree)  # Refuses a wrong folder before the long part.
    species = tuple(Species(kind.name) for kind in benchmark.species)
    plain, never_scored = request.plain_encoder.lead, _some(photos, benchmark.never_scored)
    report_once = once_each(request.on_bad_photo)

    @cache
    def view(tuned_on: tuple[LabelledPhoto, ...]) -> tuple[Examples, Floats]:
        encoder = prepared(plain, tuned_on, tuning, never_scored)
        assert isinstance(encoder, LocatingEncoder)
        return _located(encoder, species, photos, report_once)

    def taught(training: Flags, described: Flags) -> tuple[Examples, Floats]:
        examples, xyxy = view(_some(photos, training) if tuning else ())
        return with_sentences(examples, species, _some(photos, described), tree), xyxy

    examples, xyxy = taught(cub.training, cub.training)
    is_test = ~cub.training[examples.photos]
    pairs = zip(xyxy[is_test, None], cub.xyxy[examples.photos][is_test, None], strict=True)
    overlaps = np.array([boxes.iou(*pair).item() for pair in pairs])
    with one_blas_thread():
        figures, beta = _supervised(examples, is_test, settings)

    examples, _ = taught(split.training, split.training | split.unseen_test)
    trial = Trial(benchmark.root, examples, ~(split.training | split.unseen_test)[examples.photos], has_split=True)
    fold = Fold("0", "0", tuple(species[label].name for label in np.unique(benchmark.labels[split.unseen_test])))
    for key, crop in (("zero_shot_without_crop", False), ("zero_shot", True)):
        # Among unseen species β changes nothing, so it need not be chosen.
        choice = MethodChoice("cvl", replace(settings, crop=crop, beta=PAPER_BETA))
        seen = trial if crop else replace(trial, examples=_without_crop(examples))
        figures[key] = run_fold(seen, fold, choice, 0, unseen_only=True, exhibited=False).figures["t1"]

    figures |= {"localised": 100 * float(np.mean(overlaps >= _LOCATED_IOU)), "mean_iou": 100 * float(overlaps.mean())}
    record = {"data": str(data), "photos": str(request.photos), "sentences": str(tree), "preset": request.preset}
    record_of_run = {"settings": request.settings_of(run), "version": version("pestscout")}
    return Ablations(rounded({key: figures[key] for key in ABLATIONS}), beta, plain.title, record | record_of_run)


def _supervised(examples: Examples, is_test: Flags, settings: CvlSettings) -> tuple[dict[str, float | None], float]:
    truth = examples.labels[is_test]
    method, tested = Cvl.fit(examples.rows(~is_test), settings), examples.rows(is_test)
    alone = Cvl.fit(_without_crop(examples.rows(~is_test)), replace(settings, crop=False, beta=PAPER_BETA))
    scores = {"fused": method.score(tested.embeddings)}
    scores["vision"], scores["language"] = method.streams(tested.embeddings)
    scores["plain"], scores["language_without_crop"] = alone.streams(_without_crop(tested).embeddings)
    figures = {key: percent_by_species(each.argmax(axis=1) == truth, truth) for key, each in scores.items()}
    return figures, method.beta.item()


def _located(
    encoder: LocatingEncoder, species: tuple[Species, ...], photos: Sequence[LabelledPhoto], on_bad: BadPhotoHandler
) -> tuple[Examples, Floats]:
    """With each specimen's box."""
    label_of, rows = {kind.name: label for label, kind in enumerate(species)}, []
    for number, (photo, result) in enumerate(zip(photos, locate_photos(encoder, photos), strict=True)):
        if isinstance(result, PhotoError):
            on_bad(photo.path, result)
        else:
            rows.append((*result[0], label_of[photo.specimens[0].species], number))
    if not rows:
        raise PestscoutError("no photo could be read")
    embeddings, xyxy, labels, numbers = map(np.array, zip(*rows, strict=True))
    return Examples(species, len(species), embeddings, labels, numbers), xyxy


def _without_crop(examples: Examples) -> Examples:
    return replace(examples, embeddings=np.hsplit(examples.embeddings, 2)[0])


def _some(photos: Sequence[LabelledPhoto], kept: Flags) -> tuple[LabelledPhoto, ...]:
    return tuple(compress(photos, kept))
