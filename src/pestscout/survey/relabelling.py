"""A model whose species go by the survey's names."""

from collections.abc import Sequence
from dataclasses import replace

from pestscout.guide import Species, stage_named
from pestscout.model import Model
from pestscout.survey import catalogue
from pestscout.survey.database import Connection
from pestscout.training.merging import same_rows


def under_surveys_names(db: Connection, model: Model) -> Model:
    """A later model may call a species otherwise, which must not split its counts or slip it past the watch list."""
    listed, own = catalogue.entries(db), model.namer.species
    found = {name for (name,) in db.execute("SELECT DISTINCT species FROM tallies WHERE counted")}
    in_use = [entry for entry in listed.values() if entry.is_sought or entry.name in found]
    ours, theirs = list(map(catalogue.by_own_names, in_use)), list(map(catalogue.by_own_names, own))
    species, taken = list(own), {kind.name for kind in own}
    for place, twin in enumerate(same_rows(theirs, ours)):
        kind = own[place]
        if twin is None or kind.name in listed or (name := ours[twin].name) in taken:
            continue
        if _stages(name) == _stages(kind.name):  # A row for the larva shares the adult's scientific name.
            species[place] = replace(kind, name=name, aliases=(*kind.aliases, kind.name))
    return _with_species(model, species)


def with_surveys_facts(db: Connection, model: Model) -> Model:
    """With the roles, scientific names and Chinese names that people have typed."""
    listed = catalogue.entries(db)
    species = [
        replace(kind, role=entry.role, scientific_name=entry.scientific_name, chinese_name=entry.chinese_name)
        if (entry := listed.get(kind.name))
        else kind
        for kind in model.namer.species
    ]
    return _with_species(model, species)


def _stages(name: str) -> set[str]:
    return set(map(stage_named, name.split())) - {""}


def _with_species(model: Model, species: Sequence[Species]) -> Model:
    """The same object where nothing differs."""
    if tuple(species) == model.namer.species:
        return model
    old = model.examples
    names = {before.name: after.name for before, after in zip(model.namer.species, species, strict=True)}
    sentences = {names.get(name, name): own for name, own in old.sentences.items()}
    examples = replace(old, species=(*species, *old.species[len(species) :]), sentences=sentences)
    return replace(model, namer=replace(model.namer, species=tuple(species)), kept=examples)
