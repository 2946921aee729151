"""`train`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from pestscout.defaults import DEFAULT_DETECTOR, DEFAULT_ENCODER, DEFAULT_METHOD, Preset
from pestscout.detectors.detector import Detector
from pestscout.encoders.encoder import Encoder, resolve_encoder
from pestscout.errors import PestscoutError
from pestscout.examples import NO_EXAMPLES, Examples
from pestscout.formats.guide_folder import read_guide
from pestscout.formats.locations import Location, Locations, as_paths
from pestscout.guide import Guide
from pestscout.methods import MethodChoice
from pestscout.model import Model, load
from pestscout.naming import Namer
from pestscout.training.checks import refuse_unlearnable, warn_of_idle_traits
from pestscout.training.choices import choose
from pestscout.training.describing import places_names, with_descriptions_read, with_name_vectors
from pestscout.training.embedding import BadPhotoHandler, embed_photos, suited_to, warn_of_bad_photo
from pestscout.training.finding import trained_finder
from pestscout.training.locating import locating
from pestscout.training.merging import borrow, has_twin_in_knowledge, merge
from pestscout.training.sentences import warn_if_wordless, with_guides_sentences

logger = logging.getLogger(__name__)

EXAMPLES_KEPT = 100
"""A model keeps this many embeddings of each species, for `add` to refit on."""


def train(
    guides: Locations,
    *,
    method: str = DEFAULT_METHOD,
    encoder: Location = DEFAULT_ENCODER,
    detector: str = DEFAULT_DETECTOR,
    from_scratch: bool = False,
    preset: Preset = "default",
    settings: Mapping[str, object] | None = None,
    plots: Location | None = None,
    on_bad_photo: BadPhotoHandler = warn_of_bad_photo,
) -> Model:
    """Make a model that answers with the species of these guides. Their test splits are never read.

    Args:
        guides: Guide folders or species tables.
        method: How species are scored.
        encoder: A timm, transformers or open_clip image model, by name or as a folder.
        detector: The finder that the guides' boxes train.
        from_scratch: Borrow neither the built-in model's finder nor its knowledge of traits.
        preset: `paper` gives the method and the detector their papers' settings.
        settings: Changes to the preset, such as `{"steps": 900, "detector.backbone": "resnet18"}`.
        plots: A folder for a published detector's curves of loss and validation mAP.
        on_bad_photo: Called for each photo that cannot be read, which is left out.
    """
    (choice,), finding = choose([method], detector, preset, settings or {})
    read = [read_guide(path, with_test=False) for path in as_paths(guides)]
    if not read:
        raise PestscoutError("give at least one guide to train on")
    chosen = resolve_encoder(encoder).lead if choice.reads_sentences else resolve_encoder(encoder)
    lender = None if from_scratch else load().located(chosen)
    knowledge = NO_EXAMPLES
    if choice.settings.gate.reads_maps:
        logger.info(
            "The gate reads feature maps, which the built-in knowledge lacks, so only these guides teach traits"
        )
    elif choice.locates:  # The knowledge has no located objects, and without boxes locating takes the finder's place.
        lender = lender if any(len(photo.xyxy) for guide in read for photo in guide.photos) else None
    elif lender and lender.encoder.digest == chosen.digest and lender.encoder.holds(chosen):
        if not chosen.partner:
            logger.info(
                "To borrow the built-in knowledge, the encoder gets its partner; --from-scratch leaves it alone"
            )
        chosen, knowledge = lender.encoder, lender.examples
    elif lender:
        logger.info("The built-in knowledge of traits is for another encoder, so only these guides teach traits")
    # Before the long part, so that a guide that cannot work is refused at once.
    outline = borrow(merge([_outline(guide) for guide in read]), _without_embeddings(knowledge))
    if choice.reads_sentences:
        outline = with_guides_sentences(outline, read)
        warn_if_wordless(outline)
    if not places_names(chosen, method):
        refuse_unlearnable(with_descriptions_read(outline), read, choice)

    photos = [photo for guide in read for photo in guide.photos]
    finder = trained_finder(finding, photos, chosen, lender.finder if lender else None, Path(plots) if plots else None)
    if choice.locates:
        chosen = locating(chosen, photos)
    else:
        chosen = replace(suited_to(chosen, read), with_map=choice.settings.gate.reads_maps)
    own = merge([embed_photos(guide.species, guide.photos, chosen, finder, on_bad_photo) for guide in read])
    examples = with_name_vectors(with_descriptions_read(borrow(own, knowledge)), chosen, method)
    examples = replace(examples, sentences=outline.sentences)
    refuse_unlearnable(examples, read, choice)  # Again, since all of a species' photos may have been unreadable.
    if not choice.reads_sentences:
        warn_of_idle_traits(examples)
    return fit_model(examples, chosen, finder, choice)


def fit_model(examples: Examples, encoder: Encoder, finder: Detector | None, method: MethodChoice | str) -> Model:
    if len(taught := np.flatnonzero(has_twin_in_knowledge(examples))):
        logger.info(
            "The built-in knowledge was learned from photos of '%s'%s, so this is no test of naming from traits alone",
            examples.species[taught[0]].name,
            f" and {len(taught) - 1} more of these species" * (len(taught) > 1),
        )
    return Model(encoder, Namer.fit(examples, method), finder, examples.at_most(EXAMPLES_KEPT))


def _outline(guide: Guide) -> Examples:
    """The guide's species, with one specimen of no width for each that has photos."""
    pictured = {specimen.species for photo in guide.photos for specimen in photo.specimens}
    labels = np.flatnonzero([kind.name in pictured for kind in guide.species])
    return Examples(guide.species, len(guide.species), np.empty((len(labels), 0)), labels, labels)


def _without_embeddings(examples: Examples) -> Examples:
    return replace(examples, embeddings=examples.embeddings[:, :0])
