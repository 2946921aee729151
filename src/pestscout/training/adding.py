"""`add`, and fitting a model again on what it keeps."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pestscout.errors import PestscoutError, PhotoError
from pestscout.examples import Examples
from pestscout.formats.locations import Locations, as_paths
from pestscout.formats.photos import expand_folders
from pestscout.formats.species_table import read_traits
from pestscout.formats.spelling import suggestion, tidy
from pestscout.guide import LabelledPhoto, Species, Specimen
from pestscout.methods import MethodChoice
from pestscout.model import Model, load
from pestscout.semantics.descriptions import read_description
from pestscout.semantics.text_traits import NOTHING_VISUAL
from pestscout.standard_traits import STANDARD_TRAITS
from pestscout.training.checks import refuse_unlearnable, warn_of_idle_traits
from pestscout.training.describing import with_descriptions_read, with_name_vectors
from pestscout.training.embedding import BadPhotoHandler, embed_photos, warn_of_bad_photo
from pestscout.training.merging import borrow, merge
from pestscout.training.models import fit_model
from pestscout.training.sentences import with_sentences

logger = logging.getLogger(__name__)


def add(
    name: str,
    model: Model | None = None,
    *,
    photos: Locations = (),
    traits: Mapping[str, float | str] | Locations = (),
    describe: str = "",
    on_bad_photo: BadPhotoHandler = warn_of_bad_photo,
) -> Model:
    """A new model that also knows this species. If it knows it already, the photos and traits are added to it.

    Args:
        name: The species.
        model: The model to start from; the built-in one by default.
        photos: Photos, or folders of them, with one specimen each.
        traits: Such as `{"wings colour green": 1}` or `"wings colour green, wings shape tailed=80%"`, or a table.
        describe: Its looks in English or Chinese prose. Traits that are given win over those read from it.
        on_bad_photo: Called for each photo that cannot be read, which is left out.
    """
    model = model or load()
    species = _typed_species(name, traits, describe, model)
    paths = [Path(str(path)) for path in expand_folders(as_paths(photos))]
    labelled = [LabelledPhoto(path, (Specimen(species.name),)) for path in paths]
    faults: list[tuple[Path, PhotoError]] = []
    new = embed_photos([species], labelled, model.encoder, model.finder, lambda *fault: faults.append(fault))
    if faults and len(faults) == len(paths):
        raise PestscoutError(f"no photo could be read; {faults[0][0]}: {faults[0][1]}")
    for fault in faults:
        on_bad_photo(*fault)

    examples = joined(model, [new])
    is_known = examples.candidates == model.examples.candidates
    if is_known and not (paths or species.traits or species.description):
        raise PestscoutError(f"the model knows '{species.name}' already, and there are no photos or traits to add")
    choice = _method_of(model)
    if choice.reads_sentences:
        examples = with_sentences(examples, [species], labelled)
    refuse_unlearnable(examples, [], choice)
    if not choice.reads_sentences:
        _warn_if_unread(species.description, examples)
        warn_of_idle_traits(examples, [species])
    return refitted(model, examples)


def joined(model: Model, parts: Sequence[Examples]) -> Examples:
    """The model's examples with these, whose species are candidates too."""
    old = model.examples
    own = merge([old.only(range(old.candidates)), *parts])
    examples = with_descriptions_read(borrow(own, old.only(range(old.candidates, len(old.species)))), old.species)
    return with_name_vectors(examples, model.encoder, model.namer.method_name)


def refitted(model: Model, examples: Examples) -> Model:
    """On what `joined` gave."""
    old, new = model.examples, fit_model(examples, model.encoder, model.finder, _method_of(model))
    # The refit saw only the kept sample, but each species still rests on all the photos that it was trained on.
    counts = new.namer.photo_counts.copy()
    counts[: old.candidates] += model.namer.photo_counts - old.photo_counts[: old.candidates]
    return replace(new, namer=replace(new.namer, photo_counts=counts))


def _method_of(model: Model) -> MethodChoice:
    return MethodChoice.of(model.namer.method_name, changes=model.namer.settings)


def _warn_if_unread(description: str, examples: Examples) -> None:
    if not description:
        return
    if not read_description(description).traits:
        logger.warning("The description %s, so it is only kept", NOTHING_VISUAL)
    elif not any(kind.from_text for kind in examples.species if kind.description == description):
        logger.warning("The species has typed traits for all that the description says, so it is only kept")


def _typed_species(name: str, traits: Mapping[str, float | str] | Locations, describe: str, model: Model) -> Species:
    if not tidy(name):
        raise PestscoutError("the species needs a name")
    if isinstance(traits, Mapping):
        traits = [f"{trait}={value}" for trait, value in traits.items()]
    items = [traits] if isinstance(traits, str | os.PathLike) else traits
    species = read_traits([os.fspath(item) for item in items], tidy(name))
    known = {*STANDARD_TRAITS, *(trait for kind in model.examples.species for trait in kind.traits)}
    for trait, strength in species.traits.items():
        if strength and trait not in known:
            raise PestscoutError(f"the model knows no trait '{trait}'{suggestion(trait, sorted(known))}")
    return replace(species, description=describe or species.description)
