"""The protocol `split` on a guide: train on all but the test photos, the finder too, and score the finished model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pestscout.detectors import DetectorChoice
from pestscout.errors import GuideError
from pestscout.evaluation.model_scoring import score_model
from pestscout.evaluation.options import Request
from pestscout.evaluation.preparing import encoder_of, prepared
from pestscout.evaluation.runs import Run
from pestscout.evaluation.scores import Evaluation
from pestscout.evaluation.trials import Specimens, embed_knowledge
from pestscout.formats.dealing import with_dealt_splits, with_validation
from pestscout.guide import Guide, LabelledPhoto
from pestscout.novelty.scorer import parted
from pestscout.training.describing import with_descriptions_read
from pestscout.training.embedding import embed_photos, suited_to
from pestscout.training.models import fit_model
from pestscout.training.sentences import warn_if_wordless, with_guides_sentences


def score_on_split(
    guide: Guide, detector: DetectorChoice, request: Request, specimens: Specimens, runs: Sequence[Run]
) -> list[Evaluation]:
    """The runs all need the same of the photos."""
    training, tested = _parted_photos(guide, specimens)
    plain, needs, taught_by = encoder_of(runs, request), runs[0].choice, replace(guide, photos=tuple(training))
    if (tuning := request.tuning()) or needs.locates:
        chosen = prepared(plain, training, tuning, training if needs.locates else None)
    else:
        chosen = suited_to(plain, [taught_by])
    own = with_descriptions_read(embed_photos(specimens.species, training, chosen, None, request.on_bad_photo))
    knowledge = embed_knowledge(specimens.others, guide.species, chosen, request.on_bad_photo)
    if needs.reads_sentences:
        own, knowledge = with_guides_sentences(own, [taught_by]), with_guides_sentences(knowledge, specimens.others)
        warn_if_wordless(own.with_knowledge(knowledge))
    # The test photos of a species that nothing teaches count as strangers.
    if not len(kept := np.flatnonzero(needs.can_learn(own.with_knowledge(knowledge))[: own.candidates])):
        raise GuideError(guide.root, "there is no photo to train on; to score a finished model, give it with -m")
    examples = own.only(kept).with_knowledge(knowledge)
    finder = detector.train(training, plain, None, Path(request.plots) if request.plots else None)
    evaluations = []
    for run in runs:
        with_map = run.choice.settings.gate.reads_maps
        taught = parted(examples, chosen.with_map and not with_map)[0]
        model = fit_model(taught, replace(chosen, with_map=with_map), finder, run.choice)
        record = request.record(guide.root, run)
        if finder:
            record["settings"] |= {f"detector.{name}": value for name, value in detector.settings.flat().items()}
        scored = score_model(model, guide, tested, request.on_bad_photo)
        evaluations.append(replace(scored, **record, detector=detector.name if finder else None))
    return evaluations


def _parted_photos(guide: Guide, specimens: Specimens) -> tuple[list[LabelledPhoto], list[LabelledPhoto]]:
    """For training, and for testing."""
    if any(len(photo.xyxy) for photo in guide.photos):
        photos = (with_validation if specimens.has_split else with_dealt_splits)(guide.photos)
    else:
        marked = zip(guide.photos, specimens.is_test, strict=True)
        photos = tuple(replace(photo, split="test") if is_test else photo for photo, is_test in marked)
    if not (tested := [photo for photo in photos if photo.split == "test"]):
        raise GuideError(guide.root, "there are too few different photos to set some aside for testing")
    return [photo for photo in photos if photo.split != "test"], tested
