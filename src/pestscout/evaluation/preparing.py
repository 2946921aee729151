"""What runs need before they are scored: their encoder, tuned or locating, and vectors for the species' names."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from pestscout.defaults import DEFAULT_METHOD
from pestscout.encoders.encoder import Encoder
from pestscout.evaluation.options import Request
from pestscout.evaluation.runs import Run
from pestscout.evaluation.scores import Evaluation
from pestscout.evaluation.trials import Specimens
from pestscout.examples import NO_EXAMPLES
from pestscout.guide import LabelledPhoto, Species
from pestscout.training.describing import with_name_vectors
from pestscout.training.locating import locating, with_objects
from pestscout.training.tuning import TuningSettings, fine_tune

Scoring = Callable[[Specimens, Sequence[Run]], list[Evaluation]]


def by_needs(specimens: Specimens, runs: Sequence[Run], request: Request, score: Scoring) -> list[Evaluation]:
    """Runs that need the same of the photos and the species are scored together. The order is kept."""
    needs = [(run.choice.locates, run.choice.reads_sentences, request.places_names(run)) for run in runs]
    scored = {}
    for need in dict.fromkeys(needs):
        alike = [run for run, own in zip(runs, needs, strict=True) if own == need]
        told = _with_names(specimens, request.plain_encoder) if request.places_names(alike[0]) else specimens
        scored[need] = iter(score(told, alike))
    return [next(scored[need]) for need in needs]


def _with_names(specimens: Specimens, encoder: Encoder) -> Specimens:
    def named(species: Sequence[Species]) -> tuple[Species, ...]:
        return with_name_vectors(NO_EXAMPLES.relabelled(species, []), encoder, DEFAULT_METHOD).species

    others = [replace(guide, species=named(guide.species)) for guide in specimens.others]
    return replace(specimens, species=named(specimens.species), others=others)


def encoder_of(runs: Sequence[Run], request: Request) -> Encoder:
    encoder = replace(request.plain_encoder, with_map=any(run.choice.settings.gate.reads_maps for run in runs))
    return encoder.lead if any(run.choice.reads_sentences for run in runs) else encoder


def prepared(
    encoder: Encoder,
    training: Sequence[LabelledPhoto],
    tuning: TuningSettings | None,
    cosegmented: Sequence[LabelledPhoto] | None,
) -> Encoder:
    """Fine-tuned if there is `tuning`, and locating unless `cosegmented` is None. With both, objects tune it too."""
    if tuning:
        views = training if cosegmented is None else with_objects(locating(encoder, cosegmented), training)
        encoder = fine_tune(encoder, views, tuning)
    return encoder if cosegmented is None else locating(encoder, cosegmented)
