"""`evaluate` and `compare`: choosing the protocol that the data calls for."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from pestscout.defaults import DEFAULT_DETECTOR, DEFAULT_METHOD
from pestscout.detectors import DetectorChoice
from pestscout.errors import GuideError, PestscoutError
from pestscout.evaluation import trials
from pestscout.evaluation.model_scoring import once_each, score_model
from pestscout.evaluation.on_folds import score_on_folds
from pestscout.evaluation.on_split import score_on_split
from pestscout.evaluation.options import Options, Request, Sweeps
from pestscout.evaluation.preparing import by_needs
from pestscout.evaluation.scores import Evaluation
from pestscout.evaluation.semantics import Semantics
from pestscout.formats.benchmarks import read_benchmark
from pestscout.formats.benchmarks.benchmark import Benchmark
from pestscout.formats.guide_folder import read_guide
from pestscout.formats.locations import Location, as_paths
from pestscout.formats.sentences import SENTENCES_SUFFIX, sentence_files
from pestscout.guide import Guide
from pestscout.model import Model, load

logger = logging.getLogger(__name__)


def evaluate(
    data: Location, *, model: Model | Location | None = None, method: str = DEFAULT_METHOD, **options: Unpack[Options]
) -> Evaluation:
    """Score a finished model on a guide's test split, or train and score a method, borrowing nothing built in.

    Args:
        data: A guide, an xlsa17 folder, or a relative-attributes `data.mat` or `orderings.csv`.
        model: A model, a model file or "builtin". The options for training do not apply to it.
        method: How species are scored.
        options: As the command's: see `Options`.
    """
    if model is None:
        return compare(data, [method], **options)[0]
    request = Request(methods=(method,), **options)
    if request.given:
        raise PestscoutError("a finished model is scored as it is: leave out the options for training")
    guide = _read_scorable(Path(data))
    if not (has_split := any(photo.split == "test" for photo in guide.photos)):
        logger.warning("%s has no test split, so all its photos are scored, even any that trained the model", data)
    tested = [photo for photo in guide.photos if photo.split == "test" or not has_split]
    loaded, file = (model, None) if isinstance(model, Model) else (load(model), str(model))
    loaded = loaded if request.encoder is None else loaded.with_encoder(request.encoder)
    return replace(score_model(loaded, guide, tested, request.on_bad_photo), data=str(data), model=file)


def compare(
    data: Location,
    methods: Sequence[str] = (DEFAULT_METHOD,),
    sweeps: Sweeps | None = None,
    **options: Unpack[Options],
) -> list[Evaluation]:
    """As `evaluate`, for several methods on the same folds and features.

    Args:
        data: As for `evaluate`.
        methods: Their names.
        sweeps: Such as `{"batch": [64, 256], "shots": [0, 1, 5]}`. Each setting is varied while the others stay.
        options: As the command's: see `Options`.
    """
    request = Request(methods=[methods] if isinstance(methods, str) else methods, sweeps=sweeps or {}, **options)
    request = replace(request, on_bad_photo=once_each(request.on_bad_photo))
    if request.unseen is not None:
        request = replace(request, protocol="every")
    runs, detector = request.plan(has_photos=True)
    if request.sentences and not any(run.choice.reads_sentences for run in runs):
        raise PestscoutError("--sentences belongs to --method cvl")
    photos = Path(request.photos) if request.photos else None
    others = [read_guide(path, with_test=False) for path in as_paths(request.with_guides)]
    if benchmark := read_benchmark(Path(data), request.semantics, request.features, photos):
        return _on_benchmark(benchmark, others, replace(request, semantics=benchmark.semantics))
    if request.photos or request.features or request.protocol == "validation":
        raise PestscoutError("--photos, --features and --protocol validation are for benchmarks, and this is a guide")
    if request.sentences:
        raise PestscoutError(f"--sentences is for benchmarks; in a guide, put NAME{SENTENCES_SUFFIX} beside a photo")
    semantics = Semantics(request.semantics, Path(request.corpus) if request.corpus else None)
    guide = _read_scorable(Path(data))
    specimens = trials.of_guide(guide, others, semantics)
    asks_for_folds = semantics != Semantics() or request.folds or request.unseen_only or any(run.shots for run in runs)
    asks_for_finder = request.plots or detector != DetectorChoice.of(DEFAULT_DETECTOR)
    suits_folds = guide.folds or (len(specimens.described) >= 4 and not (specimens.has_split or asks_for_finder))
    protocol = request.protocol or ("folds" if asks_for_folds or suits_folds else "split")
    if protocol != "split":
        return score_on_folds(specimens, guide.folds, protocol, runs, request)
    if asks_for_folds or request.seeds > 1:
        raise PestscoutError("--shots, --folds, --seeds, --semantics and --unseen-only need --protocol folds or every")
    return by_needs(specimens, runs, request, partial(score_on_split, guide, detector, request))


def _read_scorable(path: Path) -> Guide:
    guide = read_guide(path)
    if not guide.photos:
        raise GuideError(guide.root, "there is no labelled photo to score")
    return guide


def _on_benchmark(benchmark: Benchmark, others: Sequence[Guide], request: Request) -> list[Evaluation]:
    if request.corpus:
        raise PestscoutError("--corpus is for guides; a benchmark brings its own class vectors")
    has_photos = not isinstance(benchmark.samples, np.ndarray)
    if not has_photos and (request.encoder or request.fine_tune or others):
        raise GuideError(benchmark.root, "--encoder, --fine-tune and --with need its photos: give them with --photos")
    protocol = request.protocol or ("split" if benchmark.split else "every")
    specimens, folds = trials.of_benchmark(benchmark, protocol, others)
    runs = request.plan(has_photos=has_photos)[0]
    if any(run.choice.reads_sentences for run in runs):
        if not (has_photos and request.sentences):
            raise GuideError(benchmark.root, "cvl needs its photos and sentences: give --photos and --sentences")
        sentence_files(list(benchmark.samples), Path(request.sentences))  # Refuses a wrong folder before the long part.
    return score_on_folds(specimens, folds, protocol, runs, request, benchmark.source)
